"""Tables in HTML or Excel 2003 XML, which many programs export with the extension ".xls"."""

import re
from html.parser import HTMLParser

from regard._core.console import log
from regard._io.tables.sheets import Sheet, read_sheets, select_sheets
from regard._io.tables.source import TextSource
from regard._io.tables.table import Row, Table, TableLayout

_MARKUP_START_PATTERN = re.compile(
    r"\s*<(?:[!?]|html|head|meta|style|body|div|h\d|table)", re.IGNORECASE
)
_CELL_TAGS = ("td", "th", "cell")
_LINE_BREAK_TAGS = ("br", "p", "div", "li")


def read_html_table(text: TextSource, layout: TableLayout) -> Table | None:
    """Read one table from `text`. Return None if `text` is not markup or contains no table."""
    if not _MARKUP_START_PATTERN.match(text.read_head()):
        return None
    parser = _TableParser()
    parser.feed("".join(text.read_lines()))
    parser.close()
    sheets = [
        Sheet(str(table_number), True, rows.__iter__)
        for table_number, rows in enumerate(parser.tables, 1)
    ]
    if not any(parser.tables):
        return None
    name = text.source.name
    log.info("%s is markup, so only a table in it is read.", name)
    return read_sheets(name, select_sheets(name, sheets, layout), layout)


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[list[Row]] = []
        self._open_tables: list[tuple[list[Row], dict[int, int]]] = []
        """Each unclosed table, with the last row that a cell spans in each column."""
        self._cell_fragments: list[str] | None = None
        self._column_span = 1
        self._is_html = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _LINE_BREAK_TAGS and self._cell_fragments:
            self._cell_fragments.append("\n")
        if tag not in ("table", "tr", "row", *_CELL_TAGS):
            return
        self._end_cell()
        if tag == "table":
            self.tables.append([])
            self._open_tables.append((self.tables[-1], {}))
        elif self._open_tables:
            rows, last_spanned_rows = self._open_tables[-1]
            if tag not in _CELL_TAGS or not rows:
                rows.append(Row(len(rows) + 1, self.getpos()[0], []))
            if tag in _CELL_TAGS:
                numeric_attributes = {
                    name: int(value)
                    for name, value in attrs
                    if value and value.isdecimal() and len(value) < 4
                }
                cells = rows[-1].values
                while last_spanned_rows.get(len(cells), 0) >= len(rows) or len(
                    cells
                ) + 1 < numeric_attributes.get("ss:index", 0):
                    cells.append(None)
                self._cell_fragments, self._is_html = [], tag != "cell"
                self._column_span = numeric_attributes.get("colspan", 1) + numeric_attributes.get(
                    "ss:mergeacross", 0
                )
                for column in range(len(cells), len(cells) + self._column_span):
                    last_spanned_rows[column] = len(rows) + numeric_attributes.get("rowspan", 1) - 1

    def handle_endtag(self, tag: str) -> None:
        if tag in ("table", "tr", *_CELL_TAGS):
            self._end_cell()
        if tag == "table" and self._open_tables:
            self._open_tables.pop()

    def handle_data(self, data: str) -> None:
        if self._cell_fragments is not None and self.cdata_elem is None:
            self._cell_fragments.append(re.sub(r"[ \t\r\n]+", " ", data) if self._is_html else data)

    def close(self) -> None:
        super().close()
        self._end_cell()

    def _end_cell(self) -> None:
        if self._cell_fragments is not None:
            lines = (
                re.sub(" +", " ", line).strip()
                for line in "".join(self._cell_fragments).split("\n")
            )
            self._open_tables[-1][0][-1].values.extend(
                ["\n".join(filter(None, lines))] + [None] * (self._column_span - 1)
            )
        self._cell_fragments = None
