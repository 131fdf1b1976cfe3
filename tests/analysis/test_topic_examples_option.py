import csv
from pathlib import Path

import pandas
import pytest

import regard
from regard._cli.main import main

CONTENT = "review\nThe soup was cold. The waiter was rude.\nSee you on Monday.\n"
EXAMPLES = [("The stew was lukewarm.", "kitchen"), ("Impolite staff.", "floor")]
PAIRS = [*EXAMPLES, ("See you on Monday.", "visits")]


@pytest.fixture
def examples_file(run_cli):
    pandas.DataFrame(PAIRS, columns=["text", "topic"]).to_csv("examples.csv", index=False)
    return "examples.csv"


def get_topics(rows):
    return [(row["status"], row["topic"]) for row in rows]


def test_command_and_frame_agree(analyze_csv, examples_file, model):
    expected = [("ok", "kitchen"), ("ok", "floor"), ("no_targets", "visits")]
    assert get_topics(analyze_csv(CONTENT, "--topic-examples", examples_file)) == expected
    for source in (PAIRS, iter(PAIRS), Path(examples_file), pandas.read_csv(examples_file)):
        frame = regard.analyze_frame(pandas.read_csv("in.csv"), model=model, topic_examples=source)
        assert get_topics(frame.to_dict("records")) == expected


def test_results_file_is_analysed_again_with_the_examples(analyze_csv, run_cli, examples_file):
    expected = analyze_csv(CONTENT, "--topic-examples", examples_file)
    analyze_csv(CONTENT, "--opinions", "-o", "results.csv")
    assert run_cli("analyze", "results.csv", "--topic-examples", examples_file) == expected


@pytest.mark.parametrize("flags", [[], ["--excerpts"]], ids=["texts", "excerpts"])
def test_corrected_results_file_is_an_examples_file(analyze_csv, flags):
    rows = analyze_csv(CONTENT, "--topic", "food", "staff", *flags)
    rows[0]["topic"] = "temperature"
    with Path("corrected.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    assert get_topics(analyze_csv(CONTENT, "--topic-examples", "corrected.csv")) == get_topics(rows)


def test_report_counts_the_topics_of_the_examples(analyze_csv, run_cli, examples_file):
    analyze_csv(CONTENT)
    rows = run_cli("report", "in.csv", "--topic-examples", examples_file)
    assert {row["topic"] for row in rows if row["breakdown"] == "topic"} >= {"kitchen", "floor"}


def test_predict_prints_the_topic_of_a_text_without_opinions(examples_file, capsys):

    assert main(["predict", "See you on Monday.", "--topic-examples", examples_file]) == 0
    assert "Its topic: visits" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--per-text", "-t", "soup"], "--topic-examples"), (["-o", "examples.csv"], "examples.csv")],
    ids=["per text", "overwrite"],
)
def test_conflicting_option_is_rejected(analyze_csv, run_cli, examples_file, flags, message):
    analyze_csv(CONTENT, "--topic-examples", examples_file, *flags, status=2)
    assert message in run_cli.stderr
