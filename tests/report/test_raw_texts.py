"""Building a report directly from raw texts."""

import re
from pathlib import Path

import pandas
import polars
import pytest

import regard
from regard._cli.main import main
from regard._io.tables.writer import write_table

TEXTS = ["The battery is terrible.", "The batteries are awful.", "The screen is excellent."]
WITHOUT_OPINIONS = Path(__file__).parents[1] / "samples" / "model-v1-regard"


@pytest.fixture
def raw_path(tmp_path):
    write_table(tmp_path / "raw.csv", ["date", "review"], [["2025-03-04", text] for text in TEXTS])
    return tmp_path / "raw.csv"


def test_raw_texts_and_their_results_give_the_same_report(raw_path, run_report, tmp_path):
    from_texts = run_report(raw_path, "--results", str(tmp_path / "results.xlsx"))
    from_results = run_report(tmp_path / "results.xlsx")
    assert from_texts["topic"] == from_results["topic"]
    first = from_texts["target"][0]
    assert (first["target"], first["n_negative"]) == ("battery", "2")
    assert {path.name for path in tmp_path.iterdir()} == {"raw.csv", "results.xlsx"}


def test_named_targets_match_plurals_and_custom_topics_apply(raw_path, run_report):
    sections = run_report(raw_path, "-t", "battery", "--topic", "battery life")
    assert [(row["target"], row["mentions"]) for row in sections["target"]] == [("battery", "2")]
    assert {row["topic"] for row in sections["topic"]} <= {"battery life", "other"}


def test_texts_without_a_watchlist_match_are_counted_in_the_header(
    raw_path, open_report, get_texts, tmp_path
):
    (tmp_path / "list.txt").write_text("battery")
    page = open_report(raw_path, "--watchlist", str(tmp_path / "list.txt"))
    assert get_texts(page, ".cautions") == ["Of 3 texts: 1 without any of the targets."]
    assert get_texts(page, ".concerns h3") == ["battery"]


def test_a_model_without_opinions_gives_a_report_on_targets(raw_path, run_report):
    sections = run_report(raw_path, "-t", "screen", "--model", str(WITHOUT_OPINIONS))
    assert "topic" not in sections
    assert sections["target"][0]["target"] == "screen"


def test_text_columns_are_compared(tmp_path, open_report, get_texts):
    write_table(tmp_path / "survey.csv", ["best", "worst"], [[TEXTS[2], TEXTS[0]]] * 3)
    page = open_report(tmp_path / "survey.csv", "--text-column", "best", "--text-column", "worst")
    assert get_texts(page, "#text-columns .listing td b") == ["0%", "100%"]
    page.click("#text-columns .listing >> text=worst")
    assert get_texts(page, ".quotes p:first-child") == [TEXTS[0]] * 3


def test_quotes_name_their_file(tmp_path, open_report, get_texts):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "monday.txt").write_text(TEXTS[0])
    page = open_report(tmp_path / "texts")
    assert get_texts(page, "blockquote .note") == ["monday.txt"]
    page.click("#targets tbody .link")
    assert get_texts(page, ".quotes .note")[0].endswith("monday.txt")


@pytest.mark.parametrize("library", [pandas, polars])
def test_report_function_accepts_frames_of_texts_or_results(library, raw_path, tmp_path, model):
    frame = library.DataFrame({"date": ["2025-03-04"] * 3, "review": TEXTS})
    regard.report(frame, tmp_path / "summary.csv", model=model, results=tmp_path / "results.csv")
    results = library.read_csv(tmp_path / "results.csv")
    tables = [
        regard.report(data, tmp_path / "summary.csv", model=model).read_text()
        for data in (raw_path, frame, results)
    ]
    assert tables[0] == tables[1] == tables[2]
    page = regard.report(frame, str(tmp_path / "report.html"), model=model, title="Mine")
    assert re.search("<h1.*Mine</h1>", page.read_text("utf-8"))
    with pytest.raises(regard.RegardError, match="DataFrame, not list"):
        regard.report(TEXTS, page)
    with pytest.raises(regard.RegardError, match="`period` must be"):
        regard.report(frame, page, period="fortnight")


def test_invalid_options_are_rejected_before_the_analysis(
    raw_path, sample_results, get_error, tmp_path
):
    results_flags = ["--results", tmp_path / "kept.csv"]
    assert "no column 'store'" in get_error(raw_path, *results_flags, "--group-column", "store")
    assert "no label 'angry'" in get_error(raw_path, *results_flags, "--focus", "angry")
    assert "both name" in get_error(raw_path, *results_flags, "-o", results_flags[1])
    assert "would replace an input" in get_error(raw_path, "--results", raw_path)
    assert "--results" in get_error(raw_path, "--resume")
    assert "raw texts" in get_error(sample_results, "--topic", "price")
    write_table(raw_path, ["date", "review"], [["03/04/2025", TEXTS[0]]])
    assert "--date-order" in get_error(raw_path, *results_flags)
    assert not results_flags[1].exists()
    assert main(["report", str(raw_path), "--date-order", "dmy"]) == 0


def test_ignore_gives_the_same_report_on_texts_and_on_results(raw_path, run_report, tmp_path):
    texts = [*TEXTS, "Acme is awful.", "Acme lost my bag.", "Acme and the staff are rude."]
    write_table(raw_path, ["review"], [[text] for text in texts])
    run_report(raw_path, "--results", str(tmp_path / "results.csv"))
    from_texts, from_results = (
        run_report(path, "--ignore", "Acme") | {"messages": ""}
        for path in (raw_path, tmp_path / "results.csv")
    )
    assert from_texts == from_results


def test_a_lone_surrogate_reaches_the_page_and_the_table(tmp_path, model):
    source = tmp_path / "raw.jsonl"
    source.write_text('{"product": "a\\ud83d", "text": "The soup \\ud83d is awful."}\n')
    for name in ("report.html", "report.csv", "report.xlsx", "report.parquet"):
        assert regard.report(source, tmp_path / name, model=model).stat().st_size
