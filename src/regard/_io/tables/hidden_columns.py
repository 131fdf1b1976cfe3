"""Keeping the hidden columns of a workbook out of the results and the report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from regard._core.console import log
from regard._io.tables.columns import (
    find_named_columns,
    find_result_columns,
    format_names,
    normalize_column_name,
)
from regard._io.tables.table import Row, Table

_ROLE_NAMES = {"text", "target", "start", "end"}


def mask_hidden_columns(table: Table, requested_columns: Iterable[str]) -> Table:
    """Blank the name and the values of each hidden column that the analysis does not need.

    The columns are not removed, so that a column's number does not depend on which are hidden.

    Args:
        table: The input.
        requested_columns: The names or 1-based numbers of the columns that options select.

    Returns:
        A table whose `hidden_columns` are the blanked ones.
    """
    keys = set(map(normalize_column_name, requested_columns))
    masked_columns = table.hidden_columns.difference(
        find_named_columns(table.columns, keys | _ROLE_NAMES),
        (int(key) - 1 for key in keys if key.isdecimal()),
        find_result_columns(table.columns).values(),
    )
    if not masked_columns:
        return replace(table, hidden_columns=masked_columns)
    log.warning(
        "%s: hidden columns are left out: %s. Unhide a column to keep it.",
        table.name,
        format_names(table.columns[index] for index in sorted(masked_columns)),
    )

    def read_rows() -> Iterator[Row]:
        for row in table.read_rows():
            values = enumerate(row.values)
            yield row._replace(
                values=[None if index in masked_columns else value for index, value in values]
            )

    return replace(
        table,
        columns=[
            "" if index in masked_columns else name for index, name in enumerate(table.columns)
        ],
        read_rows=read_rows,
        hidden_columns=masked_columns,
    )
