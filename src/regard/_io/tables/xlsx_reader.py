"""A streaming reader for XLSX workbooks.

openpyxl parses the workbook structure and the styles. Its row reader keeps all shared strings and
some state per row in memory, so those two parts are streamed here instead. python-calamine is
unsuitable because it drops leading zeros (02134), error values and uncalculated formulas.
"""

import datetime
import json
import re
import tempfile
import warnings
import zipfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import batched
from string import digits
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles import numbers
from openpyxl.styles.stylesheet import Stylesheet
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import ARC_STYLE, REL_NS, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring

from regard._core.errors import InputError
from regard._io.tables.sheets import Sheet, read_sheets, select_sheets
from regard._io.tables.source import Source, create_corrupt_file_error
from regard._io.tables.table import Row, Table, TableLayout

_MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384

_STRICT_NAMESPACE = "http://purl.oclc.org/ooxml/spreadsheetml/main"
_STRICT_RELATIONSHIP_NAMESPACE = "http://purl.oclc.org/ooxml/officeDocument/relationships"
# Built-in formats of East Asian and Thai dates and times, which openpyxl does not list.
_LOCALE_DATE_FORMAT_IDS = {*range(27, 37), *range(50, 59), *range(71, 82)}
_DIMENSION_PATTERN = re.compile(rb'<dimension ref="[A-Z]+\d+:[A-Z]+(\d+)"')
_ESCAPE_PATTERN = re.compile("_x([0-9A-Fa-f]{4})_")
_ZERO_PADDING_PATTERN = re.compile(r'0(?:0|\\?[- ]|"-")*0(?:;@)?')


class _SheetPart(NamedTuple):
    title: str
    part: str
    is_visible: bool


class _XlsxPackage:
    """An open workbook. `string_spool` is an empty file in which the shared strings are stored."""

    def __init__(self, name: str, file: IO[bytes], string_spool: IO[bytes]) -> None:
        self._name = name
        self._archive = zipfile.ZipFile(file)
        self._namespace = f"{{{SHEET_MAIN_NS}}}"
        with warnings.catch_warnings(action="ignore"):
            reader: Any = ExcelReader(file, read_only=True, keep_links=False)
            reader.archive.read = self._read_transitional_part
            reader.read_manifest()
            reader.read_workbook()
            self._styles = self._read_number_styles()
            self.sheets = [
                _SheetPart(sheet.name, relationship.target, sheet.state == "visible")
                for sheet, relationship in reader.parser.find_sheets()
                if relationship.Type.endswith("/worksheet")
            ]
        self.epoch = reader.wb.epoch
        self._string_spool = string_spool
        self._string_offsets = array("q", [0])
        self._get_shared_string = lru_cache(maxsize=256)(self._read_shared_string)
        if (part := reader.package.find(SHARED_STRINGS)) is not None:
            for item in self._iter_children(part.PartName.lstrip("/"), "sst", "si"):
                size = string_spool.write(
                    _read_rich_text(item, self._namespace).encode("utf-8", "surrogatepass")
                )
                self._string_offsets.append(self._string_offsets[-1] + size)

    def read_rows(self, sheet: _SheetPart) -> Iterator[Row]:
        """Yield the non-empty rows of `sheet`. A date is encoded as `[kind, stored value]`."""
        with self._archive.open(sheet.part) as file:
            dimension = _DIMENSION_PATTERN.search(file.read(4096))
        self._validate_row_count(sheet, int(dimension[1]) if dimension else 0)
        row_number = 0
        for row in self._iter_children(sheet.part, "sheetData", "row"):
            row_number = int(row.get("r") or row_number + 1)
            self._validate_row_count(sheet, row_number)
            values: list[Any] = []
            column = 0
            for cell in row.findall(self._namespace + "c"):
                reference = cell.get("r")
                column = (
                    column_index_from_string(reference.rstrip(digits)) if reference else column + 1
                )
                if (value := self._parse_cell(cell)) is not None:
                    values += [None] * (column - len(values))
                    values[column - 1] = value
            if values:
                yield Row(row_number, row_number, values)

    def read_hidden_columns(self, sheet: _SheetPart) -> set[int]:
        """Return the indices of the columns of `sheet` that are hidden or have no width."""
        indices: set[int] = set()
        with self._archive.open(sheet.part) as file:
            for _, element in iterparse(file, events=("start",)):
                if element.tag == self._namespace + "sheetData":
                    break
                if element.tag == self._namespace + "col" and (
                    element.get("hidden") in ("1", "true") or not float(element.get("width", 1))
                ):
                    end = min(int(element.attrib["max"]), _MAX_SHEET_COLUMNS)
                    indices.update(range(max(int(element.attrib["min"]) - 1, 0), end))
        return indices

    def _read_number_styles(self) -> dict[str, str]:
        if ARC_STYLE not in self._archive.namelist():
            return {}
        root: Any = fromstring(self._read_transitional_part(ARC_STYLE))
        return _classify_number_styles(Stylesheet.from_tree(root))

    def _validate_row_count(self, sheet: _SheetPart, row_count: int) -> None:
        if row_count > _MAX_SHEET_ROWS:
            raise InputError(
                f"{self._name} has more than {_MAX_SHEET_ROWS:,} rows in the sheet "
                f"{sheet.title!r}, which is the limit for a workbook. Save it as CSV or Parquet."
            )

    def _read_transitional_part(self, part: str) -> bytes:
        """Read `part`, translating the Strict Open XML namespaces for openpyxl."""
        content = self._archive.read(part)
        if _STRICT_NAMESPACE.encode() in content:
            self._namespace = f"{{{_STRICT_NAMESPACE}}}"
        content = content.replace(_STRICT_NAMESPACE.encode(), SHEET_MAIN_NS.encode())
        return content.replace(_STRICT_RELATIONSHIP_NAMESPACE.encode(), REL_NS.encode())

    def _iter_children(self, part: str, parent: str, child: str) -> Iterator[Element]:
        """Stream the `child` elements of `parent`, freeing each one after it is consumed."""
        parent, child = self._namespace + parent, self._namespace + child
        with self._archive.open(part) as file:
            # A DOCTYPE can declare entities, and no spreadsheet program writes one.
            if b"<!DOCTYPE" in file.read(4096).replace(b"\0", b""):
                raise ValueError(f"{part} has a document type declaration")
            file.seek(0)
            events = iterparse(file, events=("start", "end"))
            parent_element = next((element for _, element in events if element.tag == parent), None)
            if parent_element is None:
                raise ValueError(f"{part} is not in the usual XLSX format")
            for event, element in events:
                if element.tag == child and event == "end":
                    yield element
                    parent_element.clear()

    def _parse_cell(self, cell: Element) -> Any:
        cell_type = cell.get("t", "n")
        if cell_type == "inlineStr":
            inline = cell.find(self._namespace + "is")
            return None if inline is None else _read_rich_text(inline, self._namespace)
        raw_value = cell.findtext(self._namespace + "v")
        if not raw_value:
            # An uncalculated formula, which is how some programs store a text that starts with "=".
            formula = cell.findtext(self._namespace + "f")
            return f"={formula}" if formula and cell_type != "str" else None
        if cell_type == "s":
            return self._get_shared_string(int(raw_value))
        if cell_type == "n":
            return _parse_number(raw_value, self._styles.get(cell.get("s", "0")))
        if cell_type == "b":
            return raw_value in ("1", "true")
        return ["iso", raw_value] if cell_type == "d" else _unescape_text(raw_value)

    def _read_shared_string(self, index: int) -> str:
        start, end = self._string_offsets[index], self._string_offsets[index + 1]
        self._string_spool.seek(start)
        return self._string_spool.read(end - start).decode("utf-8", "surrogatepass")


def _classify_number_styles(stylesheet: Any) -> dict[str, str]:
    """Map each date style's index to its kind, and each zero-padded style's to its pattern."""
    styles = {}
    format_codes = numbers.BUILTIN_FORMATS | stylesheet.custom_formats
    for index, style in enumerate(stylesheet.cellXfs.xf):
        code = format_codes.get(style.numFmtId) or ""
        if numbers.is_timedelta_format(code):
            styles[str(index)] = "duration"
        elif numbers.is_date_format(code):
            has_time = re.search("[hs]", re.sub(r'\[.*?]|".*?"', "", code.lower()))
            styles[str(index)] = "datetime" if has_time else "date"
        elif style.numFmtId in _LOCALE_DATE_FORMAT_IDS:
            styles[str(index)] = "date"
        elif _ZERO_PADDING_PATTERN.fullmatch(code):
            styles[str(index)] = re.sub(r'[\\";@]', "", code)
    return styles


def _parse_number(raw_value: str, style: str | None) -> Any:
    number: float = int(raw_value) if raw_value.lstrip("-").isdecimal() else float(raw_value)
    if isinstance(number, float) and number.is_integer() and abs(number) < 1e18:
        number = int(number)
    if style is None:
        return number
    if not style.startswith("0"):
        return [style, number]
    digit_count = style.count("0")
    if not isinstance(number, int) or not 0 <= number < 10**digit_count:
        return number
    # Return the displayed value: 7 with the format "000" is "007".
    return style.replace("0", "{}").format(*str(number).zfill(digit_count))


def _read_rich_text(item: Element, namespace: str) -> str:
    """Return the text of a string item and its runs, without phonetic guides."""
    runs = [item, *item.findall(namespace + "r")]
    return "".join([_unescape_text(run.findtext(namespace + "t") or "") for run in runs])


def _unescape_text(text: str) -> str:
    if "_x" not in text:
        return text
    text = _ESCAPE_PATTERN.sub(lambda match: chr(int(match[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


_SPOOL_BATCH_ROWS = 64
_ARCHIVE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ParseError,
    OSError,
    NotImplementedError,
)
_STRUCTURE_ERRORS = (LookupError, ValueError, TypeError, AttributeError)


@contextmanager
def read_xlsx(source: Source, layout: TableLayout) -> Iterator[Table]:
    """Read the selected sheets. XML parsing is slow, so rows are parsed once into a spool file."""
    with tempfile.TemporaryFile() as row_spool:
        with source.open_seekable() as file, tempfile.TemporaryFile() as string_spool:
            try:
                package = _XlsxPackage(source.name, file, string_spool)
                sheets = [
                    Sheet(
                        part.title,
                        part.is_visible,
                        partial(package.read_rows, part),
                        partial(package.read_hidden_columns, part),
                    )
                    for part in package.sheets
                ]
                spooled_sheets = [
                    _spool_sheet(sheet, row_spool, package.epoch)
                    for sheet in select_sheets(source.name, sheets, layout)
                ]
            except InputError:
                raise
            except _ARCHIVE_ERRORS + _STRUCTURE_ERRORS as error:
                if isinstance(error, OSError) and error.errno is not None:
                    raise
                raise create_corrupt_file_error(source.name, "XLSX workbook", error) from error
        yield read_sheets(source.name, spooled_sheets, layout)


def _spool_sheet(sheet: Sheet, row_spool: IO[bytes], epoch: datetime.datetime) -> Sheet:
    """Append the rows of `sheet` to `row_spool`, and return a sheet that reads them from there."""
    start = row_spool.tell()
    for batch in batched(sheet.rows(), _SPOOL_BATCH_ROWS, strict=False):
        row_spool.write(json.dumps(batch).encode() + b"\n")
    hidden_columns = sheet.read_hidden_columns()
    return sheet._replace(
        rows=partial(_read_spooled_rows, row_spool, start, row_spool.tell(), epoch),
        read_hidden_columns=lambda: hidden_columns,
    )


def _read_spooled_rows(
    row_spool: IO[bytes], position: int, end: int, epoch: datetime.datetime
) -> Iterator[Row]:
    while position < end:
        row_spool.seek(position)
        line = row_spool.readline()
        position += len(line)
        for row_number, _, values in json.loads(line):
            cells = [
                _parse_date(value[0], value[1], epoch) if type(value) is list else value
                for value in values
            ]
            yield Row(row_number, row_number, cells)


def _parse_date(kind: str, raw_value: Any, epoch: datetime.datetime) -> object:
    try:
        if kind == "iso":
            return from_ISO8601(raw_value)
        value = from_excel(raw_value, epoch, timedelta=kind == "duration")
    except ValueError, OverflowError:
        return raw_value
    if kind == "date" and isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return value
