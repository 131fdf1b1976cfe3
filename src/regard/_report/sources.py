"""Combining several inputs into one table, with a column that names each row's input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from regard._analysis.file_analysis import ProgressCallback
from regard._core.errors import InputError
from regard._io.tables.column_detection import detect_columns
from regard._io.tables.columns import find_result_columns, normalize_column_name
from regard._io.tables.concatenation import concatenate_tables
from regard._io.tables.table import Table
from regard._report.report_options import ReportOptions

SOURCE_COLUMN = "source_file"


def combine_tables(tables: Sequence[Table], options: ReportOptions) -> Table:
    """Concatenate `tables`, matching columns by name. Each row retains its own row number.

    Text columns are matched whatever their names, unless `options` names several.

    Raises:
        InputError: An input is given twice, lacks the text column, or only some hold results.
    """
    if len(tables) == 1:
        return tables[0]
    paths = [table.name for table in tables]
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is given twice. Give each file once.")
    file_names = [Path(path).name for path in paths]
    source_names = file_names if len(set(file_names)) == len(paths) else paths
    has_results = [bool(find_result_columns(table.columns)) for table in tables]
    if any(has_results) and not all(has_results):
        raise InputError(
            f"{paths[has_results.index(True)]} holds Regard's results, and "
            f"{paths[has_results.index(False)]} holds raw texts. Give files of one kind."
        )
    detections = [
        [detect_columns(table, text=name) for name in options.text_columns]
        or [detect_columns(table)]
        for table in tables
    ]
    text_name = tables[0].columns[detections[0][0][0]]
    parts = []
    for table, ((text_index, mapping), *other_detections) in zip(tables, detections, strict=True):
        part = _rename_column(table, None, SOURCE_COLUMN)
        is_single_text = not other_detections and not mapping.text_columns
        parts.append(_rename_column(part, text_index, text_name) if is_single_text else part)
    constants = [{SOURCE_COLUMN: name} for name in source_names]
    table = concatenate_tables(" and ".join(file_names), parts, constants, renumber=False)
    return replace(table, detected_text_column=text_name)


def combine_progress(progress: ProgressCallback, table: Table) -> ProgressCallback:
    """Adapt `progress` to a combined `table`, whose row numbers restart with each input."""
    total, offset, previous_number = sum(1 for _ in table), 0, 0

    def report_progress(row_number: int, _: int | None) -> None:
        nonlocal offset, previous_number
        if row_number < previous_number:
            offset += previous_number
        previous_number = row_number
        progress(min(total, offset + row_number), total)

    return report_progress


def _rename_column(table: Table, index: int | None, name: str) -> Table:
    """Give `name` to the column at `index`, if any, and take it from every other column."""
    key = normalize_column_name(name)
    columns = [
        f"original_{column}" if normalize_column_name(column) == key else column
        for column in table.columns
    ]
    if index is not None:
        columns[index] = name
    return replace(table, columns=columns)
