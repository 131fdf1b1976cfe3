"""Lower bounds on the bundled model's scores on whole sets of model-labelled, held-out texts.

Each bound is a few points below the shipped model's score, so that a retrained model may fail other
individual cases.
"""

import pytest

from recipe.measure import get_opinion_scores, score_hard_cases
from recipe.our_labels import LABEL_DIRECTORY, parse_example, read_jsonl
from recipe.scores import extract_opinions, score_complaints


@pytest.fixture(scope="module")
def examples():
    """The validation texts that are stored in the repository, which are the model-written ones."""
    rows = read_jsonl(LABEL_DIRECTORY / "validation.jsonl.gz")
    return [parse_example(row["text"], row) for row in rows if "text" in row]


@pytest.fixture(scope="module")
def results(model, examples):
    return extract_opinions(model, examples)


def test_hard_case_accuracy(model):
    assert score_hard_cases(model)["correct"] >= 100


def test_complaint_recall_and_false_alarm_rate(examples, results):
    scores = score_complaints(examples, results)
    assert scores["found"] >= 0.86
    assert scores["false_alarms"] <= 0.19


@pytest.mark.parametrize(
    ("metric", "minimum"),
    [
        ("text_accuracy", 0.81),
        ("phrases", 0.64),
        ("phrases_overlapping", 0.86),
        ("triplets_overlapping", 0.70),
    ],
)
def test_opinion_score(examples, results, metric, minimum):
    assert get_opinion_scores(examples, results)[metric] >= minimum
