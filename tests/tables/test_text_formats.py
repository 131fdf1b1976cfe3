"""Reading CSV, TSV, JSON and plain text, including malformed files."""

import csv
import gzip
import io
import json
import os
import sys
import threading
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard import RegardError
from regard._io.tables import json_table, source
from regard._io.tables.reader import has_table_extension, open_table

TABLE = [
    ["id", "text", "target"],
    ["007", "The café is “lovely”, truly; go.", "café"],
    ["012", 'Two lines\r\nand a "quoted" screen', "screen"],
]


def format_csv(separator=",", ending="\r\n", rows=TABLE):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=ending).writerows(rows)
    return stream.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt", "a"])
def test_detects_separator_for_any_extension(read_table, name, separator):
    assert read_table(name, format_csv(separator)) == TABLE


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_detects_common_encodings(read_table, encoding, compress):
    assert read_table("a.csv", compress(format_csv().encode(encoding))) == TABLE


@pytest.mark.parametrize(
    "preamble",
    [
        "Reviews\n",
        "Customer feedback,,\n,,\n\n",
        "Export, March\nMade:,2024-03-01\n",
        "Made by,Sales,2024\n",
        "sep=,\n",
        "# a comment\n",
    ],
)
def test_skips_lines_above_header(read_table, preamble):
    assert read_table("a.csv", preamble + format_csv()) == TABLE


def test_detects_header_with_unknown_names_below_title(read_table):
    content = "Survey\n\nwho;said;stars\nAnn;Good, cheap;5\nBo;Slow;2\n"
    assert read_table("a.csv", content)[:2] == [
        ["who", "said", "stars"],
        ["Ann", "Good, cheap", "5"],
    ]


def test_cell_equal_to_column_name_is_not_header(read_table):
    assert read_table("a.csv", "no,kind,wording\n1,review,Good\n2,text,Bad\n")[0][0] == "no"


def test_blank_rows_are_skipped_but_counted(tmp_path):
    (tmp_path / "a.csv").write_text('Title\nid,text\n\n1,"a\nb"\n , \n2,c\n\n')
    with open_table(tmp_path / "a.csv") as table:
        assert [(row.number, row.line) for row in table] == [(2, 4), (4, 7)]
        assert len(list(table)) == 2


def test_single_column_keeps_commas(read_table):
    content = 'Feedback\n\nreview\nGood, cheap\n"Quoted, too"\nBad; slow\n'
    assert read_table("a.csv", content) == [
        ["review"],
        ["Good, cheap"],
        ["Quoted, too"],
        ["Bad; slow"],
    ]


def test_strips_padding_after_separators(read_table):
    content = 'id, text, target\n1, "Good, cheap pen", pen\n2,"Dry ink", ink\n'
    assert read_table("a.csv", content)[1:] == [
        ["1", "Good, cheap pen", "pen"],
        ["2", "Dry ink", "ink"],
    ]


def test_preserves_whitespace_in_cells(read_table):
    assert read_table("a.csv", "id, Text \n1,  Good\n2,Bad \n")[1:] == [
        ["1", "  Good"],
        ["2", "Bad "],
    ]


def test_ragged_rows_keep_all_cells(read_table):
    assert read_table("a.csv", "id,text,,\n1\n2,Good,cheap\n") == [
        ["id", "text", ""],
        ["1", None, None],
        ["2", "Good", "cheap"],
    ]


def test_preserves_blank_and_duplicate_names(read_table):
    assert read_table("a.csv", ",text,n,n\n0,Good,1,2\n") == [
        ["", "text", "n", "n"],
        ["0", "Good", *"12"],
    ]


def test_reads_huge_cells_and_nul_bytes(read_table):
    rows = [["id", "text"], ["1", "word " * 300_000], ["2", "a\0b"]]
    assert read_table("a.csv", format_csv(rows=rows)) == rows


@pytest.mark.parametrize("rest", ["", '4,"Fine"\n'])
def test_unclosed_quote_error_names_line(read_table, rest):
    with pytest.raises(RegardError, match="line 3, opens a quote that is not closed"):
        read_table("a.csv", 'id,text\n1,Good\n2,"Bad\n3,Slow\n' + rest)


@pytest.mark.parametrize(
    "texts", [['"Great" he said', "Fine"], ['"Unclosed', "Fine"], ['"Wide screen', 'It is 15"']]
)
def test_reads_tsv_without_quoting(read_table, texts, caplog):
    content = "text\tid\n" + "".join(f"{text}\t1\n" for text in texts)
    assert [row[0] for row in read_table("a.tsv", content)[1:]] == texts
    assert "line 2" in caplog.text


def test_reads_backslash_escaped_quotes(read_table):
    assert read_table("a.csv", 'id,text\n1,"A \\"deal\\", they say"\n')[1] == [
        "1",
        'A "deal", they say',
    ]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Wide screen, dim\n2,Rude staff\n\n3,I love the 15"\n4,Fine\n',
        'id,text\n1,"Wide screen\n2,I love the 15"\n',
        'name;text;stars\nAnn;"Wide screen;5\nBo;I love the 15";4\n',
        'name,text\nAnn,"Wide screen\nBo,Rude staff\nCy,I love the 15"\n',
    ],
)
def test_stray_quotes_do_not_merge_rows(read_table, content):
    with pytest.raises(RegardError, match="line 2, opens a quote that is not closed"):
        read_table("a.csv", content)


@pytest.mark.parametrize(
    "text", ["Good\n2, but slow", "It cost\n1,000 dollars", "Good\ncheap,fast", "Good\n\n"]
)
def test_multiline_cell_with_commas_is_one_cell(read_table, text):
    rows = [["id", "text"], ["1", text]]
    assert read_table("a.csv", format_csv(rows=rows)) == rows


def test_decimal_comma_in_multiline_cell_is_not_a_separator(read_table):
    rows = [["text", "stars"], ["Up by 1,27\ntoday", "4"]]
    assert read_table("a.csv", format_csv(rows=rows)) == rows


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1,Good\n2,Nice box, but dead\n",
        "id,text,note\n1,Good,\n2,Nice box, but dead,\n3,Bad,\n",
        'text,stars\n\n"1","Good",5\n',
    ],
)
def test_row_longer_than_header_raises_error(read_table, content):
    with pytest.raises(RegardError, match=r"line 3, has . cells"):
        read_table("a.csv", content)


def test_trailing_separator_is_ignored(read_table):
    assert read_table("a.csv", "id,text\n1, Good,\n2,Bad,\n")[1:] == [["1", " Good"], ["2", "Bad"]]


MAIL = "From: Pat <a@example.com>\nSubject: Order\nMIME-Version: 1.0\n\nIt was late.\n"
SUBTITLES = "1\n00:00:01,000 --> 00:00:03,000\nIt was late.\n"


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        ("a.doc", b"\xd0\xcf\x11\xe0rest", "a Word document"),
        ("a.rtf", rb"{\rtf1\ansi It was late.\par}", "an RTF document"),
        ("a.pdf", b"%PDF-1.7\n\xe2\xe3", "a PDF document"),
        ("a.eml", MAIL, "an email message"),
        ("a.txt", MAIL, "an email message"),
        ("a.srt", SUBTITLES, "a subtitle file"),
        ("a", SUBTITLES.encode("utf-16"), "an SRT subtitle file"),
        ("a.txt", "WEBVTT\n\n" + SUBTITLES, "a WebVTT subtitle file"),
        ("a.html", "<html><p>It was late.</p></html>", "an HTML page"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_document_is_rejected_by_format_name(read_table, name, content, description):
    with pytest.raises(RegardError, match=f"is {description}"):
        read_table(name, content)


@pytest.mark.parametrize("name", ["a.docx", "download"])
def test_word_document_is_not_called_a_workbook(read_table, tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(RegardError, match="is a Word document"):
        read_table(name)


def test_rejects_late_invalid_utf8_byte(read_table):
    content = ("text\n" + "Café olé\n" * 120_000).encode() + b"Caf\xe9\n"
    with pytest.raises(RegardError, match=r"line 120002.*`encoding`"):
        read_table("a.csv", content)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1254", "Şarjı çabuk bitiyor ve ekranı kırık geldi."),
        ("cp1250", "Jedzenie było bardzo dobre i na pewno wrócimy."),
        ("cp1250", "Jídlo bylo výborné ale obsluha příliš pomalá."),
        ("mac-roman", "The café was lovely."),
    ],
)
def test_other_code_page_is_not_read_as_windows_1252(read_table, encoding, text):
    with pytest.raises(RegardError, match=r"line 2.*`encoding`"):
        read_table("a.csv", f"text\n{text}\n".encode(encoding))
    assert read_table("a.csv", encoding=encoding)[1] == [text]


@pytest.mark.parametrize(
    "text", ["¿Por qué lloró el niño?", "Très bon hôtel à côté.", "Sie ließ zu wünschen übrig."]
)
def test_reads_western_languages_in_windows_1252(read_table, text):
    assert read_table("a.csv", f"text\n{text}\n".encode("cp1252"))[1] == [text]


def test_undetectable_encoding_requires_option(read_table):
    content = "text\nFine\n良い、です\n".encode("shift-jis")
    with pytest.raises(RegardError, match=r"line 3.*`encoding`"):
        read_table("a.csv", content)
    assert read_table("a.csv", encoding="shift-jis")[2] == ["良い、です"]


@pytest.mark.parametrize("cell", ["£5", "½", "José", "Müller", "20°", "“ok”"])
def test_detects_windows_1252_in_numeric_table(read_table, cell):
    content = "id,date,text\n" + f"1,2024-01-01,{cell}\n" * 9
    assert read_table("a.csv", content.encode("cp1252"))[1][2] == cell


@pytest.mark.parametrize(
    "text", ["😊😊 ½ ±3° ™®©\n", "服务非常好\n", "Good 😊\n" * 70_001], ids=len
)
def test_byte_order_mark_determines_encoding(read_table, text):
    assert read_table("a.txt", text.encode("utf-16"))[-1] == [text.split("\n")[0]]


def test_rejects_undeclared_cyrillic_encoding(read_table):
    with pytest.raises(RegardError, match=r"line 2.*`encoding`"):
        read_table(
            "a.csv",
            "id,date,text\n1,2024-01-01,Хороший сервис, но доставка медленная\n".encode("cp1251"),
        )


def test_reads_json_with_infinity_and_lone_surrogate(read_table):
    rows = read_table("a.json", json.dumps([{"text": "Cut \ud83d", "n": float("inf")}]))
    assert rows[1] == ["Cut \ud83d", float("inf")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.jsonl", b"\n \n", "is empty"),
        ("a.csv.gz", gzip.compress(b"text\n" * 999)[:-9], "not a whole gzip"),
        ("a.csv", bytes(range(256)) * 4, "not text in the encoding utf-8"),
        ("a.xls", b"\xd0\xcf\x11\xe0rest", r"Save it as \.xlsx"),
        ("a.xlsx", b"PK\x03\x04rest", "not a whole XLSX"),
        ("a.xlsx", b"Just some words.", "not a workbook"),
        ("a.parquet", b"PAR1\x15rest", "not a whole Parquet"),
        ("a.jsonl", b'{"text": "a"}\n{"text": b}\n', "line 2, is not valid JSON"),
        ("a.json", b'[{"text": "a"},\n{"text": "b"', "line 2, is not valid JSON"),
        ("a.json", b'[{"text": "a"},\n[1]]', "line 2: a row is"),
        ("a.json", b"[" * 100_000, "too deep"),
        ("a.json", b'{"x": [{"text": "a"}], "y": [{"text": "b"}]}', "several tables"),
        ("absent.csv", None, "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_error_names_cause(read_table, name, content, message):
    with pytest.raises(RegardError, match=message):
        read_table(name, content)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_rejects_row_over_length_limit(read_table, monkeypatch, name):
    for module in (source, json_table):
        monkeypatch.setattr(module, "MAX_ROW_LENGTH", 1000)
    with pytest.raises(RegardError, match="more than 1,000 characters"):
        read_table(name, f'"{"a" * 2000}"')


def test_reads_json_rows_with_different_keys(read_table):
    content = '{"text": "a", "id": 12345678901234567890123}\n\n{"meta": {"x": [1]}, "text": "b"}'
    assert read_table("a.jsonl", content) == [
        ["text", "id", "meta"],
        ["a", 12345678901234567890123, None],
        ["b", None, {"x": [1]}],
    ]


@pytest.mark.parametrize(
    "value",
    [
        [{"text": "a"}, {"text": "b"}],
        ["a", "b"],
        {"message": "ok", "links": [{"next": 2}], "reviews": [{"text": "a"}, {"text": "b"}]},
        {"text": ["a", "b"]},
        {"text": {"0": "a", "1": "b"}},
        {"columns": ["text"], "index": [0, 1], "data": [["a"], ["b"]]},
    ],
)
def test_reads_json_table_layouts(read_table, value):
    assert read_table("a.json", json.dumps(value, indent=2)) == [["text"], ["a"], ["b"]]


def test_single_json_row_is_not_unwrapped(read_table):
    assert read_table("a.jsonl", '{"text": "a", "tags": [{"x": 1}]}')[1] == ["a", [{"x": 1}]]


@given(
    st.lists(st.text(min_size=1).filter(str.strip), min_size=1), st.integers(1, 9), st.booleans()
)
def test_json_values_may_cross_block_boundaries(tmp_path_factory, texts, block_length, as_list):
    rows = [{"text": text, "n": 1234.5} for text in texts]
    path = tmp_path_factory.getbasetemp() / "straddle.json"
    path.write_text(json.dumps(rows, indent=1) if as_list else "\n".join(map(json.dumps, rows)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_table, "_BLOCK_LENGTH", block_length)
        with open_table(path) as table:
            assert [row.values for row in table] == [[text, 1234.5] for text in texts]


@pytest.mark.parametrize(
    "first", ["Good, cheap, fast", "Great review, thanks", '"Quoted', "[Ad] Buy", '["x"] y', "text"]
)
def test_reads_one_plain_text_per_line(read_table, first):
    assert read_table("a.txt", f"{first}\r\n\r\nBad, dear, slow") == [
        ["text"],
        [first],
        ["Bad, dear, slow"],
    ]


def test_reads_one_text_per_file_in_directory(read_table, tmp_path, caplog):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for name in ("b.txt", "sub/c.md", ".hidden.txt", "photo.png"):
        (tmp_path / "in" / name).write_bytes("Café.\r\nGood.".encode("utf-16"))
    assert read_table("in") == [
        ["file", "text"],
        ["b.txt", "Café.\r\nGood."],
        ["sub/c.md", "Café.\r\nGood."],
    ]
    assert "photo.png" in caplog.text


@pytest.mark.parametrize("content", [b"id,text\n1,Good\n", b'{"text": "Good"}', b"Good\n"])
def test_reads_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    with open_table("-") as table:
        assert [row.values[table.columns.index("text")] for row in table] == ["Good"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_reads_named_pipe(read_table, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[format_csv().encode()])
    writer.start()
    assert read_table("pipe") == TABLE
    writer.join()


def test_has_table_extension():
    assert all(map(has_table_extension, ["a.CSV", "a.tsv.gz", "a.xlsx", "a.parquet"]))
    assert not any(map(has_table_extension, ["a.txt", "a.xml", "a.jsonl", "a.gz"]))
