"""Selecting the sheets of a workbook, and combining those that have one header into one table."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._io.tables.columns import (
    find_result_columns,
    format_names,
    make_unused_name,
    normalize_column_name,
)
from regard._io.tables.concatenation import concatenate_tables
from regard._io.tables.grid import create_empty_input_error, read_grid
from regard._io.tables.header import (
    HEADER_SAMPLE_ROWS,
    contains_text_name,
    detect_header,
    find_header,
)
from regard._io.tables.table import Row, Table, TableLayout, format_cell, is_empty

_SHEET_SAMPLE_ROWS = 300
_MIN_TEXT_COUNT = 5


class Sheet(NamedTuple):
    title: str
    is_visible: bool
    rows: Callable[[], Iterator[Row]]
    read_hidden_columns: Callable[[], Collection[int]] = tuple
    """Returns the indices of the hidden columns."""


class _SheetSummary(NamedTuple):
    sheet: Sheet
    header: frozenset[str]
    """The normalized column names, or the column indices if the sheet has no header."""
    text_count: int
    score: float


def read_sheets(name: str, sheets: list[Sheet], layout: TableLayout) -> Table:
    """Read `sheets` as one table. If there are several, a last column holds each row's sheet."""
    tables = [
        read_grid(
            name if len(sheets) == 1 else f"{name}, sheet {sheet.title!r}",
            sheet.rows,
            layout,
            hidden_columns=sheet.read_hidden_columns(),
        )
        for sheet in sheets
    ]
    if len(sheets) == 1:
        return replace(tables[0], sheet=sheets[0].title)
    if find_result_columns(tables[0].columns):  # Results continue in a new sheet when one is full.
        return concatenate_tables(name, tables)
    column = make_unused_name("sheet", (column for table in tables for column in table.columns))
    return concatenate_tables(name, tables, [{column: sheet.title} for sheet in sheets])


def select_sheets(name: str, sheets: list[Sheet], layout: TableLayout) -> list[Sheet]:
    """Return the requested sheet, or else the best visible sheet and those with its header."""
    requested_sheet = layout.sheet
    if requested_sheet is None:
        return _detect_text_sheets(name, sheets, layout)
    for sheet in sheets:
        if sheet.title.strip().casefold() == requested_sheet.strip().casefold():
            return [sheet]
    if requested_sheet.isdecimal() and 1 <= int(requested_sheet) <= len(sheets):
        return [sheets[int(requested_sheet) - 1]]
    titles = tuple(sheet.title for sheet in sheets)
    raise InputError(
        t"{name} has no sheet {requested_sheet!r}. Its sheets are {format_names(titles)}. "
        t"Give one of them to {Option('sheet', choices=titles)}."
    )


def _detect_text_sheets(name: str, sheets: list[Sheet], layout: TableLayout) -> list[Sheet]:
    summaries = list(
        filter(None, (_summarize_sheet(sheet, layout) for sheet in sheets if sheet.is_visible))
    )
    if not summaries:
        raise create_empty_input_error(name)
    key = normalize_column_name(layout.text_column or "")
    candidates = [summary for summary in summaries if key and key in summary.header] or summaries
    best = max(candidates, key=lambda summary: summary.score)
    # Sheets with one header, such as one for each month, are parts of one table.
    same_header = [summary for summary in candidates if _have_same_header(summary, best)]
    competitors = [
        summary
        for summary in candidates
        if summary not in same_header and 2 * summary.score > best.score
    ]
    option = Option("sheet", choices=tuple(summary.sheet.title for summary in summaries))
    if any(summary.text_count >= _MIN_TEXT_COUNT for summary in competitors):
        titles = [summary.sheet.title for summary in [*same_header, *competitors]]
        raise InputError(
            t"{name} has texts in the sheets {format_names(titles)}. Choose one with {option}."
        )
    if len(summaries) > 1:
        titles = [summary.sheet.title for summary in same_header]
        other_titles = [summary.sheet.title for summary in summaries if summary not in same_header]
        exclusion = f" and not {format_names(other_titles)}" if other_titles else ""
        (log.warning if competitors else log.info)(
            Message(
                t"{name}: reading the {'sheets' if titles[1:] else 'sheet'} "
                t"{format_names(titles)}{exclusion}. {option} selects one sheet."
            )
        )
    return [summary.sheet for summary in same_header]


def _have_same_header(first: _SheetSummary, second: _SheetSummary) -> bool:
    """Return whether the headers are equal, except for columns that were added to one of them."""
    shorter, longer = sorted((first.header, second.header), key=len)
    return shorter == longer or (
        shorter < longer and len(shorter) > 1 and contains_text_name(list(shorter))
    )


def _summarize_sheet(sheet: Sheet, layout: TableLayout) -> _SheetSummary | None:
    """Score how likely `sheet` is to contain the texts. Return None if it is empty."""
    non_blank_rows = (row.values for row in sheet.rows() if not all(map(is_empty, row.values)))
    rows = [list(map(format_cell, values)) for values in islice(non_blank_rows, _SHEET_SAMPLE_ROWS)]
    if not rows:
        return None
    rows = rows[find_header(rows[:HEADER_SAMPLE_ROWS], layout.text_column) :]
    header, *body = rows
    has_text_name = contains_text_name(header, layout.text_column)
    names = frozenset(map(normalize_column_name, header)) - {""}
    has_header = layout.header
    if has_header is None:
        has_header = detect_header(rows[:HEADER_SAMPLE_ROWS], layout.text_column)
    if has_header is False and len(names) > 1:  # A single column could be a cover sheet.
        names = frozenset(str(index) for row in rows for index, cell in enumerate(row) if cell)
    prose_row_count = sum(any(len(cell.split(maxsplit=3)) > 3 for cell in row) for row in body)
    text_count = len(body) if has_text_name else prose_row_count
    # A cover sheet is one column of sentences, perhaps under a word such as "Reviews".
    weight = (4 if has_text_name else 1) * (1 if len(names) > 1 else 0.4)
    return _SheetSummary(sheet, names, text_count, weight * (text_count + len(rows) / 100))
