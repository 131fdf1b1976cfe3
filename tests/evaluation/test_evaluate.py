import json
import subprocess
import sys

import pytest
from sklearn import metrics as reference

import regard
from regard._cli.main import main
from regard._core.types import Annotation, Example, Mention
from regard._evaluation.label_scoring import score_detection

ROWS = [
    ("The soup was wonderful.", "soup", "positive"),
    ("The waiter was horribly rude.", "waiter", "negative"),
    ("I love the screen but I hate the keyboard.", "screen", "positive"),
    ("I love the screen but I hate the keyboard.", "keyboard", "negative"),
    ("We ordered the fish.", "fish", "neutral"),
    ("The battery is excellent.", "battery", "positive"),
    ("The bread was terrible.", "bread", "positive"),  # Mislabelled, so that no model scores 1.
]


@pytest.fixture
def write_labelled_file(tmp_path):
    def write_file(*extra, name="test.csv", rows=ROWS):
        path = tmp_path / name
        path.write_text("\n".join(["text,target,label", *map(",".join, rows), *extra]))
        return path

    return write_file


def test_scores_match_scikit_learn(model, write_labelled_file):
    [result] = regard.evaluate(write_labelled_file(), model=model)
    gold = [label for _, _, label in ROWS]
    predictions = [model.predict(text, [target])[0] for text, target, _ in ROWS]
    predicted, labels = [prediction.label for prediction in predictions], list(model.labels)
    assert result.accuracy == pytest.approx(reference.accuracy_score(gold, predicted))
    assert result.macro_f1 == pytest.approx(reference.f1_score(gold, predicted, average="macro"))
    assert [list(row.values()) for row in result.confusion.values()] == reference.confusion_matrix(
        gold, predicted, labels=labels
    ).tolist()
    report = reference.classification_report(gold, predicted, output_dict=True, zero_division=0)
    for label, scores in result.classes.items():
        actual = [scores.precision, scores.recall, scores.f1, scores.support]
        assert actual == pytest.approx(list(report[label].values()))
    assert result.accuracy_interval.low < result.accuracy <= result.accuracy_interval.high
    majority = result.majority
    assert (majority.label, majority.accuracy) == ("positive", pytest.approx(4 / 7))
    assert majority.macro_f1 == pytest.approx(8 / 11 / 3)
    for point in result.coverage:
        is_covered = [prediction.confidence >= point.min_confidence for prediction in predictions]
        assert point.coverage == pytest.approx(sum(is_covered) / 7)
    assert result.finding is None


def test_json_has_one_object_per_file_for_any_label_alias(model, write_labelled_file, capsys):
    label_aliases = {"positive": "+1", "negative": "NEG", "neutral": "0.0"}
    aliased_rows = [(text, target, label_aliases[label]) for text, target, label in ROWS]
    files = [
        str(write_labelled_file()),
        str(write_labelled_file(name="other.csv", rows=aliased_rows)),
    ]
    assert main(["evaluate", *files, "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)
    assert first == regard.evaluate(files[:1], model=model)[0].to_dict()
    assert second == first | {"file": files[1]}


def test_unscorable_rows_are_counted_and_reported(write_labelled_file, capsys):
    path = write_labelled_file(
        "Fine tea.,coffee,positive", "Fine tea.,tea,", "So-so jam.,jam,conflict"
    )
    assert main(["evaluate", str(path)]) == 0
    output, errors = capsys.readouterr()
    assert "7 targets scored, 2 left out as conflicting or unlabelled, 1 could not be" in output
    assert "majority (positive)" in output
    assert "test.csv, line 9: 'coffee'" in errors
    assert "test.csv, line 10" in errors


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Fine tea.", "tea", "superb")], "bad.csv, line 2: the label 'superb'"),
        ([("Fine tea.", "jam", "positive")], "bad.csv has no labelled target"),
    ],
)
def test_unscorable_file_is_an_error(write_labelled_file, capsys, rows, expected):
    assert (
        main(
            [
                "evaluate",
                str(write_labelled_file()),
                str(write_labelled_file(name="bad.csv", rows=rows)),
            ]
        )
        == 2
    )
    output, errors = capsys.readouterr()
    assert output == ""
    assert expected in errors


def test_detection_is_scored_over_all_texts(model, write_labelled_file, capsys):
    assert (
        main(
            ["evaluate", str(write_labelled_file("We left at noon.,,")), "--find-targets", "--json"]
        )
        == 0
    )
    finding = json.loads(capsys.readouterr().out)[0]["finding"]
    detected = {(text, mention.text) for text, _, _ in ROWS for mention in model.predict(text)}
    assert finding["texts"] == 7
    assert finding["found"]["recall"] == pytest.approx(
        len(detected & {(text, target) for text, target, _ in ROWS}) / 7
    )


def test_conflict_target_counts_for_detection_but_not_classification():
    class StubModel:
        def predict_many(self, texts):
            predictions = [
                [(0, 1, "good"), (2, 3, "good"), (4, 5, "bad"), (6, 8, "bad")],
                [(0, 1, "x")],
            ]
            return [
                [Mention("", "", start, end, label, 1.0, {}, "ok") for start, end, label in row]
                for row in predictions
            ]

    gold = [(0, 1, "good"), (2, 3, None), (4, 5, "good"), (6, 7, "bad"), (8, 9, None), (9, 10, "x")]
    examples = [
        Example("a b c d ef", tuple(Annotation(*fields) for fields in gold)),
        Example("none", ()),
    ]
    result = score_detection(StubModel(), examples)
    assert (result.found.precision, result.found.recall) == (3 / 5, 3 / 6)
    assert (result.found_and_judged.precision, result.found_and_judged.recall) == (1 / 4, 1 / 4)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
def test_model_scores_perfectly_on_its_own_output(model, tmp_path, extension):
    source, output = tmp_path / "in.csv", tmp_path / f"out.{extension}"
    source.write_text("body,status\n=Great tea and more tea,new\n-Awful tea,new\nJam,old\n")
    assert main(["analyze", str(source), "-t", "tea", "-o", str(output)]) == 0
    [result] = regard.evaluate(output, model=model)
    assert (result.accuracy, result.scored, result.skipped) == (1, 3, 1)


def test_evaluating_does_not_import_torch(write_labelled_file):
    code = "import regard, sys; regard.evaluate(sys.argv[1]); sys.exit('torch' in sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code, write_labelled_file()], capture_output=True, check=True
    )
    assert process.stdout == process.stderr == b""
