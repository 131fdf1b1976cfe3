"""Transformations of a text's predictions, for the options `excerpts`, `ignore` and `per_text`."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import regex

from regard._analysis.result_rows import ResultRecord, ResultRow
from regard._core.types import MAX_TEXT_LENGTH, Span
from regard._text.canonicalization import get_canonical_key
from regard._text.segmentation import find_sentence_ends, split_sentences

_MAX_CONTEXT_LENGTH = 500
"""An excerpt has at most this many characters on each side of the mention and phrase."""

_FIRST_WORD = regex.compile(r"\S{0,40}\s+")
_LAST_WORD = regex.compile(r"(?r)\s+\S{0,40}")

# Tuned on PerSenT's dev split. In news, neutral and negative mentions of a person are much more
# common than articles that are labelled neutral or negative towards that person.
_NEUTRAL_POWER = -0.6
_NEGATIVE_WEIGHT = 0.25


def iter_excerpts(text: str, predictions: list[ResultRow]) -> Iterator[tuple[str, ResultRow]]:
    """Yield the sentence of each prediction, and the prediction with offsets relative to it."""
    sentence_spans = split_sentences(text) if len(text) <= MAX_TEXT_LENGTH else []
    for prediction in predictions:
        marked_spans = [span for span in (prediction.mention, prediction.phrase) if span]
        if not marked_spans:
            yield get_leading_excerpt(text), prediction
            continue
        start, end = min(span[0] for span in marked_spans), max(span[1] for span in marked_spans)
        excerpt_start = min(start, get_sentence_at(sentence_spans, start)[0])
        excerpt_end = max(end, get_sentence_at(sentence_spans, end - 1)[1])
        excerpt_start, excerpt_end = find_excerpt(
            text, (start, end), _MAX_CONTEXT_LENGTH, bounds=(excerpt_start, excerpt_end)
        )
        yield text[excerpt_start:excerpt_end], prediction.shift_offsets(-excerpt_start)


def get_leading_excerpt(text: str) -> str:
    """Return the start of `text`, as the excerpt for a row without a mention or phrase."""
    return text[: find_excerpt(text, (0, 0), _MAX_CONTEXT_LENGTH)[1]]


def find_excerpt(text: str, span: Span, context_length: int, *, bounds: Span | None = None) -> Span:
    """Extend `span` by up to `context_length` characters on each side, within `bounds`.

    A side that is truncated ends at a sentence boundary, or else at a word boundary.
    """
    start, end = span
    excerpt_start, excerpt_end = bounds or (0, len(text))
    if start - excerpt_start > context_length:
        excerpt_start = start - context_length
        if sentence_end := _find_sentence_end(text, excerpt_start, start, 0):
            excerpt_start = start - len(text[sentence_end:start].lstrip())
        elif word := _FIRST_WORD.match(text, excerpt_start, start):
            excerpt_start = word.end()
    if excerpt_end - end > context_length:
        excerpt_end = end + context_length
        if sentence_end := _find_sentence_end(text, end, excerpt_end, -1):
            excerpt_end = end + len(text[end:sentence_end].rstrip())
        elif word := _LAST_WORD.match(text, end, excerpt_end):
            excerpt_end = word.start()
    return excerpt_start, excerpt_end


def get_sentence_at(sentence_spans: list[Span], offset: int) -> Span:
    return sentence_spans[
        max(0, bisect_right(sentence_spans, offset, key=lambda span: span[0]) - 1)
    ]


def _find_sentence_end(text: str, start: int, end: int, index: int) -> int | None:
    """Return the offset of the sentence end at `index` among those inside `text[start:end]`."""
    offsets = find_sentence_ends(text[start:end], split_lines=False)
    return start + offsets[index] if offsets else None


def get_name_keys(names: Iterable[str]) -> set[str]:
    """Return comparison keys, which are equal for "Acme Air", "@AcmeAir" and "acme air's"."""
    canonical_keys = (get_canonical_key(name).removesuffix("'s").lstrip("@#") for name in names)
    return {
        "".join(character for character in name if character not in " _-")
        for name in canonical_keys
    }


def ignore_in_predictions(keys: set[str], text: str, rows: list[ResultRow]) -> list[ResultRow]:
    """Apply `ignore_names` to the rows of one text. At least one row remains."""
    return [row for row in ignore_names(keys, text, rows) if row] or [rows[0].clear_prediction()]


def ignore_in_records(keys: set[str], records: Iterable[ResultRecord]) -> Iterator[ResultRecord]:
    """Apply `ignore_names` to a results table. A dropped row remains, without a label."""
    for (*_, text), group in groupby(records, attrgetter("row_number", "text_column", "text")):
        text_records = list(group)
        rows = ignore_names(keys, text, [record.prediction for record in text_records])
        for record, row in zip(text_records, rows, strict=True):
            if row is record.prediction:
                yield record
            elif row is None:
                yield record._replace(prediction=record.prediction.clear_prediction())
            else:
                phrase = record.phrase or text[row.phrase_start : row.phrase_end]
                yield record._replace(prediction=row, mention="", phrase=phrase)


def ignore_names(keys: set[str], text: str, rows: list[ResultRow]) -> list[ResultRow | None]:
    """Return each row, or for a target in `keys` its replacement or None to drop it.

    A mention is dropped. An opinion loses its target, and is dropped if another row has the same
    phrase and label. An opinion without a phrase gets its sentence as the phrase, unless it is
    neutral or another row in that sentence has the same label.
    """
    replacements = [None if _is_ignored(keys, text, row) else row for row in rows]
    if all(replacements):
        return replacements
    sentence_spans = split_sentences(text) or [(0, len(text))]
    seen_phrases = {(row.phrase, row.label) for row in replacements if row}
    seen_sentences = {
        (get_sentence_at(sentence_spans, span[0]), row.label)
        for row, retained in zip(rows, replacements, strict=True)
        if (span := row.phrase or (retained and row.mention))
    }
    for index, row in enumerate(rows):
        if replacements[index]:
            continue
        if row.phrase and (row.phrase, row.label) not in seen_phrases:
            seen_phrases.add((row.phrase, row.label))
            replacements[index] = row.remove_target()
        elif row.text_sentiment and row.mention and not row.phrase and row.label != "neutral":
            start, end = get_sentence_at(sentence_spans, row.mention[0])
            if ((start, end), row.label) not in seen_sentences:
                seen_sentences.add(((start, end), row.label))
                replacements[index] = row.remove_target()._replace(
                    phrase_start=start, phrase_end=end
                )
    return replacements


def _is_ignored(keys: set[str], text: str, prediction: ResultRow) -> bool:
    if prediction.mention is None:
        return False
    return not keys.isdisjoint(
        get_name_keys([text[slice(*prediction.mention)], prediction.target or ""])
    )


def aggregate_by_target(
    text: str, labels: Sequence[str], predictions: list[ResultRow]
) -> list[ResultRow]:
    """Return one prediction for each target, in order of first occurrence.

    The `phrase` of each result is the span of the sentence to quote.
    """
    predictions_by_target: dict[str | None, list[ResultRow]] = defaultdict(list)
    for prediction in predictions:
        predictions_by_target[prediction.target].append(prediction)
    aggregates = [
        _aggregate_mentions(labels, target_predictions)
        for target_predictions in predictions_by_target.values()
    ]
    for index, (quote, shifted) in enumerate(iter_excerpts(text, aggregates)):
        prediction = aggregates[index]
        if prediction.start is not None and shifted.start is not None:
            start = prediction.start - shifted.start
            aggregates[index] = prediction._replace(
                phrase_start=start, phrase_end=start + len(quote)
            )
    return aggregates


def select_document_label(labels: Sequence[str], probabilities: Sequence[Sequence[float]]) -> int:
    """Return the index of a target's document-level label, given its mentions' `probabilities`.

    It is the label with the largest weighted probability sum among those that at least one mention
    has. With the three standard labels, a large enough share of negative mentions takes precedence.
    """
    weights = [sum(column) for column in zip(*probabilities, strict=True)]
    counts = Counter(list(distribution).index(max(distribution)) for distribution in probabilities)
    if sorted(labels) != ["negative", "neutral", "positive"]:
        return max(sorted(counts), key=weights.__getitem__)
    negative, neutral, positive = map(labels.index, sorted(labels))
    if counts[negative] / len(probabilities) >= (2 / 3 if counts[positive] else 1 / 2):
        return negative
    weights[neutral] *= len(probabilities) ** _NEUTRAL_POWER
    weights[negative] *= _NEGATIVE_WEIGHT
    best_index = max(sorted(counts), key=weights.__getitem__)
    return neutral if best_index == positive and counts[negative] > counts[positive] else best_index


def _aggregate_mentions(labels: Sequence[str], predictions: list[ResultRow]) -> ResultRow:
    """Return the mention that best supports the document-level label, with the label counts."""
    labelled = [prediction for prediction in predictions if prediction.label is not None]
    if not labelled:
        return predictions[0]
    index = select_document_label(labels, [prediction.probabilities for prediction in labelled])
    representative = max(
        labelled,
        key=lambda prediction: (prediction.label == labels[index], prediction.probabilities[index]),
    )
    counts = [sum(prediction.label == label for prediction in labelled) for label in labels]
    return representative._replace(label=labels[index], counts=counts)
