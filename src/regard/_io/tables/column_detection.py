"""Detecting the roles of columns from their values, where names alone are ambiguous."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from regard._core.console import log
from regard._core.errors import InputError
from regard._io.tables.columns import (
    FALLBACK_TEXT_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
    TEXT_GENRES,
    ColumnMapping,
    find_named_columns,
    find_result_columns,
    format_names,
    is_reply_name,
    is_title_name,
    make_column_option,
    make_unique_names,
    map_columns_by_name,
    split_column_name,
)
from regard._io.tables.full_text import find_full_text_column
from regard._io.tables.header import looks_like_column_name
from regard._io.tables.nested import format_paths_hint, validate_scalar_column
from regard._io.tables.table import Row, Table, format_cell, is_empty, parse_integer

_GENRE_PATTERN = re.compile(rf"\b(?:{'|'.join(TEXT_GENRES)}|text|verbatim)s?\b")
_METADATA_PATTERN = re.compile(
    r"\b(?:title|subject|summary|headline|reply|response|name|author|url)\b"
)
_WORD_PATTERN = re.compile(r"(?<!\S)\W?[^\W\d_][^\s/@]*(?!\S)")
_GENRE_NAME_WEIGHT = 16
"""The weight of a word in a column with a name such as `Review Details`."""
_FALLBACK_NAME_WEIGHT = 2
"""The weight of a word in a column with a name such as `description`."""
_MIN_SCORE_RATIO = 2
"""The factor by which the best column must outscore the second best."""

_POLARITY_PATTERNS = {
    "negative": re.compile(
        r"""\b(?:cons|^con$|dislike[sd]?|hated?|downsides?|drawbacks?|disadvantages?|weakness(?:es)?
        | ^negative(?:\ \w+)?$
        | negatives|complaints?|worst|improved?|improvements?|(?:be|been|do|done)\ better
        | (?:not|(?:do|did)n\ ?t)\ (?:you\ )?(?:like|enjoy|go\ well|work)|went\ wrong
        | (?:like|liked|enjoy|enjoyed)\ (?:the\ )?least|least\ (?:like|liked|favou?rite))\b""",
        re.VERBOSE,
    ),
    "positive": re.compile(
        r"""\b(?:pros|^pro$|likes|liked|^like$|upsides?|advantages?|strengths?|positives|highlights?
        | ^positive(?:\ \w+)?$
        | (?:do|did)\ you\ (?:most\ )?(?:like|love|enjoy)
        | (?:like|love|enjoy)\ (?:the\ )?(?:most|best)
        | (?:do|did|doing|done|went|works?|worked)\ well|best\ (?:things?|parts?))\b""",
        re.VERBOSE,
    ),
}


def get_column_polarity(column: str) -> str | None:
    """Return the label that a column name implies, if any: "negative" for "cons"."""
    name = split_column_name(column)
    negative_match = _POLARITY_PATTERNS["negative"].search(name)
    if not negative_match:
        return "positive" if _POLARITY_PATTERNS["positive"].search(name) else None
    # The two matches overlap in "What did you like least?", but not in "Pros and cons".
    positive_matches = _POLARITY_PATTERNS["positive"].finditer(name)
    has_both = any(
        match.end() <= negative_match.start() or negative_match.end() <= match.start()
        for match in positive_matches
    )
    return None if has_both else "negative"


def _rank_text_columns(columns: list[str], rows: Iterable[Row], excluded: set[int]) -> int | None:
    """Return the index of the best text column, or None if only the names should decide.

    A conventional name such as `review` wins unless its column has no words. Other columns are
    scored by word count, weighted by name: `Review Details` outweighs `description`.
    """
    excluded = excluded | set(find_result_columns(columns).values())
    distinct_cells: dict[int, set[str]] = {
        index: set() for index in range(len(columns)) if index not in excluded
    }
    for row in rows:
        for index, values in distinct_cells.items():
            if isinstance(value := row.values[index], str):
                values.add(value[:2000])
    # Count distinct cells only, because a product description repeats with each review.
    cell_word_counts = {
        index: [len(_WORD_PATTERN.findall(cell)) for cell in values]
        for index, values in distinct_cells.items()
    }
    word_counts = {
        index: sum(cell_counts)
        for index, cell_counts in cell_word_counts.items()
        if any(cell_counts)
    }
    prose_columns = {
        index
        for index in word_counts
        if word_counts[index] >= 3 * sum(map(bool, cell_word_counts[index]))
    }

    if conventional_columns := [
        index for index in find_named_columns(columns, TEXT_COLUMN_NAMES) if index in word_counts
    ]:
        return conventional_columns[0] if len(conventional_columns) == 1 else None
    fallback_columns = [
        index
        for index in find_named_columns(columns, FALLBACK_TEXT_COLUMN_NAMES)
        if index in word_counts
    ]
    genre_columns = [
        index
        for index in sorted(prose_columns)
        if _GENRE_PATTERN.search(name := split_column_name(columns[index]))
        and not _METADATA_PATTERN.search(name)
    ]
    genre_columns = [
        index for index in genre_columns if not is_reply_name(columns[index])
    ] or genre_columns
    if not genre_columns and len(fallback_columns) != 1:
        return None
    weights = (
        dict.fromkeys(prose_columns, 1)
        | dict.fromkeys(fallback_columns, _FALLBACK_NAME_WEIGHT)
        | dict.fromkeys(genre_columns, _GENRE_NAME_WEIGHT)
    )
    scores = {index: word_counts[index] * weight for index, weight in sorted(weights.items())}
    best, *others = sorted(scores, key=lambda index: -scores[index])
    # A company's reply is often longer than the text, so its length must not decide. A survey's
    # question differs from such a text in that it repeats.
    if is_reply_name(columns[best]) and (
        rivals := [
            index
            for index in others
            if 2 * len(distinct_cells[index]) > len(distinct_cells[best])
            and not _METADATA_PATTERN.search(split_column_name(columns[index]))
        ]
    ):
        others, scores[best] = rivals, 0
    if others and scores[best] < _MIN_SCORE_RATIO * scores[others[0]]:
        raise InputError(
            t"The text could be in {columns[best]!r} (column {best + 1}) or "
            t"{columns[others[0]]!r} (column {others[0] + 1}). "
            t"Choose with {make_column_option('text_column', columns)}. "
            t"The columns are {format_names(columns)}."
        )
    return best


SAMPLE_ROW_COUNT = 200


def detect_columns(
    table: Table, *, text: str | None = None, target: str | None = None, label: str | None = None
) -> tuple[int, ColumnMapping]:
    """Map the columns of `table` to roles, by name and by a sample of their values.

    The arguments are those of `map_columns_by_name`. Columns named `start` and `end` are mapped
    only if they contain character offsets.

    Returns:
        The index of the text column, and the complete mapping.

    Raises:
        InputError: If the text column is missing or ambiguous, or contains nested values.
    """
    try:
        text = (
            text if text is not None else _find_analyzed_column(table) or table.detected_text_column
        )
        text = text if text is not None else _detect_text_column(table, target, label)
        mapping = map_columns_by_name(table.columns, text=text, target=target, label=label)
    except InputError as error:
        raise InputError(t"{table.name}: {error.message}{format_paths_hint(table)}") from None
    index = mapping.text
    if index is None and len(table.columns) == 1 and looks_like_column_name(table.columns[0]):
        log.info("Taking the text from the only column, %r.", table.columns[0])
        index = 0
    if index is None:
        raise InputError(
            t"{table.name} has no column named 'text'. Its columns are "
            t"{format_names(table.columns)}. Name the one with the text with "
            t"{make_column_option('text_column', table.columns)}, or add a header row if it has "
            t"none.{format_paths_hint(table)}"
        )
    validate_scalar_column(table, index)
    if not mapping.result_columns and not contains_offsets(table, mapping.start, mapping.end):
        mapping = replace(mapping, start=None, end=None)
    return index, replace(mapping, text=index)


def find_title_column(table: Table, text_index: int) -> int | None:
    """Return the index of the column with the titles of the texts in `text_index`, if any.

    The title of a product or of a person repeats, whereas most titles of reviews are distinct.
    """
    for index, name in enumerate(table.columns):
        if index != text_index and is_title_name(name):
            cells = [
                (title, format_cell(row.values[text_index]))
                for row in islice(table, SAMPLE_ROW_COUNT)
                if isinstance(title := row.values[index], str) and _WORD_PATTERN.search(title)
            ]
            # Some sites generate the title from the start of the text.
            new_titles = {title for title, text in cells if title.strip(" .…") not in text}
            distinct_count = len({title for title, _ in cells})
            if new_titles and 2 * distinct_count > len(set(cells)):
                return index
    return None


def contains_offsets(rows: Iterable[Row], start: int | None, end: int | None) -> bool:
    """Return whether the columns `start` and `end` contain mostly integers, unlike dates."""
    if start is None or end is None:
        return False
    cells = (row.values[index] for row in rows for index in (start, end))
    sample = list(islice((cell for cell in cells if not _is_missing(cell)), 2 * SAMPLE_ROW_COUNT))
    return 2 * sum(parse_integer(cell) is not None for cell in sample) > len(sample)


def read_span(values: Sequence[object], start: int, end: int) -> tuple[int, int] | None:
    """Read the span in the cells at the indices `start` and `end`.

    Return None if both cells are missing, and (-1, -1) if either is not an integer.
    """
    if _is_missing(values[start]) and _is_missing(values[end]):
        return None
    start_offset, end_offset = parse_integer(values[start]), parse_integer(values[end])
    return (-1, -1) if start_offset is None or end_offset is None else (start_offset, end_offset)


def _is_missing(value: object) -> bool:
    return is_empty(value) or format_cell(value).strip().lower() in (
        "na",
        "n/a",
        "nan",
        "null",
        "none",
    )


def _detect_text_column(table: Table, target: str | None, label: str | None) -> str | None:
    if (full_text_index := find_full_text_column(table)) is not None:
        log.info("Taking the text from the column %r.", table.columns[full_text_index])
        return _get_column_reference(table.columns, full_text_index)
    if find_named_columns(table.columns, {"text"}):
        return None
    mapping = map_columns_by_name(table.columns, text="1", target=target, label=label)
    excluded = {index for index in (mapping.target, mapping.label) if index is not None}
    index = _rank_text_columns(table.columns, islice(table, SAMPLE_ROW_COUNT), excluded)
    if index is None:
        return None
    log.info("Taking the text from the column %r.", table.columns[index])
    return _get_column_reference(table.columns, index)


def _get_column_reference(columns: list[str], index: int) -> str:
    """Return the column's name if it is unique, and otherwise its 1-based number."""
    name = columns[index]
    return name if name and columns.count(name) == 1 else str(index + 1)


def _find_analyzed_column(table: Table) -> str | None:
    """In a results table, find the text column to which the mention offsets refer."""
    result_columns = find_result_columns(table.columns)
    if not result_columns:
        return None
    if "text_column" in result_columns:
        names = make_unique_names(table.columns)
        cell_values = (
            format_cell(row.values[result_columns["text_column"]])
            for row in islice(table, SAMPLE_ROW_COUNT)
        )
        if column_name := next((name for name in cell_values if name in names), None):
            return _get_column_reference(table.columns, names.index(column_name))
    excluded = {*result_columns.values(), *find_named_columns(table.columns, {"target"})}
    candidates = [index for index in range(len(table.columns)) if index not in excluded]
    span_columns = [
        prefix
        for prefix in ("mention", "phrase")
        if {prefix, f"{prefix}_start", f"{prefix}_end"} <= result_columns.keys()
    ]
    span_rows = (
        (row.values, prefix)
        for row in table
        for prefix in span_columns
        if not is_empty(row.values[result_columns[prefix]])
    )
    for values, name in islice(span_rows, SAMPLE_ROW_COUNT):
        start, end = read_span(
            values, result_columns[f"{name}_start"], result_columns[f"{name}_end"]
        ) or (0, 0)
        span_text = format_cell(values[result_columns[name]])
        candidates = [
            index for index in candidates if format_cell(values[index])[start:end] == span_text
        ]
    return _get_column_reference(table.columns, candidates[0]) if len(candidates) == 1 else None
