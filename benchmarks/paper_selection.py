"""Measure how much AEN's checkpoint selection inflates a score, without opening a test file.

The authors' code trains at a constant learning rate, evaluates on the test file every five steps,
and reports the best result. Here a held-out part of the training file, as large as the test file,
replaces it. Each value is the accuracy on that part, as mean ± standard deviation over seeds.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.optimizer import register_optimizer_step_post_hook

from regard._core.types import SENTIMENTS, Example
from regard._io.corpora.preparation import split_examples
from regard._papers.networks.registry import get_network_architectures
from regard._papers.reproduce.resources import cache_vector_subset, find_installed_vectors
from regard._papers.reproduce.run_fingerprint import PAPER_NORMALIZATION
from regard._papers.reproduce.run_plan import plan_runs
from regard._papers.reproduce.standard_corpora import CORPORA, load_standard_corpus
from regard._text.matching import get_sentence_key
from regard._training.forward import predict_items
from regard._training.items import make_items
from regard._training.loop import fit_network
from regard._training.trainable import apply_overrides, create_trainable_model

MODEL = "aen-glove"
CONSTANT_RATE_SETTINGS = {"learning_rate": 1e-3, "warmup": "none", "averaging": 0.0, "epochs": 10}
EVALUATION_INTERVAL_STEPS = 5
SPLIT_COUNT = 200


def evaluate_checkpoints(
    train: list[Example],
    held_out: list[Example],
    vectors: Path | None,
    seed: int,
    overrides: Mapping[str, object],
    interval_steps: int | None = None,
) -> NDArray[np.bool_]:
    """Train, and return whether each prediction is correct, as [checkpoints, held-out targets].

    The model is evaluated every `interval_steps` steps, or after each epoch if that is None.
    """
    architecture = apply_overrides(get_network_architectures()[MODEL], overrides)
    trainable = create_trainable_model(
        architecture,
        [example.text for example in train],
        len(SENTIMENTS),
        vectors=vectors,
        encoder=None,
        seed=seed,
        normalization_version=PAPER_NORMALIZATION,
        vocabulary_texts={example.text for example in train + held_out},
    )
    items, held_out_items = (
        make_items(examples, trainable.tokenizer, SENTIMENTS, shared=False)
        for examples in (train, held_out)
    )
    is_correct, step_counter = [], count(1)

    def evaluate(*_: object) -> float:
        predictions = predict_items(trainable.network, held_out_items)
        is_correct.append(predictions.logits.argmax(1) == predictions.gold)
        return float(len(is_correct))  # A rising score never stops training early.

    def handle_step(*_: object) -> None:
        if interval_steps and next(step_counter) % interval_steps == 0:
            evaluate()

    with register_optimizer_step_post_hook(handle_step):
        validate = None if interval_steps else evaluate
        fit_network(trainable.network, lambda _: items, validate, architecture.settings, seed=seed)
    return np.array(is_correct)


def cross_validate_selection(is_correct: NDArray[np.bool_], sentences: Sequence[str]) -> float:
    """Select the best checkpoint on half of `sentences`, and score it on the other half."""
    unique_sentences, sentence_indices = np.unique(sentences, return_inverse=True)
    random, scores = np.random.default_rng(0), []
    for _ in range(SPLIT_COUNT):
        half = random.permutation(len(unique_sentences))[sentence_indices] % 2 == 0
        scores += [
            is_correct[is_correct[:, mask].sum(1).argmax(), ~mask].mean() for mask in (half, ~half)
        ]
    return float(np.mean(scores))


def measure_selection_bias(
    corpus: str, examples: list[Example], vectors: Path | None, seed: int
) -> tuple[float, float, float]:
    files = CORPORA[corpus].editions[0]
    train, held_out = split_examples(
        examples, sum(files["test"].counts) / sum(files["train"].counts), seed
    )
    sentences = [
        get_sentence_key(example.text) for example in held_out for _ in example.annotations
    ]
    recipe_results = evaluate_checkpoints(
        train, held_out, vectors, seed, plan_runs([MODEL], [corpus], [seed], {})[0].overrides
    )
    constant_rate_results = evaluate_checkpoints(
        train, held_out, vectors, seed, CONSTANT_RATE_SETTINGS, EVALUATION_INTERVAL_STEPS
    )
    best_accuracy = float(constant_rate_results.mean(1).max())
    return (
        cross_validate_selection(recipe_results, sentences),
        cross_validate_selection(constant_rate_results, sentences),
        best_accuracy,
    )


def main() -> None:
    corpora = ["restaurant", "laptop", "twitter"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds the corpora")
    parser.add_argument("--vectors", type=Path, help="(default: those of en_core_web_lg)")
    parser.add_argument("--corpora", nargs="+", choices=corpora, default=corpora)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    arguments = parser.parse_args()
    source = arguments.vectors or find_installed_vectors()
    if source is None:
        parser.error("give --vectors, or run: python -m spacy download en_core_web_lg")

    torch.set_num_threads(1)
    print("| Corpus | Recipe | Constant rate | Constant rate, best checkpoint (optimistic) |")
    print("| --- | --- | --- | --- |", flush=True)
    for corpus in arguments.corpora:
        data = load_standard_corpus(corpus, arguments.data, with_test=False)
        with tempfile.TemporaryDirectory() as temporary_directory:
            vectors = cache_vector_subset(source, data.list_texts(), Path(temporary_directory))
            runs = 100 * np.array(
                [
                    measure_selection_bias(corpus, data.train, vectors, seed)
                    for seed in arguments.seeds
                ]
            )
        cells = [
            f"{accuracies.mean():.1f} ± {accuracies.std(ddof=len(accuracies) > 1):.1f}"
            for accuracies in runs.T
        ]
        print("|", " | ".join([CORPORA[corpus].title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
