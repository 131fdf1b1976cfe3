"""Preferring the complete text where an export also has a truncated one, as those of X do."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from regard._core.console import log
from regard._io.tables.columns import (
    TEXT_COLUMN_NAMES,
    find_named_columns,
    find_result_columns,
    make_unused_name,
)
from regard._io.tables.table import Row, Table, format_cell, is_empty

_SAMPLE_ROW_COUNT = 200
_FULL_TEXT_NAMES = {"fulltext", "regardfulltext"}
_TRUNCATED_PATTERN = re.compile(
    r"(.{10,}?)\s*(?:…|\.\.\.)\s*(?:https?://\S+|(?:read |see )?more)?", re.DOTALL | re.IGNORECASE
)
_MAX_TRUNCATED_LENGTH = 2000


def find_full_text_column(table: Table) -> int | None:
    """Return the index of a column `full_text` that has a text wherever the text column does."""
    text_index = _find_text_index(table)
    if text_index is None:
        return None
    for index in find_named_columns(table.columns, _FULL_TEXT_NAMES):
        cells = (
            row.values[index]
            for row in table
            if not (is_empty(row.values[index]) and is_empty(row.values[text_index]))
        )
        if index != text_index and all(isinstance(cell, str) and cell.strip() for cell in cells):
            return index
    return None


def add_full_text_column(table: Table) -> Table:
    """Add a text column `full_text` if other cells complete the truncated texts of some rows."""
    text_index = _find_text_index(table)
    if (
        text_index is None
        or find_result_columns(table.columns)
        or not any(_find_completion(row, text_index) for row in islice(table, _SAMPLE_ROW_COUNT))
        or find_full_text_column(table) is not None
    ):
        return table

    def read_rows() -> Iterator[Row]:
        for row in table.read_rows():
            text = _find_completion(row, text_index) or row.values[text_index]
            yield row._replace(values=[*row.values, text])

    name = make_unused_name("full_text", table.columns)
    log.info("Some texts are truncated, so the complete ones are added as the column %r.", name)
    return replace(
        table,
        columns=[*table.columns, name],
        read_rows=read_rows,
        types=table.types and [*table.types, None],
        detected_text_column=name,
    )


def _find_text_index(table: Table) -> int | None:
    """Return the index of the text column, unless the table's offsets tie the analysis to it."""
    if len(find_named_columns(table.columns, {"start", "end"})) > 1:
        return None
    if table.detected_text_column is not None:
        return table.columns.index(table.detected_text_column)
    matches = find_named_columns(table.columns, {"text"}) or find_named_columns(
        table.columns, TEXT_COLUMN_NAMES - _FULL_TEXT_NAMES
    )
    return matches[0] if len(matches) == 1 else None


def _find_completion(row: Row, text_index: int) -> str | None:
    """Return a string in `row` that continues the row's text past its final ellipsis, if any."""
    text = format_cell(row.values[text_index]).strip()
    if len(text) > _MAX_TRUNCATED_LENGTH or ("…" not in text and "..." not in text):
        return None
    if not (match := _TRUNCATED_PATTERN.fullmatch(text)):
        return None
    completions = (
        value
        for value in _iter_strings(row.values)
        if value.startswith(match[1])
        and len(value) > len(match[1])
        and not _is_same_truncation(value, match[1])
    )
    return max(completions, key=len, default=None)


def _is_same_truncation(value: str, prefix: str) -> bool:
    return value[len(prefix) :].lstrip().startswith(("…", "..."))


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)
