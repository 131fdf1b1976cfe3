"""Themes in reports on raw texts, and the command `regard topics`."""

import csv
from collections import Counter
from itertools import product

import pytest

from regard._analysis import file_analysis, pipeline, theme_assignment
from regard._cli.main import main
from regard._io.tables.writer import write_table

SEAT_BELTS = [
    f"The {noun} {problem}."
    for noun, problem in product(
        ("seat belt", "rear seat belt"), ("was broken", "was filthy", "did not work", "was torn")
    )
]
PRICES = ["The price is too high.", "Far too expensive.", "The fares are outrageous."] * 2
GENERIC = ["Worst app ever.", "Terrible experience.", "I hate it."]
PRAISE = ["The price is fair.", "The seat belt was excellent."]
TEXTS = SEAT_BELTS + PRICES + GENERIC + PRAISE


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def write_texts(tmp_path):
    def write(texts):
        write_table(tmp_path / "raw.csv", ["review"], [[text] for text in texts])
        return tmp_path / "raw.csv"

    return write


@pytest.fixture
def get_themes(write_texts, run_report, tmp_path):
    """Return a function that reports on texts, and returns the topic of each text by text."""

    def get(texts, *arguments):
        run_report(write_texts(texts), "--results", str(tmp_path / "results.csv"), *arguments)
        return {row["review"]: row["topic"] for row in read_rows(tmp_path / "results.csv")}

    return get


def test_results_hold_themes_for_complaints_and_praise(get_themes):
    themes = get_themes(TEXTS)
    assert {themes[text] for text in [*SEAT_BELTS, PRAISE[1]]} == {"seat belt"}
    assert {themes[text] for text in [*PRICES, PRAISE[0]]} == {"price"}
    assert {themes[text] for text in GENERIC} == {"overall"}


def test_given_topics_replace_themes(get_themes):
    assert set(get_themes(TEXTS, "--topic", "money").values()) == {"money", "other"}


def test_opinions_outside_the_sample_are_assigned(get_themes, monkeypatch):
    monkeypatch.setattr(theme_assignment, "MAX_SAMPLE_SIZE", 20)
    monkeypatch.setattr(pipeline, "_BLOCK_ROW_COUNT", 16)
    themes = get_themes([f"{text} Trip {index}." for index, text in enumerate(TEXTS * 3)])
    counts = Counter(topic for text, topic in themes.items() if "belt" in text)
    assert counts["seat belt"] > 20


def test_other_languages_join_english_themes(get_themes, multilingual):
    german = "Der Preis ist viel zu hoch, das ist mir einfach zu teuer."
    assert get_themes([*TEXTS, german])[german] == "price"


def test_resumed_report_has_the_same_themes(get_themes, write_texts, tmp_path, monkeypatch):
    expected = get_themes(TEXTS)
    with monkeypatch.context() as patch:
        patch.setattr(theme_assignment, "discover_themes", raise_interrupt)
        results_path = str(tmp_path / "results.csv")
        assert main(["report", str(write_texts(TEXTS)), "--results", results_path]) == 130
    monkeypatch.setattr(file_analysis, "predict_block", raise_interrupt)
    assert get_themes(TEXTS, "--resume") == expected


def raise_interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("texts", [GENERIC, PRAISE, PRICES[:1]])
def test_file_with_few_or_no_complaints_has_a_report(get_themes, texts):
    themes = get_themes(texts)
    assert list(themes) == texts
    assert all(themes.values())


def test_topics_command_writes_examples_with_theme_sizes(write_texts, tmp_path):
    assert main(["topics", str(write_texts(TEXTS)), "-o", str(tmp_path / "topics.csv")]) == 0
    rows = read_rows(tmp_path / "topics.csv")
    assert list(rows[0]) == ["text", "topic", "texts"]
    sizes = {row["topic"]: row["texts"] for row in rows}
    assert list(sizes.items()) == [("seat belt", "9"), ("price", "7"), ("overall", "3")]
    assert len({row["text"] for row in rows}) == len(rows)
    assert all("belt" in row["text"] for row in rows if row["topic"] == "seat belt")


def test_topics_command_does_not_overwrite_its_input(write_texts, capsys):
    path = write_texts(TEXTS)
    assert main(["topics", str(path), "-o", str(path)]) == 2
    assert "input" in capsys.readouterr().err
    assert len(read_rows(path)) == len(TEXTS)


def test_topics_command_refuses_results_without_topics(sample_results, capsys):
    assert main(["topics", str(sample_results)]) == 2
    assert "There are no topics in results.csv" in capsys.readouterr().err


def test_edited_topics_file_applies_to_another_file(write_texts, get_themes, tmp_path):
    path = tmp_path / "topics.csv"
    assert main(["topics", str(write_texts(TEXTS)), "-o", str(path)]) == 0
    path.write_text(path.read_text("utf-8").replace(",price,", ",fares,"), "utf-8")
    expected = {
        "My seat belt was jammed.": "seat belt",
        "The trip was overpriced.": "fares",
        "Awful app.": "overall",
    }
    assert get_themes(list(expected), "--topic-examples", str(path)) == expected
