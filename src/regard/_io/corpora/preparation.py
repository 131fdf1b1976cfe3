"""Dataset-level validation of training data, and the stratified train/validation split."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from regard._core.errors import InputError, Option
from regard._core.types import Example
from regard._io.corpora.diagnostics import Diagnostics, quote_text
from regard._io.corpora.labels import count_labels, normalize_label, parse_sentiment
from regard._text.matching import get_sentence_key

_MIN_LABEL_COUNT = 5
_MIN_LABEL_FRACTION = 0.01
_MAX_DISTINCT_LABELS = 100


def validate_training_data(
    train: Sequence[Example], dev: Sequence[Example] | None = None, *, requires_labels: bool = True
) -> list[str]:
    """Check the training and validation examples as a whole. Readers validate single rows.

    Returns:
        Warnings about conflicting, rare or synonymous labels, and about leaked sentences.

    Raises:
        InputError: If `requires_labels` is set and the labels cannot be trained on.
    """
    dev = dev or ()
    if requires_labels:
        _validate_labels(train, dev)
    diagnostics = Diagnostics()
    _report_leaked_sentences(train, dev, diagnostics)
    _report_rare_labels(train, diagnostics)
    _report_synonymous_labels(train, diagnostics)
    return [
        *find_label_conflicts(train),
        *find_label_conflicts(dev),
        *diagnostics.format_messages(),
    ]


def _validate_labels(train: Sequence[Example], dev: Sequence[Example]) -> None:
    locations = _find_first_locations(train)
    if not locations:
        raise InputError(
            "The training data has no labelled target. Each row needs a text, a target that "
            "occurs in it, and a label."
        )
    if len(locations) == 1:
        [(label, location)] = locations.items()
        raise InputError(
            f"Every target has the label {quote_text(label)} (the first at {location}). "
            "Add examples of at least one other label."
        )
    if len(locations) > _MAX_DISTINCT_LABELS:
        label, location = list(locations.items())[_MAX_DISTINCT_LABELS]
        raise InputError(
            t"There are {len(locations):,} different labels, such as {quote_text(label)} "
            t"({location}), and the limit is {_MAX_DISTINCT_LABELS}. Name the right column with "
            t"{Option('label_column')}."
        )
    for label, location in _find_first_locations(dev).items():
        if label not in locations:
            raise InputError(
                f"{location}: the validation label {quote_text(label)} is not in the training data "
                f"({', '.join(sorted(locations))}). Correct it, or add training examples of it."
            )


def find_label_conflicts(examples: Sequence[Example]) -> list[str]:
    """Return a warning if duplicates of a text assign different labels to one mention."""
    diagnostics = Diagnostics()
    first_labels: dict[tuple[str, int, int], tuple[str, str]] = {}
    for example, start, end, label in _iter_labelled_mentions(examples):
        first_label, location = first_labels.setdefault(
            (example.text, start, end), (label, example.location)
        )
        if first_label != label:
            diagnostics.add(
                "Conflicting labels for one mention; both are used",
                example.location,
                f"{quote_text(example.text[start:end])} is {label} here, but {first_label} at "
                f"{location}",
            )
    return diagnostics.format_messages()


def _report_leaked_sentences(
    train: Sequence[Example], dev: Sequence[Example], diagnostics: Diagnostics
) -> None:
    locations = {get_sentence_key(example.text): example.location for example in reversed(train)}
    for example in dev:
        if (location := locations.pop(get_sentence_key(example.text), None)) is not None:
            diagnostics.add(
                "Sentences in both the training and the validation data, which inflate the score",
                example.location,
                f"{quote_text(example.text)} is also at {location}",
            )


def _report_rare_labels(train: Sequence[Example], diagnostics: Diagnostics) -> None:
    counts = count_labels(train)
    for label, location in _find_first_locations(train).items():
        if counts[label] < max(_MIN_LABEL_COUNT, _MIN_LABEL_FRACTION * counts.total()):
            diagnostics.add(
                "Labels with almost no examples; add more, or correct them if they are typos",
                location,
                f"{quote_text(label)} has only {counts[label]:,} of {counts.total():,} targets",
            )


def _report_synonymous_labels(train: Sequence[Example], diagnostics: Diagnostics) -> None:
    labels_by_key: dict[str, str] = {}
    for label, location in _find_first_locations(train).items():
        first_label = labels_by_key.setdefault(
            parse_sentiment(label) or normalize_label(label), label
        )
        if first_label != label:
            diagnostics.add(
                "Labels that look alike but are trained as two; spell them alike if they are one",
                location,
                f"{quote_text(label)} and {quote_text(first_label)}",
            )


def _find_first_locations(examples: Sequence[Example]) -> dict[str, str]:
    locations: dict[str, str] = {}
    for example, _, _, label in _iter_labelled_mentions(examples):
        locations.setdefault(label, example.location)
    return locations


def _iter_labelled_mentions(examples: Sequence[Example]) -> Iterator[tuple[Example, int, int, str]]:
    for example in examples:
        for annotation in example.annotations:
            if annotation.label is not None:
                yield example, annotation.start, annotation.end, annotation.label


def split_examples(
    examples: Iterable[Example], held_out_fraction: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split `examples` into training and held-out examples, both in their original order.

    About `held_out_fraction` of the sentences are held out, stratified by label. Duplicates of a
    sentence stay together, and the last example of a label is never held out.
    """
    keyed_examples = [(get_sentence_key(example.text), example) for example in examples]
    label_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, example in keyed_examples:
        label_counts[key].update(count_labels([example]))
    remaining_counts = count_labels(example for _, example in keyed_examples)

    def get_stratum(key: str) -> tuple[float, str]:
        return min(
            ((remaining_counts[label], label) for label in label_counts[key]),
            default=(float("inf"), ""),
        )

    keys = sorted(label_counts)
    random.Random(seed).shuffle(keys)
    keys.sort(key=get_stratum)
    held_out_keys: set[str] = set()
    for visited_count, key in enumerate(keys, 1):
        can_hold_out = all(
            remaining_counts[label] > count for label, count in label_counts[key].items()
        )
        if can_hold_out and len(held_out_keys) < held_out_fraction * visited_count:
            held_out_keys.add(key)
            remaining_counts.subtract(label_counts[key])
    return (
        [example for key, example in keyed_examples if key not in held_out_keys],
        [example for key, example in keyed_examples if key in held_out_keys],
    )
