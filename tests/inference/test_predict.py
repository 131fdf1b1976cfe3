import dataclasses
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regard
from regard._core.types import MAX_TARGETS, MAX_TEXT_LENGTH
from regard._text.windows import MAX_WINDOW_TOKENS

TEXT = "The price is fair but the food is poor."
NOUNS = ["screen", "soup", "waiter", "battery", "pool", "keyboard"]
OPINIONS = ["is great", "was awful", "is not bad at all", "arrived on Monday", "let us down"]
SENTENCES = [
    (f"The {noun} {opinion}.", noun) for noun, opinion in itertools.product(NOUNS, OPINIONS)
]


def get_mention_tuples(mentions):
    return [(mention.text, mention.start, mention.end, mention.label) for mention in mentions]


def assert_mentions_equal(first, second):
    assert get_mention_tuples(first) == get_mention_tuples(second)
    for left, right in zip(first, second, strict=True):
        assert left.probabilities == pytest.approx(right.probabilities, abs=1e-4)


def test_mentions_are_in_target_order(model):
    assert get_mention_tuples(model.predict(TEXT, ["FOOD", "price"])) == [
        ("food", 26, 30, "negative"),
        ("price", 4, 9, "positive"),
    ]


def test_mention_is_frozen_and_consistent(model):
    (mention,) = model.predict(TEXT, ["PRICE"])
    assert (mention.target, mention.text, mention.status) == ("PRICE", "price", "ok")
    assert tuple(mention.probabilities) == model.labels == ("negative", "neutral", "positive")
    assert sum(mention.probabilities.values()) == pytest.approx(1)
    assert mention.confidence == max(mention.probabilities.values())
    assert mention.to_dict() == dataclasses.asdict(mention)
    assert len({mention, mention}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        mention.label = "neutral"


@pytest.mark.parametrize("span", [(4, 9), [4, 9], np.array([4, 9]), ("Price", 4, 9)])
def test_span_and_string_give_the_same_prediction(model, span):
    assert_mentions_equal(model.predict(TEXT, [span]), model.predict(TEXT, ["price"]))


def test_detected_and_explicit_targets_give_the_same_predictions(model):
    text = " ".join(sentence for sentence, _ in SENTENCES) + " and the bread was stale" * 40
    detected = model.predict(text)
    assert len(detected) > 30
    assert all(left.end <= right.start for left, right in itertools.pairwise(detected))
    assert_mentions_equal(
        detected, model.predict(text, [(mention.start, mention.end) for mention in detected])
    )


def test_targets_are_detected(model):
    assert get_mention_tuples(model.predict(TEXT)) == [
        ("price", 4, 9, "positive"),
        ("food", 26, 30, "negative"),
    ]
    assert model.predict("And so on and so forth.") == []


@pytest.mark.parametrize(
    ("text", "target", "status"),
    [
        (TEXT, "rice", "not_found"),
        (TEXT, " ", "empty_target"),
        (TEXT, None, "empty_target"),
        (TEXT, (4, 400), "bad_span"),
        (TEXT, (-5, 9), "bad_span"),
        (TEXT, (4, 4), "bad_span"),
        (TEXT, (3, 4), "bad_span"),
        (TEXT, ("food", 4, 9), "bad_span"),
        (" \n", "price", "empty_text"),
        pytest.param("x" * (MAX_TEXT_LENGTH + 1), "x", "too_long", id="too long"),
    ],
)
def test_skipped_target_has_a_status_and_no_label(model, text, target, status):
    (mention,) = model.predict(text, [target])
    assert (mention.status, mention.label, mention.confidence) == (status, None, None)


def test_too_many_targets_are_rejected(model):
    assert {mention.status for mention in model.predict(TEXT, ["price"] * (MAX_TARGETS + 1))} == {
        "too_long"
    }


def test_target_at_the_end_of_a_maximum_length_text(model):
    ending = " The hostel was filthy."
    text = ("We walked on. " * 80_000)[: MAX_TEXT_LENGTH - len(ending)] + ending
    start = text.index("hostel")
    assert get_mention_tuples(model.predict(text, ["hostel"])) == [
        ("hostel", start, start + 6, "negative")
    ]


@pytest.mark.parametrize("limit", [MAX_WINDOW_TOKENS, 512])
def test_target_at_a_token_limit_keeps_its_label(model, limit):
    texts = ["so " * count + "the soup was wonderful" for count in range(limit - 7, limit + 4)]
    for text, (mention,) in zip(texts, model.predict_many(texts, [["soup"]] * 11), strict=True):
        assert (mention.start, mention.label) == (text.index("soup"), "positive")


def test_sixty_sentences_with_sixty_targets(model):
    opinions = {"positive": "was wonderful", "negative": "was terrible"}
    expected = [("positive", "negative")[index % 3 == 0] for index in range(60)]
    targets = [f"{NOUNS[index % 6]} {index}" for index in range(60)]
    text = " ".join(
        f"The {target} {opinions[label]}." for target, label in zip(targets, expected, strict=True)
    )
    assert [mention.label for mention in model.predict(text, targets)] == expected


def test_predictions_are_independent_of_batch_and_threads(model):
    texts, targets = [text for text, _ in SENTENCES], [[target] for _, target in SENTENCES]
    single_results = [
        model.predict(text, text_targets) for text, text_targets in zip(texts, targets, strict=True)
    ]
    batched_results = regard.load(threads=3).predict_many(texts, targets)
    with ThreadPoolExecutor(4) as pool:
        concurrent_results = list(pool.map(model.predict, texts, targets))
    for single, batched, concurrent in zip(
        single_results, batched_results, concurrent_results, strict=True
    ):
        assert_mentions_equal(single, batched)
        assert_mentions_equal(single, concurrent)


def test_other_targets_do_not_change_a_prediction(model):
    text = " ".join(sentence for sentence, _ in SENTENCES)
    all_mentions = model.predict(text, [(0, 300), *NOUNS])
    assert_mentions_equal(
        [mention for mention in all_mentions if mention.target == "pool"],
        model.predict(text, ["pool"]),
    )


def test_invalid_row_does_not_misalign_other_rows(model):
    texts = [None, TEXT, float("nan"), pd.NA, TEXT, TEXT, ""]
    targets = [["price"], ["price"], None, ["a", "b"], [], ["food"], None]
    results = list(model.predict_many(texts, targets))
    assert [[mention.label or mention.status for mention in mentions] for mentions in results] == [
        ["empty_text"], ["positive"], ["empty_text"], ["empty_text"] * 2, [], ["negative"],
        ["empty_text"],
    ]  # fmt: skip
    assert list(model.predict_many([], [])) == []


def test_predict_many_is_lazy(model):
    results = model.predict_many(itertools.repeat(TEXT), itertools.repeat(["price"]))
    assert [mentions[0].label for mentions in itertools.islice(results, 2)] == ["positive"] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(TEXT, "price"), "bare string"),
        (lambda model: model.predict(TEXT, (4, 9)), "is not a target"),
        (lambda model: model.predict([TEXT], ["price"]), "predict_many"),
        (lambda model: model.predict_many(TEXT), "bare string"),
        (lambda model: list(model.predict_many([TEXT], ["price"])), "index 0.*bare string"),
        (lambda model: model.predict_many([TEXT, TEXT], [["price"]]), "2 texts but 1"),
        (
            lambda model: list(model.predict_many(iter([TEXT, TEXT]), iter([["price"]]))),
            "only 1 lists",
        ),
        (lambda model: regard.load(threads=0), "at least 1"),
        (lambda model: regard.load(device="abacus"), "offers: cpu"),
    ],
)
def test_invalid_call_raises_with_a_fix(model, call, message):
    with pytest.raises(regard.RegardError, match=message):
        call(model)


@settings(max_examples=40)
@given(st.text(st.characters(), max_size=40), st.integers(-2, 42), st.integers(-2, 42))
def test_offsets_index_the_source_text(model, text, start, end):
    for mention in model.predict(text, [(start, end), text[:5]]) + model.predict(text):
        assert (mention.status == "ok") == (mention.label is not None)
        if mention.status == "ok":
            assert text[mention.start : mention.end] == mention.text != ""
            assert sum(mention.probabilities.values()) == pytest.approx(1)


def test_model_is_pickled_as_a_path(model):
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    assert_mentions_equal(pickle.loads(pickled).predict(TEXT), model.predict(TEXT))
