"""Texts inside nested JSON and Parquet values."""

import datetime
import json
import uuid
import zoneinfo

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from regard import RegardError
from regard._io.tables.column_detection import detect_columns
from regard._io.tables.reader import open_table
from regard._io.tables.writer import write_table

TEXTS = ["The delivery was slow.", "The staff were lovely."]
TWEETS = [
    {"tweet": {"tags": [{"text": "shop"}], "full_text": text, "lang": "en"}} for text in TEXTS
]
REVIEWS = [{"stars": 3, "body": text} for text in TEXTS]
THREADS = [
    {"id": 1, "snippet": {"top": {"textOriginal": text, "textDisplay": text}}} for text in TEXTS
]


def format_json_lines(rows):
    return "\n".join(map(json.dumps, rows))


@pytest.fixture
def read_texts(tmp_path):
    def write_and_read(content, column=None, name="a.json"):
        if content is not None:
            (tmp_path / name).write_text(content if type(content) is str else json.dumps(content))
        with open_table(tmp_path / name, text_column=column) as table:
            index, _ = detect_columns(table, text=column)
            assert [row.number for row in table] == list(range(1, len(list(table)) + 1))
            return [row.values[index] for row in table]

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        TWEETS,
        format_json_lines(
            {"rating": 3, "text": {"text": text, "languageCode": "en"}} for text in TEXTS
        ),
        {"errors": [{"code": 1}], "data": {"shop": {"name": "Acme", "reviews": REVIEWS}}},
        {"kind": "Listing", "data": {"children": [{"data": row} for row in REVIEWS]}},
        format_json_lines({"data": [row], "meta": {"count": 1}} for row in REVIEWS),
        [{"product": "Pen", "reviews": REVIEWS}],
        {"acme": {"reviews": REVIEWS[:1]}, "beta": {"reviews": REVIEWS[1:]}},
        [
            {"text": TEXTS[0]},
            {"text": ["The ", {"type": "bold", "text": "staff"}, " were lovely."]},
        ],
    ],
)
def test_detects_nested_text_field(read_texts, content):
    assert read_texts(content) == TEXTS


REPLY = "We are so sorry about this, and we would love the chance to put things right for you."


def test_developer_reply_is_not_the_text(read_texts):
    rows = [
        {"comments": [{"userComment": {"text": text}}, {"developerComment": {"text": REPLY}}]}
        for text in TEXTS
    ]
    assert list(filter(None, read_texts({"reviews": rows}))) == TEXTS
    with pytest.raises(RegardError, match="'snippet'"):
        read_texts([{"snippet": text, "response": {"text": REPLY}} for text in TEXTS])


def test_reads_wrapped_feed_fields_with_title(read_table, read_texts):
    entries = [{"title": {"label": "My view"}, "content": {"label": text}} for text in TEXTS]
    feed = {"feed": {"entry": entries, "link": [{"attributes": {"rel": "next"}}] * 5}}
    assert read_texts(feed) == TEXTS
    assert read_table("a.json")[0] == ["title", "content", "content.label", "title.label"]


def test_several_tables_error_suggests_existing_path(read_texts):
    with pytest.raises(RegardError, match=r"such as 'old\.body'"):
        read_texts({"old": REVIEWS, "new": REVIEWS})


@pytest.mark.parametrize(
    "rows",
    [
        [{"text": text[:9], "full_text": text} for text in TEXTS],
        [{"text": "The delivery w…", "full_text": TEXTS[0]}, {"text": TEXTS[1]}],
        [
            {"text": "The delivery… https://t.co/a", "extended_tweet": {"full_text": TEXTS[0]}},
            {"text": TEXTS[1]},
        ],
    ],
)
def test_complete_text_replaces_truncated_text(read_texts, rows):
    assert read_texts(rows) == TEXTS
    assert read_texts(rows, "text") == [row["text"] for row in rows]


def test_reads_single_nested_row(read_texts):
    assert read_texts(TWEETS[0]) == read_texts(TWEETS[0], "tweet.full_text") == TEXTS[:1]


@pytest.mark.parametrize("script", ["window.YTD.tweets.part0 = {}", "var rows =\n{};\n"])
def test_reads_json_inside_script(read_texts, script):
    assert read_texts(script.format(json.dumps(TWEETS, indent=2)), name="tweets.js") == TEXTS


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ({"kind": "list", "items": THREADS}, "snippet.top.textOriginal"),
        ({"kind": "list", "items": THREADS}, "items.snippet.top.textOriginal"),
        (
            format_json_lines(
                {"description": "Where?", "rating": {"comment": text}} for text in TEXTS
            ),
            "Rating.Comment",
        ),
        ([{"a": {"b": "No"}, "a.b": text} for text in TEXTS], "a.b"),
        ({"old": [{"body": "No"}], "new": REVIEWS}, "new.body"),
        ([{"product": "Pen", "reviews": TEXTS}], "reviews"),
    ],
)
def test_selects_field_by_dotted_path(read_texts, content, column):
    assert read_texts(content, column) == TEXTS


def test_rare_field_is_none_in_other_rows(read_texts):
    rows = [{"id": 1, "rating": None}] * 300 + [{"id": 2, "rating": {"comment": "Good"}}]
    assert read_texts(rows, "rating.comment") == [None] * 300 + ["Good"]


def test_keeps_nested_column_next_to_field(read_table):
    assert read_table("a.json", json.dumps(TWEETS))[:2] == [
        ["tweet", "tweet.full_text"],
        [TWEETS[0]["tweet"], TEXTS[0]],
    ]


@pytest.mark.parametrize("column", [None, "snippet", "snippet.text"])
def test_error_lists_nested_paths(read_texts, column):
    with pytest.raises(RegardError, match=r"'snippet.top.textOriginal', 'snippet.top.textDisplay'"):
        read_texts(THREADS, column)


@pytest.mark.parametrize("depth", [200, 600, 5000])
def test_rejects_excessive_nesting(read_texts, depth):
    def make_nested_line(levels):
        return '{"text": "Good", "x": ' + "[" * levels + "]" * levels + "}\n"

    assert read_texts(make_nested_line(199)) == ["Good"]
    with pytest.raises(RegardError, match=r"line 2.*limit for JSON is 200 levels"):
        read_texts(make_nested_line(1) + make_nested_line(depth))


def test_selects_parquet_field_by_dotted_path(read_texts, tmp_path):
    pq.write_table(pa.Table.from_pylist(TWEETS), tmp_path / "a.parquet")
    assert read_texts(None, "tweet.full_text", "a.parquet") == TEXTS


def round_trip_column(tmp_path, column):
    """Return the values of `column` as read from Parquet, and assert that rewriting is lossless."""
    pq.write_table(pa.table({"x": column}), tmp_path / "in.parquet")
    with open_table(tmp_path / "in.parquet") as table:
        rows = [row.values for row in table]
    write_table(tmp_path / "out.parquet", table.columns, rows, types=table.types)
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(tmp_path / "in.parquet"))
    return [values[0] for values in rows]


def test_round_trips_tensor_column(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2))
    assert round_trip_column(tmp_path, tensors) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_round_trips_nested_nanoseconds(tmp_path):
    arrow_type = pa.struct({"at": pa.list_(pa.timestamp("ns")), "took": pa.duration("ns")})
    values = round_trip_column(
        tmp_path, pa.array([{"at": [0], "took": 0}] * 256 + [{"at": [1], "took": 1}], arrow_type)
    )
    assert values[0] == {"at": [datetime.datetime(1970, 1, 1)], "took": datetime.timedelta(0)}
    assert values[-1] == {"at": ["1970-01-01 00:00:00.000000001"], "took": 1}


@pytest.mark.parametrize("zone", ["Europe/Paris", "UTC"])
def test_unknown_time_zone_is_read_as_utc(tmp_path, monkeypatch, zone):
    def raise_zone_not_found(key):
        raise zoneinfo.ZoneInfoNotFoundError(key)

    column = pa.array([0], pa.timestamp("us", zone))
    monkeypatch.setattr(zoneinfo, "ZoneInfo", raise_zone_not_found)
    assert list(map(str, round_trip_column(tmp_path, column))) == ["1970-01-01 00:00:00+00:00"]


def test_round_trips_nested_extension_types(tmp_path):
    identifier = uuid.UUID(int=1)
    fields = {
        "raw": pa.array(['{"a": 1}'], pa.json_()),
        "id": pa.array([identifier.bytes], pa.uuid()),
        "flag": pa.ExtensionArray.from_storage(pa.bool8(), pa.array([1], pa.int8())),
    }
    column = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    assert round_trip_column(tmp_path, column) == [
        {"raw": '{"a": 1}', "id": identifier, "flag": True}
    ]
    assert round_trip_column(tmp_path, pa.ListArray.from_arrays([0, 1], fields["raw"])) == [
        ['{"a": 1}']
    ]


def test_reads_int96_dates_outside_nanosecond_range(read_table, tmp_path):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    pq.write_table(
        pa.table({"at": dates}),
        tmp_path / "a.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    assert read_table("a.parquet")[1:] == [[date] for date in dates]


def test_reads_periods_as_pandas_displays_them(read_table, tmp_path):
    frequencies = ["Y", "Y-JUN", "Q", "Q-JAN", "M", "W", "W-WED", "W-SAT", "D", "h", "min", "s"]
    periods = {name: pandas.Period("2025-03-14 09:30:05", name) for name in frequencies}
    pandas.DataFrame([periods]).to_parquet(tmp_path / "a.parquet")
    assert read_table("a.parquet")[1] == list(map(str, periods.values()))


def test_reads_partitioned_parquet_directory(read_table, tmp_path):
    rows = [{"text": text, "shop": shop} for text, shop in zip(TEXTS, ["A/1", "B"], strict=True)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path / "data", partition_cols=["shop"])
    (tmp_path / "data" / "_SUCCESS").touch()
    assert read_table("data") == [["text", "shop"], [TEXTS[0], "A/1"], [TEXTS[1], "B"]]
    pq.write_table(pa.table({"other": [1]}), tmp_path / "data" / "other.parquet")
    with pytest.raises(RegardError, match="have different columns"):
        read_table("data")
