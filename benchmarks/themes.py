"""How well the themes of a report name a file's problems, and what they cost.

    python benchmarks/themes.py DATA cases planted unchanged speed
    python benchmarks/themes.py DATA quotes > quotes.txt

DATA holds `cases/themes`, and the unlabelled texts in `data/unlabelled` and `data/pool`.

- `cases`: the changes that are reported for each file of `cases/themes`.
- `planted`: each problem of `planted_problems.toml` is planted in 1,200 real texts with random
  dates and four products, in a quarter of one product's texts from a random month on.
- `unchanged`: the same real texts with nothing planted, and 20 draws of their dates and products.
- `speed`: the time of `regard report` as a multiple of that of `regard analyze --opinions`.
- `quotes`: 20 random quotes of each card of five files, for a reader to judge.
"""

import argparse
import gzip
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regard._inference.routing import load_routed_model
from regard._io.tables.table import Row, Table
from regard._io.tables.writer import write_table
from regard._report.aggregation import Aggregator
from regard._report.build import accumulate_source
from regard._report.changes import Change, find_changes
from regard._report.reason_facet import add_reasons
from regard._report.report_data import ReportData, build_report_data
from regard._report.report_options import ReportOptions
from regard._report.summary import build_summary, select_findings

PROBLEMS = tomllib.loads(Path(__file__).with_name("planted_problems.toml").read_text("utf-8"))
PRODUCTS = ("Aster", "Birch", "Cedar", "Dahlia")
QUOTED_FILES = ("banks", "patients", "apps", "airlines", "trustpilot-travel")
TIMED_FILES = ("rides", "apps", "banks")
PLANTED_SHARE = 0.25
DRAW_COUNT = 20


def read_texts(data: Path, name: str, count: int) -> list[str]:
    [path] = data.glob(f"data/*/{name}.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return random.Random(2).sample([json.loads(line)["text"] for line in file], count)


def create_reviews(data: Path, domain: str) -> list[list[str]]:
    """Return rows of a random date, a random product and a real text."""
    rng = random.Random(domain)
    return [
        [f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}", rng.choice(PRODUCTS), text]
        for text in read_texts(data, domain, 1200)
    ]


def create_table(rows: list[list[str]], columns: list[str]) -> Table:
    numbered_rows = [Row(number, number, list(row)) for number, row in enumerate(rows, 1)]
    return Table("reviews", columns, lambda: iter(numbered_rows))


@contextmanager
def open_report_data(source: Path | Table) -> Iterator[ReportData]:
    options = ReportOptions(text_column="review")
    with accumulate_source(source, options, load_routed_model, None) as accumulator:
        yield add_reasons(build_report_data(accumulator, options))


def get_heading(change: Change) -> str:
    names = [value.name for value in (change.topic, change.overall.scope.subject) if value]
    return ", ".join(names) or "all opinions"


def describe_change(change: Change) -> str:
    _, group, period = change.during.scope
    assert period is not None
    reasons = [reason.scope.subject.name for reason in change.reasons if reason.scope.subject]
    return (
        f"{get_heading(change)} | {group.name if group else 'all'} | {period.name} | "
        f"{change.before.share:.0%} to {change.during.share:.0%} | {'; '.join(reasons)}"
    )


def measure_cases(data: Path) -> None:
    for path in sorted(data.glob("cases/themes/*.csv")):
        with open_report_data(path) as report_data:
            findings = select_findings(build_summary(report_data))
        subjects = [theme.statistic.scope.subject for theme in findings.themes]
        print(f"{path.name}: cards {[subject.name for subject in subjects if subject]}")
        for change in findings.changes:
            print(f"  {describe_change(change)}")


def plant_problem(reviews: list[list[str]], problem: dict[str, Any]) -> tuple[Table, str, int]:
    """Return `reviews` with `problem`, and the product and the month in which it starts."""
    rng = random.Random(problem["name"])
    product, month = rng.choice(PRODUCTS), rng.randint(4, 9)
    rows = [list(row) for row in reviews]
    eligible = [row for row in rows if row[1] == product and int(row[0][5:7]) >= month]
    eligible.sort()
    for row in eligible[:: round(1 / PLANTED_SHARE)]:
        sentence = rng.choice(problem["sentences"]).format(rng.choice(problem["nouns"]))
        sentence = sentence[0].upper() + sentence[1:]
        original = row[2].strip() + ("" if row[2].strip().endswith((".", "!", "?")) else ".")
        row[2] = rng.choice([sentence, f"{sentence} {original}", f"{original} {sentence}"])
    return create_table(rows, ["date", "product", "review"]), product, month


def measure_planted(data: Path) -> None:
    found_count = total_count = 0
    for domain, problems in PROBLEMS.items():
        reviews = create_reviews(data, domain)
        for problem in problems:
            table, product, month = plant_problem(reviews, problem)
            with open_report_data(table) as report_data:
                changes = find_changes(Aggregator(report_data))
            is_found = any(
                change.is_increase
                and re.search(problem["pattern"], get_heading(change), re.IGNORECASE)
                and (scope := change.during.scope).group
                and scope.period
                and (scope.group.name, scope.period.indices[0] + 1) == (product, month)
                for change in changes
            )
            found_count, total_count = found_count + is_found, total_count + 1
            print(f"{'found' if is_found else 'MISSED'}: {problem['name']}, {product}, {month}")
            for change in changes:
                print(f"  {describe_change(change)}")
    print(f"Problems whose name, product and month are reported: {found_count} of {total_count}")


def measure_unchanged(data: Path) -> None:
    rng, alarm_count = np.random.default_rng(0), 0
    for domain in PROBLEMS:
        table = create_table(create_reviews(data, domain), ["date", "product", "review"])
        with open_report_data(table) as report_data:
            for _ in range(DRAW_COUNT):
                # Themes do not depend on dates or products, so those are redrawn in the results.
                text_codes = rng.permutation(len(report_data.days))[report_data.text_codes]
                shuffled = replace(report_data, text_codes=text_codes)
                alarm_count += bool(find_changes(Aggregator(shuffled)))
    print(f"Files with no change that report one: {alarm_count} of {DRAW_COUNT * len(PROBLEMS)}")


def time_command(*arguments: object) -> tuple[float, float]:
    """Return the elapsed and the CPU seconds of a `regard` command."""
    before = os.times()
    command = [sys.executable, "-m", "regard", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    cpu_seconds = sum(after[2:4]) - sum(before[2:4])
    return after.elapsed - before.elapsed, cpu_seconds


def measure_speed(data: Path, repeat_count: int = 3) -> None:
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "reviews.csv")
        for name in TIMED_FILES:
            write_table(source, ["date", "product", "review"], create_reviews(data, name))
            analyze = "analyze", source, "--opinions", "-o", Path(directory, "results.csv")
            report = "report", source, "-o", Path(directory, "report.html")
            ratios = [
                np.divide(time_command(*report), time_command(*analyze))
                for _ in range(repeat_count)
            ]
            elapsed, cpu = map(statistics.median, zip(*ratios, strict=True))
            print(f"{name}: {elapsed:.2f} times the elapsed time, {cpu:.2f} times the CPU time")


def print_quotes(data: Path) -> None:
    for name in QUOTED_FILES:
        table = create_table([[text] for text in read_texts(data, name, 1000)], ["review"])
        with open_report_data(table) as report_data:
            for theme in select_findings(build_summary(report_data)).themes:
                subject, indices = theme.statistic.scope.subject, theme.statistic.opinion_indices
                assert subject is not None
                print(f"\n{name}: {subject.name} ({theme.statistic.numerator} texts)")
                complaints = indices[report_data.label_codes[indices] == 0].tolist()
                for index in random.Random(0).sample(complaints, min(20, len(complaints))):
                    before, *inner_parts, after = report_data.quotes[index].parts
                    print(f"- {before[-40:]}[{''.join(inner_parts)}]{after[:40]}")


MEASUREMENTS = {
    "cases": measure_cases,
    "planted": measure_planted,
    "unchanged": measure_unchanged,
    "speed": measure_speed,
    "quotes": print_quotes,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("measurements", nargs="+", choices=MEASUREMENTS)
    arguments = parser.parse_args()
    for measurement in arguments.measurements:
        MEASUREMENTS[measurement](arguments.data)
