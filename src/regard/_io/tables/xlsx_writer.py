"""A streaming XLSX writer. Strings are always written as text, never as formulas or links."""

import datetime
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from regard._core.console import log
from regard._core.errors import OutputError
from regard._core.types import Span
from regard._io.tables.table import format_cell, replace_surrogates

MAX_CELL_LENGTH = 32_767
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384

_MAX_EXACT_DIGITS = 15
_MIN_DATE = datetime.date(1900, 3, 1)
_ESCAPE_PATTERN = re.compile(r"_x|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_OTHER_FORMATS_HINT = "Write a .csv, .parquet or .jsonl file instead."


class WorkbookWriter:
    """Writes cells to an XlsxWriter workbook. Rows must be written in ascending order."""

    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self._header_format = workbook.add_format({"bold": True, "bottom": 1})
        self._highlight_format = workbook.add_format({"bold": True, "font_color": "#0B4F9E"})
        self._time_formats = {
            datetime.date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.time: workbook.add_format({"num_format": "hh:mm:ss"}),
            datetime.timedelta: workbook.add_format({"num_format": "[h]:mm:ss"}),
        }

    def add_sheet(self, title: str, columns: Sequence[str]) -> Any:
        """Add a sheet with a frozen header row."""
        if len(columns) > MAX_SHEET_COLUMNS:
            raise OutputError(
                f"A sheet holds at most {MAX_SHEET_COLUMNS:,} columns. {_OTHER_FORMATS_HINT}"
            )
        sheet = self.workbook.add_worksheet(title)
        sheet.freeze_panes(1, 0)
        for index, name in enumerate(columns):
            self.write_cell(sheet, 0, index, name, self._header_format)
        return sheet

    def write_cell(
        self, sheet: Any, row: int, column: int, value: object, style: Any = None
    ) -> None:
        """Write `value` with its native cell type, or as text if Excel would alter it."""
        if isinstance(value, str):
            self._write_text(sheet, row, column, value, style)
        elif isinstance(value, bool):
            sheet.write_boolean(row, column, value, style)
        elif isinstance(value, int | float | Decimal) and _is_excel_number(value):
            sheet.write_number(row, column, value, style)
        elif type(value) in self._time_formats and _is_excel_time(value):
            sheet.write_datetime(row, column, value, self._time_formats[type(value)])
        elif value is not None:
            self._write_text(sheet, row, column, format_cell(value), style)

    def write_highlighted_text(
        self, sheet: Any, row: int, column: int, text: str, span: Span, style: Any
    ) -> None:
        """Write `text` with the characters in `span` in bold blue."""
        before, highlighted, after = text[: span[0]], text[span[0] : span[1]], text[span[1] :]
        # XlsxWriter would escape control characters twice in a text of several runs.
        if highlighted == text or _ESCAPE_PATTERN.search(text) or 2 * len(text) > MAX_CELL_LENGTH:
            self._write_text(sheet, row, column, text, style)
        else:
            runs = filter(None, (before, self._highlight_format, highlighted, after))
            sheet.write_rich_string(row, column, *runs, style)

    def _write_text(self, sheet: Any, row: int, column: int, text: str, style: Any) -> None:
        validate_cell_length(text, "The output")
        if text:
            sheet.write_string(row, column, replace_surrogates(text), style)


@contextmanager
def create_workbook(path: Path) -> Iterator[WorkbookWriter]:
    with tempfile.TemporaryDirectory(prefix=".regard-", dir=path.parent) as temporary_directory:
        options = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        workbook = xlsxwriter.Workbook(path, options)
        # A fixed creation date makes the output deterministic.
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        try:
            yield WorkbookWriter(workbook)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for sheet in workbook.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()


def write_xlsx(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table, continuing in a new sheet whenever one is full."""
    with create_workbook(path) as writer:
        sheet = writer.add_sheet("results", columns)
        row_index, sheet_count = 0, 1
        for values in rows:
            row_index += 1
            if row_index == MAX_SHEET_ROWS:
                row_index, sheet_count = 1, sheet_count + 1
                sheet = writer.add_sheet(f"results {sheet_count}", columns)
                log.warning("A sheet is full. The rows continue in the sheet %r.", sheet.name)
            if row_index == 1:
                for index, (name, value) in enumerate(zip(columns, values, strict=True)):
                    width = max(len(name), len(format_cell(value)), 10)
                    sheet.set_column(index, index, min(width + 2, 60))
            for index, value in enumerate(values):
                writer.write_cell(sheet, row_index, index, value)


def validate_cell_length(text: str, location: str) -> None:
    """Raise `OutputError` if Excel, which counts UTF-16 code units, would truncate `text`."""
    if 2 * len(text) > MAX_CELL_LENGTH:
        length = len(text.encode("utf-16-le", "surrogatepass")) // 2
        if length > MAX_CELL_LENGTH:
            raise OutputError(
                f"{location} has a cell of {length:,} characters, and a cell of a workbook holds "
                f"at most {MAX_CELL_LENGTH:,}. {_OTHER_FORMATS_HINT}"
            )


def _is_excel_number(number: float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    if isinstance(number, int):
        return abs(number) < 10**_MAX_EXACT_DIGITS
    return number.is_finite() and len(number.as_tuple().digits) <= _MAX_EXACT_DIGITS


def _is_excel_time(value: Any) -> bool:
    """Return False for time zones, sub-millisecond precision and dates before March 1900."""
    if isinstance(value, datetime.timedelta):
        return value.days >= 0 and value.microseconds % 1000 == 0
    if getattr(value, "tzinfo", None) or getattr(value, "microsecond", 0) % 1000:
        return False
    return not isinstance(value, datetime.date) or value.toordinal() >= _MIN_DATE.toordinal()
