import csv
import json
import sys
from pathlib import Path

import pytest

from regard._analysis import file_analysis
from regard._analysis.file_analysis import analyze_file
from regard._analysis.options import AnalysisOptions
from regard._io.tables.reader import open_table
from regard._io.tables.table import format_cell
from regard._io.tables.writer import write_table

MODEL_WITHOUT_TARGET_DETECTION = Path(__file__).parents[1] / "samples" / "model-v1-tan"
RESULT_COLUMNS = (
    "mention mention_start mention_end sentiment confidence p_negative p_neutral p_positive"
)
MIXED_TEXT = "The soup was wonderful but the bread was stale."


def select_columns(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def read_rows(path):
    with open_table(path) as table:
        return [
            dict(zip(table.columns, map(format_cell, row.values), strict=True)) for row in table
        ]


def load_hard_inputs():
    """Return edge cases that other tools mishandle. The expected labels are model-labelled."""
    lines = Path(__file__).with_name("hard-inputs.jsonl").read_text(encoding="utf-8").splitlines()
    distant_target = {"text": "We walked on. " * 200 + "The hostel was filthy.", "target": "hostel"}
    long_sentence = {"text": "The drill is excellent" + " and so on" * 400, "target": "drill"}
    return [
        *map(json.loads, lines),
        distant_target
        | {"expected": [{"status": "ok", "start": 2804, "end": 2810, "label": "negative"}]},
        long_sentence | {"expected": [{"status": "ok", "start": 4, "end": 9, "label": "positive"}]},
    ]


@pytest.fixture(scope="module")
def hard_results(model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("hard")
    (directory / "in.jsonl").write_text("\n".join(map(json.dumps, load_hard_inputs())))
    analyze_file(directory / "in.jsonl", directory / "out.jsonl", model)
    return list(map(json.loads, (directory / "out.jsonl").read_bytes().splitlines()))


@pytest.mark.parametrize(("row_number", "case"), list(enumerate(load_hard_inputs(), 1)))
def test_hard_inputs(hard_results, row_number, case):
    rows = [row for row in hard_results if row["row"] == row_number]
    assert select_columns(rows, "status", "mention_start", "mention_end") == [
        tuple(map(expected.get, ("status", "start", "end"))) for expected in case["expected"]
    ]
    assert all(row.items() >= case.items() for row in rows)
    assert [row["sentiment"] for row in rows] == [
        expected.get("label") for expected in case["expected"]
    ]


def test_output_has_input_columns_and_model_predictions(analyze_csv, run_cli, model):
    rows = analyze_csv(f"ID,Text\n007,{MIXED_TEXT}\n,\n008,Tea.\n", "-t", "soup", "bread")
    assert list(rows[0]) == ["ID", "Text", "row", "target", *RESULT_COLUMNS.split(), "status"]
    assert select_columns(rows, "ID", "row", "target", "status") == [
        ("007", "1", "soup", "ok"),
        ("007", "1", "bread", "ok"),
        ("008", "3", "soup", "not_found"),
        ("008", "3", "bread", "not_found"),
    ]
    for row, mention in zip(rows[:2], model.predict(MIXED_TEXT, ["soup", "bread"]), strict=True):
        assert (row["mention"], row["sentiment"]) == (mention.text, mention.label)
        assert float(row["confidence"]) == pytest.approx(mention.confidence, abs=1e-3)
        for label, probability in mention.probabilities.items():
            assert float(row[f"p_{label}"]) == pytest.approx(probability, abs=1e-3)
    assert not any(rows[2][column] for column in RESULT_COLUMNS.split())
    assert "Rows read: 2. Rows written: 4 (2 ok, 2 not_found)." in run_cli.stderr
    assert run_cli("analyze", "in.csv", "-t", "soup", "-t", "bread") == rows


@pytest.mark.parametrize("extension", ["tsv", "xlsx", "parquet", "jsonl", "json", "csv.gz"])
def test_every_format_gives_the_same_table(run_cli, extension):
    rows = [["007", MIXED_TEXT, "soup"], ["008", "", "soup"], ["009", "Tea.", "soup"]]
    for name in ("in.csv", f"in.{extension}"):
        write_table(Path(name), ["id", "text", "target"], rows)
    run_cli("analyze", f"in.{extension}", "-o", f"out.{extension}")
    assert read_rows(f"out.{extension}") == run_cli("analyze", "in.csv")
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet", "json"])
def test_empty_table_is_written(analyze_csv, extension):
    analyze_csv("text,target\n", "-o", f"out.{extension}")
    assert read_rows(f"out.{extension}") == []


def test_detected_targets_are_canonicalized(analyze_csv):
    rows = analyze_csv("text\nThe batteries are weak.\nThe Battery is superb.\n?\n")
    assert select_columns(rows, "target", "mention", "status") == [
        ("battery", "batteries", "ok"),
        ("battery", "Battery", "ok"),
        ("", "", "no_targets"),
    ]


def test_flags_override_target_columns(analyze_csv):
    content = f"text,target,aspect,start,end\n{MIXED_TEXT},soup,bread,4,8\n"
    for flags in (["-t", "bread"], ["--target-column", "aspect"]):
        rows = analyze_csv(content, *flags)
        assert select_columns(rows, "target", "regard_target", "mention") == [
            ("soup", "bread", "bread")
        ]


def test_span_columns_are_validated(analyze_csv):
    rows = analyze_csv("text,start,end\nA pen,2,5\nA pen,2.0,5.0\nA pen,,\nA pen,2,\nA pen,two,5\n")
    assert select_columns(rows, "target", "status") == [
        *[("pen", "ok")] * 2,
        ("", "empty_target"),
        *[("", "bad_span")] * 2,
    ]
    dates = analyze_csv("text,target,start,end\nA pen,pen,2024-01-01,2024-02-01\n")
    assert select_columns(dates, "mention") == [("pen",)]


@pytest.mark.parametrize("times", [[0, 2400, 2400, 5100], [0, 3, 3, 9], [2019, 2021, 2018, 2020]])
def test_timestamp_columns_are_not_used_as_spans(analyze_csv, run_cli, times):
    content = "start,end,text\n{},{},The battery is terrible.\n{},{},But the screen is lovely.\n"
    analyze_csv(content.format(*times), "-o", "out.csv")
    assert "not taken for spans" in run_cli.stderr
    for rows in (read_rows("out.csv"), run_cli("analyze", "out.csv")):
        assert select_columns(rows, "mention", "sentiment") == [
            ("battery", "negative"),
            ("screen", "positive"),
        ]


def test_unrelated_target_column_is_ignored(analyze_csv, run_cli):
    targets = ["battery", "screen", "keyboard"]
    content = "text,Target\n" + "".join(
        f"The {target} is awful.,Women 18-34\n" for target in targets
    )
    assert select_columns(analyze_csv(content), "regard_target") == [
        (target,) for target in targets
    ]
    assert "--target-column Target" in run_cli.stderr
    assert (
        select_columns(analyze_csv(content, "--target-column", "Target"), "status")
        == [("not_found",)] * 3
    )


def test_find_targets_ignores_target_columns(analyze_csv):
    rows = analyze_csv(f"text,target,start,end\n{MIXED_TEXT},soup,4,8\n", "--find-targets")
    assert select_columns(rows, "mention") == [("soup",), ("bread",)]


def test_repeated_long_texts_log_a_size_warning(analyze_csv, run_cli, monkeypatch):
    monkeypatch.setattr(file_analysis, "_MIN_WARNING_LENGTH", 100)
    for count, flags, warned in [(11, [], True), (10, [], False), (11, ["--excerpts"], False)]:
        analyze_csv(f"text\n{'A pen. ' * count}\n", "-t", "pen", *flags)
        assert ("times what was read" in run_cli.stderr) == warned


def test_numeric_cells_are_read_as_text(run_cli):
    write_table(Path("in.parquet"), ["text", "target"], [[737, 737.0], [5, None]])
    rows = run_cli("analyze", "in.parquet")
    assert select_columns(rows, "mention", "status") == [("737", "ok"), ("", "empty_target")]


def test_colliding_column_names_get_a_prefix(analyze_csv):
    (row,) = analyze_csv("text,target,Status,ROW\nA pen,pen,open,9\n")
    assert select_columns([row], "Status", "regard_status", "ROW", "regard_row") == [
        ("open", "ok", "9", "1")
    ]


def test_text_over_the_length_limit_keeps_its_row(analyze_csv, run_cli):
    content = f"text,target\n{'pen ' * 250_001},pen\nA pen,pen\n"
    analyze_csv(content, "-o", "out.csv")
    assert select_columns(read_rows("out.csv"), "status") == [("too_long",), ("ok",)]
    analyze_csv(content, "-o", "out.xlsx", status=2)
    assert "line 2, has a cell of 1,000,004 characters" in run_cli.stderr


REANALYSIS_INPUTS = {
    "columns": (
        [],
        "A pen and a pen,pen,,\n\n=A pen,pen,3,6\nA pen,pen,0,1\nA pen,ink,,\n,pen,,\n",
    ),
    "flags": (["-t", "pen", "ink"], "A pen and a pen,x,,\nTea,x,,\n"),
    "other column": (["--target-column", "status"], "A pen,x,,,pen\nA pen,x,,,\nA pen,x,,,ink\n"),
    "watchlist": (["--watchlist", "list.txt"], "A biro,x,,\nTea,x,,\n,x,,\n"),
}


@pytest.mark.parametrize("kind", REANALYSIS_INPUTS)
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_reanalysis_is_idempotent(analyze_csv, run_cli, kind, extension):
    flags, rows = REANALYSIS_INPUTS[kind]
    Path("list.txt").write_text("Pen: biro")
    analyze_csv("text,target,start,end,status\n" + rows, *flags, "-o", f"one.{extension}")
    run_cli("analyze", f"one.{extension}", "-o", f"two.{extension}")
    first_rows, second_rows = read_rows(f"one.{extension}"), read_rows(f"two.{extension}")
    assert list(second_rows[0]) == list(first_rows[0])
    stable_columns = [
        name for name in first_rows[0] if name != "confidence" and not name.startswith("p_")
    ]
    assert select_columns(second_rows, *stable_columns) == select_columns(
        first_rows, *stable_columns
    )


def test_new_targets_on_results_are_predicted_once_per_input_row(analyze_csv, run_cli):
    analyze_csv(f"text\n{MIXED_TEXT}\n{MIXED_TEXT}\n", "-t", "soup", "bread", "-o", "one.csv")
    assert run_cli("analyze", "one.csv", "-t", "soup") == run_cli("analyze", "in.csv", "-t", "soup")


def test_formulas_are_escaped_unless_verbatim(analyze_csv):
    content = "text,target\n=great pen,pen\n"
    assert select_columns(analyze_csv(content), "text", "mention_start") == [("'=great pen", "8")]
    assert select_columns(analyze_csv(content, "--verbatim"), "text") == [("=great pen",)]


def test_min_confidence_marks_rows(analyze_csv, run_cli):
    content = f"text,target\n{MIXED_TEXT},soup\nA pen,pen\nA pen,ink\n"
    unmarked = analyze_csv(content)
    low, high = sorted(float(row["confidence"]) for row in unmarked[:2])
    marked = analyze_csv(content, "--min-confidence", high)
    expected = [str(float(row["confidence"]) == low).lower() for row in unmarked[:2]] + [""]
    assert [row.pop("unsure") for row in marked] == expected
    assert marked == unmarked
    assert "1 marked unsure" in run_cli.stderr


def test_unsupported_language_rows_are_counted(analyze_csv, run_cli):
    analyze_csv(
        "text\nA pen.\nЭто очень плохая ручка.\nEl pen es muy bueno y la tinta no.\n", "-t", "pen"
    )
    assert "were not analysed: 1, first at row 3" in run_cli.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "in.csv"], "would replace an input"),
        (["--watchlist", "list.csv", "-o", "list.csv"], "would replace an input"),
        (["--text-column", "body"], "no column 'body'"),
        (["--resume"], "Add -o"),
        (["-t", " "], "must be a word"),
        (["--encoding", "klingon"], "not an encoding"),
        (["--model", MODEL_WITHOUT_TARGET_DETECTION], "needs targets"),
        (["-o", "in.csv/out.csv"], "Cannot write"),
    ],
)
def test_invalid_arguments_are_rejected(analyze_csv, run_cli, arguments, message):
    Path("list.csv").write_text("name\npen\n")
    assert analyze_csv("text\nA pen\n", *arguments, status=2) == []
    assert message in run_cli.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "list.csv"]


def test_progress_counts_rows(model, tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *[["Tea"]] * 1500])
    calls = []
    options = AnalysisOptions(targets=["pen"])
    summary = analyze_file(
        tmp_path / "in.csv",
        tmp_path / "out.csv",
        model,
        options,
        lambda *arguments: calls.append(arguments),
    )
    assert calls == [(0, 1500), (1024, 1500), (1500, 1500)]
    assert (summary.row_count, summary.status_counts) == (1500, {"not_found": 1500})


def test_progress_is_a_bar_on_a_terminal_and_log_lines_otherwise(analyze_csv, run_cli, monkeypatch):
    content = "text\n" + "Tea\n" * 1100
    monkeypatch.setattr(file_analysis, "_LOG_INTERVAL_SECONDS", 0)
    analyze_csv(content, "-t", "pen")
    assert "1,024 of 1,100 rows, 00:" in run_cli.stderr
    assert "\r" not in run_cli.stderr
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    analyze_csv(content, "-t", "pen")
    assert "0/1100 [" in run_cli.stderr
