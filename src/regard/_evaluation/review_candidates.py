"""Selecting result rows for review, by uncertainty and diversity."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from regard._analysis.postprocessing import find_excerpt
from regard._analysis.result_rows import ResultTable
from regard._core.console import log
from regard._core.errors import InputError
from regard._core.types import Span
from regard._io.tables.table import format_cell
from regard._text.canonicalization import get_canonical_key
from regard._text.matching import get_sentence_key, is_blank, split_words

_POOL_FACTOR = 20
"""The number of least confident candidates that are considered for each selected one."""
_SIMILARITY_CONTEXT_LENGTH = 80

_EXCERPT_CONTEXT_LENGTH = 350
_INVALID_SPAN = (-1, -1)


class Candidate(NamedTuple):
    """A prediction, or a text without one, that may become a row of the review sheet."""

    row: object
    """The `row` cell of the results."""
    target: str
    text: str
    start: int
    end: int
    """With `start`, the span of the mention, or else of the phrase, or else (0, 0)."""
    label: str
    confidence: float
    has_mention: bool = True
    phrase: Span | None = None
    topic: str = ""


def select_candidates(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """Greedily select at most `count` candidates, in order of decreasing utility.

    Utility is uncertainty, discounted for each selected candidate with the same target or context
    words. It never increases, so it is recomputed only for the candidate at the top of the heap.
    """
    if not count:
        return []
    pool = _find_least_confident(candidates, _POOL_FACTOR * count)
    target_keys = [get_canonical_key(candidate.target) for candidate in pool]
    context_words = [
        {word.key for word in split_words(_get_context(candidate))} for candidate in pool
    ]
    target_counts: Counter[str] = Counter()
    word_counts: Counter[str] = Counter()

    def compute_utility(index: int) -> float:
        novelty = math.fsum(1 / (1 + word_counts[word]) for word in context_words[index]) / (
            len(context_words[index]) or 1
        )
        uncertainty = max(1 - pool[index].confidence, 1e-4)
        return uncertainty * novelty / math.sqrt(1 + target_counts[target_keys[index]])

    heap = sorted((-compute_utility(index), index) for index in range(len(pool)))
    selected: list[Candidate] = []
    while heap and len(selected) < count:
        stale_priority, index = heapq.heappop(heap)
        if (priority := -compute_utility(index)) > stale_priority:
            heapq.heappush(heap, (priority, index))
            continue
        selected.append(pool[index])
        target_counts[target_keys[index]] += 1
        word_counts.update(context_words[index])
    return selected


def _find_least_confident(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """Return the `count` least confident distinct candidates, using O(`count`) memory."""
    heap: list[tuple[float, int, tuple[str, str], Candidate]] = []
    keys_in_heap = set()
    for index, candidate in enumerate(candidates):
        if len(heap) == count and candidate.confidence >= -heap[0][0]:
            continue
        left_context = candidate.text[
            max(0, candidate.start - _SIMILARITY_CONTEXT_LENGTH) : candidate.start
        ]
        key = (
            get_sentence_key(left_context),
            get_sentence_key(_get_context(candidate)) + get_canonical_key(candidate.target),
        )
        if candidate.phrase:
            key = key[0], key[1] + candidate.text[slice(*candidate.phrase)]
        if key not in keys_in_heap:
            keys_in_heap.add(key)
            heapq.heappush(heap, (-candidate.confidence, -index, key, candidate))
            if len(heap) > count:
                keys_in_heap.remove(heapq.heappop(heap)[2])
    return [entry[3] for entry in sorted(heap, reverse=True)]


def _get_context(candidate: Candidate) -> str:
    return candidate.text[
        max(0, candidate.start - _SIMILARITY_CONTEXT_LENGTH) : candidate.end
        + _SIMILARITY_CONTEXT_LENGTH
    ]


def read_predicted_rows(results: ResultTable) -> Iterator[Candidate]:
    """Yield a candidate for each labelled row. Rows with stale offsets are skipped and logged.

    Raises:
        InputError: A row's confidence is not a number from 0 to 1.
    """
    table, columns = results.table, results.column_mapping
    invalid_lines = []
    for record in results:
        prediction, (row_number, line, values) = record.prediction, record.source
        if prediction.label is None:
            continue
        mention = _validate_span(record.text, record.mention, prediction.mention)
        phrase = _validate_span(record.text, record.phrase, prediction.phrase)
        anchor = mention or phrase
        if anchor is None or _INVALID_SPAN in (mention, phrase):
            invalid_lines.append(line)
            continue
        if record.confidence is None:
            raise InputError(
                f"{table.name}, line {line}: the confidence "
                f"{values[columns.result_columns['confidence']]!r:.40} is not a number from 0 to 1."
            )
        target = record.text[slice(*anchor)]
        if mention and columns.target is not None:
            target = format_cell(values[columns.target]) or target
        offsets = [*anchor, *(phrase or ())]
        text, shift = _shorten_text(record.text, (min(offsets), max(offsets)))
        yield Candidate(
            row=values[columns.result_columns["row"]]
            if "row" in columns.result_columns
            else row_number,
            target=target,
            text=text,
            start=anchor[0] - shift,
            end=anchor[1] - shift,
            label=prediction.label,
            confidence=record.confidence,
            has_mention=mention is not None,
            phrase=phrase and (phrase[0] - shift, phrase[1] - shift),
            topic=prediction.topic or "",
        )
    if invalid_lines:
        log.warning(
            "%s, line %d: the mention or phrase is no longer at its offsets, so the row is "
            "skipped (affected rows: %s).",
            table.name,
            invalid_lines[0],
            f"{len(invalid_lines):,}",
        )


def read_empty_rows(results: ResultTable) -> Iterator[Candidate]:
    """Yield the texts without a target. Those whose overall label is not neutral rank first."""
    result_columns = results.column_mapping.result_columns
    for record in results:
        if record.prediction.status == "no_targets" and not is_blank(record.text):
            row = (
                record.source.values[result_columns["row"]]
                if "row" in result_columns
                else record.source.number
            )
            confidence = 0.75 if record.prediction.text_sentiment in (None, "neutral") else 0.25
            text, _ = _shorten_text(record.text, (0, 0))
            yield Candidate(row, "", text, 0, 0, "", confidence, has_mention=False)


def _validate_span(text: str, expected_text: str, span: Span | None) -> Span | None:
    """Return None if `words` is blank, and `_INVALID_SPAN` if it is not at `span` in `text`."""
    if is_blank(expected_text):
        return None
    return span if span and span[0] >= 0 and text[slice(*span)] == expected_text else _INVALID_SPAN


def _shorten_text(text: str, span: Span) -> tuple[str, int]:
    """Return the excerpt of a long text around `span`, and its offset."""
    if len(text) <= 2 * _EXCERPT_CONTEXT_LENGTH:
        return text, 0
    start, end = find_excerpt(text, span, _EXCERPT_CONTEXT_LENGTH)
    return text[start:end], start
