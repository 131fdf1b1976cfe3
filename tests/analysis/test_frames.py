import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import regard

DATA = {
    "id": ["007", "008", None, "010", "011"],
    "day": [datetime.datetime(2024, 1, 2), None, None, datetime.datetime(2024, 1, 5), None],
    "text": ["A fine pen, a bad pen.", None, None, "The ink is awful.", "Tea."],
    "target": ["pen", "pen", None, "ink", "cup"],
    "start": [None, None, None, 4, None],
    "end": [None, None, None, 7, None],
}


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"targets": ["ink"], "min_confidence": 0.9}, ["-t", "ink", "--min-confidence", "0.9"]),
        ({"watchlist": {"Pen": ["ink"]}}, ["--watchlist", "list.txt"]),
        ({"opinions": True, "excerpts": True}, ["--opinions", "--excerpts"]),
        (
            {"topics": ["tools"], "ignore": ["ink"], "find_targets": True},
            ["--topic", "tools", "--ignore", "ink", "--find-targets"],
        ),
        ({"text_column": ["text", 1]}, ["--text-column", "text", "--text-column", "id"]),
    ],
)
def test_frame_output_matches_file_output(run_cli, model, tmp_path, options, flags):
    (tmp_path / "list.txt").write_text("Pen: ink")
    pl.DataFrame(DATA).write_parquet("in.parquet")
    run_cli("analyze", "in.parquet", "-o", "out.parquet", *flags)
    expected = pl.read_parquet("out.parquet")
    assert_frame_equal(regard.analyze_frame(pl.DataFrame(DATA), model=model, **options), expected)
    result = regard.analyze_frame(pd.DataFrame(DATA), model=model, **options)
    assert_frame_equal(pl.from_pandas(result), expected, check_dtypes=False)


def test_pandas_keeps_its_index_names_and_types(model):
    frame = pd.DataFrame([["A pen, a pen", 1, 2], ["Tea", 3, 4]], ["x", "x"], ["text", 0, 0])
    frame["kind"] = pd.Categorical(["a", "b"])
    before = frame.copy()
    result = regard.analyze_frame(frame, model=model, targets=["pen"])
    pd.testing.assert_frame_equal(
        result.iloc[:, :4], frame.iloc[[0, 0, 1]], check_column_type=False
    )
    pd.testing.assert_frame_equal(frame, before)
    assert result["mention_start"].tolist() == [2, 9, pd.NA]


@pytest.mark.parametrize("library", [pd, pl])
def test_an_empty_frame_has_the_columns_and_types_of_a_full_one(model, library):
    frame = library.DataFrame({"text": ["A pen"], "target": ["pen"]})
    full, empty = (regard.analyze_frame(source, model=model) for source in (frame, frame[:0]))
    assert len(empty) == 0
    assert (list(empty.columns), list(empty.dtypes)) == (list(full.columns), list(full.dtypes))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (["A pen"], {}, "pandas or Polars"),
        (pl.DataFrame(DATA), {"targets": "pen"}, "not a bare string"),
        (pl.DataFrame(DATA), {"targets": ["pen"], "watchlist": ["pen"]}, "only one of"),
        (pl.DataFrame(DATA), {"watchlist": {"Pen": "biro"}}, "A watchlist is"),
        (pl.DataFrame(DATA), {"min_confidence": 80}, "from 0 to 1"),
        (pl.DataFrame(DATA), {"text_column": 1.5}, "name or number"),
        (pl.DataFrame(DATA), {"text_column": 70}, "no column '70'"),
        (pl.DataFrame(DATA), {"target_column": ["target"]}, "name or number"),
        (pl.DataFrame(DATA), {"topics": "price"}, "no topics file"),
        (pl.DataFrame(DATA), {"ignore": "pen"}, "not a bare string"),
    ],
)
def test_invalid_arguments_are_rejected(model, frame, options, message):
    with pytest.raises(regard.RegardError, match=message):
        regard.analyze_frame(frame, model=model, **options)


def test_integer_column_names_and_lone_surrogates(model):
    frame = pd.DataFrame([["x", "A pen \ud83d", "pen \ud83d"]], dtype=object)
    result = regard.analyze_frame(frame, model=model, text_column=1, target_column=np.int64(2))
    assert result[[1, "mention"]].values.tolist() == [["A pen \ud83d", "pen \ufffd"]]


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frame_is_rejected_as_a_list_of_texts(model, create_frame):
    for method in (model.predict_many, model.extract_many):
        with pytest.raises(regard.RegardError, match="one of its columns"):
            method(create_frame({"text": ["A fine pen."]}))


def test_arrow_arrays_and_numpy_scalars_are_accepted(model):
    texts, targets = ["A fine pen.", None], [["pen"], ["ink"]]
    results = model.predict_many(pa.chunked_array([texts]), pa.array(targets))
    assert list(results) == list(model.predict_many(texts, targets))
    assert model.predict(texts[0], pa.array(["pen"])) == model.predict(texts[0], ["pen"])
    for option in ("targets", "watchlist"):
        options = {option: pa.array(["pen"]), "min_confidence": np.float32(0)}
        result = regard.analyze_frame(pl.DataFrame({"text": texts[:1]}), model=model, **options)
        assert result.select("mention", "unsure").rows() == [("pen", False)]
    assert regard.load(threads=np.int64(1)).labels == model.labels


@pytest.mark.parametrize("library", [pd, pl])
def test_nested_field_is_analysed_without_sibling_fields(model, library):
    frame = library.DataFrame({"rating": [{"by": "A pen", "note": "The pen leaks."}]})
    result = regard.analyze_frame(frame, model=model, text_column="rating.note", targets=["pen"])
    assert list(result.columns)[:3] == ["rating", "rating.note", "row"]
    assert (list(result["rating.note"]), list(result["mention_start"])) == (["The pen leaks."], [4])
