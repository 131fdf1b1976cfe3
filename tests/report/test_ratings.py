import random
from statistics import mean, stdev

import pandas
import polars
import pytest

import regard
from regard._report.ratings import parse_rating

RUDE = ("staff", "was rude", "negative", "service")
DEAR = ("price", "is high", "negative", "price")
TASTY = ("food", "is tasty", "positive", "food")


def generate_reviews(count=300, seed=0):
    """Price is the commoner complaint, and service the costlier."""
    rng = random.Random(seed)
    rows = []
    for index in range(count):
        opinions = [TASTY, *[RUDE] * (rng.random() < 0.2), *[DEAR] * (rng.random() < 0.4)]
        stars = rng.choice([1, 2] if RUDE in opinions else [3, 4] if DEAR in opinions else [4, 5])
        rows.append({"date": f"2025-0{index % 3 + 1}-15", "stars": stars, "opinions": opinions})
    return rows


def compute_impact(rows, opinion):
    rated = [row for row in rows if row["stars"] is not None]
    others = [row["stars"] for row in rated if opinion not in row["opinions"]]
    return mean(row["stars"] for row in rated) - mean(others)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((4, 4), (4.5, 4.5), ("4,5", 4.5), ("4.0 out of 5 stars", 4), ("Rated 2 out of 5", 2)),
        *(("★★★★☆", 4), ("⭐️⭐️", 2), ("★★★½", 3.5), ("3/5", 3), ("1 star", 1), ("FIVE", 5)),
        *(("9 - Very likely", 9), ("Not at all likely (0)", 0), ("4,0 von 5 Sternen", 4)),
        *(("Very dissatisfied", 1), ("", None), ("n/a", None), ("2025-01-02", None), (True, None)),
    ],
)
def test_rating_formats(cell, expected):
    rating = parse_rating(cell)
    assert (rating and rating.value) == expected


def test_rating_impact_agrees_with_an_independent_sum(write_opinions):
    rows = generate_reviews()
    rows[0]["stars"] = None
    table = regard.report(write_opinions(rows))
    service, price, food = (row for row in table if row["breakdown"] == "topic")
    assert price["texts_negative"] > service["texts_negative"]
    for row, opinion in ((service, RUDE), (price, DEAR)):
        ratings = [item["stars"] for item in rows[1:] if opinion in item["opinions"]]
        assert row["topic"] == opinion[3]
        assert row["rating_mean"] == pytest.approx(mean(ratings), abs=1e-4)
        assert row["rating_impact"] == pytest.approx(compute_impact(rows, opinion), abs=1e-4)
    assert (food["rating_mean"], food["rating_impact"]) == (None, None)
    reason = next(row for row in table if row["breakdown"] == "reason")
    assert reason["rating_impact"] == service["rating_impact"]
    periods = [row["rating_mean"] for row in table if row["breakdown"] == "period"]
    assert periods[1] == pytest.approx(mean(row["stars"] for row in rows[1::3]), abs=1e-4)


def test_impact_interval_agrees_with_the_bootstrap(write_opinions):
    rows, rng = generate_reviews(), random.Random(1)
    service = next(row for row in regard.report(write_opinions(rows)) if row["topic"] == "service")
    error = stdev(compute_impact(rng.choices(rows, k=len(rows)), RUDE) for _ in range(400))
    width = service["rating_impact_high"] - service["rating_impact_low"]
    assert width == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_recommendation_is_in_nps_points(write_opinions, tmp_path):
    answers = [("10 - Very likely", TASTY)] * 5 + [
        ("7", TASTY),
        ("8", RUDE),
        ("0", RUDE),
        ("6", RUDE),
    ]
    rows = [
        {"How likely are you to recommend us?": answer, "opinions": [opinion]}
        for answer, opinion in [*answers, ("99", TASTY)]
    ]
    path = write_opinions(rows)
    table = regard.report(path)
    service = next(row for row in table if row["topic"] == "service")
    assert table[0]["rating_mean"] == pytest.approx(100 * 3 / 9, abs=1e-3)
    assert service["rating_mean"] == pytest.approx(-100 * 2 / 3, abs=1e-3)
    assert service["rating_impact"] == pytest.approx(100 * (3 / 9 - 5 / 6), abs=1e-3)
    text = regard.report(path, tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "the NPS is +33" in text
    assert "costs 50.0 NPS points" in text


@pytest.mark.parametrize(
    ("name", "values", "is_rating"),
    [
        *(("starRating", [1, 5], True), ("score", [2, 4], True), ("Q7", ["★★☆☆☆"], True)),
        *(("score", [3, 250, -2], False), ("score", [0.2, 0.9], False), ("age", [3, 5], False)),
        *(("rating_count", [3, 5], False), ("recommend", [0, 1], False)),
    ],
)
def test_rating_column_detection(name, values, is_rating, write_results):
    path = write_results([("Bad lid", "lid", "negative", value) for value in values], [name])
    assert ("rating_impact" in regard.report(path)[0]) == is_rating
    assert "rating_impact" not in regard.report(path, rating_column="none")[0]


def test_column_without_ratings_is_rejected(sample_results, get_error):
    assert "holds no ratings" in get_error(sample_results, "--rating-column", "product")


@pytest.mark.parametrize("library", [pandas, polars])
def test_frame_gives_a_frame(library, sample_results):
    table = regard.report(library.read_csv(sample_results))
    assert isinstance(table, library.DataFrame)
    assert list(table["texts"]) == [row["texts"] for row in regard.report(sample_results)]


def test_page_opens_with_a_summary_and_costs(write_opinions, open_report, get_texts):
    page = open_report(write_opinions(generate_reviews()), viewport={"width": 360, "height": 700})
    sentences = get_texts(page, "#summary span")
    assert 3 <= len(sentences) <= 5
    assert sentences[1].startswith("The costliest complaint is service")
    assert get_texts(page, "#priorities tbody th") == ["Service", "Price"]
    assert "no proof of cause" in page.inner_text("#priorities")
    assert page.locator("#rating-trend circle").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360
