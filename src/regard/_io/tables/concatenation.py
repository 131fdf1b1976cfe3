"""Concatenating tables, such as the sheets of a workbook or the parts of a Parquet dataset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from regard._io.tables.columns import make_unique_names, normalize_column_name
from regard._io.tables.table import Row, Table


def concatenate_tables(
    name: str,
    tables: Sequence[Table],
    constants: Sequence[Mapping[str, object]] = (),
    *,
    renumber: bool = True,
) -> Table:
    """Return the rows of all `tables` in order.

    Args:
        name: The name of the result, for messages.
        tables: The parts. Columns are matched by normalized name, and a missing one holds None.
        constants: For each part, a value for each additional column. These columns come last.
        renumber: Whether to number the rows consecutively, instead of retaining their numbers.
    """
    keys = [make_unique_names(list(map(normalize_column_name, table.columns))) for table in tables]
    names: dict[str, str] = {}
    types: dict[str, set[Any]] = {}
    for table, table_keys in zip(tables, keys, strict=True):
        for index, key in enumerate(table_keys):
            names.setdefault(key, table.columns[index])
            types.setdefault(key, set()).add(table.types[index] if table.types else None)
    hidden_keys = {
        table_keys[index]
        for table, table_keys in zip(tables, keys, strict=True)
        for index in table.hidden_columns
    }
    constant_names = list(dict.fromkeys(column for values in constants for column in values))

    def read_rows() -> Iterator[Row]:
        row_number = 0
        for table_index, table in enumerate(tables):
            offset = row_number if renumber else 0
            suffix = [constants[table_index].get(column) for column in constant_names]
            for row in table:
                row_number = offset + row.number
                cells = dict(zip(keys[table_index], row.values, strict=True))
                yield Row(row_number, row.line, [*map(cells.get, names), *suffix])

    return Table(
        name,
        [*names.values(), *constant_names],
        read_rows,
        [part_types.pop() if len(part_types) == 1 else None for part_types in types.values()]
        + [None] * len(constant_names),
        hidden_columns=frozenset(index for index, key in enumerate(names) if key in hidden_keys),
        may_have_nested_values=any(table.may_have_nested_values for table in tables),
    )
