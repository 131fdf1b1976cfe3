"""The feature extractors of the three SVMs, and the linear classifier with its model files."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from regard._papers.linear.contexts import NEXT_SENTENCE, DependencyTree, MentionContext

type FloatingArray = NDArray[np.floating[Any]]
type Lexicon = Mapping[str, float]
"""A sentiment score per word: positive words score above zero."""

_NAMES_FILE, _WEIGHTS_FILE = "features.json", "weights.safetensors"


class FeatureRow(NamedTuple):
    """The features of one mention."""

    binary: set[str]
    """The names of the active binary features."""
    dense: FloatingArray


@dataclass(frozen=True)
class FeatureResources:
    """The inputs of feature extraction besides the text and its parse."""

    lexicons: tuple[Lexicon, ...] = ()
    words: Mapping[str, int] = field(default_factory=dict)
    """Each word's row index in `arrays["vectors"]`. Row 0 is for unknown words."""
    relations: Mapping[str, int] = field(default_factory=dict)
    """Each dependency relation's index, from 1. Index 0 is for unknown relations."""
    arrays: Mapping[str, FloatingArray] = field(default_factory=dict)


@dataclass(frozen=True)
class LinearClassifier:
    feature_indices: Mapping[str, int]
    weights: FloatingArray
    """[features, classes]: the binary features, followed by the dense features."""
    bias: FloatingArray
    bounds: FloatingArray
    """[2, dense features]: the minimum and maximum in training, to which values are clipped."""

    def compute_logits(self, row: FeatureRow) -> NDArray[np.float32]:
        active_indices = sorted(
            self.feature_indices[name] for name in row.binary if name in self.feature_indices
        )
        dense = row.dense.clip(self.bounds[0], self.bounds[1])
        logits = (
            self.weights[active_indices].sum(0)
            + dense @ self.weights[len(self.feature_indices) :]
            + self.bias
        )
        return np.asarray(logits, np.float32)


def build_index(names: Iterable[str], start: int = 0) -> dict[str, int]:
    return {name: index for index, name in enumerate(names, start)}


def write_classifier(
    directory: Path, classifier: LinearClassifier, resources: FeatureResources
) -> None:
    names = {
        "features": list(classifier.feature_indices),
        "lexicons": resources.lexicons,
        "words": list(resources.words),
        "relations": list(resources.relations),
    }
    (directory / _NAMES_FILE).write_text(json.dumps(names), encoding="utf-8")
    arrays = {"weights": classifier.weights, "bias": classifier.bias, "bounds": classifier.bounds}
    contiguous = {
        name: np.ascontiguousarray(array) for name, array in {**arrays, **resources.arrays}.items()
    }
    (directory / _WEIGHTS_FILE).write_bytes(save(contiguous))


def read_classifier(directory: Path) -> tuple[LinearClassifier, FeatureResources]:
    names, arrays = (
        json.loads((directory / _NAMES_FILE).read_bytes()),
        load_file(directory / _WEIGHTS_FILE),
    )
    weights, bias, bounds = (arrays.pop(name) for name in ("weights", "bias", "bounds"))
    words, relations = build_index(names["words"], 1), build_index(names["relations"], 1)
    return (
        LinearClassifier(build_index(names["features"]), weights, bias, bounds),
        FeatureResources(tuple(names["lexicons"]), words, relations, arrays),
    )


NEGATION_PREFIX = "not:"
_NEGATION_WORDS = frozenset(
    {"no", "not", "n't", "never", "none", "nothing", "nobody", "nowhere", "neither", "nor"}
    | {"cannot", "hardly", "seldom", "without", "dont", "doesnt", "didnt", "isnt", "wasnt", "cant"}
)
_CLAUSE_ENDS = frozenset({".", ",", ":", ";", "!", "?", "...", "--", "but"})


def extract_ngrams(words: Sequence[str]) -> set[str]:
    """Return the feature names of the unigrams and bigrams of `words`."""
    return {f"1 {word}" for word in words} | {
        f"2 {first} {second}" for first, second in pairwise(words)
    }


def mark_negation(words: Sequence[str]) -> list[str]:
    """Add `NEGATION_PREFIX` to the words between a negation and the end of its clause."""
    marked, is_negated = [], False
    for word in words:
        is_negated = is_negated and word not in _CLAUSE_ENDS
        marked.append(NEGATION_PREFIX + word if is_negated else word)
        is_negated = is_negated or word in _NEGATION_WORDS
    return marked


def compute_lexicon_features(words: Sequence[str], lexicons: Sequence[Lexicon]) -> list[float]:
    """Return, per lexicon, the positive count, negative count, sum and strongest score of `words`.

    `words` come from `mark_negation`. A negated word without an entry gets its plain score,
    negated.
    """
    features: list[float] = []
    for lexicon in lexicons:
        scores = [
            lexicon.get(word, -lexicon.get(word.removeprefix(NEGATION_PREFIX), 0.0))
            for word in words
        ]
        features += [
            sum(score > 0 for score in scores),
            sum(score < 0 for score in scores),
            sum(scores),
        ]
        features.append(max(scores, key=abs, default=0.0))
    return features


_MAX_SURFACE_DISTANCE, _MAX_PARSE_DISTANCE = 10, 3


def get_surface_words(context: MentionContext) -> list[str]:
    """Return the words within `_MAX_SURFACE_DISTANCE` of the target, with negation marked."""
    target_index = len(context.left)
    return mark_negation(context.collapsed)[
        max(0, target_index - _MAX_SURFACE_DISTANCE) : target_index + _MAX_SURFACE_DISTANCE + 1
    ]


def extract_feature_svm(context: MentionContext, resources: FeatureResources) -> FeatureRow:
    """Extract the features of NRC-Canada's SVM.

    Kiritchenko, Zhu, Cherry and Mohammad, "NRC-Canada-2014: Detecting Aspects and Sentiment in
    Customer Reviews", SemEval 2014.

    These are unconfirmed, and our choices: the parse context extends 3 edges; its n-grams follow
    the edges; the maximal lexicon score is the one furthest from zero; and lexicon features are
    computed for both the surface and the parse context.
    """
    tree, words = context.tree, mark_negation(context.collapsed)
    assert tree is not None
    target, surface_words = " ".join(context.target), get_surface_words(context)
    binary = extract_ngrams(surface_words) | {
        f"target {word}" for word in (target, *context.target)
    }
    binary |= {f"pair {word} {target}" for word in surface_words}
    linked_words = []
    for node, previous, path in _traverse_parse(tree, len(context.left)):
        word, tag = words[node], tree.tags[node]
        linked_words.append(word)
        binary |= {
            f"linked {word}",
            f"linked {word} {tag}",
            f"edge {words[previous]} {word}",
            f"tags {tree.tags[previous]} {tag}",
            f"linked-pair {word} {target}",
            f"path {path} {word}",
            f"path {path} {tag}",
        }
    scores = compute_lexicon_features(surface_words, resources.lexicons) + compute_lexicon_features(
        linked_words, resources.lexicons
    )
    return FeatureRow(binary, np.array(scores, np.float32))


def _traverse_parse(tree: DependencyTree, target: int) -> Iterator[tuple[int, int, str]]:
    """Yield each node near `target` breadth-first, with its predecessor and relation path."""
    frontier = [(target, -1, "")]
    for _ in range(_MAX_PARSE_DISTANCE):
        next_frontier = []
        for node, previous, path in frontier:
            steps = [
                (neighbour, f">{tree.relations[neighbour]}") for neighbour in tree.dependents[node]
            ]
            steps.append((tree.heads[node], f"<{tree.relations[node]}"))
            next_frontier += [
                (neighbour, node, path + step)
                for neighbour, step in steps
                if neighbour not in (previous, -1)
            ]
        yield from next_frontier
        frontier = next_frontier


_SUBJECT_RELATIONS = ("nsubj",)
_OBJECT_RELATIONS = ("dobj", "obj", "nsubjpass", "nsubj:pass")
_MODIFIER_RELATIONS = ("amod", "compound", "nmod", "appos")
_PREDICATE_RELATIONS = ("acomp", "attr")


def extract_svm_dep(context: MentionContext, resources: FeatureResources) -> FeatureRow:
    """Extract the features of SVM-dep: the text's n-grams, and words related to the target.

    Dong, Wei, Tan, Tang, Zhou and Xu, ACL 2014, after Jiang, Yu, Zhou, Liu and Zhao,
    "Target-dependent Twitter Sentiment Classification", ACL 2011.

    All features are recalled from those papers, unconfirmed. We derive the roles from the relations
    of spaCy's English pipelines and of Universal Dependencies, and use words where Jiang et al. use
    stems.
    """
    tree, words = context.tree, context.collapsed
    assert tree is not None
    binary = extract_ngrams(words)  # Punctuation and emoticons are words too.
    binary |= {f"hashtag {tag}" for previous, tag in pairwise(words) if previous == "#"}
    for role, word, governor in _find_roles(tree, len(context.left)):
        neighbours = {*tree.dependents[word], *tree.dependents[governor]} - {word}
        is_negated = any(words[index] in _NEGATION_WORDS for index in neighbours)
        binary.add(f"{role} {NEGATION_PREFIX if is_negated else ''}{words[word]}")
    return FeatureRow(
        binary,
        np.array(compute_lexicon_features(mark_negation(words), resources.lexicons), np.float32),
    )


def _find_roles(tree: DependencyTree, target: int) -> Iterator[tuple[str, int, int]]:
    """Yield each syntactic role, the word that has it, and the word that a negation modifies."""
    head, relation = tree.heads[target], tree.relations[target]
    if relation in _OBJECT_RELATIONS:
        yield "object-of", head, head
    if relation in _SUBJECT_RELATIONS:
        predicates = (
            [head]
            if tree.get_dependents(head, "cop")
            else tree.get_dependents(head, *_PREDICATE_RELATIONS)
        )
        yield from (("copula", word, head) for word in predicates)
        if not predicates:
            yield (
                "subject-of" if tree.get_dependents(head, *_OBJECT_RELATIONS) else "intransitive",
                head,
                head,
            )
        yield from (("adverb", word, head) for word in tree.get_dependents(head, "advmod"))
    yield from (
        ("modifier", word, target) for word in tree.get_dependents(target, *_MODIFIER_RELATIONS)
    )
    root = target
    while tree.heads[root] >= 0 and tree.relations[root] != NEXT_SENTENCE:
        root = tree.heads[root]
    for word in tree.get_dependents(root, NEXT_SENTENCE):
        adjuncts = tree.get_dependents(word, "punct", "advmod", "neg", NEXT_SENTENCE)
        if tree.tags[word].startswith(("JJ", "VB")) and adjuncts == tree.dependents[word]:
            yield "alone", word, word


_POOLING_FUNCTION_COUNT = 5

_MAX_PRODUCT = 1e30


def extract_target_dep(context: MentionContext, resources: FeatureResources) -> FeatureRow:
    """Extract the features of Target-dep+: word vectors pooled over six parts of the context.

    Vo and Zhang, "Target-Dependent Twitter Sentiment Classification with Rich Automatic Features",
    IJCAI 2015. This is the variant with a lexicon, whose score TAN quotes as Target-dep.

    The paper concatenates word2vec and sentiment-specific vectors; we pool the single set that the
    user provides. Each mention is classified independently, with no median over a target's
    mentions. Unknown words have zero vectors.
    """

    def get_vectors(words: Sequence[str]) -> FloatingArray:
        rows = [resources.words.get(word, 0) for word in words]
        return resources.arrays["vectors"][rows].astype(np.float64)

    def get_lexicon_mask(words: Sequence[str]) -> FloatingArray:
        in_lexicon = [any(word in lexicon for lexicon in resources.lexicons) for word in words]
        return np.array(in_lexicon, np.float64)[:, None]

    left, target, right = (
        get_vectors(context.left),
        get_vectors(context.target),
        get_vectors(context.right),
    )
    parts = [np.concatenate([left, target, right]), left, target, right]
    parts += [left * get_lexicon_mask(context.left), right * get_lexicon_mask(context.right)]
    return FeatureRow(
        set(), np.concatenate([_pool_vectors(part) for part in parts], dtype=np.float32)
    )


def _pool_vectors(x: FloatingArray) -> FloatingArray:
    """Return [max; min; mean; std; product] over the rows of `x`, or zeros if it has no rows."""
    if not len(x):
        return np.zeros(_POOLING_FUNCTION_COUNT * x.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        product = np.nan_to_num(x.prod(0)).clip(-_MAX_PRODUCT, _MAX_PRODUCT)
    return np.concatenate([x.max(0), x.min(0), x.mean(0), x.std(0), product])
