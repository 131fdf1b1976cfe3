import math
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard import Mention, RegardError
from regard._inference.occlusion import (
    MAX_CONTEXT_WORDS,
    MAX_PASSAGE_WORDS,
    Occlusion,
    explain_mention,
)

ROOT = Path(__file__).parents[2]


class AdditiveModel:
    """A model whose log-odds are a sum over words, so that the expected weights are known."""

    def __init__(self, scores):
        self.scores = scores

    def predict_many(self, texts, targets):
        for text, [(start, end)] in zip(texts, targets, strict=True):
            total = sum(self.scores.get(word.strip(".,"), 0) for word in text.split())
            yield [create_mention(text, start, end, 1 / (1 + math.exp(-total)))]


def create_mention(text, start, end, probability=0.9):
    words = text[start:end]
    return Mention(
        words,
        words,
        start,
        end,
        "up",
        probability,
        {"up": probability, "down": 1 - probability},
        "ok",
    )


def test_weights_equal_the_terms_of_an_additive_model():
    text = "👍🏽 The soup isn't cheap, but superb."
    model = AdditiveModel({"👍🏽": 0.5, "superb": 2.0, "isn't": -1.0})
    weights = explain_mention(model, text, create_mention(text, 7, 11))
    assert [text[word.start : word.end] for word in weights] == [
        *("👍🏽", "The", "isn't", "cheap", "but", "superb")
    ]
    assert [word.weight for word in weights] == pytest.approx([0.5, 0, -1, 0, 0, 2])


def test_only_words_that_change_the_probability_are_influential():
    text = "the very rude waiter"
    weights = explain_mention(
        AdditiveModel({"the": 1, "very": 1, "rude": 6}), text, create_mention(text, 14, 20)
    )
    assert [word.weight for word in weights] == pytest.approx([1, 1, 6])
    assert [word.moves for word in weights] == [False, False, True]


def test_saturated_probability_gives_finite_weights():
    text = "superb soup"
    (word,) = explain_mention(AdditiveModel({"superb": 500}), text, create_mention(text, 7, 11))
    assert 10 < word.weight < 100


@given(
    st.text("ab é.\n'👍🏽", max_size=60), st.text("xy ", min_size=1, max_size=6), st.text("ab .é")
)
def test_every_variant_keeps_the_target_characters(before, words, after):
    text = before + words + after
    start, end = len(before), len(before) + len(words)
    occlusion = Occlusion(text, create_mention(text, start, end))
    for variant, [(first, last)] in zip(occlusion.texts, occlusion.targets, strict=True):
        assert variant[first:last] == words
    assert all(len(variant) < len(occlusion.texts[0]) for variant in occlusion.texts[1:])


@pytest.mark.parametrize(
    ("filler", "max_word_count"),
    [("We walked on. ", MAX_PASSAGE_WORDS), ("and so on ", 2 * MAX_CONTEXT_WORDS), ("x", 8)],
)
def test_variant_count_is_bounded_in_a_long_text(filler, max_word_count):
    text = filler * 30_000 + " the soup was superb " + filler * 30_000
    start = text.index("soup")
    occlusion = Occlusion(text, create_mention(text, start, start + 4))
    assert len(occlusion.texts) <= max_word_count + 1
    assert "the soup was superb" in occlusion.texts[0]
    assert len(occlusion.texts[0]) <= 2004


def test_mention_covering_the_text_has_no_weights(model):
    (mention,) = model.predict("Soup", ["soup"])
    assert explain_mention(model, "Soup", mention) == []


def test_skipped_mention_is_rejected(model):
    (mention,) = model.predict("Fine.", ["soup"])
    with pytest.raises(RegardError, match="not_found"):
        explain_mention(model, "Fine.", mention)


def test_opinion_word_has_the_highest_weight(model):
    text = "The soup at this place is disgusting."
    (mention,) = model.predict(text, ["soup"])
    top = max(explain_mention(model, text, mention), key=lambda word: word.weight)
    assert (mention.label, text[top.start : top.end]) == ("negative", "disgusting")


def test_removing_the_top_words_changes_the_prediction_most():
    script, file = ROOT / "benchmarks" / "faithfulness.py", ROOT / "examples" / "labelled.csv"
    command = [sys.executable, script, file, "--mentions", "30"]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    assert process.returncode == 0, process.stdout + process.stderr
