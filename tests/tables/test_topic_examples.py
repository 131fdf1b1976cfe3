import pandas
import polars
import pytest

from regard import RegardError
from regard._core.types import TopicExample
from regard._io.topic_examples import read_topic_examples

ROWS = [("Late and dear", "delivery; price;"), ("Hello", "other"), ("Uncoded", ""), (" ", "price")]
EXPECTED = (
    TopicExample("Late and dear", "delivery"),
    TopicExample("Late and dear", "price"),
    TopicExample("Hello", "other"),
)
SHEET_HEADER = "text,mention,label,phrase,topic,sentiment,row,mention_start,mention_end\n"


@pytest.fixture
def read_csv(tmp_path):
    def read_csv(content):
        path = tmp_path / "examples.csv"
        path.write_text(content, encoding="utf-8")
        return read_topic_examples(path)

    return read_csv


@pytest.mark.parametrize(
    "source",
    [
        ROWS,
        [{"text": text, "topic": topic} for text, topic in ROWS],
        pandas.DataFrame(ROWS, columns=["Text", "Topic"]),
        polars.DataFrame(
            [(text, topic.split(";")) for text, topic in ROWS], ["text", "topics"], orient="row"
        ),
    ],
    ids=["pairs", "records", "pandas", "polars lists"],
)
def test_every_source_gives_the_same_examples(source):
    assert read_topic_examples(source) == EXPECTED


def test_other_columns_are_ignored(read_csv):
    lines = "".join(f"{topic},9,{text}\n" for text, topic in ROWS)
    assert read_csv("topic,texts,text\n" + lines) == EXPECTED


def test_offsets_follow_edited_words_and_rejected_rows_are_skipped(read_csv):
    text = "Tea was cold; tea was dear"
    assert read_csv(
        SHEET_HEADER
        + f"{text},tea,negative,dear,price,negative,1,14,17\n"
        + f"{text},cold,negative,,heat,negative,1,0,3\n"
        + f"{text},was,Not a target,,price,negative,1,4,7\n"
    ) == (TopicExample(text, "price", (14, 17), (22, 26)), TopicExample(text, "heat", (8, 12)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\nFine,positive\n", "no column named 'topic'"),
        ("text,topic\nFine,\n", "has no example"),
        ("text,topic,Topic\nFine,a,b\n", "several columns named 'topic'"),
        (f"text,topic\nFine,{'a' * 201}\n", "line 2: the topic has 201 characters"),
    ],
    ids=["no column", "no row", "two columns", "long topic"],
)
def test_invalid_file_is_rejected(read_csv, content, message):
    with pytest.raises(RegardError, match=message):
        read_csv(content)


@pytest.mark.parametrize(
    "source", [[], 3, {"price": ["Too dear"]}, ["ab"], [("text", 1)], ("a", "b")]
)
def test_invalid_argument_is_rejected(source):
    with pytest.raises(RegardError, match="topic_examples"):
        read_topic_examples(source)
