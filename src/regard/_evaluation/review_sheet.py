"""`regard.review`: writes a sheet of predictions for a user to correct and then train on."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, overload

from regard._analysis.result_rows import ResultTable
from regard._core.errors import CallError, InputError, Option, OutputError
from regard._core.files import atomic_write
from regard._evaluation.review_candidates import (
    Candidate,
    read_empty_rows,
    read_predicted_rows,
    select_candidates,
)
from regard._io.corpora.labels import NOT_A_TARGET, NOT_AN_OPINION
from regard._io.tables.columns import find_result_columns, format_names
from regard._io.tables.reader import open_table
from regard._io.tables.source import get_extension
from regard._io.tables.table import Table, get_frame_library, read_frame
from regard._io.tables.writer import validate_output_path, write_table
from regard._io.tables.xlsx_writer import WorkbookWriter, create_workbook

MAX_ROWS = 10_000

# The columns in order, with their widths in a workbook. Because the sheet has `mention`, its
# offsets and `sentiment`, it is recognized as a results file.
_COLUMN_WIDTHS = {
    "text": 80,
    "mention": 22,
    "label": 15,
    "phrase": 26,
    "topic": 18,
    "sentiment": 13,
    "confidence": 12,
    "row": 9,
    "target": 20,
    "mention_start": 15,
    "mention_end": 15,
    "phrase_start": 15,
    "phrase_end": 15,
}
_EDITABLE_COLUMNS = ("mention", "label", "phrase", "topic")


@overload
def review[Frame](
    results: Frame,
    output: None = None,
    *,
    rows: int = 300,
    empty_rows: int | None = None,
    text_column: str | None = None,
) -> Frame: ...
@overload
def review(
    results: object,
    output: str | os.PathLike[str],
    *,
    rows: int = 300,
    empty_rows: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
) -> int: ...
def review(
    results: object,
    output: str | os.PathLike[str] | None = None,
    *,
    rows: int = 300,
    empty_rows: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
) -> Any:
    """Select uncertain and diverse predictions for a user to correct, as `regard review` does.

    Args:
        results: A file that `regard analyze` wrote, or a frame from `analyze_frame`.
        output: The path of the review sheet, which must not exist. Optional for a frame.
        rows: The maximum number of rows in the sheet, from 1 to 10,000.
        empty_rows: How many of `rows` may be texts without a detected target. By default, a tenth.
        sheet: The worksheet to read, if `results` is a workbook.
        encoding: The encoding of `results`, if it is a text file. By default, it is detected.
        header: Whether the first row of a table holds column names. By default, it is detected.
        text_column: The column of texts. By default, it is inferred.

    Returns:
        The number of rows written to `output`. Without `output`, the sheet as a frame of the same
        library as `results`.

    Raises:
        RegardError: An argument is invalid, `results` has no predictions, or `output` exists or
            cannot be written.
    """
    if not isinstance(rows, int) or not 1 <= rows <= MAX_ROWS:
        raise InputError(
            t"A review sheet has 1 to {MAX_ROWS:,} rows. Give such a number as {Option('rows')}."
        )
    empty_rows = rows // 10 if empty_rows is None else empty_rows
    if not isinstance(empty_rows, int) or not 0 <= empty_rows <= rows:
        raise InputError(
            t"{Option('empty_rows')} must be from 0 to the {rows:,} rows, not {empty_rows!r}."
        )
    path = None if output is None else Path(output).expanduser()
    table_context: AbstractContextManager[Table]
    if isinstance(results, str | os.PathLike):
        if path is None:
            raise CallError(
                "The review sheet of a file needs a path. Give `output`, such as sheet.xlsx."
            )
        _validate_new_output(path, [Path(results)])
        table_context = open_table(
            os.fspath(results),
            sheet=sheet,
            encoding=encoding,
            header=header,
            text_column=text_column,
        )
    else:
        _validate_new_output(path, [])
        table_context = nullcontext(read_frame(results))
    with table_context as table:
        result_table = _read_results(table, text_column)
        empty_candidates = select_candidates(read_empty_rows(result_table), empty_rows)
        remaining_count = rows - len(empty_candidates)
        selected = select_candidates(read_predicted_rows(result_table), remaining_count)
        selected += empty_candidates
        if not selected:
            raise InputError(f"{table.name} has no predictions, so there is nothing to review.")
    column_names, values = _build_sheet_rows(selected)
    if path is None:
        columns = zip(column_names, zip(*values, strict=True), strict=True)
        library = import_module(get_frame_library(results) or "")
        return library.DataFrame({name: list(cells) for name, cells in columns})
    if get_extension(path) == ".xlsx":
        with atomic_write(path) as temporary_path:
            topics = sorted({candidate.topic for candidate in selected} - {""})
            labels = [
                *result_table.labels,
                *(candidate.label for candidate in selected if candidate.label),
            ]
            _write_workbook(temporary_path, selected, list(dict.fromkeys(labels)), topics)
    else:
        write_table(path, column_names, values)
    return len(selected)


def _validate_new_output(path: Path | None, inputs: list[Path]) -> None:
    if path is None:
        return
    validate_output_path(path, inputs)
    if path.exists():
        raise OutputError(
            t"{path} exists and may contain corrections, so it is not overwritten. "
            t"Give {Option('output')} another name, or delete it."
        )


def _read_results(table: Table, text_column: str | None) -> ResultTable:
    if "confidence" not in find_result_columns(table.columns):
        raise InputError(
            f"{table.name} does not contain Regard's results: its columns are "
            f"{format_names(table.columns)}. Run `regard analyze` on it first."
        )
    return ResultTable.from_table(table, text_column)


def _build_sheet_rows(selected: Sequence[Candidate]) -> tuple[list[str], list[list[object]]]:
    """Return the header and the rows of the sheet.

    Without phrases, the phrase offset columns are omitted, because they make `analyze` extract
    opinions when it is run on the sheet.
    """
    column_count = len(_COLUMN_WIDTHS) - (
        0 if any(candidate.phrase for candidate in selected) else 2
    )
    return list(_COLUMN_WIDTHS)[:column_count], [
        _build_row(candidate)[:column_count] for candidate in selected
    ]


def _build_row(candidate: Candidate) -> list[object]:
    mention = candidate.text[candidate.start : candidate.end] if candidate.has_mention else ""
    phrase = candidate.text[slice(*candidate.phrase)] if candidate.phrase else ""
    target_cells = (
        (candidate.target, candidate.start, candidate.end)
        if candidate.has_mention
        else ("", None, None)
    )
    prediction_cells = (
        candidate.label,
        candidate.confidence if candidate.label else None,
        candidate.row,
    )
    return [
        candidate.text,
        mention,
        candidate.label,
        phrase,
        candidate.topic,
        *prediction_cells,
        *target_cells,
        *(candidate.phrase or (None, None)),
    ]


def _write_workbook(
    path: Path, selected: Sequence[Candidate], labels: Sequence[str], topics: Sequence[str]
) -> None:
    with create_workbook(path) as writer:
        add_format = writer.workbook.add_format
        base_properties = {
            "text_wrap": True,
            "valign": "top",
            "bottom": 1,
            "bottom_color": "#D0D0D0",
        }
        default_format, editable_format = (
            add_format(base_properties),
            add_format(base_properties | {"bg_color": "#FFF4CC", "num_format": "@"}),
        )
        formats = [
            editable_format if name in _EDITABLE_COLUMNS else default_format
            for name in _COLUMN_WIDTHS
        ]
        header, rows = _build_sheet_rows(selected)
        sheet = writer.add_sheet("review", header)
        for column_index, width in enumerate(_COLUMN_WIDTHS.values()):
            sheet.set_column(column_index, column_index, width)
        for row_index, (candidate, values) in enumerate(zip(selected, rows, strict=True), 1):
            line_count = sum(
                1 + len(line) // _COLUMN_WIDTHS["text"] for line in candidate.text.split("\n")
            )
            sheet.set_row(row_index, min(15 * line_count + 6, 400))
            if candidate.end:
                writer.write_highlighted_text(
                    sheet,
                    row_index,
                    0,
                    candidate.text,
                    (candidate.start, candidate.end),
                    default_format,
                )
            for column_index, value in list(enumerate(values))[bool(candidate.end) :]:
                if value in ("", None):
                    sheet.write_blank(row_index, column_index, None, formats[column_index])
                else:
                    writer.write_cell(sheet, row_index, column_index, value, formats[column_index])
        _add_dropdown(
            writer, sheet, len(selected), "label", [*labels, NOT_A_TARGET, NOT_AN_OPINION]
        )
        if topics:
            _add_dropdown(writer, sheet, len(selected), "topic", topics)
        sheet.autofilter(0, 0, len(selected), len(header) - 1)


def _add_dropdown(
    writer: WorkbookWriter, sheet: Any, row_count: int, column: str, choices: Sequence[str]
) -> None:
    """Add a dropdown of `choices` to `column`. Only the label column rejects other values."""
    # An inline validation list cannot contain commas or exceed 255 characters, so use a sheet.
    hidden_sheet = writer.workbook.add_worksheet(f"{column}s")
    hidden_sheet.hide()
    for row_index, choice in enumerate(choices):
        writer.write_cell(hidden_sheet, row_index, 0, choice)
    source, column_index = f"={column}s!$A$1:$A${len(choices)}", list(_COLUMN_WIDTHS).index(column)
    rule = {"validate": "list", "source": source, "show_error": column == "label"}
    sheet.data_validation(1, column_index, row_count, column_index, rule)
