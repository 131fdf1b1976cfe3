"""The columns and rows that the commands read from a file without options."""

from pathlib import Path

import pytest
import xlsxwriter

import regard

TITLED_REVIEWS = "title,text\nBattery died,Bought it in May.\nLovely screen,The box was ugly.\n"


def test_title_is_read_with_its_text(analyze_csv):
    rows = analyze_csv(TITLED_REVIEWS, "-t", "battery")
    mentions = [(row["row"], row["text_column"], row["mention"]) for row in rows if row["mention"]]
    assert mentions == [("1", "title", "Battery")]
    assert "text_column" not in analyze_csv(TITLED_REVIEWS, "--text-column", "text")[0]


def test_report_counts_a_review_with_a_title_once(run_cli):
    Path("in.csv").write_text(TITLED_REVIEWS)
    run_cli("report", "in.csv", "-t", "battery", "screen", "box", "-o", "report.csv")
    assert " in 2 texts" in run_cli.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], ["id", "review"]),
        (["--text-column", "3"], ["id", "review"]),
        (["--text-column", "salary"], ["id", "salary", "review"]),
    ],
)
def test_hidden_column_is_left_out_unless_requested(run_cli, arguments, expected):
    with xlsxwriter.Workbook("in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 1, ["id", "salary", "review"])
        sheet.write_row(1, 1, [1, 50_000, "The pen is lovely."])
        sheet.set_column(2, 2, options={"hidden": True})
    [row] = run_cli("analyze", "in.xlsx", "-t", "pen", *arguments)
    assert list(row)[: list(row).index("row")] == expected
    assert row["review"] == "The pen is lovely."


def test_header_flags_settle_an_ambiguous_first_row(analyze_csv, run_cli):
    content = "Ann,Slow delivery\nBo,The delivery was late.\n"
    analyze_csv(content, status=2)
    assert "--header if it holds names, or --no-header" in run_cli.stderr
    assert len(analyze_csv(content, "--no-header", "-t", "delivery")) == 2
    assert len(analyze_csv(content, "--header", "--text-column", "2", "-t", "delivery")) == 1


def test_evaluate_reads_headerless_binary_labels(tmp_path, model):
    path = tmp_path / "labels.csv"
    path.write_text("Awful food,food,0\nThe food was lovely.,food,1\n")
    [evaluation] = regard.evaluate(
        path, model=model, header=False, target_column="2", label_column="3"
    )
    assert evaluation.accuracy == 1
