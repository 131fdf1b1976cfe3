import dataclasses
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regard
from regard import RegardError

TESTS = Path(__file__).parents[1]
TEXTS = [
    "Keeps crashing, but support was lovely.",
    "The pizza was tasty but overpriced.",
    "What time do you open on Sunday?",
    "Good pay\nRude managers",
    "😀 The <b>screen</b> is dim &amp; the fan is loud.",
    "We came for a week in May. " * 12 + "The room was filthy. The staff were kind.",
    "The drill is excellent" + " and so on" * 120 + " but the cord is too short",
]


def get_opinion_tuples(result):
    return [(opinion.text, opinion.phrase, opinion.label) for opinion in result.opinions]


def get_targets_and_labels(result):
    return [(opinion.text, opinion.label) for opinion in result.opinions]


def test_opinion_without_a_target(model):
    result = model.extract(TEXTS[0])
    assert get_targets_and_labels(result) == [(None, "negative"), ("support", "positive")]
    assert (result.label, result.language, result.status) == ("mixed", "en", "ok")
    assert all(opinion.phrase and opinion.topic for opinion in result.opinions)
    assert (result.opinions[0].target, result.opinions[0].start) == (None, None)


@pytest.mark.parametrize("text", ["It keeps crashing.", "Way too expensive.", "Never arrived."])
def test_complaint_without_a_target_is_extracted(model, text):
    result = model.extract(text)
    assert (result.label, [opinion.label for opinion in result.opinions]) == (
        "negative",
        ["negative"],
    )


def test_one_target_with_two_opinions(model):
    result = model.extract(TEXTS[1])
    assert get_targets_and_labels(result) == [("pizza", "positive"), ("pizza", "negative")]
    assert result.opinions[0].phrase_end <= result.opinions[1].phrase_start


def test_question_is_neutral(model):
    result = model.extract(TEXTS[2])
    assert result.label == "neutral"
    assert {opinion.label for opinion in result.opinions} <= {"neutral"}


def test_explicit_targets_filter_the_opinions(model):
    result = model.extract(TEXTS[0], ["price", "SUPPORT"])
    assert [(opinion.target, opinion.label, opinion.status) for opinion in result.opinions] == [
        ("SUPPORT", "positive", "ok"),
        ("price", None, "not_found"),
    ]
    assert result.label == model.extract(TEXTS[0], []).label == "mixed"


@pytest.mark.parametrize(
    "off_topic_sentence",
    [
        "The music was beautiful.",
        "The soup was delicious.",
    ],
)
def test_custom_topics_are_assigned(model, off_topic_sentence):
    text = f"Far too expensive. The courier lost my parcel. {off_topic_sentence}"
    for topics in (["price", "delivery"], {"price": [], "delivery": ["shipping", "courier"]}):
        phrases_by_topic = {
            opinion.topic: opinion.phrase for opinion in model.extract(text, topics=topics).opinions
        }
        assert list(phrases_by_topic) == ["price", "delivery", "other"]


@pytest.mark.parametrize("topics", ["price", [], [""], [3], {"a": "b"}, ["x"] * 1001])
def test_invalid_topics_are_rejected_before_any_text_is_read(model, topics):
    with pytest.raises(RegardError, match="topic"):
        model.extract_many(iter(TEXTS), topics=topics)


@pytest.mark.parametrize(
    ("text", "status", "language"),
    [
        (None, "empty_text", None),
        (" ", "empty_text", None),
        ("a" * 1_000_001, "too_long", None),
        ("La aplicación no funciona y nadie me responde.", "unsupported_language", "es"),
    ],
    ids=["none", "blank", "long", "spanish"],
)
def test_skipped_text_has_a_status(model, text, status, language):
    assert model.extract(text) == regard.Extraction(None, None, {}, language, status, ())
    opinions = model.extract(text, ["app"]).opinions
    assert [(opinion.target, opinion.status, opinion.label) for opinion in opinions] == [
        ("app", status, None)
    ]


def test_model_without_opinion_heads_raises(model):
    model_without_heads = regard.load(TESTS / "samples" / "model-v1-regard")
    assert (model.finds_opinions, model_without_heads.finds_opinions) == (True, False)
    with pytest.raises(RegardError, match="lacks the heads"):
        model_without_heads.extract("Fine.")


def test_results_are_frozen_and_json_serializable(model):
    result = model.extract(TEXTS[0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.opinions[0].label = "positive"
    fields = json.loads(json.dumps(result.to_dict()))
    assert fields == result.to_dict()
    assert fields["opinions"][1]["phrase_start"] == result.opinions[1].phrase_start


def test_result_is_independent_of_batch_and_thread_count(model):
    batched_results = regard.load(threads=2).extract_many(TEXTS * 3)
    for text, result in zip(TEXTS * 3, batched_results, strict=True):
        single_result = model.extract(text)
        assert (result.label, get_opinion_tuples(result)) == (
            single_result.label,
            get_opinion_tuples(single_result),
        )
        for actual, expected in zip(
            (result, *result.opinions), (single_result, *single_result.opinions), strict=True
        ):
            assert actual.probabilities == pytest.approx(expected.probabilities, abs=1e-3)


WORDS = st.sampled_from(" ".join(TEXTS[:5]).split(" ")) | st.text(max_size=4)


@given(st.sampled_from(TEXTS) | st.lists(WORDS, max_size=25).map(" ".join))
def test_offsets_match_the_text_and_every_mention_has_an_opinion(model, text):
    result = model.extract(text)
    for opinion in result.opinions:
        assert opinion.text or opinion.phrase
        assert opinion.text is None or opinion.text == text[opinion.start : opinion.end]
        assert (
            opinion.phrase is None
            or opinion.phrase == text[opinion.phrase_start : opinion.phrase_end]
        )
    starts = [
        min(offset for offset in (opinion.start, opinion.phrase_start) if offset is not None)
        for opinion in result.opinions
    ]
    assert starts == sorted(starts)
    if result.status == "ok":
        mentions = {(opinion.start, opinion.end) for opinion in model.predict(text)}
        assert mentions == {
            (opinion.start, opinion.end) for opinion in result.opinions if opinion.text
        }


def test_firm_reply_is_not_analysed(model):
    review = "The <b>lid</b> leaks."
    text = f"{review}\n\nResponse from the owner: Our lid and our team are wonderful."
    assert model.extract(text) == model.extract(review)
    team_span = text.index("team"), text.index("team") + 4
    mentions = model.predict(text, ["lid", "team", team_span])
    assert [(mention.start, mention.status) for mention in mentions] == [
        (7, "ok"),
        (None, "not_found"),
        (None, "not_found"),
    ]


def test_non_answer_is_neutral_and_has_no_opinions(model):
    extraction = model.extract("No suggestions")
    assert (extraction.status, extraction.label, extraction.opinions) == ("ok", "neutral", ())
    assert model.predict("No suggestions") == []
