"""`--variants` and `--per-text`."""

import json
from pathlib import Path

import pandas as pd
import pytest

import regard
from regard._analysis.postprocessing import select_document_label

HARD_CASES = map(
    json.loads, (Path(__file__).parents[1] / "hard_cases.jsonl").read_text("utf-8").splitlines()
)
PLURAL_CASES = [case for case in HARD_CASES if case["case"].startswith("plural")]
ARTICLE = "Ann Lee spoke on Monday. Lee is a wonderful leader. She is brilliant. Tom Lee is awful."


def select_columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("case", PLURAL_CASES, ids=lambda case: case["target"])
def test_plural_and_hyphen_variants(model, case):
    frame = pd.DataFrame({"text": [case["text"]], "target": [case["target"]]})
    rows = regard.analyze_frame(frame, model=model, variants=True).to_dict("records")
    actual = select_columns(rows, "status", "mention_start", "mention_end", "sentiment")
    assert actual == select_columns(case["expected"], "status", "start", "end", "label")


def test_variants_keep_the_order_and_the_statuses(analyze_csv):
    content = "text,n\nThe Wi-Fi and batteries and battery,1\n,2\n"
    rows = analyze_csv(content, "-t", "battery", "tea", "wifi", "--variants")
    assert select_columns(rows, "target", "mention", "status") == [
        ("battery", "batteries", "ok"),
        ("battery", "battery", "ok"),
        ("tea", "", "not_found"),
        ("wifi", "Wi-Fi", "ok"),
        *((name, "", "empty_text") for name in ("battery", "tea", "wifi")),
    ]


def test_a_span_may_hold_a_variant(analyze_csv):
    rows = analyze_csv(
        "text,target,start,end\nBad prices,price,4,10\nA price,price,2,7\n", "--variants"
    )
    assert select_columns(rows, "mention", "status") == [("prices", "ok"), ("price", "ok")]


@pytest.mark.parametrize("targets", [["-t", "battery"], ["--watchlist", "names.txt"], []])
def test_variants_are_suggested_where_they_would_match(analyze_csv, run_cli, targets):
    Path("names.txt").write_text("battery\n")
    content = "text,target\nA battery,battery\n"
    analyze_csv(content, *targets)
    assert "--variants" not in run_cli.stderr
    content += "Two batteries,battery\n"
    assert select_columns(analyze_csv(content, *targets), "mention") == [("battery",), ("",)]
    assert "--variants would match more: in row 2, 'batteries' for 'battery'" in run_cli.stderr
    assert select_columns(analyze_csv(content, *targets, "--variants"), "mention")[1] == (
        "batteries",
    )
    assert "--variants" not in run_cli.stderr


def test_watchlist_name_over_the_word_limit_is_rejected(analyze_csv, run_cli):
    Path("names.txt").write_text("Acme\n" + "word " * 10_000)
    analyze_csv("text\nAcme\n", "--watchlist", "names.txt", status=2)
    assert "line 2 has 10,000 words and signs; the limit is 200" in run_cli.stderr


@pytest.mark.parametrize(
    ("targets", "missing_status"),
    [(["-t", "Ann Lee"], "not_found"), (["--watchlist", "names.txt"], "no_targets")],
)
def test_one_row_for_each_text_and_target(analyze_csv, targets, missing_status):
    Path("names.txt").write_text("Ann Lee\nBob Roe\n")
    content = f"text\n{ARTICLE}\nNobody came.\n"
    first, second = analyze_csv(content, *targets, "--per-text")
    counts = ["n_negative", "n_neutral", "n_positive"]
    assert list(first) == ["text", "row", "target", "sentiment", "status", *counts, "quote"]
    assert select_columns([first], "target", "sentiment", "n_negative") == [
        ("Ann Lee", "positive", "0")
    ]
    assert sum(int(first[name]) for name in counts) == 3
    assert first["quote"] in ("Lee is a wonderful leader.", "She is brilliant.")
    assert list(second.values())[3:] == ["", missing_status, "0", "0", "0", ""]
    assert select_columns(analyze_csv(content, *targets), "mention") == [("Ann Lee",), ("",)]


def test_per_text_in_a_frame(model):
    frame = pd.DataFrame({"text": [ARTICLE] * 2, "who": ["Ann Lee", "Tom Lee"]})
    result = regard.analyze_frame(frame, model=model, target_column="who", per_text=True)
    assert list(result["sentiment"]) == ["positive", "negative"]


@pytest.mark.parametrize("flags", [[], ["-t", "Lee", "--opinions"]])
def test_per_text_rejects_incompatible_options(analyze_csv, run_cli, flags):
    analyze_csv(f"text\n{ARTICLE}\n", "--per-text", *flags, status=2)
    assert "--per-text" in run_cli.stderr


def test_select_document_label():
    labels = ["negative", "neutral", "positive"]
    assert select_document_label(labels, [[0.1, 0.5, 0.4]] * 30) == 1
    assert select_document_label(labels, [[0.4, 0.35, 0.25]]) == 0
    negative, neutral, positive = [0.9, 0.1, 0.0], [0.1, 0.8, 0.1], [0.0, 0.1, 0.9]
    assert select_document_label(labels, [neutral] * 3 + [positive] * 2) == 2
    assert select_document_label(labels, [neutral, negative]) == 0
    assert select_document_label(labels, [negative] * 3 + [positive] * 2) == 1
    assert select_document_label(labels, [negative] * 2 + [positive]) == 0
    assert select_document_label(["bad", "good"], [[0.6, 0.4], [0.1, 0.9]]) == 1
