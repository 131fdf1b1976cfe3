import random
from dataclasses import replace

import pytest
from scipy.stats import hypergeom

from regard._io.tables.table import Row, Table
from regard._report.aggregation import Aggregator
from regard._report.build import accumulate_results
from regard._report.changes import find_changes
from regard._report.report_data import build_report_data
from regard._report.report_options import ReportOptions
from regard._report.statistics import compute_fisher_p_value

COLUMNS = (
    "date product review row target mention mention_start mention_end sentiment "
    "phrase phrase_start phrase_end topic"
)


def generate_reviews(seed, get_negative_rate=lambda *_: 0.2, reviews_per_target=5):
    """Yield a year of reviews of three targets and three products. Each target is also a topic."""
    rng = random.Random(seed)
    for month in range(1, 13):
        for product in ("Aster", "Birch", "Cedar"):
            for target in rng.choices(["battery", "screen", "price"], k=3 * reviews_per_target):
                is_negative = rng.random() < get_negative_rate(target, product, month)
                yield f"2025-{month:02}-{rng.randint(1, 28):02}", product, target, is_negative


def detect_changes(reviews):
    rows = [
        Row(
            row_number,
            row_number,
            [
                day,
                product,
                target,
                row_number,
                target,
                target,
                0,
                len(target),
                "negative" if is_negative else "positive",
                *[""] * 3,
                target,
            ],
        )
        for row_number, (day, product, target, is_negative) in enumerate(reviews, 1)
    ]
    table = Table("synthetic", COLUMNS.split(), lambda: iter(rows))
    options = ReportOptions(text_column="review")
    with accumulate_results(table, options) as accumulator:
        data = build_report_data(
            accumulator, replace(options, targets=["battery", "screen", "price"])
        )
    return [
        (
            *(part and part.name for part in change.during.scope),
            change.is_increase,
            change.after is None,
        )
        for change in find_changes(Aggregator(data))
    ]


@pytest.mark.parametrize(
    "case", [(3, 10, 20, 100), (64, 64, 90, 300), (0, 5, 5, 9), (900, 2000, 4000, 10000)]
)
def test_fisher_agrees_with_scipy(case):
    successes, sample_size, total_successes, total_size = case
    assert compute_fisher_p_value(*case) == pytest.approx(
        hypergeom.sf(successes - 1, total_size, total_successes, sample_size), 1e-6
    )


def test_false_positive_rate_is_at_most_five_percent():
    def get_constant_rate(target, product, month):
        return {"battery": 0.1, "screen": 0.3, "price": 0.5}[target] + 0.2 * (product == "Birch")

    assert (
        sum(
            bool(detect_changes(generate_reviews(seed, get_constant_rate, reviews_per_target=4)))
            for seed in range(100)
        )
        <= 5
    )


@pytest.mark.parametrize(
    ("months", "period", "is_step"),
    [
        (range(4, 13), "Apr to Dec 2025", True),
        (range(11, 13), "Nov to Dec 2025", True),
        (range(3, 6), "Mar to May 2025", False),
    ],
)
def test_change_in_one_group_is_dated_and_reported_once(months, period, is_step):
    def get_negative_rate(target, product, month):
        return 0.95 if (target, product) == ("battery", "Cedar") and month in months else 0.1

    assert detect_changes(generate_reviews(0, get_negative_rate, reviews_per_target=9)) == [
        ("battery", "Cedar", period, True, is_step)
    ]


def test_group_specific_and_global_changes_are_both_detected():
    def get_negative_rate(target, product, month):
        worse = target == "price" and month >= 7
        better = (target, product) == ("screen", "Aster") and month < 5
        return 0.9 if worse or better else 0.1

    assert detect_changes(generate_reviews(0, get_negative_rate, reviews_per_target=9)) == [
        ("price", None, "Jul to Dec 2025", True, True),
        ("screen", "Aster", "May to Dec 2025", False, True),
    ]


def test_increase_in_an_always_negative_topic_is_detected():
    crashes = [(f"2025-{month:02}-02", "Birch", "crash", True) for month in [2, 5, *[9, 10] * 12]]
    assert detect_changes([*generate_reviews(0), *crashes]) == [
        ("crash", "Birch", "Sep to Oct 2025", True, False)
    ]


def test_increase_in_the_text_share_of_a_target_is_detected(write_results, open_report):
    crashes = [(f"2025-{month:02}-02", "Birch", "crash", True) for month in [2, *[11, 12] * 12]]
    reviews = [*generate_reviews(0), *crashes]
    rows = [
        (target, target, "negative" if is_negative else "positive", day, group)
        for day, group, target, is_negative in reviews
    ]
    page = open_report(write_results(rows, ["date", "product"]))
    assert page.inner_text("#changes h3") == "Crash · Birch: worse since Nov 2025"
    assert page.inner_text("#changes p").startswith("44% of texts complain of it (24 of 54)")
    page.click("#changes h3 .link")
    assert page.locator("dialog .point text").all_text_contents()[-2:] == ["44%", "44%"]


def test_outlier_dates_are_excluded_with_a_warning(write_results, open_report):
    def get_negative_rate(target, product, month):
        return float((target, product) == ("battery", "Cedar") and month >= 5)

    reviews = [
        *generate_reviews(0, get_negative_rate),
        *[("2052-03-01", "Cedar", "battery", False)] * 2,
    ]
    rows = [
        (target, target, "negative" if is_negative else "positive", day, group)
        for day, group, target, is_negative in reviews
    ]
    page = open_report(write_results(rows, ["date", "product"]))
    assert page.inner_text("#changes h3").lower() == "battery · cedar: worse since may 2025"
    assert "leaves out 2 texts dated far from the rest, as on 1 Mar 2052" in page.inner_text(
        "header"
    )
    assert "battery" not in page.inner_text(".remarks")
