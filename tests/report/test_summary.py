import csv
from collections import Counter

import pytest

from regard._cli.main import main
from regard._io.tables.reader import open_table
from regard._io.tables.writer import write_table
from regard._report.quotes import split_excerpt
from regard._report.statistics import compute_wilson_interval


def get_mention_counts(rows, *keys):
    return {tuple(row[key] for key in keys): int(row["mentions"]) for row in rows}


@pytest.mark.parametrize(
    ("successes", "trials", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_interval_matches_newcombe_1998(successes, trials, interval):
    assert compute_wilson_interval(successes / trials, trials) == pytest.approx(interval, abs=1e-4)


def test_every_statistic_matches_a_direct_count(sample_results, run_report):
    with sample_results.open(encoding="utf-8-sig", newline="") as file:
        result_rows = [row for row in csv.DictReader(file) if row["status"] == "ok"]
    sections = run_report(sample_results)
    assert "date from the column 'date'" in sections["messages"]
    assert "group from the column 'product'" in sections.pop("messages")
    assert len(sections) == 6
    for rows in sections.values():
        assert sum(int(row["mentions"]) for row in rows) == len(result_rows)
        for row in rows:
            labels = Counter(
                result_row["sentiment"]
                for result_row in result_rows
                if row["target"] in ("", result_row["target"])
                and row["group"] in ("", result_row["product"])
                and result_row["date"].startswith(row["period"])
            )
            for label in ("negative", "neutral", "positive"):
                assert int(row[f"n_{label}"]) == labels[label]
            share = labels["negative"] / labels.total()
            actual = [float(row[f"{part}_negative"]) for part in ("share", "low", "high")]
            assert actual == pytest.approx(
                [share, *compute_wilson_interval(share, labels.total())], abs=1e-4
            )


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".jsonl", ".tsv.gz"])
def test_all_input_and_output_formats(sample_results, run_report, tmp_path, suffix):
    other, output = tmp_path / f"other{suffix}", tmp_path / f"summary{suffix}"
    with open_table(sample_results) as table:
        write_table(other, table.columns, (row.values for row in table))
    expected = run_report(sample_results)
    assert run_report(other) == expected
    run_report(other, "-o", str(output))
    with open_table(output) as table:
        assert table.columns == list(expected["all"][0])
        assert int(next(iter(table)).values[4]) == 240


def test_results_with_prefixed_columns_and_a_custom_text_column_are_read(
    tmp_path, run_report, model
):
    text = "The lid is awful, and the other lid is superb."
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    columns = ["Q7", "comment", "sentiment", "status", "target", "row"]
    write_table(source, columns, [[text, "lid", "mine", "open", "1000", "A"]])
    assert main(["analyze", str(source), "-o", str(output), "--text-column=Q7", "-t", "lid"]) == 0
    (row,) = run_report(output)["target"]
    labels = Counter(mention.label for mention in model.predict(text, ["lid"]))
    assert {name: int(row[f"n_{name}"]) for name in model.labels} == {
        name: labels[name] for name in model.labels
    }
    assert (row["target"], row["mentions"], row["texts"]) == ("lid", "2", "1")
    assert float(row["high_negative"]) == pytest.approx(
        compute_wilson_interval(labels["negative"] / 2, 1)[1], 1e-3
    )


def test_surface_forms_of_a_target_or_group_are_merged(write_results, run_report):
    cells = [("Batteries", "Shop A"), ("Batteries", "shop  a "), ("battery", "Shop A"), ("US", "")]
    path = write_results(
        [(f"{target} here.", target, "negative", store) for target, store in cells], ["Store Name"]
    )
    sections = run_report(path)
    assert get_mention_counts(sections["target"], "target") == {("battery",): 3, ("US",): 1}
    assert get_mention_counts(sections["group"], "group") == {("Shop A",): 3, ("(blank)",): 1}


def test_numeric_columns_are_not_dates_and_flags_select_columns(write_results, run_report):
    columns = ["price", "version", "wait time", "when", "product", "team"]
    path = write_results(
        [("Bad lid.", "lid", "negative", 45720, "1.2.10", 12, "4 Mar 2025", "x", "y")], columns
    )
    assert get_mention_counts(run_report(path)["target by period"], "period") == {
        ("2025-03-04",): 1
    }
    assert get_mention_counts(run_report(path, "--group-column", "TEAM")["group"], "group") == {
        ("y",): 1
    }
    assert "group" not in run_report(path, "--group-column", "none")


@pytest.mark.parametrize(
    ("labels", "options", "focus"),
    [
        (["good", "mixed", "bad"], [], "bad"),
        (["1", "-1"], [], "-1"),
        (["keep", "return"], [], "keep"),
        (["keep", "return"], ["--focus", "Return"], "return"),
    ],
)
def test_custom_labels(write_results, run_report, labels, options, focus):
    sections = run_report(write_results([("A lid.", "lid", label) for label in labels]), *options)
    (row,) = sections["all"]
    assert float(row[f"share_{focus}"]) == pytest.approx(1 / len(labels), abs=1e-4)
    assert all(row[f"n_{label}"] == "1" for label in labels)
    assert ("--focus" in sections["messages"]) == (focus == "keep")


def test_formulas_are_escaped_in_the_table(write_results, run_report):
    sections = run_report(write_results([("Bad =SUM(A1)", "=SUM(A1)", "negative")]))
    assert sections["target"][0]["target"] == "'=SUM(A1)"


def test_error_messages_name_the_fix(sample_results, write_results, get_error, tmp_path):
    before = sample_results.read_bytes()
    assert "would replace an input" in get_error(sample_results, "-o", sample_results)
    assert ".html" in get_error(sample_results, "-o", tmp_path / "report.pdf")
    assert "'product'" in get_error(sample_results, "--group-column", "store")
    assert "negative" in get_error(sample_results, "--focus", "angry")
    assert "Cannot read" in get_error(tmp_path / "missing.csv")
    assert sample_results.read_bytes() == before
    page = sample_results.rename(tmp_path / "results.html")
    assert "would replace an input" in get_error(page, "-o", page)
    assert "1 with no opinion found" in get_error(write_results([("Fine.", "", None)]))
    assert "limit" in get_error(write_results([("A lid.", "lid", f"note {n}") for n in range(51)]))


def test_a_long_text_is_quoted_by_whole_sentences():
    text = "We walked along. " * 50 + "The lid leaks. " + "We walked along. " * 50
    before, mention, after = split_excerpt(text, [("lid", text.index("lid"))])
    assert before.startswith("… We walked along.")
    assert after.endswith("We walked along. …")
    assert (before[-4:], mention, after[:7]) == ("The ", "lid", " leaks.")


def test_shifted_or_deleted_mention_is_not_highlighted_at_stale_offsets():
    assert split_excerpt("A lid.\nA bad lid.", [("lid", 14)]) == ["A lid.\nA bad ", "lid", "."]
    assert split_excerpt("Edited away.", [("lid", 2)]) == ["", "lid", ""]
