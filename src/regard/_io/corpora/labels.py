"""Normalizing and mapping labels, and matching the spans of two sets of annotations."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from regard._core.console import log
from regard._core.errors import InputError
from regard._core.types import SENTIMENTS, TEXT_LABELS, Annotation, Example, LabelledOpinion, Span
from regard._io.corpora.diagnostics import quote_text

NOT_A_TARGET = "not a target"
NOT_AN_OPINION = "not an opinion"
"""Pseudo-labels that reject a row's target and its phrase, respectively."""

_SENTIMENT_ALIASES = {
    **dict.fromkeys(("negative", "neg", "-1"), "negative"),
    **dict.fromkeys(("neutral", "neu", "0"), "neutral"),
    **dict.fromkeys(("positive", "pos", "1"), "positive"),
}
_INTEGER_PATTERN = re.compile(r"([+-]?\d{1,18})(?:\.0*)?")


def normalize_label(label: str) -> str:
    """Return a key for `label` that ignores case, whitespace and number format."""
    key = " ".join(unicodedata.normalize("NFKC", label).split()).casefold()
    match = _INTEGER_PATTERN.fullmatch(key.replace("\N{MINUS SIGN}", "-"))
    return str(int(match[1])) if match else key


def parse_sentiment(label: str) -> str | None:
    """Return the sentiment that `label` denotes, if any: "POS", "+1" and "1.0" are "positive"."""
    return _SENTIMENT_ALIASES.get(normalize_label(label))


def parse_corpus_label(label: str) -> str | None:
    """Return the sentiment of `label`, or None for "conflict". Other labels raise `ValueError`."""
    sentiment = parse_sentiment(label)
    if sentiment is None and normalize_label(label) != "conflict":
        raise ValueError(f"{quote_text(label)} is not one of {', '.join(SENTIMENTS)}, conflict")
    return sentiment


def count_labels(examples: Iterable[Example]) -> Counter[str]:
    return Counter(
        annotation.label
        for example in examples
        for annotation in example.annotations
        if annotation.label is not None
    )


def add_phrases_as_targets(examples: Iterable[Example]) -> list[Example]:
    """Add an annotation for each labelled phrase that has no labelled target.

    One classifier head predicts both, so phrases count in validation, scoring and calibration.
    """

    def iter_phrase_annotations(example: Example) -> Iterator[Annotation]:
        labelled_spans = {
            (annotation.start, annotation.end)
            for annotation in example.annotations
            if annotation.label is not None
        }
        for opinion in example.opinions:
            if opinion.phrase and opinion.label and opinion.target not in labelled_spans:
                yield Annotation(*opinion.phrase, opinion.label)

    return [
        replace(example, annotations=(*example.annotations, *iter_phrase_annotations(example)))
        for example in examples
    ]


def _count_all_labels(examples: Iterable[Example]) -> Counter[str]:
    """Count the labels of both annotations and opinions."""
    return Counter(
        item.label
        for example in examples
        for item in _get_labelled_items(example)
        if item.label is not None
    )


def _get_labelled_items(example: Example) -> tuple[Annotation | LabelledOpinion, ...]:
    return *example.annotations, *example.opinions


def _replace_labels(
    examples: Iterable[Example], mapping: Mapping[str, str | None]
) -> list[Example]:
    """Return `examples` with each label replaced by its value in `mapping`."""

    def replace_item_labels[LabelledT: (Annotation, LabelledOpinion)](
        items: tuple[LabelledT, ...],
    ) -> tuple[LabelledT, ...]:
        return tuple(
            item if item.label is None else replace(item, label=mapping[item.label])
            for item in items
        )

    return [
        replace(
            example,
            annotations=replace_item_labels(example.annotations),
            opinions=replace_item_labels(example.opinions),
        )
        for example in examples
    ]


def unify_labels(examples: Iterable[Example]) -> list[Example]:
    """Replace labels that have the same `normalize_label` key with their most frequent form."""
    examples = list(examples)
    canonical_labels: dict[str, str] = {}
    mapping = {
        label: canonical_labels.setdefault(normalize_label(label), label)
        for label, _ in _count_all_labels(examples).most_common()
    }
    return _replace_labels(examples, mapping)


def normalize_corpus_labels(examples: list[Example]) -> list[Example]:
    """Map all labels to sentiments if that is possible, and otherwise apply `unify_labels`."""
    try:
        return _replace_labels(
            examples, {label: parse_corpus_label(label) for label in _count_all_labels(examples)}
        )
    except ValueError:
        return unify_labels(examples)


def map_to_model_labels(model_labels: Sequence[str], examples: Iterable[Example]) -> list[Example]:
    """Return `examples` with each label replaced by its equivalent in `model_labels`.

    "conflict" becomes None unless it is in `model_labels`.

    Raises:
        InputError: If another label has no equivalent.
    """
    examples = list(examples)
    mapping = _map_labels(_count_all_labels(examples), model_labels)
    for example in examples:
        for annotation in _get_labelled_items(example):
            label = annotation.label
            if (
                label is not None
                and mapping[label] is None
                and normalize_label(label) != "conflict"
            ):
                raise InputError(
                    f"{example.location}: the label {quote_text(label)} is not one of the "
                    f"model's ({', '.join(model_labels)}). Correct it, or train a model on your "
                    "labels."
                )
    return _replace_labels(examples, mapping)


def normalize_document_labels(examples: Sequence[Example]) -> list[Example]:
    """Return `examples` with each document label replaced by its equivalent in `TEXT_LABELS`."""
    locations = {example.label: example.location for example in reversed(examples) if example.label}
    mapping = _map_labels(locations, TEXT_LABELS)
    for label, name in reversed(mapping.items()):
        if name is None:
            raise InputError(
                f"{locations[label]}: a whole text's label must be one of "
                f"{', '.join(TEXT_LABELS)}, not {quote_text(label)}."
            )
    return [
        replace(example, label=mapping[example.label]) if example.label else example
        for example in examples
    ]


def infer_document_label(example: Example) -> Example:
    """Derive a missing document label from the opinions of `example`, if all are sentiments."""
    labels = {parse_sentiment(opinion.label or "") for opinion in example.opinions}
    if example.label or not labels or None in labels:
        return example
    labels = labels - {"neutral"} or labels
    return replace(example, label="mixed" if len(labels) > 1 else labels.pop())


def _map_labels(labels: Collection[str], known_labels: Sequence[str]) -> dict[str, str | None]:
    """Map each of `labels` to its equivalent in `known_labels`, or to None if it has none."""
    mapping = {label: _find_equivalent_label(label, known_labels) for label in labels}
    keys = set(map(normalize_label, labels))
    if keys == {"0", "1"} and "0" not in map(normalize_label, known_labels):
        log.info("The only labels are 0 and 1, so they are read as negative and positive.")
        negative = _find_equivalent_label("negative", known_labels)
        mapping |= {label: negative for label in labels if normalize_label(label) == "0"}
    return mapping


def _find_equivalent_label(label: str, labels: Sequence[str]) -> str | None:
    if label in labels:
        return label
    matches = [name for name in labels if normalize_label(name) == normalize_label(label)]
    # The labels 0 and 1 are sentiments only together with -1, unlike in the scale 0, 1, 2.
    keys = set(map(normalize_label, labels))
    if not matches and parse_sentiment(label) and ("-1" in keys or keys.isdisjoint(("0", "1"))):
        matches = [name for name in labels if parse_sentiment(name) == parse_sentiment(label)]
    return matches[0] if len(matches) == 1 else None


def spans_overlap(first: Span | None, second: Span | None) -> bool:
    return (
        first is not None and second is not None and first[0] < second[1] and second[0] < first[1]
    )


def find_matching_opinion(
    opinion: LabelledOpinion, candidates: Sequence[LabelledOpinion]
) -> int | None:
    """Return the index of the first of `candidates` that best overlaps `opinion`, or None.

    An overlap of both phrase and target ranks highest, then of the phrase, then of the target.
    """
    overlaps = [
        (
            spans_overlap(opinion.phrase, candidate.phrase),
            spans_overlap(opinion.target, candidate.target),
        )
        for candidate in candidates
    ]
    best = max(overlaps, default=(False, False))
    return overlaps.index(best) if any(best) else None
