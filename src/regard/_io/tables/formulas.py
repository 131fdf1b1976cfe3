"""Escaping the cells of a CSV file that a spreadsheet program would run as formulas.

The escape is a leading apostrophe. In a results table, offsets count it, so that they are true of
the cell as any reader sees it. Reading such a table removes it from the cell and from the offsets.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from regard._io.tables.columns import find_result_columns, make_unique_names
from regard._io.tables.table import Row, Table, format_cell, parse_integer

_WHITESPACE = r"[\s\0\u200b\u2060\ufeff]*+"
# A formula that already starts with apostrophes gets one more, so that escaping is reversible.
_FORMULA_PATTERN = re.compile(rf"'*(?:[\t\r]|{_WHITESPACE}[=+\-@]).", re.DOTALL)
_NUMBER_PATTERN = re.compile(rf"'*(?![\t\r]){_WHITESPACE}[+-][\d.,]+(?:[eE][+-]?\d+)?%?\s*")


def escape_formula(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet program would run it as a formula."""
    return "'" + cell if _is_formula(cell) else cell


def unescape_formula(cell: str) -> str:
    """Invert `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell) else cell


def _is_formula(cell: str) -> bool:
    return _FORMULA_PATTERN.match(cell) is not None and _NUMBER_PATTERN.fullmatch(cell) is None


def escape_rows(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[list[str]]:
    """Format and escape the cells of `rows`, and shift the offsets into each escaped text."""
    finder = _SpanFinder(columns)
    for row in rows:
        cells = list(map(format_cell, row))
        escaped_cells = list(map(escape_formula, cells))
        if escaped_cells != cells:
            for span in finder.find_spans(cells):
                index = finder.find_text_index(cells, span.start, span.end, cells[span.text_index])
                if index is not None and escaped_cells[index] != cells[index]:
                    # A span that starts the text shares its apostrophe, so the two cells match.
                    shares_escape = span.start == 0 and _is_formula(cells[span.text_index])
                    escaped_cells[span.start_index] = str(span.start + (not shares_escape))
                    escaped_cells[span.end_index] = str(span.end + 1)
        yield escaped_cells


def unescape_table(table: Table) -> Table:
    """Invert `escape_rows` for a results table.

    Version 0.1 did not shift offsets. Those already match the unescaped text, so they are kept.
    """
    columns = list(map(unescape_formula, table.columns))
    finder = _SpanFinder(columns)

    def unescape_row(row: Row) -> Row:
        values = [unescape_formula(cell) if isinstance(cell, str) else cell for cell in row.values]
        if values != row.values:
            cells = list(map(format_cell, values))
            for span in finder.find_spans(cells):
                start, end, span_text = max(span.start - 1, 0), span.end - 1, cells[span.text_index]
                index = finder.find_text_index(cells, start, end, span_text)
                if (
                    index is not None
                    and values[index] != row.values[index]
                    and cells[index][span.start : span.end].ljust(span.end - span.start)
                    != span_text
                ):
                    values[span.start_index], values[span.end_index] = str(start), str(end)
        return row._replace(values=values)

    return replace(table, columns=columns, read_rows=lambda: map(unescape_row, table.read_rows()))


class _SpanCells(NamedTuple):
    """The column indices of a mention or phrase and of its offsets, and the offsets in one row."""

    text_index: int
    start_index: int
    end_index: int
    start: int
    end: int


class _SpanFinder:
    """Finds the spans in a row of results, and the text that they refer to."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._result_columns = find_result_columns(columns)
        self._input_columns = {
            name: index
            for index, name in enumerate(make_unique_names(columns))
            if index not in self._result_columns.values()
        }
        # A review sheet has `phrase` before the result columns.
        self._span_columns = (
            self._input_columns | self._result_columns if self._result_columns else {}
        )

    def find_spans(self, cells: Sequence[str]) -> Iterator[_SpanCells]:
        for name in ("mention", "phrase"):
            text_index, start_index, end_index = (
                self._span_columns.get(name + suffix) for suffix in ("", "_start", "_end")
            )
            if text_index is not None and start_index is not None and end_index is not None:
                start, end = parse_integer(cells[start_index]), parse_integer(cells[end_index])
                if start is not None and end is not None and cells[text_index]:
                    yield _SpanCells(text_index, start_index, end_index, start, end)

    def find_text_index(
        self, cells: Sequence[str], start: int, end: int, span_text: str
    ) -> int | None:
        """Return the index of the longest input cell that has `span_text` from `start` to `end`."""
        name_index = self._result_columns.get("text_column")
        index = None if name_index is None else self._input_columns.get(cells[name_index])
        matches = (
            candidate
            for candidate in (self._input_columns.values() if index is None else [index])
            if end <= len(cells[candidate]) and cells[candidate][start:end] == span_text
        )
        return max(matches, key=lambda match: len(cells[match]), default=None)
