import io
import sys

import pytest

from regard import RegardError
from regard._io.corpora.corpus import read_corpus
from regard._io.tables.writer import write_table

RESULTS_HEADER = "text,row,target,mention,mention_start,mention_end,sentiment,confidence,status"


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl", "csv.gz"])
def test_all_table_formats_yield_same_examples(tmp_path, get_mentions, extension):
    path = tmp_path / f"labels.{extension}"
    rows = [
        ["😀 Tea,\nand more tea", "tea", None, None, 1],
        ["😀 Tea, and more tea", "tea", 16, 19, -1],
        ["Cold toast", None, 5, 10, -1],
    ]
    write_table(path, ["Text", " TARGET", "Start", "End", "Label"], rows)
    corpus = read_corpus(path)
    assert get_mentions(corpus) == [
        [("Tea", "1"), ("tea", "1")],
        [("tea", "-1")],
        [("toast", "-1")],
    ]
    assert corpus.warnings == []


def test_standard_input_is_named_in_locations(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"text,target,label\na,a,x\n")))
    assert read_corpus("-").examples[0].location == "standard input, line 2"


def test_unifies_label_variants(read_content, get_mentions):
    labels = ["Positive", "positive ", "Positive", "1", "1.0", "mixed"]
    corpus = read_content("text,target,label\n" + "".join(f"a,a,{label}\n" for label in labels))
    assert [pairs[0][1] for pairs in get_mentions(corpus)] == ["Positive"] * 3 + ["1", "1", "mixed"]


def test_requested_columns_override_conventional_names(read_content, get_mentions):
    corpus = read_content(
        "text,target,label,body,aspect,gold\na,a,x,hot tea,tea,good\n",
        text_column="body",
        target_column="aspect",
        label_column="gold",
    )
    assert get_mentions(corpus) == [[("tea", "good")]]


def test_ignores_date_columns_and_reads_polarity_as_label(read_content, get_mentions):
    corpus = read_content(
        "review,target,start,end,polarity\nhot tea,tea,2024-01-02,2024-01-05,good\n"
    )
    assert get_mentions(corpus) == [[("tea", "good")]]


@pytest.mark.parametrize(
    ("header", "fix"),
    [
        ("text,aspect,label", "`target_column`"),
        ("text,target,gold", "`label_column`"),
        ("words,target,label", "`text_column`"),
    ],
)
def test_missing_column_error_names_option(read_content, header, fix):
    with pytest.raises(RegardError, match=f"data.csv has no column.*{fix}"):
        read_content(f"{header}\nhot tea,tea,good\n", "data.csv")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("hot tea,tea,3,6,good", "3 to 6 is ' te', not 'tea'"),
        ("hot tea,,4,70,good", "4 to 70 is no span"),
        ("hot tea,,3,4,good", "3 to 4 is only white space"),
        ("hot tea,tea,4,,good", "two integers"),
        ("hot teapot,tea,,,good", "target is not in the text"),
        ("hot tea,,,,good", "row has no target"),
        (",tea,,,good", "text is empty"),
        pytest.param("tea " * 250_001 + ",tea,,,good", "1,000,000", id="too long"),
    ],
)
def test_reports_and_counts_invalid_row(read_content, get_mentions, row, expected):
    corpus = read_content(
        f'text,target,start,end,label\n"hot\ntea",tea,4,7,good\n\n{row}\n', "data.csv"
    )
    assert [pair for pairs in get_mentions(corpus) for pair in pairs] == [("tea", "good")]
    assert corpus.skipped_count == 1
    [problem] = corpus.warnings
    assert expected in problem
    assert "data.csv, line 5" in problem


def test_reads_results_and_reports_skipped_rows(read_content, get_mentions):
    corpus = read_content(
        f"{RESULTS_HEADER}\n"
        "'=ACME up; acme down,1,Acme Corp,acme,10,14,negative,0.9,ok\n"
        "Nothing,2,Acme Corp,,,,,,not_found\n"
        "Nothing,3,,,,,,,no_targets\n"
        "Zed rose,4,Zed,,,,positive,,\n"
    )
    assert get_mentions(corpus) == [[("acme", "negative")], [("Zed", "positive")]]
    assert corpus.skipped_count == 2
    assert "line 3: not_found" in corpus.warnings[0]


def test_blank_label_does_not_fall_back_to_prediction(read_content, get_mentions):
    row = "hot tea,1,tea,tea,4,7,negative,0.5,ok"
    content = f"{RESULTS_HEADER},label\n{row},positive\n{row},\n"
    corpus = read_content(content)
    assert get_mentions(corpus) == [[("tea", "positive")], [("tea", None)]]
    assert "label is blank" in corpus.warnings[0]
    assert (
        get_mentions(read_content(content, label_column="sentiment")) == [[("tea", "negative")]] * 2
    )


def test_complete_merges_rows_with_same_text(read_content, get_mentions):
    corpus = read_content(
        "text,target,label\n"
        "tea and jam,tea,good\n"
        "Hello.,,\n"
        "tea and jam,jam,bad\n"
        "ham and egg,ham,good\n"
        "ham and egg,eg,good\n"
        "rye,rye,good\n"
        "rye,rye,bad\n"
        "oat and fig,oat,good\n"
        "oat and fig,,bad\n",
        complete=True,
    )
    assert get_mentions(corpus) == [
        [("tea", "good"), ("jam", "bad")],
        [],
        [("ham", "good")],
        [("rye", None)],
        [("oat", "good")],
    ]
    assert [example.complete for example in corpus.examples] == [True, True, False, True, False]
    assert "data, line 7 and data, line 8: 'rye' is good and bad" in corpus.warnings[-1]
