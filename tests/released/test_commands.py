"""The released commands, with their flags, JSON fields and columns."""

import csv
import json
import re
from pathlib import Path

import pytest
from released.stored import ENCODER, RELEASE, TEXT

import regard

MODEL = "--model --threads --device"
FILE = "--sheet --encoding --text-column"
LABELLED = f"{FILE} --target-column --label-column --find-targets"
FLAGS = {
    "predict": f"-t --target --json --min-confidence --explain --html {MODEL}",
    "analyze": "-o --output --target-column -t --target --watchlist --min-confidence --verbatim "
    f"--resume {FILE} {MODEL}",
    "report": "-o --output --date-column --date-order --period --group-column --focus --title "
    + FILE,
    "review": f"-o --output --rows {FILE}",
    "train": "-o --output --arch --from --dev --vectors --encoder --epochs --seed --set "
    + LABELLED,
    "evaluate": f"--json {LABELLED} {MODEL}",
    "serve": f"--host --port --max-body-mb --max-documents --max-queue --max-upload-mb {MODEL}",
    "models": "--json",
    "reproduce": "--data --models --corpora --seeds --jobs --vectors --parser --lexicons --set "
    "--tune --replace --results --checkpoints --page",
}
ARCHITECTURES = """
regard aen-glove aen-no-pct aen-no-mha aen-no-lsr aen-bilstm aen-bert bert-spc tan-fc tan-fc-pe
tan-fm tan-fm-pe tan-mean tan-mean-pe ab-lstm ab-lstm-dot atae-lstm atae-lstm-original
atae-lstm-table3 bilstm-att-g bilstm-att-g-original grnn grnn-original ian ian-original ian-table3
memnet memnet-original memnet-table3 ram ram-table3 td-lstm tc-lstm td-lstm-original
tc-lstm-original feature-svm svm-dep adarnn target-dep
"""
CATALOG = "name summary citation parameters needs"
MENTION = "target text start end label confidence probabilities status"
ADDED = "mention mention_start mention_end sentiment confidence p_negative p_positive"


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name, run):
    lines = re.findall(r"^  (-.*?)(?:  |$)", run(name, "--help").out, re.MULTILINE)
    listed = {word.rstrip(",") for line in lines for word in line.split()}
    assert set(FLAGS[name].split()) - listed == set()


def test_version(run):
    assert run("--version").out.strip() == f"regard {regard.__version__}"


@pytest.mark.parametrize("arguments", [["analyze", "missing.csv"], ["predict"], ["unknown"]])
def test_a_wrong_call_exits_with_2(arguments, run):
    printed = run(*arguments, status=2)
    assert (printed.out, "error" in printed.err) == ("", True)


def test_models(run):
    entries = json.loads(run("models", "--json").out)
    assert set(ARCHITECTURES.split()) <= {entry["name"] for entry in entries}
    assert all(set(CATALOG.split()) <= set(entry) for entry in entries)


def test_predict(run):
    flags = ["--json", "--explain", "--html", "why.html", "--min-confidence", 1, "--threads", 1]
    printed = run("predict", TEXT, "-t", "soup", "--target", "wine", "--model", ENCODER, *flags)
    soup, wine = json.loads(printed.out)
    assert {*MENTION.split(), "unsure", "words"} <= set(soup)
    assert {"text", "start", "end", "weight"} <= set(soup["words"][0])
    assert (soup["start"], soup["unsure"], wine["status"]) == (4, True, "not_found")
    assert "soup" in Path("why.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        ("dev.csv", f"text target label row {ADDED} status"),
        ("dev.csv -t door", f"text target label row regard_target {ADDED} status"),
        ("dev.csv --target-column 2", f"text target label row {ADDED} status"),
        (
            "reviews.csv --text-column review --encoding utf-8 --min-confidence 0.5",
            f"date product status review row target {ADDED} regard_status unsure",
        ),
    ],
)
def test_the_columns_of_analyze(arguments, columns, table):
    assert list(table("analyze", *arguments.split(), "--model", ENCODER)[0]) == columns.split()


def test_the_rows_of_analyze(table):
    arguments = ["analyze", "reviews.csv", "--watchlist", "names.txt", "--model", ENCODER]
    rows = table(*arguments)
    assert [
        (row["row"], row["target"], row["mention_start"], row["regard_status"]) for row in rows
    ] == [
        ("1", "Food", "4", "ok"),
        ("1", "Food", "24", "ok"),
        ("2", "Food", "6", "ok"),
        ("3", "Food", "4", "ok"),
        ("4", "", "", "empty_text"),
    ]
    assert rows[2]["review"] == "'=The soup was terrible."
    row = table(*arguments, "--verbatim")[2]
    assert (row["review"], row["mention_start"]) == ("=The soup was terrible.", "5")
    rows = table("analyze", "dev.csv", "--watchlist", "names.txt", "--model", ENCODER)
    assert {row["status"] for row in rows} == {"no_targets"}


@pytest.mark.parametrize("kind", ["csv", "tsv", "csv.gz", "xlsx", "parquet", "jsonl", "json"])
def test_each_output_format_is_written_and_read(kind, run, table):
    run("analyze", "dev.csv", "-o", f"out.{kind}", "--model", ENCODER)
    first, reread = (
        table("analyze", path, "--model", ENCODER) for path in ("dev.csv", f"out.{kind}")
    )
    assert reread == first


@pytest.mark.parametrize("period", ["day", "week", "month", "quarter", "year"])
def test_the_table_of_report(period, table):
    flags = ["--date-column", "date", "--group-column", "product", "--focus", "positive"]
    rows = table("report", RELEASE / "results.csv", "--period", period, *flags)
    columns = (
        "breakdown target period group mentions texts n_negative n_positive "
        "share_positive low_positive high_positive"
    )
    breakdowns = {"all", "target", "period", "group", "target by period", "target by group"}
    assert set(columns.split()) <= set(rows[0])
    assert breakdowns <= {row["breakdown"] for row in rows}


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_the_page_of_report(order, run):
    flags = ["--title", "Lunch in spring", "--date-order", order, "--sheet", 1]
    run("report", RELEASE / "results.xlsx", "-o", "report.html", *flags)
    assert "Lunch in spring" in Path("report.html").read_text("utf-8")


def test_the_columns_of_review(run):
    run("review", RELEASE / "results.csv", "-o", "sheet.csv", "--rows", 2)
    header, *rows = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines())
    columns = "text mention label sentiment confidence row target mention_start mention_end"
    assert set(columns.split()) <= set(header)
    assert len(rows) == 2


def test_evaluate(run):
    flags = ["--text-column", "text", "--target-column", "target", "--label-column", "label"]
    printed = run("evaluate", "labelled.csv", "dev.csv", "--json", "--model", ENCODER, *flags)
    results = regard.evaluate(["labelled.csv", "dev.csv"], model=ENCODER)
    assert json.loads(printed.out) == [result.to_dict() for result in results]


def test_train_takes_each_setting_and_records_it(run):
    settings = json.loads((ENCODER / "manifest.json").read_bytes())["training"]["settings"]
    settings["epochs"] = 1
    flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    run("train", "labelled.csv", "-o", "mine", "--from", ENCODER, "--find-targets", *flags)
    old, new = (
        json.loads(Path(directory, "manifest.json").read_bytes()) for directory in (ENCODER, "mine")
    )
    assert set(old) <= set(new)
    assert set(old["training"]) <= set(new["training"])
    assert settings.items() <= new["training"]["settings"].items()
    assert Path("mine/README.md").is_file()
