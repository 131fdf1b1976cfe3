"""Everything that users stored with the release still opens, and means the same."""

import gzip
import json
import logging
import pickle
import re
import shutil
from pathlib import Path

import pytest
from released import stored
from released.stored import ENCODER, LINEAR, NETWORK, RELEASE, SAMPLES, TEXT

import regard

EXPECTED_MENTIONS = json.loads((RELEASE / "answers.json").read_bytes())
RESULTS = ["results.csv", "results.xlsx", "results.parquet", "results.jsonl"]


def assert_mentions(model, name):
    # Processors round int8 products differently.
    expected = [
        [*mention[:-1], pytest.approx(mention[-1], abs=0.01)] for mention in EXPECTED_MENTIONS[name]
    ]
    assert stored.answers(model) == expected


def unpickle(name):
    return pickle.loads((RELEASE / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("directory", [ENCODER, NETWORK, LINEAR], ids=lambda path: path.name)
def test_a_moved_model_directory_keeps_its_predictions(directory):
    assert_mentions(regard.load(shutil.copytree(directory, "moved")), directory.name)


@pytest.mark.parametrize("name", stored.CHECKPOINTS)
def test_a_checkpoint_is_resumed_and_ends_as_an_unbroken_run(name, caplog):
    checkpoint = Path(shutil.copyfile(RELEASE / f"{name}.checkpoint", "mine.checkpoint"))
    with caplog.at_level(logging.INFO, "regard"):
        model = regard.train(**stored.training(name))
    assert re.findall(r"Epoch (\d+):", caplog.text) == [str(stored.EPOCHS)], caplog.text
    assert_mentions(model, name)
    assert not checkpoint.exists()


@pytest.mark.parametrize("name", stored.JOURNALS)
def test_a_journal_is_replayed_and_completed(name, run):
    journal = gzip.decompress((RELEASE / f"journal-{name}.jsonl.gz").read_bytes())
    directory = Path(".out.csv.unfinished")
    directory.mkdir()
    # No model gives this label, so it shows that the stored rows are used.
    (directory / "journal.jsonl").write_bytes(journal.replace(b'"positive"', b'"replayed"', 1))
    run(*stored.analysis(name), "--resume")
    resumed = Path("out.csv").read_text("utf-8")
    assert resumed.count("replayed") == 1
    assert not directory.exists()

    run(*stored.analysis(name))
    complete = Path("out.csv").read_text("utf-8")
    resumed, complete = (re.sub(r"\d\.\d+", "P", text).splitlines() for text in (resumed, complete))
    assert [line.replace("replayed", "positive") for line in resumed] == complete


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_file_is_analyzed_again(name, table):
    reanalyzed = table("analyze", RELEASE / name, "--model", ENCODER)
    first = table("analyze", "reviews.csv", "-t", "soup", "bread", "--model", ENCODER)
    assert list(reanalyzed[0]) == list(first[0])
    for column in ("review", "status", "row", "target", "mention_start", "regard_status"):
        assert [row[column] for row in reanalyzed] == [row[column] for row in first]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_file_is_reported_reviewed_and_scored(name, run, table):
    (complete,) = (row for row in table("report", RELEASE / name) if row["breakdown"] == "all")
    assert (complete["mentions"], complete["texts"]) == ("4", "3")
    run("review", RELEASE / name, "-o", "sheet.csv")
    for file in (RELEASE / name, "sheet.csv"):
        (scores,) = regard.evaluate(file, model=ENCODER)
        assert (scores.scored, scores.accuracy) == (4, 1)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_review_sheet_is_trained_on(name, run):
    flags = ["--from", ENCODER, "--dev", "dev.csv", "--epochs", 1]
    run("train", RELEASE / name, "labelled.csv", "-o", "mine", *flags)
    training = json.loads(Path("mine/manifest.json").read_bytes())["training"]
    assert sum(training["mentions"].values()) == 4 + 16


def test_a_run_record_is_reported(run):
    Path("records/restaurant").mkdir(parents=True)
    shutil.copyfile(SAMPLES / "run-v1.json", "records/restaurant/tan-fm-1.json")
    page = Path("page.md")
    page.write_text("<!-- begin tan -->\n<!-- end tan -->\n")
    run("reproduce", "--results", "records", "--page", page)
    assert re.search(r"(?i)tan-fm.*100\.0", page.read_text("utf-8"))


def test_a_pickled_model_keeps_its_predictions(monkeypatch):
    monkeypatch.chdir(SAMPLES)
    model = unpickle("model")
    assert isinstance(model, regard.Model)
    assert_mentions(model, ENCODER.name)


def test_a_pickled_bundled_model_is_the_bundled_model(monkeypatch):
    monkeypatch.chdir(Path(regard.__file__).parents[1])
    assert unpickle("bundled").path == regard.load().path


def test_pickled_mentions_keep_their_fields():
    soup, wine = unpickle("mentions")
    assert isinstance(soup, regard.Mention)
    assert (soup.text, soup.start, soup.end, soup.status) == ("soup", 4, 8, "ok")
    assert soup.to_dict()["probabilities"][soup.label] == soup.confidence
    assert (wine.target, wine.label, wine.status) == ("wine", None, "not_found")


def test_a_saved_spacy_pipeline_uses_the_model_inside_it():
    import spacy

    entities = spacy.load(RELEASE / "pipeline")(TEXT).ents
    for entity, (text, _, _, probabilities) in zip(
        entities, EXPECTED_MENTIONS[LINEAR.name][:2], strict=True
    ):
        assert entity.text == text
        assert entity._.sentiment_probabilities[entity._.sentiment] == pytest.approx(
            entity._.sentiment_confidence
        )
        assert list(entity._.sentiment_probabilities.values()) == pytest.approx(
            probabilities, abs=0.001
        )
