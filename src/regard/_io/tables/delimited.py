"""CSV and TSV: dialect detection, repair of invalid quoting, and writing."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TextIO

from regard._core.console import log
from regard._core.errors import InputError
from regard._io.tables.columns import find_result_columns
from regard._io.tables.formulas import escape_formula, escape_rows, unescape_table
from regard._io.tables.grid import read_grid
from regard._io.tables.header import (
    HEADER_SAMPLE_ROWS,
    contains_text_name,
    detect_header,
    find_header,
    is_numeric,
    looks_like_column_name,
)
from regard._io.tables.source import TextSource, create_length_error
from regard._io.tables.table import (
    MAX_ROW_LENGTH,
    Row,
    Table,
    TableLayout,
    format_cell,
    is_empty,
    replace_surrogates,
)

_SEPARATORS = ",\t;|"
_NO_SEPARATOR = "\uffff"
_PROSE_SEPARATOR_PATTERN = re.compile(r"[,;|](?: |$)|(?<=\d),(?=\d{3}\b)")
_SEPARATOR_DECLARATION = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """A separator, with properties of the first rows when they are parsed with it."""

    separator: str
    header: tuple[str, ...] = ()
    has_text_name: bool = False
    """Whether the header names a text column."""
    starts_with_header: bool = True
    """Whether the header is the first line that is not blank."""
    regular_row_fraction: float = 0.0
    """The fraction of rows with as many cells as the header."""
    is_padded: bool = False
    """Whether a space follows every separator."""

    @property
    def is_tabular(self) -> bool:
        names = [name for name in self.header if name]
        return (
            len(self.header) > 1
            and self.regular_row_fraction >= 0.9
            and all(map(looks_like_column_name, names))
        )


def detect_dialect(text: TextSource, layout: TableLayout) -> Dialect:
    """Return the dialect with which the first rows of `text` most resemble a table."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_LENGTH))
    head = text.read_head()
    if declaration := _SEPARATOR_DECLARATION.match(head):
        return _evaluate_separator(declaration[1], head[declaration.end() :], layout)
    separators = "\t" + _SEPARATORS if text.source.extension in (".tsv", ".tab") else _SEPARATORS
    best = max(
        (_evaluate_separator(separator, head, layout) for separator in separators),
        key=_score_dialect,
    )
    # In a single-column table, a comma is part of the text.
    return best if len(best.header) > 1 else replace(best, separator=_NO_SEPARATOR, is_padded=False)


def read_delimited(text: TextSource, dialect: Dialect, layout: TableLayout) -> Table:
    repaired_lines: set[int] = set()
    table = read_grid(
        text.source.name,
        lambda: _parse_rows(text, dialect, repaired_lines),
        layout,
        is_delimited=True,
    )
    if repaired_lines:
        log.warning(
            "%s has quotes that do not follow CSV's rules on line %d (rows like it: %s). "
            "They are read as part of the text.",
            table.name,
            min(repaired_lines),
            f"{len(repaired_lines):,}",
        )
    return unescape_table(table) if find_result_columns(table.columns) else table


def write_delimited(
    stream: TextIO,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    separator: str,
    verbatim: bool,
) -> None:
    writer = csv.writer(_LineWriter(stream), delimiter=separator)
    writer.writerow(columns if verbatim else map(escape_formula, columns))
    writer.writerows(
        (map(format_cell, row) for row in rows) if verbatim else escape_rows(columns, rows)
    )


@dataclass(frozen=True)
class _LineWriter:
    """Ends rows with LF. With that `lineterminator`, `csv` would not quote a cell containing CR."""

    stream: TextIO

    def write(self, row: str) -> None:
        self.stream.write(replace_surrogates(row[:-2]) + "\n")


def _evaluate_separator(separator: str, head: str, layout: TableLayout) -> Dialect:
    """Parse `head` with `separator`. The result has no header if that does not give a table."""

    def parse_sample(is_padded: bool) -> list[list[str]]:
        stream = io.StringIO(head, newline="")
        rows = csv.reader(stream, delimiter=separator, skipinitialspace=is_padded)
        return list(
            islice((row for row in rows if not all(map(is_empty, row))), HEADER_SAMPLE_ROWS)
        )

    text_column = layout.text_column
    rows = parse_sample(is_padded=False)
    if not rows:
        return Dialect(separator)
    header_index = find_header(rows, text_column)
    non_first_cells = [cell for row in rows[header_index:] for cell in row[1:] if cell]
    is_padded = any(name.startswith(" ") for name in rows[header_index][1:]) and all(
        cell.startswith(" ") or f'{separator}"{cell[0]}' in head for cell in non_first_cells
    )
    header, *body = parse_sample(is_padded)[header_index:] or [rows[header_index]]
    regular_row_fraction = sum(len(row) == len(header) for row in body) / len(body) if body else 1.0
    # With the wrong separator, ",,Response" would be accepted as a name.
    has_text_name = contains_text_name(
        [name for name in header if not name.startswith(tuple(_SEPARATORS))], text_column
    )
    # Without a header, only equal row widths distinguish a separator from punctuation.
    is_punctuation = separator != "\t" and (
        is_padded or header_index > 0 or regular_row_fraction < 0.9
    )
    is_sentence = is_padded and header[0][:1].isupper() and "".join(header[1:])[:1].islower()
    has_header = layout.header
    if has_header is None:
        has_header = detect_header([header, *body], text_column)
    if not has_text_name and (is_sentence or (is_punctuation and has_header is False)):
        return Dialect(separator)
    return Dialect(
        separator, tuple(header), has_text_name, header_index == 0, regular_row_fraction, is_padded
    )


def _score_dialect(dialect: Dialect) -> tuple[bool, bool, bool, bool, float]:
    has_several_columns = len(dialect.header) > 1
    has_text_name = dialect.has_text_name
    return (
        has_text_name and has_several_columns,
        dialect.is_tabular,
        has_text_name,
        has_several_columns,
        dialect.regular_row_fraction,
    )


def _parse_rows(text: TextSource, dialect: Dialect, repaired_lines: set[int]) -> Iterator[Row]:
    """Yield all rows, adding the line number of each repaired one to `repaired_lines`."""
    lines = text.read_lines()
    consumed_lines: list[str] = []
    pushed_back: deque[str] = deque()

    def iter_lines() -> Iterator[str]:
        while line := pushed_back.popleft() if pushed_back else next(lines, ""):
            consumed_lines.append(line)
            yield line

    row_number, line = 0, 1
    while True:
        reader = csv.reader(
            iter_lines(),
            delimiter=dialect.separator,
            skipinitialspace=dialect.is_padded,
            strict=True,
        )
        try:
            for cells in reader:
                if len(consumed_lines) > 1 and _are_complete_rows(consumed_lines, cells, dialect):
                    raise csv.Error("Two stray quotes make one cell of several rows.")
                row_number += 1
                if line > 1 or not _SEPARATOR_DECLARATION.match(consumed_lines[0]):
                    yield Row(row_number, line, list(cells))
                line += len(consumed_lines)
                consumed_lines.clear()
            return
        except csv.Error as error:
            row_number += 1
            location = f"{text.source.name}, line {line},"
            yield Row(
                row_number, line, list(_repair_row(location, consumed_lines, dialect, str(error)))
            )
            repaired_lines.add(line)
            line += 1
            pushed_back.extendleft(reversed(consumed_lines[1:]))
            consumed_lines.clear()


def _are_complete_rows(lines: list[str], cells: list[str], dialect: Dialect) -> bool:
    """Return whether `lines`, which were parsed as the one row `cells`, are each a row."""
    separator, width = dialect.separator, len(dialect.header)
    if separator == "\t":
        return all(line.count("\t") == width - 1 for line in lines)
    multiline_indices = [index for index, cell in enumerate(cells) if "\n" in cell or "\r" in cell]
    if width < 2 or len(multiline_indices) != 1:
        return False
    # Compare the cells on both sides of the multiline cell, which may itself contain separators.
    indices = [*range(multiline_indices[0]), *range(multiline_indices[0] + 1 - len(cells), 0)]
    lines = [line.rstrip("\r\n") for line in lines if not line.isspace()]
    for line in lines:
        # In prose, a space follows a comma, or the comma groups digits.
        if not dialect.is_padded:
            line = (
                _PROSE_SEPARATOR_PATTERN.sub("", line)
                if width == 2
                else line.replace(separator + " ", "")
            )
        parts = line.split(separator)
        if len(parts) < max(width, len(cells)) or not all(
            _are_similar_cells(parts[index], cells[index]) for index in indices
        ):
            return False
    # Two lines with one comma each are common in a text, unless a number identifies them as rows.
    has_evidence = len(lines) > 2 or width > 2 or is_numeric(cells[0])
    return len(lines) > 1 and has_evidence and not find_result_columns(dialect.header)


def _are_similar_cells(first: str, second: str) -> bool:
    """Return whether the cells could be in one column, by their types and word counts."""
    return not (first and second) or (
        is_numeric(first) == is_numeric(second) and abs(first.count(" ") - second.count(" ")) < 3
    )


def _repair_row(location: str, lines: list[str], dialect: Dialect, error: str) -> list[str]:
    """Parse the first of `lines` as a complete row with nonstandard quoting.

    Some programs escape quotes with a backslash. Others, especially for TSV, never quote cells.
    """
    if "field limit" in error and len(lines) == 1:
        raise create_length_error(location, "a cell")
    line = lines[0].rstrip("\r\n")
    is_unclosed = len(lines) > 1 or "end of data" in error
    if '\\"' in line:
        try:
            cells = next(
                csv.reader([line], delimiter=dialect.separator, escapechar="\\", strict=True)
            )
        except csv.Error:
            cells = []
        if len(cells) == len(dialect.header):
            return cells
    cells = line.split(dialect.separator)
    if len(cells) == len(dialect.header) and (dialect.separator == "\t" or not is_unclosed):
        return cells
    cause = (
        "opens a quote that is not closed" if is_unclosed else "has a stray quote in a quoted cell"
    )
    raise InputError(
        f'{location} {cause}. End a quoted cell with ", and write a quote inside it twice: "".'
    )
