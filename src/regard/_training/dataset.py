"""Conversion of labelled corpora to validated training and validation examples."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._core.types import SENTIMENTS, Example, format_for_fingerprint
from regard._io.corpora.corpus import Corpus
from regard._io.corpora.labels import (
    add_phrases_as_targets,
    count_labels,
    map_to_model_labels,
    parse_sentiment,
    unify_labels,
)
from regard._io.corpora.preparation import split_examples, validate_training_data
from regard._text.matching import get_sentence_key

_SMALL_DATASET_SIZE = 1000


@dataclass(frozen=True)
class TrainingDataset:
    train: list[Example]
    dev: list[Example]
    labels: tuple[str, ...]
    files: tuple[str, ...]
    fully_annotated_texts: frozenset[str] = frozenset()
    """The texts in which every opinion phrase is annotated."""

    def compute_digest(self) -> str:
        """Return a SHA-256 digest of the labels and examples that ignores their file locations."""
        rows = [
            [
                replace(example, location="")
                if example.has_opinion_annotations
                else (example.text, example.annotations, example.complete)
                for example in split
            ]
            for split in (self.train, self.dev)
        ]
        return hashlib.sha256(format_for_fingerprint([self.labels, rows]).encode()).hexdigest()


def has_phrases(corpus: Corpus) -> bool:
    return any(opinion.phrase for example in corpus.examples for opinion in example.opinions)


def drop_unsupported_annotations(corpus: Corpus, *, opinions: bool, rejections: bool) -> Corpus:
    """Log the warnings of `corpus`, and return it without annotations that the model cannot learn.

    Args:
        corpus: A training or validation corpus.
        opinions: Whether the model has heads for phrases, topics and document labels.
        rejections: Whether the model detects targets, and so can learn from rejected ones.
    """
    for message in corpus.warnings:
        log.warning(message)
    examples = corpus.examples
    if not opinions:
        if any(example.opinions or example.label or example.not_phrases for example in examples):
            log.warning(
                Message(
                    t"{corpus.name}: this model learns targets and their labels, but not phrases, "
                    t"topics or whole texts. For those, start from the bundled model, or use "
                    t"{Option('arch', 'regard')} and {Option('find_targets', True)} with files "
                    t"that mark every phrase."
                )
            )
        examples = [
            replace(example, opinions=(), label=None, not_phrases=()) for example in examples
        ]
    if not rejections:
        if any(example.not_targets and not example.complete for example in examples):
            log.warning("%s: rejected targets are left out, as the model finds none.", corpus.name)
        examples = [replace(example, not_targets=()) for example in examples]
    return replace(corpus, examples=examples)


def make_dataset(
    corpora: Sequence[Corpus],
    dev_corpus: Corpus | None,
    *,
    seed: int,
    start_labels: Sequence[str] | None,
    keep_labels: bool,
) -> TrainingDataset:
    """Validate the corpora, and split off validation sentences if `dev_corpus` is None.

    Args:
        corpora: The training corpora.
        dev_corpus: The validation corpus.
        seed: The seed of the validation split.
        start_labels: The labels of the model that is fine-tuned, if any.
        keep_labels: Map the corpora's labels to `start_labels`, instead of using them unchanged.

    Raises:
        InputError: A label cannot be mapped, or there are too few labelled targets.
    """
    train = [example for corpus in corpora for example in corpus.examples]
    examples = unify_labels([*train, *(dev_corpus.examples if dev_corpus else ())])
    has_opinions = any(example.has_opinion_annotations for example in train)
    keep_labels |= has_opinions and not count_labels(add_phrases_as_targets(train))
    fixed_labels = start_labels if keep_labels else None
    if fixed_labels is not None:
        try:
            examples = map_to_model_labels(fixed_labels, examples)
        except InputError as error:
            raise InputError(
                t"{error.message} Without {Option('from_model')}, the labels are your own."
            ) from error
    elif start_labels is not None and _has_synonymous_labels(examples):
        examples = map_to_model_labels(SENTIMENTS, examples)
    train, dev = examples[: len(train)], examples[len(train) :]
    needs_labels = fixed_labels is None or not has_opinions
    train_with_phrases = add_phrases_as_targets(train)
    for warning in validate_training_data(
        train_with_phrases, add_phrases_as_targets(dev), requires_labels=needs_labels
    ):
        log.warning(warning)

    counts = count_labels(train_with_phrases)
    labels = tuple(fixed_labels or sorted(counts))
    if dev_corpus is None:
        is_small = (
            max(counts.total(), sum(example.has_opinion_annotations for example in train))
            < _SMALL_DATASET_SIZE
        )
        train, dev = _split_validation(train, 0.2 if is_small else 0.1, seed)
    mention_counts = [count_labels(add_phrases_as_targets(split)).total() for split in (train, dev)]
    if not train or (needs_labels and not mention_counts[1]):
        raise InputError(
            t"{dev_corpus.name} has no labelled target to validate on. "
            t"Give another {Option('dev')} file."
            if dev_corpus
            else t"{counts.total()} labelled targets in so few sentences leave none to validate "
            t"on. Add more sentences, or give a validation file with {Option('dev')}."
        )
    formatted_counts = [f"{count:,}" for count in mention_counts]
    log.info(
        "Training on %s mentions and validating on %s. Labels: %s.",
        *formatted_counts,
        ", ".join(labels),
    )
    if has_opinions:
        log.info("It also learns from %s.", _format_annotation_counts(train))
    all_corpora = [*corpora, *([dev_corpus] if dev_corpus else [])]
    fully_annotated_texts = (
        example.text
        for corpus in all_corpora
        if has_phrases(corpus)
        for example in corpus.examples
        if example.complete
    )
    file_names = tuple(Path(corpus.name).name for corpus in corpora)
    return TrainingDataset(train, dev, labels, file_names, frozenset(fully_annotated_texts))


def _split_validation(
    examples: Sequence[Example], fraction: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Return (train, dev). Texts with a rejection stay in train, as it may be their name's only
    one.
    """
    train_only_keys = {
        get_sentence_key(example.text)
        for example in examples
        if example.not_targets or example.not_phrases
    }
    candidates = [
        example
        for example in examples
        if not train_only_keys or get_sentence_key(example.text) not in train_only_keys
    ]
    held_out_texts = {
        example.text
        for example in split_examples(add_phrases_as_targets(candidates), fraction, seed)[1]
    }
    return [example for example in examples if example.text not in held_out_texts], [
        example for example in examples if example.text in held_out_texts
    ]


def _format_annotation_counts(examples: Sequence[Example]) -> str:
    counts = {
        "phrases": sum(
            opinion.phrase is not None for example in examples for opinion in example.opinions
        ),
        "topics": sum(
            opinion.topic is not None for example in examples for opinion in example.opinions
        ),
        "whole texts": sum(example.label is not None for example in examples),
        "rejections": sum(
            len(example.not_targets) + len(example.not_phrases) for example in examples
        ),
    }
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items() if count) or "nothing"


def _has_synonymous_labels(examples: Sequence[Example]) -> bool:
    sentiments = [
        parse_sentiment(label) for label in count_labels(add_phrases_as_targets(examples))
    ]
    return None not in sentiments and len(set(sentiments)) < len(sentiments)
