import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from regard._cli.main import main
from regard._papers.linear.architectures import get_linear_architectures
from regard._papers.reproduce.published_results import AEN, CONTRAST_SENTENCE, SHIFT_SENTENCE, TAN
from regard._papers.reproduce.result_tables import (
    format_claims_table,
    format_comparison_tables,
    format_progress,
    format_summary_table,
)
from regard._papers.reproduce.results_page import get_details_path, render_details_page, render_page
from regard._papers.reproduce.run_plan import plan_runs
from regard._papers.reproduce.run_records import (
    RunRecord,
    compute_scores,
    decode_digits,
    encode_digits,
    group_records,
    read_cells,
    read_record,
    write_record,
)

ROOT = Path(__file__).parents[3]
PAGE, RESULTS = ROOT / "docs" / "papers.md", ROOT / "results"


def make_record(model, correct_count, *, corpus="laptop", seed=1, sentence_count=1000, **fields):
    """Return a record in which the first `correct_count` of 1,000 predictions are correct."""
    gold = np.arange(1000) % 3
    predicted = np.where(np.arange(1000) < correct_count, gold, (gold + 1) % 3)
    return RunRecord(
        *(model, corpus, seed, {}, {}, None),
        test=compute_scores(gold, predicted),
        predicted=encode_digits(predicted),
        gold=encode_digits(gold),
        target_words="1234" * 250,
        new_sentence=encode_digits(np.arange(1000) % (1000 // sentence_count) == 0),
        **fields,
    )


def find_row(table, prefix):
    return next(line for line in table.splitlines() if line.startswith(f"| {prefix}"))


def test_docs_match_records():
    assert PAGE.read_text(encoding="utf-8") == render_page(PAGE, RESULTS), (
        "run: regard reproduce --page docs/papers.md"
    )
    assert get_details_path(PAGE).read_text(encoding="utf-8") == render_details_page(PAGE, RESULTS)


def test_committed_records_match_recipes():
    cells = read_cells(RESULTS)
    for run_spec in plan_runs([], [], [1], {}):
        cell = cells[run_spec.model, run_spec.corpus]
        assert not cell.has_mixed_settings
        assert cell.first_run.settings == run_spec.get_settings()
        assert cell.first_run.retrained == (run_spec.retrain and run_spec.corpus != "z-dataset")


def test_tables_describe_training_procedure():
    bert = replace(make_record("bert-spc", 750), sources={"encoder": "bert"})
    runs = [
        *(
            make_record("ian", correct_count, seed=correct_count, retrained=True)
            for correct_count in (700, 720)
        ),
        replace(bert, settings={"frozen_layers": None}),
        replace(bert, model="aen-bert", settings={"frozen_layers": 6}),
    ]
    summary = format_summary_table(AEN, group_records(runs))
    assert find_row(summary, "`ian`") == "| `ian` |  | not run | 71.0 (-1.1) ×2 † |"
    assert find_row(summary, "`bert-spc`").endswith("| 75.0 (**-4.0**) ×1 |")
    laptop = format_comparison_tables(AEN, group_records(runs)).split("\n\n")[2]
    assert "| 2, retrained |" in find_row(laptop, "`ian`")
    assert "| 1, fully fine-tuned |" in find_row(laptop, "`bert-spc`")
    assert "| 1, 6 layers frozen |" in find_row(laptop, "`aen-bert`")
    assert "1 with 2 seeds, 2 with 1 seed. The 4 runs" in format_progress(group_records(runs))


@pytest.mark.parametrize(
    ("third_fields", "expected"),
    [
        ({"fingerprint": {"split": "c", "tokens": "a"}}, False),
        ({"fingerprint": {"split": "c", "tokens": "b"}}, True),
        ({"retrained": True}, True),
    ],
)
def test_cell_is_mixed_if_runs_differ_beyond_seed(third_fields, expected):
    second = make_record("ian", 700, seed=2, fingerprint={"split": "b", "tokens": "a"})
    cells = group_records(
        [make_record("ian", 700), second, make_record("ian", 700, seed=3, **third_fields)]
    )
    assert ("mixed" in format_summary_table(AEN, cells)) == expected


def test_record_scores_match_predictions():
    for cell in read_cells(RESULTS).values():
        for record in cell.runs:
            assert record.test == compute_scores(
                decode_digits(record.gold), decode_digits(record.predicted)
            )


def test_svm_parameter_counts_match_records():
    for model, corpus in {"feature-svm": "restaurant", "svm-dep": "twitter"}.items():
        record = read_record(RESULTS / corpus / f"{model}-1.json")
        assert get_linear_architectures()[model].parameter_count == record.parameters


def test_reads_version_1_record():
    record = read_record(ROOT / "tests" / "samples" / "run-v1.json")
    assert (record.model, record.seed, len(record.predicted)) == ("tan-fm", 1, 15)


def test_best_test_epoch_has_separate_column():
    epochs = [[0.7, 0.9], [0.8, 0.6]]
    runs = [
        make_record("ian", correct_count, seed=correct_count, test_by_epoch=epochs)
        for correct_count in (700, 720)
    ]
    laptop = format_comparison_tables(AEN, group_records(runs)).split("\n\n")[2]
    assert find_row(laptop, "`ian`") == (
        "| `ian` | 72.10 | 71.0 ± 1.4 / 71.0 ± 1.4 | 2 | 80.0 ± 0.0 / 60.0 ± 0.0 | -1.1 |"
    )
    assert "| not run | 0 |" in find_row(laptop, "`ram`")


@pytest.mark.parametrize(
    ("correct_count", "gain", "verdict"),
    [(730, "+3.0", "holds"), (701, "+0.1", "undecided"), (670, "-3.0", "does not hold")],
)
def test_verdict_uses_paired_interval(correct_count, gain, verdict):
    """An unpaired interval could not resolve 3 points on 1,000 targets."""
    table = format_claims_table(
        group_records([make_record("aen-glove", correct_count), make_record("aen-no-pct", 700)])
    )
    assert f"| {gain} [" in find_row(table, "PCT")
    assert find_row(table, "PCT").endswith(f"**{verdict}** on 1 of 3 corpora |")
    assert find_row(table, "MHA").endswith("| not run |")


@pytest.mark.parametrize(
    ("laptop_correct_count", "verdict"),
    [(730, "holds"), (700, "undecided"), (670, "does not hold")],
)
def test_baseline_claim_must_hold_on_every_corpus(laptop_correct_count, verdict):
    runs = [
        make_record(model, correct_count if model == "tan-fm-pe" else 700, corpus=corpus)
        for corpus, correct_count in (("restaurant", 900), ("laptop", laptop_correct_count))
        for model, reported_on in TAN.parse_cells()
        if reported_on == corpus
    ]
    assert f"**{verdict}** on 2 of 4" in find_row(
        format_claims_table(group_records(runs)), "TAN beats"
    )


def test_intervals_resample_seeds_and_sentences():
    seeds = [
        make_record("aen-glove", correct_count, seed=correct_count)
        for correct_count in (680, 730, 780)
    ]
    assert "undecided" in find_row(
        format_claims_table(group_records([*seeds, make_record("aen-no-pct", 700)])), "PCT"
    )
    few_sentences = [
        make_record("aen-glove", 730, sentence_count=10),
        make_record("aen-no-pct", 700, sentence_count=10),
    ]
    assert "undecided" in find_row(format_claims_table(group_records(few_sentences)), "PCT")


def test_runs_on_different_test_files_are_not_paired():
    runs = [make_record("aen-glove", 900), make_record("aen-no-pct", 700, sentence_count=500)]
    assert find_row(format_claims_table(group_records(runs)), "PCT").endswith("| not run |")


def test_command_writes_page_and_figures(tmp_path):
    attention = {
        "shift": np.eye(5, len(SHIFT_SENTENCE.split())).tolist(),
        "contrast": np.eye(3, len(CONTRAST_SENTENCE.split())).tolist(),
    }
    runs = [
        make_record(model, 800, corpus="restaurant", attention=attention)
        for model in ("tan-fm", "tan-fm-pe")
    ]
    runs += [
        make_record("tan-fm", 760, corpus="z-dataset"),
        make_record("tan-mean", 720, corpus="z-dataset"),
    ]
    for record in runs:
        write_record(tmp_path / record.corpus / f"{record.model}-1.json", record)
    page = Path(shutil.copy(PAGE, tmp_path))
    assert main(["reproduce", "--page", str(page), "--results", str(tmp_path)]) == 0
    text = page.read_text(encoding="utf-8")
    assert find_row(text, "4 or more").startswith("| 4 or more | 250 | 76.0 | 72.0 | +4.0 [")
    assert "(papers-cells.md)" in text
    assert "| `tan-fm` | 75.64/73.20 | 76.0 /" in (tmp_path / "papers-cells.md").read_text("utf-8")
    figures = list(tmp_path.glob("figures/*.png"))
    assert len(figures) == 3
    assert all(f"(figures/{figure.name})" in text for figure in figures)


def test_rejects_page_without_regions(tmp_path, capsys):
    (tmp_path / "notes.md").write_text("Mine.\n")
    assert main(["reproduce", "--page", str(tmp_path / "notes.md"), "--results", str(RESULTS)]) == 2
    assert "must mark regions" in capsys.readouterr().err
