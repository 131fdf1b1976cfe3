import pytest

from regard import Extraction, Opinion
from regard._core.types import Example, LabelledOpinion
from regard._evaluation.opinion_scoring import score_opinions

TEXT = "x" * 60


def create_example(*opinions, label=None):
    return Example(
        TEXT, (), opinions=tuple(LabelledOpinion(*fields) for fields in opinions), label=label
    )


def create_extraction(*opinions, label="neutral"):
    no_span = None, None
    predicted = (
        Opinion(
            "x", "x", *(target or no_span), opinion_label, 1.0, {}, "ok", "x", *(phrase or no_span)
        )
        for target, phrase, opinion_label in opinions
    )
    return Extraction(label, 1.0, {}, "en", "ok", tuple(predicted))


def test_phrase_link_and_triplet_scores():
    gold = create_example(
        ((0, 5), (10, 15), "positive"),
        ((0, 5), (20, 30), "negative"),
        (None, (40, 45), "negative"),
    )
    predicted = create_extraction(
        ((0, 5), (10, 15), "negative"),
        ((0, 5), (22, 30), "negative"),
        (None, (45, 50), "negative"),
        ((52, 55), None, "neutral"),
    )
    result = score_opinions([gold], [predicted])
    assert (result.phrases.f1, result.phrases.support) == (pytest.approx(1 / 3), 3)
    assert result.phrases_overlapping.f1 == pytest.approx(2 / 3)
    assert (result.links.f1, result.links.support) == (1, 2)
    assert (result.triplets.f1, result.triplets_overlapping.f1) == (0, 0.5)
    assert result.text_accuracy is None


def test_phrases_are_scored_by_maximum_one_to_one_matching():
    def score_overlap(gold_spans, predicted_spans):
        example = create_example(*((None, span, "negative") for span in gold_spans))
        extraction = create_extraction(*((None, span, "negative") for span in predicted_spans))
        return score_opinions([example], [extraction]).phrases_overlapping

    assert score_overlap([(0, 5), (6, 9)], [(0, 9)]).recall == 0.5
    assert score_overlap([(0, 9)], [(0, 5), (6, 9)]).precision == 0.5
    assert score_overlap([(0, 5), (6, 9), (10, 14)], [(0, 14), (0, 9), (0, 2)]).f1 == 1


def test_missing_document_label_counts_as_wrong():
    gold = [
        create_example(label=label)
        for label in ("negative", "negative", "positive", "positive", None)
    ]
    predicted = [
        create_extraction(label=label)
        for label in ("negative", None, "positive", "positive", "mixed")
    ]
    result = score_opinions(gold, predicted)
    assert (result.text_accuracy, result.text_macro_f1) == (0.75, pytest.approx((2 / 3 + 1) / 2))
    assert result.phrases is result.links is result.triplets is None
