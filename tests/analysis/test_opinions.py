from pathlib import Path

import pytest

from regard._analysis.postprocessing import get_name_keys, ignore_in_predictions
from regard._analysis.pros_cons import apply_column_polarity
from regard._analysis.result_rows import ResultRow

MODEL_WITHOUT_OPINIONS = Path(__file__).parents[1] / "samples" / "model-v1-regard"
OPINION_COLUMNS = ["phrase", "phrase_start", "phrase_end", "topic", "text_sentiment", "language"]
CRASH_TEXT = "Keeps crashing, but support was lovely."
SPANISH = "La comida es muy mala y el servicio fue muy lento."
CONTENT = f'id,text\n1,"{CRASH_TEXT}"\n2,See you on Tuesday.\n3,{SPANISH}\n4,\n'
SURVEY = "id,pros,cons\n1,The team is lovely.,pay\n2,,The office is dirty.\n"
BOTH_COLUMN_FLAGS = ["--text-column", "pros", "--text-column", "cons"]


def select_columns(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def create_prediction(text, mention, label, phrase=None, text_sentiment="neutral"):
    def find_span(fragment):
        return (
            (text.index(fragment), text.index(fragment) + len(fragment))
            if fragment
            else (None, None)
        )

    probabilities = [0.8 if name == label else 0.1 for name in ("negative", "neutral", "positive")]
    return ResultRow(
        mention,
        *find_span(mention),
        label,
        probabilities,
        "ok",
        *find_span(phrase),
        "x",
        text_sentiment,
    )


def test_opinion_rows_match_extract(analyze_csv, run_cli, model):
    mention_rows = analyze_csv(CONTENT)
    rows = analyze_csv(CONTENT, "--opinions")
    assert list(rows[0]) == [*mention_rows[0], *OPINION_COLUMNS]
    extraction = model.extract(CRASH_TEXT)
    assert select_columns(rows[:2], "mention", "sentiment", *OPINION_COLUMNS) == [
        (
            opinion.text or "",
            opinion.label,
            opinion.phrase,
            str(opinion.phrase_start),
            str(opinion.phrase_end),
            opinion.topic,
            extraction.label,
            "en",
        )
        for opinion in extraction.opinions
    ]
    assert select_columns(rows[2:], "id", "status", "sentiment", "text_sentiment") == [
        ("2", "no_targets", "", "neutral"),
        ("3", "unsupported_language", "", ""),
        ("4", "empty_text", "", ""),
    ]
    assert rows[3]["language"] == "es"
    assert (
        "Texts: 4. Without an opinion: 1. In another language, and not judged: 1." in run_cli.stderr
    )


def test_topics_come_from_flags_or_a_file(analyze_csv, run_cli):
    Path("topics.txt").write_text("# Ours\nHelp: support\nBugs: crashes, keeps crashing\n")
    assert select_columns(analyze_csv(CONTENT, "--topics", "topics.txt")[:2], "topic") == [
        ("Bugs",),
        ("Help",),
    ]
    rows = run_cli("analyze", "in.csv", "--topic", "support", "crashes")
    assert select_columns(rows[:2], "topic") == [("crashes",), ("support",)]
    run_cli("analyze", "in.csv", "--opinions", "--model", MODEL_WITHOUT_OPINIONS, status=2)
    assert "lacks the heads" in run_cli.stderr


def test_named_targets_keep_their_names_and_statuses(analyze_csv):
    Path("list.txt").write_text("Help desk: support\nFood: comida")
    assert select_columns(
        analyze_csv(CONTENT, "--opinions", "--watchlist", "list.txt"), "target", "phrase", "status"
    ) == [
        ("Help desk", "lovely", "ok"),
        ("", "", "no_targets"),
        ("Food", "", "unsupported_language"),
        ("", "", "empty_text"),
    ]
    rows = analyze_csv(CONTENT, "--opinions", "-t", "tea")
    assert select_columns(rows[1:2], "target", "status", "text_sentiment") == [
        ("tea", "not_found", "neutral")
    ]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CONTENT, ["--opinions"]),
        (CONTENT, ["--opinions", "-t", "support", "tea"]),
        (CONTENT, ["--opinions", "--ignore", "support"]),
        (SURVEY, BOTH_COLUMN_FLAGS),
        (SURVEY, [*BOTH_COLUMN_FLAGS, "--opinions"]),
    ],
)
def test_reanalysis_preserves_every_row(analyze_csv, run_cli, content, flags):
    first_rows = analyze_csv(content, *flags)
    analyze_csv(content, *flags, "-o", "one.csv")
    second_rows = run_cli("analyze", "one.csv")
    assert list(second_rows[0]) == list(first_rows[0])
    stable_columns = [
        name
        for name in first_rows[0]
        if name not in ("confidence", "topic") and not name.startswith("p_")
    ]
    assert select_columns(second_rows, *stable_columns) == select_columns(
        first_rows, *stable_columns
    )


def test_find_targets_replaces_previous_mentions_with_opinions(analyze_csv, run_cli):
    analyze_csv(SURVEY, *BOTH_COLUMN_FLAGS, "-t", "team", "pay", "-o", "one.csv")
    expected = run_cli("analyze", "in.csv", *BOTH_COLUMN_FLAGS, "--opinions")
    assert run_cli("analyze", "one.csv", "--opinions", "--find-targets") == expected


def test_ignored_name_keeps_its_opinion_and_row(analyze_csv):
    rows = analyze_csv(CONTENT, "--opinions", "--ignore", "Support")
    assert select_columns(rows[1:2], "target", "mention", "sentiment") == [("", "", "positive")]
    assert rows[1]["phrase"] == analyze_csv(CONTENT, "--opinions")[1]["phrase"]
    rows = analyze_csv("text\nThe soup was cold.\n", "--ignore", "soups")
    assert select_columns(rows, "target", "status") == [("", "no_targets")]


def test_ignored_opinions_are_rewritten_or_dropped():
    text = "Hi. @AcmeAir lost it. Acme Air and its app are slow."
    keys = get_name_keys(["Acme Air"])
    app = create_prediction(text, "app", "negative", "slow")
    predictions = [
        create_prediction(text, "@AcmeAir", "negative"),
        create_prediction(text, "Acme Air", "negative", "slow"),
        app,
    ]
    lost, slow = ignore_in_predictions(keys, text, predictions)
    assert (lost.mention, text[slice(*lost.phrase)], lost.label) == (
        None,
        "@AcmeAir lost it.",
        "negative",
    )
    assert slow == app
    (remaining,) = ignore_in_predictions(
        keys, text, [create_prediction(text, "@AcmeAir", "neutral")]
    )
    assert (remaining.status, remaining.label, remaining.text_sentiment) == (
        "no_targets",
        None,
        "neutral",
    )


def test_several_text_columns(analyze_csv, run_cli):
    assert select_columns(
        analyze_csv(SURVEY, *BOTH_COLUMN_FLAGS),
        "row",
        "text_column",
        "mention",
        "sentiment",
        "status",
    ) == [
        ("1", "pros", "team", "positive", "ok"),
        ("1", "cons", "pay", "negative", "ok"),
        ("2", "pros", "", "", "empty_text"),
        ("2", "cons", "office", "negative", "ok"),
    ]
    assert "Rows read: 2." in run_cli.stderr


@pytest.mark.parametrize("flags", [[], ["--opinions"]])
def test_bare_items_get_the_column_polarity(analyze_csv, flags):
    cell = '"pay, the hours and parking"'
    rows = analyze_csv(f"pros,cons\n{cell},{cell}\n", *BOTH_COLUMN_FLAGS, *flags)
    assert select_columns(rows, "mention", "sentiment") == [
        (target, polarity)
        for polarity in ("positive", "negative")
        for target in ("pay", "hours", "parking")
    ]
    assert all(row["confidence"] == row[f"p_{row['sentiment']}"] for row in rows)
    assert all(row.get("text_sentiment", row["sentiment"]) == row["sentiment"] for row in rows)


@pytest.mark.parametrize(
    ("text", "predictions", "expected"),
    [
        ("benefits", [("benefits", "positive")], ["negative"]),
        ("night shifts mostly", [("shifts", "neutral")], ["negative"]),
        (
            "Great pay, benefits",
            [("pay", "positive", "Great"), ("benefits", "positive")],
            ["positive"] * 2,
        ),
        ("I worked in the warehouse for years", [("warehouse", "neutral")], ["neutral"]),
        ("No real cons", [("cons", "neutral")], ["neutral"]),
        ("N/A", [("N/A", "neutral")], ["neutral"]),
    ],
)
def test_column_polarity_does_not_override_expressed_opinions(text, predictions, expected):
    predictions = [create_prediction(text, *fields) for fields in predictions]
    relabelled = apply_column_polarity(
        "negative", ("negative", "neutral", "positive"), text, predictions
    )
    assert [prediction.label for prediction in relabelled] == expected
    assert [sum(prediction.probabilities) for prediction in relabelled] == pytest.approx(
        [1] * len(relabelled)
    )


def test_non_answers_in_a_cons_column_are_neutral(analyze_csv):
    content = "cons\nNone\nNothing really.\nCan't think of any\nNothing works\n"
    *non_answers, complaint = select_columns(
        analyze_csv(content, "--opinions"), "status", "text_sentiment"
    )
    assert (non_answers, complaint) == ([("no_targets", "neutral")] * 3, ("ok", "negative"))


def test_an_excerpt_holds_the_mention_and_the_phrase(analyze_csv):
    text = "We walked on. " * 60 + "The soup was cold. Then we left."
    rows = analyze_csv(f"text\n{text}\n", "-t", "soup", "tea", "--opinions", "--excerpts")
    assert select_columns(
        rows[:1], "text", "mention_start", "mention_end", "phrase", "phrase_start"
    ) == [("The soup was cold.", "4", "8", "cold", "13")]
    assert text.startswith(rows[1]["text"] + " ")
    assert 450 < len(rows[1]["text"]) <= 500


def test_long_sentence_is_truncated_to_fit_a_workbook(analyze_csv, run_cli):
    text = "and so on " * 2000 + "the soup " + "and so on " * 2000
    analyze_csv(f"text\n{text}\n", "-t", "soup", "--excerpts", "-o", "out.xlsx")
    (row,) = run_cli("analyze", "out.xlsx")
    assert row["text"][int(row["mention_start"]) : int(row["mention_end"])] == "soup"
    assert 900 < len(row["text"]) <= 1004
    assert set(row["text"].split()) == {"and", "so", "on", "the", "soup"}
