import random
from dataclasses import replace

import pytest

import regard
from regard._analysis.file_analysis import open_input
from regard._report import build
from regard._report.facets import Facet, FacetValue
from regard._report.report_options import ReportOptions
from regard._report.summary import build_summary

NOUNS = ["battery", "screen", "price", "delivery", "sound", "case", "manual", "charger"]
FAULTS = ["is poor", "is broken", "was late", "feels cheap"]


def generate_reviews(seed, count=200, extra_opinion=None):
    rng = random.Random(seed)
    rows = []
    for index in range(count):
        opinions = [
            (noun, rng.choice(FAULTS), "negative", noun)
            if rng.random() < 0.5
            else (noun, "is good", "positive", noun)
            for noun in rng.sample(NOUNS, 2)
        ]
        opinions += [extra_opinion] if extra_opinion and index % 6 == 0 else []
        rows.append({"stars": rng.randint(1, 5), "opinions": opinions})
    return rows


@pytest.fixture
def two_files(write_opinions):
    old, new = ("lid", "leaks", "negative", "leaks"), ("login", "fails", "negative", "login")
    return [
        write_opinions(generate_reviews(0, extra_opinion=old), "march.csv"),
        write_opinions(generate_reviews(1, extra_opinion=new), "april.csv"),
    ]


def test_two_files_show_what_is_new_and_what_went_away(two_files, run_report):
    rows = run_report(two_files[0], str(two_files[1]))["comparison"]
    assert {
        (row["topic"], row["group"], row["texts_negative"], row["change"])
        for row in rows
        if row["topic"]
    } == {
        *(("login", "march.csv", "0", "new"), ("login", "april.csv", "34", "new")),
        *(("leaks", "march.csv", "34", "gone"), ("leaks", "april.csv", "0", "gone")),
    }
    assert {row["reason"] for row in rows} == {"", "login fails", "lid leaks"}


def test_page_and_text_open_with_the_comparison(two_files, open_report, get_texts, tmp_path):
    page = open_report(two_files[0], "--compare", "april.csv", "march.csv", files=two_files[1:])
    assert get_texts(page, "#comparison h3") == ["New Leaks", "Went away Login"]
    text = regard.report(two_files, tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "compared with march.csv, more texts complain about login (17% against 0%)." in text
    assert "Went away: leaks, from 17% to 0% (34 to 0)" in text
    assert "leaks" not in text.partition("## What to fix first in april.csv")[2]
    assert "## What to fix first in april.csv" in text


def test_error_message_shows_although_its_texts_are_in_many_topics(
    write_opinions, open_report, get_texts
):
    rows = [
        {"version": "1.0" if index < 600 else "2.0", "review": None} | row
        for index, row in enumerate(generate_reviews(0, 1000))
    ]
    for row in rows[:6] + rows[-32:]:
        noun = row["opinions"][0][0]
        row["opinions"] = [(noun, "is broken", "negative", noun)]
        row["review"] = f"The {noun} is broken, it says license check error 503 on start"
    page = open_report(write_opinions(rows), "--group-column", "version", "--compare", "1.0", "2.0")
    (heading,) = get_texts(page, "#comparison h3")
    assert "license check error 503" in heading
    assert get_texts(page, "#comparison li p b") == ["1% → 8%"]
    page.click("#comparison h3 button")
    assert get_texts(page, "dialog [role=status]")[0].startswith("32 with")


def test_random_halves_differ_in_at_most_5_of_100_draws(write_opinions):
    options, rng = ReportOptions(), random.Random(0)
    with (
        open_input(write_opinions(generate_reviews(0, 300)), options) as table,
        build.accumulate_results(table, options) as accumulator,
    ):
        data, finding_count = build.summarize_mentions(accumulator, options).data, 0
        for _ in range(100):
            codes = data.respondent_codes[rng.sample(range(300), 300)] % 2
            halves = Facet("group", "half", ["A", "B"], codes)
            groups = FacetValue(halves, 0), FacetValue(halves, 1)
            result = build_summary(replace(data, compared_groups=groups)).comparison
            finding_count += bool(
                result.items or result.has_rating_difference or result.has_complaint_difference
            )
    assert finding_count <= 5


def test_raw_files_with_different_columns_are_combined(tmp_path, run_report):
    (tmp_path / "a.csv").write_text("Stars,review\n1,The soup was cold.\n2,The staff were rude.\n")
    (tmp_path / "b.csv").write_text("text,stars\nThe soup was lovely.,5\n")
    results = tmp_path / "results.csv"
    sections = run_report(tmp_path / "a.csv", str(tmp_path / "b.csv"), "--results", str(results))
    expected = [("a.csv", "2", "1.5"), ("b.csv", "1", "5.0")]
    for rows in (sections["comparison"], run_report(results)["comparison"]):
        assert [(row["group"], row["texts_read"], row["rating_mean"]) for row in rows] == expected


def test_invalid_comparisons_are_rejected(two_files, sample_results, get_error, tmp_path):
    assert "'kettle'" in get_error(sample_results, "--compare", "kettle", "toaster")
    assert "two different" in get_error(sample_results, "--compare", "kettle", "Kettle")
    assert "--group-column" in get_error(two_files[0], "--compare", "a", "b")
    assert "given twice" in get_error(two_files[0], two_files[0])
    (tmp_path / "raw.csv").write_text("text\nFine.\n")
    assert "one kind" in get_error(two_files[0], tmp_path / "raw.csv")
    with pytest.raises(regard.RegardError, match="two values"):
        regard.report(sample_results, compare="ab")
