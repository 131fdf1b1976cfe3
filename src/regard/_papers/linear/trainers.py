"""Training of the linear models: SVM fitting with scikit-learn, and AdaRNN with AdaGrad.

AdaRNN's gradient is computed manually, so that training shares the NumPy code of inference.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._core.metrics import IntArray
from regard._io.vectors import read_vectors
from regard._papers.linear.adarnn import (
    BETA,
    TreeBatch,
    build_binary_tree,
    compute_node_vectors,
    concatenate_trees,
    extract_adarnn,
)
from regard._papers.linear.architectures import (
    INDUCED_LEXICON,
    LinearSettings,
    TrainingResult,
    TrainingTask,
    split_lexicon_names,
)
from regard._papers.linear.contexts import MentionContext
from regard._papers.linear.features import (
    FeatureResources,
    FeatureRow,
    FloatingArray,
    LinearClassifier,
    build_index,
    extract_feature_svm,
    extract_svm_dep,
    extract_target_dep,
)
from regard._papers.linear.sentiment_lexicons import (
    FOLD_COUNT,
    get_fold,
    induce_from_mentions,
    read_lexicons,
)

_C_GRID = (1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0, 100.0, 1000.0)
_PATIENCE = 2


def _fit_svm(
    task: TrainingTask,
    train: Sequence[FeatureRow],
    dev: Sequence[FeatureRow],
    *,
    dense_range: float = 1.0,
) -> tuple[LinearClassifier, float]:
    """Return the classifier with the best validation score, and its C.

    Larger values of C are slower, so the search stops after `_PATIENCE` values without improvement.
    Dense features are scaled to a range of `dense_range`; a binary feature's range is 1. If `dev`
    is empty, `task.settings.c` must be set.
    """
    feature_indices = build_index(sorted(set().union(*(row.binary for row in train))))
    dense = np.stack([row.dense for row in train])
    bounds = np.stack([dense.min(0), dense.max(0)])
    # Min-max scaling. Centring changes only the bias, and makes the solver much faster.
    means, ranges = dense.mean(0), np.ptp(bounds, axis=0)
    scale = np.where(ranges > 1e-6, dense_range / np.maximum(ranges, 1e-6), 0)
    matrix = _build_matrix(train, feature_indices, (dense - means) * scale)
    trials: list[tuple[float, LinearClassifier, float]] = []
    for c in [task.settings.c] if task.settings.c else _C_GRID:
        weights, bias = _fit_linear_svc(matrix, task, c)
        weights[len(feature_indices) :] *= scale[:, None]
        bias -= means @ weights[len(feature_indices) :]
        classifier = LinearClassifier(
            feature_indices, weights.astype(np.float32), bias.astype(np.float32), bounds
        )
        if not dev:
            return classifier, c
        score = task.compute_score([classifier.compute_logits(row).argmax() for row in dev])
        log.info("C = %g: validation score %.1f", c, 100 * score)
        trials.append((score, classifier, c))
        best = max(trials, key=lambda trial: trial[0])
        if all(trial[0] < best[0] for trial in trials[-_PATIENCE:]):
            break
    return best[1:]


def _build_matrix(
    rows: Sequence[FeatureRow], feature_indices: dict[str, int], dense: FloatingArray
) -> Any:
    if not feature_indices:
        return dense.astype(np.float64)
    columns = [sorted(feature_indices[name] for name in row.binary) for row in rows]
    row_offsets = np.cumsum([0, *map(len, columns)])
    binary = sparse.csr_matrix((np.ones(row_offsets[-1]), np.concatenate(columns), row_offsets))
    return sparse.hstack([binary, sparse.csr_matrix(dense)], "csr")


def _fit_linear_svc(
    matrix: Any, task: TrainingTask, c: float
) -> tuple[FloatingArray, FloatingArray]:
    """Return one-versus-rest weights [features, classes] and biases."""
    solver = LinearSVC(C=c, dual=True, tol=0.01, random_state=task.seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit(matrix, task.train.gold)
    weights, bias = np.zeros((matrix.shape[1], len(task.labels))), np.full(len(task.labels), -10.0)
    signs = np.array([-1.0, 1.0]) if len(solver.classes_) == 2 else 1.0
    weights[:, solver.classes_] = solver.coef_.T * signs
    bias[solver.classes_] = solver.intercept_ * signs
    return weights, bias


_INDUCED_DESCRIPTION = "PMI lexicon induced from the training data"
_RANDOM_DIMENSIONS = 50


def train_feature_svm(task: TrainingTask) -> TrainingResult:
    return _train_on_features(task, extract_feature_svm, FeatureResources())


def train_svm_dep(task: TrainingTask) -> TrainingResult:
    return _train_on_features(task, extract_svm_dep, FeatureResources())


def train_target_dep(task: TrainingTask) -> TrainingResult:
    training_words = {
        word
        for context in task.train.contexts
        for word in (*context.left, *context.target, *context.right)
    }
    if task.vectors is None:
        log.warning(
            Message(
                t"No word vectors were given, and target-dep cannot learn them, so they are "
                t"random. Give pretrained ones with {Option('vectors')}."
            )
        )
        name, words = "random vectors", sorted(training_words)
        table = np.random.default_rng(task.seed).normal(size=(len(words), _RANDOM_DIMENSIONS))
    else:
        pretrained = read_vectors(
            task.vectors, normalize_word=str.lower, required_words=training_words
        )
        if training_words.isdisjoint(pretrained.rows):
            raise InputError(
                f"No word of the training data has a vector in {task.vectors}. "
                "Check that the vectors are for the data's language."
            )
        name, words = pretrained.name, list(pretrained.rows)
        table = np.array(list(pretrained.rows.values()), np.float16)
    arrays = {"vectors": np.pad(table.astype(np.float16), ((1, 0), (0, 0)))}
    result = _train_on_features(
        task, extract_target_dep, FeatureResources(words=build_index(words, 1), arrays=arrays)
    )
    return replace(result, sources={"vectors": name} | result.sources)


def _train_on_features(
    task: TrainingTask,
    extract_features: Callable[[MentionContext, FeatureResources], FeatureRow],
    resources: FeatureResources,
) -> TrainingResult:
    contexts, gold = task.train
    names = split_lexicon_names(task.settings.lexicons)
    if not names:
        log.info(
            Message(
                t"No lexicon was given (lexicons=FILE,FILE in {Option('settings')}), "
                t"so it uses a {_INDUCED_DESCRIPTION}."
            )
        )
        names = [INDUCED_LEXICON]
    file_lexicons = tuple(
        read_lexicons([Path(name).expanduser() for name in names if name != INDUCED_LEXICON])
    )
    if INDUCED_LEXICON not in names:
        resources = replace(resources, lexicons=file_lexicons)
        train = [extract_features(context, resources) for context in contexts]
    else:
        resources = replace(
            resources,
            lexicons=file_lexicons + induce_from_mentions(contexts, gold.tolist(), task.labels),
        )
        # Cross-validate: a lexicon induced from a mention's own label would leak it to the SVM.
        folds = np.array([get_fold(context) for context in contexts])
        fold_resources = []
        for fold in range(FOLD_COUNT):
            other_indices = np.flatnonzero(folds != fold)
            induced = induce_from_mentions(
                [contexts[index] for index in other_indices],
                gold[other_indices].tolist(),
                task.labels,
            )
            fold_resources.append(replace(resources, lexicons=file_lexicons + induced))
        train = [
            extract_features(context, fold_resources[fold])
            for context, fold in zip(contexts, folds, strict=True)
        ]
    classifier, c = _fit_svm(
        task, train, [extract_features(context, resources) for context in task.dev.contexts]
    )
    lexicons = ", ".join(
        _INDUCED_DESCRIPTION if name == INDUCED_LEXICON else Path(name).name for name in names
    )
    return TrainingResult(classifier, resources, {"lexicons": lexicons}, {"c": c})


# The network nearly memorizes the training labels, so at full scale its root vector makes the SVM
# ignore the n-grams. This range was selected on Twitter's validation data.
_ROOT_VECTOR_RANGE = 0.1


def train_adarnn(task: TrainingTask) -> TrainingResult:
    counts = Counter(word for context in task.train.contexts for word in context.collapsed)
    relations = {
        name for context in task.train.contexts if context.tree for name in context.tree.relations
    }
    resources = FeatureResources(
        words=build_index(sorted(word for word, count in counts.items() if count > 1), 1),
        relations=build_index(sorted(relations), 1),
    )
    train, dev = (
        [build_binary_tree(context, resources) for context in split.contexts]
        for split in (task.train, task.dev)
    )
    weights, epoch = _run_adagrad(task, train, concatenate_trees(dev) if dev else None, resources)
    output, bias = weights.pop("output"), weights.pop("output_bias")
    resources = replace(resources, arrays=weights)
    if not task.settings.comb:
        bounds = np.array([[-1], [1]], np.float32).repeat(len(output), 1)
        return TrainingResult(
            LinearClassifier({}, output, bias, bounds), resources, selected={"best_epoch": epoch}
        )
    rows = (
        [extract_adarnn(context, resources) for context in split.contexts]
        for split in (task.train, task.dev)
    )
    classifier, c = _fit_svm(task, *rows, dense_range=_ROOT_VECTOR_RANGE)
    return TrainingResult(classifier, resources, selected={"best_epoch": epoch, "c": c})


def create_initial_weights(
    settings: LinearSettings,
    resources: FeatureResources,
    class_count: int,
    rng: np.random.Generator,
) -> dict[str, FloatingArray]:
    """Initialize each composition function near the mean of its children, as Socher et al. do."""
    d, function_count = settings.dimensions, settings.functions
    shapes = {
        "vectors": (len(resources.words) + 1, d),
        "compose": (2 * d, function_count * d),
        "compose_bias": (function_count * d,),
        "choose": (2 * d, function_count),
        "choose_by_relation": (len(resources.relations) + 1, function_count),
        "output": (d, class_count),
        "output_bias": (class_count,),
    }
    weights: dict[str, FloatingArray] = {
        name: rng.normal(0, 0.01, shape) for name, shape in shapes.items()
    }
    weights["compose"] += np.tile(np.eye(d), (2, function_count)) / 2
    return weights


def compute_gradients(
    trees: TreeBatch, gold: IntArray, weights: Mapping[str, FloatingArray]
) -> dict[str, FloatingArray]:
    """Return the gradient of the roots' mean cross-entropy for each array in `weights`."""
    h, levels = compute_node_vectors(trees, weights)
    gradients = {name: np.zeros_like(array) for name, array in weights.items()}
    logits = h[trees.roots] @ weights["output"] + weights["output_bias"]
    exp_logits = np.exp(logits - logits.max(1, keepdims=True))
    d_logits = (
        exp_logits / exp_logits.sum(1, keepdims=True) - np.eye(logits.shape[1])[gold]
    ) / len(gold)
    gradients["output"] += h[trees.roots].T @ d_logits
    gradients["output_bias"] += d_logits.sum(0)
    d_h = np.zeros_like(h)
    d_h[trees.roots] = d_logits @ weights["output"].T
    for merges, x, p, candidates in reversed(levels):
        nodes = merges[:, 1]
        d_sum = d_h[nodes] * (1 - h[nodes] ** 2)
        d_candidates = (p[:, :, None] * d_sum[:, None]).reshape(len(x), -1)
        d_p = (candidates @ d_sum[:, :, None])[..., 0]
        d_scores = BETA * p * (d_p - (p * d_p).sum(1, keepdims=True))
        gradients["compose"] += x.T @ d_candidates
        gradients["compose_bias"] += d_candidates.sum(0)
        gradients["choose"] += x.T @ d_scores
        np.add.at(gradients["choose_by_relation"], merges[:, 4], d_scores)
        d_x = d_candidates @ weights["compose"].T + d_scores @ weights["choose"].T
        d_h[merges[:, 2:4]] = d_x.reshape(len(x), 2, -1)  # A node has one parent.
    d_h[trees.merges[:, 1]] = 0
    np.add.at(gradients["vectors"], trees.words, d_h)
    return gradients


def _run_adagrad(
    task: TrainingTask,
    train: Sequence[TreeBatch],
    dev: TreeBatch | None,
    resources: FeatureResources,
) -> tuple[dict[str, FloatingArray], int]:
    """Return the weights and number of the best epoch on `dev`, or of the last if `dev` is None."""
    settings, rng = task.settings, np.random.default_rng(task.seed)
    initial_weights = create_initial_weights(settings, resources, len(task.labels), rng)
    weights: dict[str, FloatingArray] = {
        name: array.astype(np.float32) for name, array in initial_weights.items()
    }
    squared_gradients = {name: np.full_like(array, 1e-6) for name, array in weights.items()}
    best_weights, best_score, best_epoch = weights, -1.0, 0
    for epoch in range(1, settings.epochs + 1):
        order = rng.permutation(len(train))
        for offset in range(0, len(order), settings.batch_size):
            batch = order[offset : offset + settings.batch_size]
            trees = concatenate_trees([train[index] for index in batch.tolist()])
            for name, gradient in compute_gradients(trees, task.train.gold[batch], weights).items():
                gradient += settings.weight_decay * weights[name]
                squared_gradients[name] += gradient**2
                weights[name] -= (
                    settings.learning_rate * gradient / np.sqrt(squared_gradients[name])
                )
        if dev is None:
            best_epoch = epoch
            continue
        roots = compute_node_vectors(dev, weights)[0][dev.roots]
        score = task.compute_score((roots @ weights["output"] + weights["output_bias"]).argmax(1))
        log.info("Epoch %d: validation score %.1f", epoch, 100 * score)
        if score > best_score:
            best_weights = {name: array.copy() for name, array in weights.items()}
            best_score, best_epoch = score, epoch
        if epoch - best_epoch >= settings.patience:
            break
    return best_weights, best_epoch
