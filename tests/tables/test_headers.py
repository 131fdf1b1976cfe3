"""Multi-row headers, data rows that resemble a header, and files without a header."""

import pytest

from regard import RegardError
from regard._io.tables.reader import open_table

NEGATIVE_TEXT, POSITIVE_TEXT = "The delivery was slow.", "The staff were lovely."
DATA_ROWS = f"2026-03-01 10:00,100,2,{NEGATIVE_TEXT}\n2026-03-02 10:00,100,5,{POSITIVE_TEXT}\n"
QUALTRICS = "StartDate,Progress,Q1,Q2\nStart Date,Progress,Overall score,What did you like?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""{import_id}""}}"' for import_id in "abcd") + "\n"


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (QUALTRICS, "Q2"),
        (QUALTRICS + IMPORT_IDS, "Q2"),
        ("Survey of March\n\n" + QUALTRICS + IMPORT_IDS, "Q2"),
        ("V1,V2,V3,V4\nWhen,Done so far,Your score,Tell us more\n", "V4"),
        ("Date,Collector,How likely?,Why?\n,,Response,Open-Ended Response\n", "Why?"),
        ("Date,Collector,Shop,How likely?\n,,,Response\n", "How likely?"),
        ("Date,Collector,Rate our service,\n,,Response,Comment\n", "Comment"),
        ("Date,Collector,Score,Comments\n,,Response,Open-Ended Response\n", "Comments"),
    ],
)
def test_skips_survey_question_rows(tmp_path, caplog, header, name):
    (tmp_path / "a.csv").write_text(header + DATA_ROWS)
    with open_table(tmp_path / "a.csv") as table:
        assert table.columns[3] == name
        assert [(row.number, row.values[3]) for row in table] == [
            (1, NEGATIVE_TEXT),
            (2, POSITIVE_TEXT),
        ]
    assert "Skipped: line" in caplog.text


def test_selects_column_by_survey_question(read_table):
    columns = read_table("a.csv", QUALTRICS + DATA_ROWS, text_column="What did you like?")[0]
    assert columns == ["StartDate", "Progress", "Q1", "What did you like?"]


@pytest.mark.parametrize(
    "first", [",,,Why so slow?", "n/a,,N/A,Why so slow?", ",,five,Good", "unknown,100,none,Why?"]
)
def test_keeps_unusual_first_data_row(read_table, first):
    assert len(read_table("a.csv", f"date,done,score,text\n{first}\n{DATA_ROWS}")) == 4


@pytest.mark.parametrize("kinds", [["review"] * 4, ["praise", "praise", "review", "complaint"]])
@pytest.mark.parametrize("text", [NEGATIVE_TEXT, "Slow"])
def test_data_row_is_not_detected_as_header(read_table, kinds, text):
    stores = ["Walmart", "Costco", "Target", "Aldi"]
    rows = [[store, kind, f"{store}: {text}"] for store, kind in zip(stores, kinds, strict=True)]
    rows = [["store", "kind", "what they said"], *rows]
    assert read_table("a.csv", "\n".join(map(",".join, rows)), text_column="3") == rows


@pytest.mark.parametrize("first", ["Terrible battery", "Awful.", "Slow, and far too dear"])
@pytest.mark.parametrize("later", [NEGATIVE_TEXT, "Good, but slow."])
def test_headerless_column_keeps_first_text(read_table, caplog, first, later):
    texts = [first, later, POSITIVE_TEXT, later]
    assert read_table("a.csv", "\n".join(texts)) == [["text"], *([text] for text in texts)]
    assert "no header" in caplog.text


@pytest.mark.parametrize(
    "keys",
    [
        ["1", "2", "3"],
        ["2026-03-01"] * 3,
        ["Ann", "Bo", "Cy"],
        ["review"] * 3,
        ["user_1", "user_2", "user_3"],
        ["Store 1", "Store 2", "Store 3"],
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_headerless_table_keeps_first_row(read_table, keys, separator):
    rows = [list(row) for row in zip(keys, [NEGATIVE_TEXT, POSITIVE_TEXT, "Fine"], strict=True)]
    assert read_table("a.csv", "\n".join(map(separator.join, rows))) == [
        ["column_1", "text"],
        *rows,
    ]


@pytest.mark.parametrize(
    "name", ["Notes", "Guest remarks", "How was it?", "free_form", "Cons", "Kommentar"]
)
def test_detects_single_column_header(read_table, name):
    assert read_table("a.csv", f"{name}\n{NEGATIVE_TEXT}\n") == [[name], [NEGATIVE_TEXT]]


@pytest.mark.parametrize(
    "header",
    ["0,1", "1,Remarks", "2024,Overall impression", "No.,Please say how we did on the day."],
)
def test_detects_header_with_unusual_names(read_table, header):
    assert read_table("a.csv", f"{header}\n1,{NEGATIVE_TEXT}\n2,{POSITIVE_TEXT}\n")[
        0
    ] == header.split(",")


def test_text_column_option_forces_header(read_table):
    rows = read_table(
        "a.csv", f"Overall impression\n{NEGATIVE_TEXT}\n", text_column="Overall impression"
    )
    assert rows == [["Overall impression"], [NEGATIVE_TEXT]]


def test_detects_question_row_without_numeric_columns(read_table):
    content = f"Q1,Q2\nWhat did you like?,What would you change?\n{POSITIVE_TEXT},{NEGATIVE_TEXT}\n"
    assert read_table("a.csv", content) == [["Q1", "Q2"], [POSITIVE_TEXT, NEGATIVE_TEXT]]


def test_detects_padded_header_without_text_name(read_table):
    content = (
        "store, kind, what they said\n"
        f"Aldi, review, {NEGATIVE_TEXT}\nLidl, review, {POSITIVE_TEXT}\n"
    )
    assert read_table("a.csv", content)[:2] == [
        ["store", "kind", "what they said"],
        ["Aldi", "review", NEGATIVE_TEXT],
    ]


@pytest.mark.parametrize("name", ["text", "Q3"])
@pytest.mark.parametrize("text", ["The battery is awful", "Why is it so slow?"])
def test_first_row_with_words_in_numeric_columns_is_data(read_table, name, text):
    content = (
        f"id,age,rating,{name}\nR1,Prefer not to say,Not sure,{text}\nR2,34,5,Fine\nR3,51,4,Bad"
    )
    assert [row[3] for row in read_table("a.csv", content)] == [name, text, "Fine", "Bad"]


def test_category_in_first_row_is_not_a_column_name(read_table):
    rows = [["1", "feedback", NEGATIVE_TEXT], ["2", "bug", POSITIVE_TEXT], ["3", "praise", "Fine"]]
    assert read_table("a.csv", "\n".join(map(",".join, rows)))[1:] == rows


@pytest.mark.parametrize(
    ("first", "prefix"),
    [
        ("Ann,Slow delivery", "Bo,"),
        ("Not sure,Slow delivery", "34,"),
        ("Ann,complaint,Slow delivery", "Bo,bug,"),
        ("Bad review", ""),
        ("Awful", ""),
        ("Why is it so slow?", ""),
        ("Do you deliver to Spain?", ""),
    ],
)
def test_ambiguous_first_row_requires_header_option(read_table, first, prefix):
    content = f"{first}\n{prefix}{NEGATIVE_TEXT}\n{prefix}{POSITIVE_TEXT}\n"
    with pytest.raises(RegardError, match=r"line 1, could hold.*header=True.*header=False"):
        read_table("a.csv", content)
    assert read_table("a.csv", header=True)[0] == first.split(",")
    assert read_table("a.csv", header=False)[1] == first.split(",")


def test_header_option_overrides_detection(read_table):
    assert len(read_table("a.csv", f"id,text\n1,{NEGATIVE_TEXT}\n", header=False)) == 3
    assert read_table("a.txt", "Slow.\nGood.\n", header=True) == [["Slow."], ["Good."]]
