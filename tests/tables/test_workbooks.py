"""Reading workbooks from other programs, and writing workbooks that openpyxl can read."""

import datetime
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from regard import RegardError
from regard._io.tables import source, xlsx_writer
from regard._io.tables.reader import open_table
from regard._io.tables.writer import write_table

DATE = datetime.date(2024, 2, 29)
DATETIME = datetime.datetime(2024, 2, 29, 13, 5, 9)


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def rewrite_part(path, part, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, transform(content) if name == part else content)


@pytest.mark.parametrize("options", [{}, {"constant_memory": True}, {"date_1904": True}])
def test_reads_displayed_cell_values(read_table, tmp_path, options):
    cells = [
        ("007", None, "007"),
        (7, "000", "007"),
        (12345, "000-000", "012-345"),
        (7.5, "0.00", 7.5),
        (True, None, True),
        (DATE, "d mmm yyyy", DATE),
        (DATE, 31, DATE),
        (DATE, 57, DATE),
        (datetime.time(9, 30), 32, datetime.time(9, 30)),
        (DATETIME, "yyyy-mm-dd hh:mm", DATETIME),
        (datetime.time(9, 30), "hh:mm", datetime.time(9, 30)),
        (datetime.timedelta(hours=30), "[h]:mm", datetime.timedelta(hours=30)),
        (" a\r\nb\x07 _x0041_ ", None, " a\r\nb\x07 _x0041_ "),
    ]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "text")
        for row, (value, code, _) in enumerate(cells, 1):
            sheet.write(row, 0, value, workbook.add_format({"num_format": code or "General"}))
        sheet.write_formula(20, 0, '="a"&"b"', None, "ab")
        sheet.write_rich_string(21, 0, "very ", workbook.add_format({"bold": True}), "good")
    expected = [displayed for _, _, displayed in cells] + ["ab", "very good"]
    assert [row[0] for row in read_table("a.xlsx")[1:]] == expected


def test_reads_uncalculated_formula_as_text(read_table, tmp_path):
    save_workbook(tmp_path / "a.xlsx", one=[["text"], ["=) nice pen"]])
    assert read_table("a.xlsx")[1] == ["=) nice pen"]


def test_skips_title_and_empty_margin_column(tmp_path):
    rows = [["Reviews"], [], [None, "ID", " Text "], [None, 1, "Good"], [], [None, 2, "Bad"]]
    save_workbook(tmp_path / "a.xlsx", one=rows)
    with open_table(tmp_path / "a.xlsx") as table:
        assert table.columns == ["ID", " Text "]
        assert list(table) == [(1, 4, [1, "Good"]), (3, 6, [2, "Bad"])]


def test_selects_sheet_by_default_title_or_number(read_table, tmp_path):
    sheets = {"March": [["id", "text"], [1, "a"]], "April": [["id", "text"], [2, "b"]]}
    save_workbook(tmp_path / "a.xlsx", Empty=[], Cover=[["Reviews"], ["By month"]], **sheets)
    assert read_table("a.xlsx") == [["id", "text", "sheet"], [1, "a", "March"], [2, "b", "April"]]
    assert read_table("a.xlsx", sheet="april")[1] == read_table("a.xlsx", sheet="4")[1] == [2, "b"]
    with pytest.raises(RegardError, match=r"no sheet 'May'.*'March', 'April'"):
        read_table("a.xlsx", sheet="May")


def test_combines_sheets_with_reordered_and_added_columns(tmp_path):
    march, april = (
        [["sheet", "text"], [1, "a"]],
        [["April"], ["Text", "Sheet", "shop"], ["b", 2, "X"]],
    )
    save_workbook(tmp_path / "a.xlsx", March=march, April=april)
    with open_table(tmp_path / "a.xlsx") as table:
        assert (table.columns, table.sheet) == (["sheet", "text", "shop", "regard_sheet"], None)
        assert list(table) == [(1, 2, [1, "a", None, "March"]), (2, 3, [2, "b", "X", "April"])]


def test_finds_hidden_columns_in_ods(tmp_path):
    path = tmp_path / "a.ods"
    path.write_bytes((Path(__file__).parent / "reviews.ods").read_bytes())
    column = b'<table:table-column table:visibility="collapse"/>'
    rewrite_part(
        path, "content.xml", lambda xml: re.sub(rb"(<table:table [^>]*>)", rb"\1" + column, xml)
    )
    with open_table(path) as table:
        assert table.hidden_columns == {0}


def test_finds_hidden_columns_in_xls():
    with open_table(Path(__file__).parent / "hidden_column.xls") as table:
        assert [table.columns[index] for index in table.hidden_columns] == ["salary"]


def make_sentence_rows(header, count):
    return [header, *([index, f"Here is sentence number {index}."] for index in range(count))]


@pytest.mark.parametrize("name", ["Review", "Q2"])
def test_selects_sheet_with_most_texts(tmp_path, name):
    notes, reviews = make_sentence_rows(["No", "Comment"], 6), make_sentence_rows(["id", name], 200)
    save_workbook(tmp_path / "a.xlsx", Notes=notes, Data=reviews)
    with open_table(tmp_path / "a.xlsx") as table:
        assert (table.sheet, len(list(table))) == ("Data", 200)


def test_similar_sheet_scores_raise_error(read_table, tmp_path):
    products, reviews = (
        make_sentence_rows(["id", "Description"], 30),
        make_sentence_rows(["id", "Review"], 40),
    )
    save_workbook(tmp_path / "a.xlsx", Products=products, Reviews=reviews)
    with pytest.raises(RegardError, match=r"'Reviews', 'Products'.*`sheet`"):
        read_table("a.xlsx")
    assert read_table("a.xlsx", text_column="review") == reviews


def test_reads_strict_open_xml(read_table, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["text", "Good"])
        sheet.write(2, 0, DATE, workbook.add_format({"num_format": 14}))

    def convert_to_strict(xml):
        for kind in (b"spreadsheetml", b"officeDocument"):
            old = b"schemas.openxmlformats.org/" + kind + b"/2006"
            xml = xml.replace(old, b"purl.oclc.org/ooxml/" + kind)
        return xml.replace(b"<workbook ", b'<workbook conformance="strict" ')

    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        parts = archive.namelist()
    for part in parts:
        rewrite_part(tmp_path / "a.xlsx", part, convert_to_strict)
    assert read_table("a.xlsx") == [["text"], ["Good"], [DATE]]


REVIEWS = [
    ["id", "review"],
    ["1", "The delivery was terribly slow."],
    ["2", "The staff were lovely."],
]


@pytest.mark.parametrize("name", ["a.xls", "a.ods", "a.xlsx", "a.csv"])
@pytest.mark.parametrize("kind", ["xls", "ods", "xlsx"])
def test_detects_workbook_format_from_content(read_table, tmp_path, kind, name):
    save_workbook(tmp_path / "reviews.xlsx", one=REVIEWS)
    directory = tmp_path if kind == "xlsx" else Path(__file__).parent
    assert read_table(name, (directory / f"reviews.{kind}").read_bytes()) == REVIEWS


@pytest.mark.parametrize("name", ["a.html", "a.xls"])
def test_reads_html_table(read_table, name):
    content = """<!DOCTYPE html><style>td { color: red }</style>
        <table><tr><td>Home<td>Help</table>
        <TABLE><tr><th colspan=3>March</th></tr>
        <thead><tr><th>shop</th><th>stars</th><th>review</th></tr></thead>
        <tr><td rowspan=2>AT&amp;T<td>5<td>Very <b>good</b>
            pen<br>Dry ink
        <tr><td>&nbsp;<td><p>Slow</p><script>x()</script></TABLE>"""
    assert read_table(name, content) == [
        ["shop", "stars", "review"],
        ["AT&T", "5", "Very good pen\nDry ink"],
        [None, "", "Slow"],
    ]


def test_reads_excel_2003_xml(read_table):
    def format_row(*cells):
        return "<Row>" + "".join(f"<Cell{cell}</Data></Cell>" for cell in cells) + "</Row>"

    rows = format_row("><Data>id", "><Data>text") + format_row(' ss:Index="2"><Data>Good&#10;pen')
    content = f'<?xml version="1.0"?><Workbook><Worksheet><Table>{rows}</Table></Worksheet>'
    assert read_table("a.xls", content) == [["id", "text"], [None, "Good\npen"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"</sheetData>", b" " * 21_000_000 + b"</sheetData>", "unpacks to 21 MB"),
        (b'<row r="2"', b'<row r="1048577"', "more than 1,048,576 rows"),
        (b'ref="A1:A2"', b'ref="A1:A2000000"', "more than 1,048,576 rows"),
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', "document type"),
        (b"</sheetData>", b"", "not a whole XLSX"),
    ],
    ids=["expansion", "rows", "declared rows", "entities", "damage"],
)
def test_rejects_oversized_or_corrupt_workbook(read_table, tmp_path, old, new, message):
    save_workbook(tmp_path / "a.xlsx", one=[["text"], ["Good"]])
    rewrite_part(tmp_path / "a.xlsx", "xl/worksheets/sheet1.xml", lambda xml: xml.replace(old, new))
    with pytest.raises(RegardError, match=message):
        read_table("a.xlsx")


def test_limits_uncompressed_size(read_table, tmp_path, monkeypatch):
    save_workbook(tmp_path / "a.xlsx", one=[["text"], ["Good"]])
    monkeypatch.setattr(source, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(RegardError, match="The limit for a workbook"):
        read_table("a.xlsx")


def test_writes_native_cell_types_or_exact_text(tmp_path):
    zoned = DATETIME.replace(tzinfo=datetime.UTC)
    native_values = ["=1+1", "http://example.com", "007", "<r>a</r>", -1, 2.5, False, DATETIME]
    text_values = {10**18 + 1: "1000000000000000001", zoned: "2024-02-29 13:05:09+00:00"}
    text_values[datetime.date(1850, 1, 2)] = "1850-01-02"
    write_table(
        tmp_path / "a.xlsx", ["text"], [[value] for value in [*native_values, *text_values]]
    )
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [cell.value for cell in cells] == [*native_values, *text_values.values()]
    assert cells[0].data_type == "s"
    assert cells[1].hyperlink is None


@pytest.mark.parametrize("text", ["a" * 32_768, "😀" * 16_384], ids=["letters", "emoji"])
def test_rejects_cell_over_length_limit(read_table, tmp_path, text):
    with pytest.raises(RegardError, match="32,768 characters"):
        write_table(tmp_path / "a.xlsx", ["text"], [[text]])
    assert not list(tmp_path.iterdir())
    write_table(tmp_path / "a.xlsx", ["text"], [[text[1:]]])
    assert read_table("a.xlsx")[1] == [text[1:]]


def test_overflow_rows_continue_in_next_sheet(read_table, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(xlsx_writer, "MAX_SHEET_ROWS", 3)
    write_table(tmp_path / "a.xlsx", ["text"], [[cell] for cell in "abc"])
    assert "results 2" in caplog.text
    assert read_table("a.xlsx", sheet="1") == [["text"], ["a"], ["b"]]
    assert read_table("a.xlsx", sheet="2") == [["text"], ["c"]]
