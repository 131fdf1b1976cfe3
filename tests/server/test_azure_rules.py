"""Conversion of results that Azure's format cannot express exactly, and eviction of stored jobs."""

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import URL

from regard import Extraction, Opinion
from regard._server import azure_api
from regard._server.azure_format import (
    Parameters,
    ResultQuery,
    SplitDocument,
    format_document,
    format_results,
)
from regard._server.limits import HTTPError
from regard._server.offsets import GraphemeOffsets
from regard._text.segmentation import split_sentences

TEXT = "Pizza and cola came. Tasty, overpriced. Never again."


def make_extraction(opinions=(), **probabilities):
    probabilities = dict.fromkeys(("negative", "neutral", "positive", "mixed"), 0) | probabilities
    return Extraction(
        max(probabilities, key=probabilities.get), 1, probabilities, "en", "ok", tuple(opinions)
    )


def make_opinion(target, phrase, label):
    def find_span(substring):
        return (
            (substring, TEXT.index(substring), TEXT.index(substring) + len(substring))
            if substring
            else [None] * 3
        )

    probabilities = dict.fromkeys(("negative", "neutral", "positive"), 0.1) | {label: 0.8}
    return Opinion(target, *find_span(target), label, 0.8, probabilities, "ok", *find_span(phrase))


def convert_document(sentence_extractions, opinions=()):
    document = SplitDocument("a", TEXT, split_sentences(TEXT))
    texts = document.get_model_inputs(opinions=True)
    extractions = dict(
        zip(texts, [*sentence_extractions, make_extraction(opinions, mixed=1)], strict=True)
    )
    entries = [
        format_document(document, extractions, Parameters(opinionMining=True)) for _ in range(2)
    ]
    return format_results(entries, "v", include_statistics=False)["documents"][1]


def test_neutral_and_targetless_opinions_are_omitted_and_opposite_labels_give_mixed():
    opinions = [
        make_opinion("Pizza", "Tasty", "positive"),
        make_opinion("Pizza", "overpriced", "negative"),
        make_opinion("cola", None, "neutral"),
        make_opinion(None, "Never again", "negative"),
    ]
    first, second, third = convert_document([make_extraction(neutral=1)] * 3, opinions)["sentences"]
    [pizza] = first["targets"]
    assert (pizza["text"], pizza["sentiment"]) == ("Pizza", "mixed")
    assert pizza["confidenceScores"] == {"positive": 0.5, "negative": 0.5}
    assert [relation["ref"] for relation in pizza["relations"]] == [
        f"#/documents/1/sentences/1/assessments/{index}" for index in (0, 1)
    ]
    assert [
        (assessment["text"], assessment["offset"], assessment["sentiment"])
        for assessment in second["assessments"]
    ] == [
        ("Tasty", 21, "positive"),
        ("overpriced", 28, "negative"),
    ]
    assert third["targets"] == third["assessments"] == []


def test_mixed_sentence_gets_a_polar_label_and_neutral_sentences_are_not_averaged():
    document = convert_document(
        [
            make_extraction(neutral=1),
            make_extraction(mixed=0.8, negative=0.2),
            make_extraction(negative=1),
        ]
    )
    assert [sentence["sentiment"] for sentence in document["sentences"]] == [
        "neutral",
        "negative",
        "negative",
    ]
    assert document["sentiment"] == "negative"
    assert document["confidenceScores"] == pytest.approx(
        {"positive": 0.2, "neutral": 0, "negative": 0.8}
    )


def test_unsupported_language_sentence_is_omitted_with_a_warning():
    german = Extraction(None, None, {}, "de", "unsupported_language", ())
    document = convert_document([make_extraction(neutral=1), german, make_extraction(neutral=1)])
    assert (document["sentiment"], len(document["sentences"])) == ("neutral", 2)
    assert "offset 21" in document["warnings"][0]["message"]


@given(st.text("ae\u0301\r\n🇩🇪👨\u200d🏽"))
def test_grapheme_offsets_match_unicode_segmentation(text):
    boundaries = [0, *(match.end() for match in regex.finditer(r"\X", text))]
    assert list(map(GraphemeOffsets(text).to_units, boundaries)) == list(range(len(boundaries)))


@pytest.mark.parametrize(("limit", "value"), [("MAX_AZURE_JOBS", 2), ("MAX_AZURE_JOB_BYTES", 80)])
def test_only_fetched_jobs_are_evicted(monkeypatch, limit, value):
    monkeypatch.setattr(azure_api, limit, value)
    jobs, body = azure_api.AzureJobStore(), b'{"name":null,"tasks":[["0",[]]]}'
    unfetched, fetched = jobs.add(body), jobs.add(body)
    with pytest.raises(HTTPError, match="busy"):
        jobs.add(body)
    fetched.serialize_page(azure_api.LANGUAGE_JOB_API, ResultQuery(), URL())
    jobs.add(body)
    assert jobs.get(unfetched.id) is unfetched
    with pytest.raises(HTTPError, match="no such job"):
        jobs.get(fetched.id)


def test_jobs_expire(monkeypatch):
    jobs = azure_api.AzureJobStore()
    job = jobs.add(b"")
    monkeypatch.setattr(azure_api, "AZURE_JOB_RETENTION_SECONDS", -1)
    jobs.remove_expired()
    with pytest.raises(HTTPError, match="expired"):
        jobs.get(job.id)
