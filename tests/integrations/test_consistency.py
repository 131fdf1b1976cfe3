"""Every integration gives the same results as `predict`. Spark is checked in test_spark.py."""

import pandas
import polars
import pytest
import spacy
from fastapi.testclient import TestClient

import regard
from regard._server.app import create_app
from regard._server.limits import Limits
from regard._server.shared_pool import load_shared_model

COLUMNS = ["text", "start", "end"]


def predict_over_http(rows):
    documents = [{"text": text, "targets": [span]} for text, *span in rows]
    with TestClient(create_app(*load_shared_model(None, 2, "cpu"), Limits(), None)) as client:
        results = client.post("/v1/predict", json={"documents": documents}).json()["results"]
    return [(mention["label"], mention["confidence"]) for [mention] in results]


def predict_with_pandas(rows):
    result = regard.analyze_frame(pandas.DataFrame(rows, columns=COLUMNS))
    return list(zip(result["sentiment"], result["confidence"], strict=True))


def predict_with_polars(rows):
    result = regard.analyze_frame(polars.DataFrame(rows, COLUMNS, orient="row"))
    return result.select("sentiment", "confidence").rows()


def predict_with_spacy(rows):
    nlp = spacy.blank("en")
    docs = [nlp(text) for text, _, _ in rows]
    for doc, (_, start, end) in zip(docs, rows, strict=True):
        doc.ents = [doc.char_span(start, end, "THING")]
    nlp.add_pipe("regard")
    return [
        (entity._.sentiment, entity._.sentiment_confidence)
        for doc in nlp.pipe(docs)
        for entity in doc.ents
    ]


@pytest.mark.parametrize(
    "predict_rows",
    [predict_over_http, predict_with_pandas, predict_with_polars, predict_with_spacy],
)
def test_integration_matches_predict(predict_rows, assert_matches_predict):
    assert_matches_predict(predict_rows)
