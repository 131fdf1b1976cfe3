"""Building a `Table` from a grid of cells (a CSV file or a sheet)."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from statistics import mode

from regard._core.console import log
from regard._core.errors import Hint, InputError, Message, Option
from regard._io.tables.columns import format_names
from regard._io.tables.header import (
    HEADER_SAMPLE_ROWS,
    count_header_rows,
    detect_header,
    find_header,
    find_text_index,
)
from regard._io.tables.table import Row, Table, TableLayout, format_cell, is_empty

_HEADER, _NO_HEADER = Option("header", True), Option("header", False)


def read_grid(
    name: str,
    read_cells: Callable[[], Iterator[Row]],
    layout: TableLayout,
    *,
    hidden_columns: Collection[int] = (),
    is_delimited: bool = False,
) -> Table:
    """Build a table, scanning the grid once to find the header and all non-empty columns.

    Raises:
        InputError: If the grid is empty, its first row could be either names or data, or
            `is_delimited` is true and a row has too many cells.
    """
    sample = list(
        islice(
            (row for row in read_cells() if not all(map(is_empty, row.values))), HEADER_SAMPLE_ROWS
        )
    )
    if not sample:
        raise create_empty_input_error(name)
    header_rows = _select_header_rows(name, sample, layout)
    last_header_number = header_rows[-1].number if header_rows else 0

    def read_data_rows() -> Iterator[Row]:
        return (row for row in read_cells() if row.number > last_header_number)

    names = (
        _merge_header_rows(header_rows, layout.text_column)
        if header_rows
        else _generate_column_names(sample)
    )
    rows = read_data_rows()
    if is_delimited:
        usual_width = mode(len(row.values) for row in sample)
        header_width = max((len(row.values) for row in header_rows), default=usual_width)
        rows = _validate_row_widths(name, rows, header_width, usual_width)
    used_columns = sorted(_find_used_columns(rows, set(names)))
    width = used_columns[-1] + 1

    def read_rows() -> Iterator[Row]:
        for row_number, line, cells in read_data_rows():
            if not len(cells) == width == len(used_columns):
                cells = [cells[index] if index < len(cells) else None for index in used_columns]
            yield Row(row_number - last_header_number, line, cells)

    return Table(
        name,
        [names.get(index, "") for index in used_columns],
        read_rows,
        hidden_columns=frozenset(
            index for index, column in enumerate(used_columns) if column in hidden_columns
        ),
    )


def create_empty_input_error(name: str) -> InputError:
    return InputError(f"{name} is empty. Give a table with a header row, or lines of text.")


def _select_header_rows(name: str, sample: list[Row], layout: TableLayout) -> list[Row]:
    """Return the rows of `sample` that form the header, which may be none."""
    if layout.header is False:
        return []
    header_index = find_header([row.values for row in sample], layout.text_column)
    rows = sample[header_index:]
    cells = [row.values for row in rows]
    has_header = layout.header or detect_header(cells, layout.text_column)
    if has_header is None:
        raise InputError(
            t"{name}, line {rows[0].line}, could hold column names or data: "
            t"{format_names(filter(None, map(format_cell, cells[0])))}. "
            t"{Hint(t'Give {_HEADER} if it holds names, or {_NO_HEADER} if it holds data.')}"
        )
    if not has_header:
        log.warning(
            Message(
                t"{name} has no header, so line {sample[0].line} is read as data. "
                t"{Hint(t'{_HEADER} reads it as column names.')}"
            )
        )
        return []
    if header_index:
        log.info(
            "%s: the header is on line %d; the lines above it are skipped.", name, rows[0].line
        )
    header_rows = rows[: count_header_rows(cells)]
    if len(header_rows) > 1:
        log.warning(
            "%s: the header has %d rows, so the data starts after line %d. Skipped: %s.",
            name,
            len(header_rows),
            header_rows[-1].line,
            " and ".join(f"line {row.line}" for row in header_rows[1:]),
        )
    return header_rows


def _generate_column_names(sample: list[Row]) -> dict[int, str]:
    """Name the column with the most words `text`, and the others `column_1` and so on."""
    text_index = find_text_index([row.values for row in sample])
    used_columns = {
        index for row in sample for index, cell in enumerate(row.values) if not is_empty(cell)
    }
    return {
        index: "text" if index == text_index else f"column_{column_number}"
        for column_number, index in enumerate(sorted(used_columns), 1)
    }


def _merge_header_rows(header_rows: list[Row], text_column: str | None) -> dict[int, str]:
    """Return the column names by index. Later header rows fill in names that the first lacks."""
    names: dict[int, str] = {}
    for row in header_rows:
        cells = {
            index: format_cell(cell) for index, cell in enumerate(row.values) if not is_empty(cell)
        }
        lacks_text_column = text_column not in names.values()
        names = (
            cells
            | names
            | {
                index: cell
                for index, cell in cells.items()
                if lacks_text_column and cell == text_column
            }
        )
    return names


def _validate_row_widths(
    name: str, rows: Iterator[Row], header_width: int, usual_width: int
) -> Iterator[Row]:
    """Yield `rows`, and raise `InputError` for one in which an unquoted separator split a cell."""
    for row in rows:
        cells = row.values
        # If the last column is blank, only the space after the separator reveals the split.
        if len(cells) > header_width and (
            not all(map(is_empty, cells[header_width:]))
            or (
                len(cells) > usual_width
                and any(format_cell(cell).startswith(" ") for cell in cells[1:header_width])
            )
        ):
            raise InputError(
                f"{name}, line {row.line}, has {len(cells)} cells, but the table has "
                f"{header_width} columns. Put a cell that contains the separator in double quotes, "
                "or add the missing name to the header."
            )
        yield row


def _find_used_columns(rows: Iterator[Row], named_columns: set[int]) -> set[int]:
    """Return `named_columns` and the indices of the other columns that have values."""
    used_columns = set(named_columns)
    first_unnamed = min(set(range(len(named_columns) + 1)) - named_columns)
    for _, _, cells in rows:
        if len(cells) > first_unnamed:
            used_columns.update(
                index
                for index in range(first_unnamed, len(cells))
                if index not in used_columns and not is_empty(cells[index])
            )
    return used_columns
