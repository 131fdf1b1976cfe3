"""What commit c4f7840 stored for opinions and languages still opens, and means the same."""

import gzip
import json
import logging
import re
import shutil
from pathlib import Path

import pytest
from released import stored_opinions
from released.stored_opinions import FROM_DEFAULT, FROM_MULTILINGUAL, RELEASE

import regard

EXPECTED = json.loads((RELEASE / "expected.json").read_bytes())
RESULT_FILES = ["results.csv", "results.xlsx", "results.parquet", "results.jsonl"]
MODEL_DIRECTORIES = pytest.mark.parametrize(
    "directory", [FROM_DEFAULT, FROM_MULTILINGUAL], ids=lambda directory: directory.name
)


@pytest.fixture(autouse=True)
def opinion_inputs(inputs):
    stored_opinions.write_inputs()


def assert_opinions(model, name):
    *english, spanish = stored_opinions.extract_opinions(model)
    *expected_english, expected_spanish = EXPECTED[name]
    assert english == expected_english
    assert spanish[0] == expected_spanish[0]  # The status: these models know no Spanish word.


@MODEL_DIRECTORIES
def test_a_moved_model_keeps_its_opinions_topics_and_languages(directory):
    assert_opinions(regard.load(shutil.copytree(directory, "moved")), directory.name)


@MODEL_DIRECTORIES
def test_a_model_is_trained_further(directory):
    model = regard.train(**stored_opinions.get_training_arguments(directory) | {"epochs": 1})
    assert_opinions(model, directory.name)


def test_a_checkpoint_with_opinion_heads_is_resumed(caplog):
    checkpoint = Path(shutil.copyfile(RELEASE / "opinions.checkpoint", "mine.checkpoint"))
    with caplog.at_level(logging.INFO, "regard"):
        model = regard.train(**stored_opinions.get_training_arguments(FROM_DEFAULT))
    assert re.findall(r"Epoch (\d+):", caplog.text) == [str(stored_opinions.EPOCH_COUNT)], (
        caplog.text
    )
    assert_opinions(model, "checkpoint")
    assert not checkpoint.exists()


@pytest.mark.parametrize("name", stored_opinions.JOURNAL_FLAGS)
def test_a_journal_is_replayed_and_completed(name, run):
    journal = gzip.decompress((RELEASE / f"journal-{name}.jsonl.gz").read_bytes())
    directory = Path(".out.csv.unfinished")
    directory.mkdir()
    # No model gives this label, so it shows that the stored rows are used.
    (directory / "journal.jsonl").write_bytes(journal.replace(b'"positive"', b'"replayed"', 1))
    run(*stored_opinions.get_analysis_arguments(name), "--resume")
    resumed = Path("out.csv").read_text("utf-8")
    assert resumed.count("replayed") == 1

    run(*stored_opinions.get_analysis_arguments(name))
    expected = Path("out.csv").read_text("utf-8")
    resumed, expected = (re.sub(r"\d\.\d+", "P", text).splitlines() for text in (resumed, expected))
    if name == "topics":  # Stored rows keep the topics that the release's classifier assigned.
        stored_count = 1 + sum(map(len, json.loads(journal.splitlines()[1])))
        for lines in (resumed, expected):
            lines[:stored_count] = [
                re.sub(r",(meals|rooms|other|),(\w+,\w*)$", r",TOPIC,\2", line)
                for line in lines[:stored_count]
            ]
    assert [line.replace("replayed", "positive") for line in resumed] == expected


@pytest.mark.parametrize("name", RESULT_FILES)
def test_a_result_file_is_reported_with_its_stored_topics(name, table):
    rows = table("report", RELEASE / name)
    counts = {row["topic"]: row["mentions"] for row in rows if row["breakdown"] == "topic"}
    assert counts == {"food and drink": "2", "facilities": "1", "price": "1", "reliability": "1"}


@pytest.mark.parametrize("name", RESULT_FILES)
def test_a_result_file_gives_the_released_review_sheet(name, run):
    run("review", RELEASE / name, "-o", "sheet.csv")
    # The offsets into "'=The soup was terrible." now count its apostrophe.
    expected = (RELEASE / "sheet.csv").read_bytes().replace(b"soup,5,9,14,22", b"soup,6,10,15,23")
    assert Path("sheet.csv").read_bytes() == expected


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_review_sheet_is_trained_on(name, run):
    flags = ["--from", FROM_MULTILINGUAL, "--dev", "opinions-dev.csv", "--epochs", 1]
    run("train", RELEASE / name, "opinions.csv", "-o", "mine", *flags)
    training = json.loads(Path("mine/manifest.json").read_bytes())["training"]
    assert sum(training["mentions"].values()) == 5 + 16
