import csv
import io
from dataclasses import astuple
from pathlib import Path

import openpyxl
import pytest

import regard
from regard._cli.main import main
from regard._evaluation.review_candidates import Candidate, select_candidates
from regard._io.corpora.corpus import read_corpus
from regard._io.tables.writer import write_table

COLUMNS = (
    "body label row target mention mention_start mention_end sentiment confidence p_Bad p_Good"
)
LONG_TEXT = "Nothing happened that day. " * 60 + "Then the nib split. " + "We went home. " * 60


def create_result_row(row, text, mention, confidence):
    start = text.index(mention)
    span = [start, start + len(mention)]
    return [text, "gold", row, mention.title(), mention, *span, "Good", confidence, 0, 0]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(*arguments, status=0):
    assert main([str(argument) for argument in arguments]) == status


@pytest.fixture
def results():
    rows = [
        create_result_row(1, "The cap is sure to please.", "cap", 0.99),
        create_result_row(2, "=) 😀 What a pen", "pen", 0.51),
        ["Tea.", "gold", 3, "pen", *[None] * 7],
        create_result_row(4, "Ink\r\nflows", "Ink", 0.6),
        create_result_row(5, LONG_TEXT, "nib", 0.7),
    ]
    write_table(Path("results.csv"), COLUMNS.split(), rows)
    return "results.csv"


def read_labelled_mentions(path):
    examples = read_corpus(Path(path)).examples
    return [
        (example.text[annotation.start : annotation.end], annotation.label)
        for example in examples
        for annotation in example.annotations
    ]


def test_corrected_sheet_is_valid_training_data(results):
    run_command("review", results, "-o", "sheet.xlsx", "--rows", 3)
    workbook = openpyxl.load_workbook("sheet.xlsx")
    sheet = workbook.active
    assert [cell.value for cell in sheet[1][:3]] == ["text", "mention", "label"]
    assert sheet.freeze_panes == "A2"
    assert sheet["A2"].alignment.wrap_text
    (rule,) = sheet.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("C2:C4", "labels!$A$1:$A$4")
    assert [cell.value for cell in workbook["labels"]["A"]] == [
        "Bad",
        "Good",
        "not a target",
        "not an opinion",
    ]
    excerpt = sheet["A4"].value
    assert (excerpt[:7], excerpt[-5:]) == ("Nothing", "home.")
    assert len(excerpt) < 750

    sheet["C3"] = "Bad"
    sheet["A2"].data_type = "s"  # openpyxl would save this text as a formula.
    workbook.save("sheet.xlsx")
    assert read_labelled_mentions("sheet.xlsx") == [
        ("pen", "Good"),
        ("Ink", "Bad"),
        ("nib", "Good"),
    ]


def test_csv_sheet_is_valid_training_data_and_analysis_input(results, capsys):
    run_command("review", results, "-o", "sheet.csv")
    assert [mention for mention, _ in read_labelled_mentions("sheet.csv")] == [
        "pen",
        "Ink",
        "nib",
        "cap",
    ]
    capsys.readouterr()
    run_command("analyze", "sheet.csv")
    assert "text_sentiment" not in next(csv.DictReader(io.StringIO(capsys.readouterr().out)))


@pytest.fixture
def opinion_results():
    Path("results.csv").write_text(
        "text,row,mention,mention_start,mention_end,sentiment,confidence,status,"
        "phrase,phrase_start,phrase_end,topic,text_sentiment,language\n"
        "Thanks a lot,1,Thanks,0,6,positive,0.5,ok,,,,overall,positive,en\n"
        "It keeps crashing,2,,,,negative,0.6,ok,keeps crashing,3,17,quality,negative,en\n"
        "Cheap tea,3,tea,6,9,positive,0.7,ok,Cheap,0,5,price,positive,en\n"
        "We met at noon,4,,,,,,no_targets,,,,,neutral,en\n"
        "The box never came,5,,,,,,no_targets,,,,,negative,en\n"
        "Es ist kaputt,6,,,,,,unsupported_language,,,,,,de\n"
    )
    return "results.csv"


def test_sheet_rejects_a_target_changes_a_topic_and_adds_an_opinion(opinion_results):
    run_command("review", opinion_results, "-o", "sheet.xlsx", "--empty-rows", 5)
    workbook = openpyxl.load_workbook("sheet.xlsx")
    sheet = workbook.active
    assert [cell.value for cell in sheet[1][3:5]] == ["phrase", "topic"]
    assert [cell.value for cell in sheet["A"][4:]] == ["The box never came", "We met at noon"]
    assert [cell.value for cell in workbook["topics"]["A"]] == ["overall", "price", "quality"]
    sheet["C2"], sheet["E3"] = "not a target", "stability"
    sheet["B5"], sheet["C5"], sheet["D5"] = "box", "negative", "never came"
    workbook.save("sheet.xlsx")

    corpus = read_corpus("sheet.xlsx")
    assert (corpus.warnings, corpus.examples[0].not_targets) == ([], ((0, 6),))
    assert [astuple(opinion) for example in corpus.examples for opinion in example.opinions] == [
        (None, (3, 17), "negative", "stability"),
        ((6, 9), (0, 5), "positive", "price"),
        ((4, 7), (8, 18), "negative", None),
    ]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frame_input_returns_a_frame(opinion_results, library):
    results = pytest.importorskip(library).read_csv(opinion_results)
    sheet = regard.review(results, rows=4, empty_rows=1)
    assert type(sheet) is type(results)
    assert list(sheet["row"]) == [1, 2, 3, 5]
    assert regard.review(results, "sheet.csv", rows=4, empty_rows=1) == 4
    frame_opinions, file_opinions = (
        [example.opinions for example in read_corpus(source).examples]
        for source in (sheet, "sheet.csv")
    )
    assert frame_opinions == file_opinions


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regard.review("results.csv"), "Give `output`"),
        (lambda: regard.review(["a text"]), "not list"),
        (lambda: regard.review("results.csv", "a.csv", rows=0), "1 to 10,000 rows"),
        (lambda: regard.review("results.csv", "a.csv", empty_rows=301), "from 0 to the 300"),
    ],
)
def test_invalid_call_is_rejected(opinion_results, call, message):
    with pytest.raises(regard.RegardError, match=message):
        call()


def test_existing_sheet_is_not_overwritten(results):
    Path("sheet.csv").write_text("mine")
    run_command("review", results, "-o", "sheet.csv", status=2)
    assert Path("sheet.csv").read_text() == "mine"


def test_input_without_predictions_is_rejected(capsys):
    Path("in.csv").write_text("text,target\nTea,pen\n")
    run_command("analyze", "in.csv", "-o", "results.csv")
    run_command("review", "in.csv", "-o", "sheet.xlsx", status=2)
    assert "Run `regard analyze`" in capsys.readouterr().err
    run_command("review", "results.csv", "-o", "sheet.xlsx", status=2)
    assert "nothing to review" in capsys.readouterr().err


def create_candidate(text, confidence):
    target = text.split()[0]
    return Candidate(1, target, text, 0, len(target), "good", confidence)


def test_diversity_outweighs_slightly_higher_uncertainty():
    duplicates = [create_candidate("Pen arrived today", 0.4)] * 500
    similar = [create_candidate(f"Pens arrived today at {hour}", 0.41) for hour in range(20)]
    dissimilar = [
        create_candidate("Ink smells odd", 0.55),
        create_candidate("Cap fits, sort of", 0.6),
    ]
    selected = select_candidates(
        [*duplicates, *similar, *dissimilar, create_candidate("Nib is superb", 0.99)], 3
    )
    assert [candidate.target for candidate in selected] == ["Pen", "Ink", "Cap"]
