import json
import logging

import pandas
import pytest

import regard
from regard._cli.main import main
from regard._evaluation.scores import Scores

# Every opinion contains a keyword, so the predicted topics do not depend on the model.
TOPICS = {"food": ["soup"], "staff": ["waiter"], "parking": []}
CODED = pandas.DataFrame(
    [
        ("The soup was cold. The waiter was rude.", "food; staff"),
        ("The soup was lovely.", "Food"),
        ("The waiter was slow.", "food"),
        ("The parking was awful.", "other"),
        ("The soup was salty.", None),
    ],
    columns=["text", "topic"],
)


def test_each_topic_has_precision_and_recall(model):
    (result,) = regard.evaluate(CODED, model=model, topics=TOPICS)
    assert (result.scored, result.skipped) == (4, 1)
    assert result.by_topic == {
        "food": Scores(1, 2 / 3, pytest.approx(0.8), 3),
        "staff": Scores(0.5, 1, pytest.approx(2 / 3), 1),
        "parking": Scores(0, 0, 0, 0),
    }
    assert (result.micro.precision, result.micro.recall) == (0.6, 0.75)
    assert result.macro_f1 == pytest.approx((0.8 + 2 / 3) / 2)


def test_file_with_labels_gets_topic_scores_too(model):
    (result,) = regard.evaluate(CODED[:4].assign(label="negative"), model=model, topics=TOPICS)
    assert result.topics.micro == result.opinions.topics
    assert result.topics.by_topic["food"].support == 3


def test_command_prints_a_table_or_json(tmp_path, capsys):
    path = tmp_path / "coded.csv"
    CODED.to_csv(path, index=False)
    assert main(["evaluate", str(path)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Topic", "precision", "recall", "F1", "texts"] in lines
    assert main(["evaluate", str(path), "--json", "--topic-examples", str(path)]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)[0]["by_topic"]["food"]["recall"] == 1
    assert "also topic examples, which inflates the scores: 4" in output.err


def test_gold_topic_outside_the_codebook_is_reported(model, caplog):
    with caplog.at_level(logging.WARNING, "regard"):
        regard.evaluate(CODED, model=model, topics=["food"])
    assert "their recall is 0: 'staff'" in caplog.text


def test_codebook_needs_a_file_with_topics(model):
    frame = pandas.DataFrame({"text": ["Fine tea."], "target": ["tea"], "label": ["positive"]})
    with pytest.raises(regard.RegardError, match="no topics to score"):
        regard.evaluate(frame, model=model, topics=TOPICS)
