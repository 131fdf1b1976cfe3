"""XLS and ODS workbooks. python-calamine loads a sheet into memory, so XLSX has its own reader."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import xlrd
from defusedxml.ElementTree import iterparse
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from regard._core.errors import InputError
from regard._io.tables.sheets import Sheet, read_sheets, select_sheets
from regard._io.tables.source import Source
from regard._io.tables.table import Row, Table, TableLayout

_ODS_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MAX_COLUMN_COUNT = 16_384


def read_workbook(source: Source, layout: TableLayout) -> Table:
    try:
        with source.open_seekable() as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = [
            Sheet(
                metadata.name,
                metadata.visible == SheetVisibleEnum.Visible,
                partial(_read_rows, workbook, metadata.name),
                partial(_read_hidden_columns, source, workbook, metadata.name),
            )
            for metadata in workbook.sheets_metadata
            if metadata.typ == SheetTypeEnum.WorkSheet
        ]
        return read_sheets(source.name, select_sheets(source.name, sheets, layout), layout)
    except (CalamineError, xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise InputError(
            f"{source.name} has a password, is damaged or is no workbook ({error}). "
            "Save it as .xlsx without a password, or as CSV."
        ) from error


def _read_rows(workbook: CalamineWorkbook, title: str) -> Iterator[Row]:
    sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
    for row_number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield Row(row_number, row_number, list(map(_convert_cell, cells)))


def _read_hidden_columns(source: Source, workbook: CalamineWorkbook, title: str) -> set[int]:
    """Return the indices of the hidden columns, which python-calamine does not report."""
    with source.open_seekable() as file:
        is_ods = source.read_head(2) == b"PK"
        indices = (
            _read_ods_hidden_columns(file, title)
            if is_ods
            else _read_xls_hidden_columns(file, title)
        )
    # The rows of python-calamine start at the first column that has a value.
    start = workbook.get_sheet_by_name(title, load_merged_cells=False).start or (0, 0)
    return {index - start[1] for index in indices}


def _read_xls_hidden_columns(file: IO[bytes], title: str) -> list[int]:
    workbook = xlrd.open_workbook(
        file_contents=file.read(),
        formatting_info=True,
        on_demand=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    columns = workbook.sheet_by_name(title).colinfo_map
    return [index for index, column in columns.items() if column.hidden or not column.width]


def _read_ods_hidden_columns(file: IO[bytes], title: str) -> list[int]:
    is_hidden: list[bool] = []
    is_selected = False
    with zipfile.ZipFile(file).open("content.xml") as content:
        for _, element in iterparse(content, events=("start",)):
            tag = element.tag.removeprefix(_ODS_NAMESPACE)
            if tag == "table":
                is_selected = element.get(_ODS_NAMESPACE + "name") == title
            elif tag == "table-column" and is_selected:
                count = int(element.get(_ODS_NAMESPACE + "number-columns-repeated", "1"))
                visibility = element.get(_ODS_NAMESPACE + "visibility", "visible")
                is_hidden += [visibility != "visible"] * min(
                    count, _MAX_COLUMN_COUNT - len(is_hidden)
                )
            elif tag == "table-row" and is_selected:
                break
    return [index for index, value in enumerate(is_hidden) if value]


def _convert_cell(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        return int(cell)
    return None if cell == "" else cell
