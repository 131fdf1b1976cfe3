"""Memory, time and the share of reading and writing in `regard analyze`, and watchlist cost.

    python benchmarks/analyze.py [--rows 20000 200000] [--formats xlsx csv] [--threads N] [--short]

The reviews are generated: about 35 words each, or 15 with --short, no two alike, with the model
finding the targets. Each run has a process of its own, so that its peak memory is its own. With
one thread, seconds are the process's processor time, which other programs do not disturb.
"""

import argparse
import csv
import datetime
import multiprocessing
import platform
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import xlsxwriter

import regard
from regard._analysis import file_analysis as run
from regard._analysis.options import AnalysisOptions
from regard._analysis.watchlist import load_watchlist
from regard._inference.batching import count_usable_cores

TARGETS = ["battery", "screen", "price", "delivery", "sound quality", "keyboard", "strap", "manual"]
PHRASES = ["excellent", "far too weak", "about average", "a real letdown", "better than I hoped"]
COLUMNS = ["id", "date", "product", "stars", "review"]


def generate_reviews(count: int, short: bool = False) -> Iterator[list[Any]]:
    rng = random.Random(0)
    for index in range(count):
        first, second = rng.sample(TARGETS, 2)
        text = (
            f"I have had order {index} for {rng.randint(2, 60)} weeks now and use it most days. "
            f"The {first} is {rng.choice(PHRASES)}, even after the update in the spring. "
            f"To be honest, the {second} is {rng.choice(PHRASES)}."
        )
        if short:
            phrases = rng.choices(PHRASES, k=2)
            text = f"Order {index}: the {first} is {phrases[0]}. The {second} is {phrases[1]}."
        day = datetime.date(2024, 1, 1) + datetime.timedelta(rng.randrange(700))
        yield [f"{index:07}", day, f"Model {rng.randrange(20)}", rng.randint(1, 5), text]


def make_input(path: Path, count: int, short: bool = False) -> None:
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *generate_reviews(count, short)])
        return
    # With shared strings, as Excel saves it.
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([COLUMNS, *generate_reviews(count, short)]):
            sheet.write_row(index, 0, row)


def measure_analysis(
    source: Path, threads: int, watchlist: list[str] | None = None
) -> tuple[float, ...]:
    """Return total seconds, seconds in the model, and peak megabytes."""
    model = regard.load(threads=threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    predict_block, model_seconds = run.predict_block, 0.0

    def time_prediction(*arguments: Any) -> Any:
        nonlocal model_seconds
        started = clock()
        rows = predict_block(*arguments)
        model_seconds += clock() - started
        return rows

    run.predict_block = time_prediction
    started = clock()
    output = source.with_stem("results")
    run.analyze_file(source, output, model, AnalysisOptions(watchlist=watchlist))
    seconds = clock() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, model_seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def run_in_subprocess(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_files(
    directory: Path, sizes: list[int], formats: list[str], threads: int, short: bool
) -> None:
    print("format      rows   seconds  ms a row  reading, writing and the rest  peak MB")
    for extension in formats:
        results = []
        for size in sizes:
            source = directory / f"reviews.{extension}"
            run_in_subprocess(make_input, source, size, short)
            seconds, model_seconds, peak = run_in_subprocess(measure_analysis, source, threads)
            results.append((seconds / size, peak))
            print(
                f"{extension:6} {size:9,} {seconds:9.1f} {1000 * seconds / size:9.2f} "
                f"{1 - model_seconds / seconds:30.1%} {peak:8.0f}",
                flush=True,
            )
        (first_rate, first_peak), (last_rate, last_peak) = results[0], results[-1]
        print(
            f"{extension:6} largest against smallest: time a row x{last_rate / first_rate:.2f}, "
            f"memory x{last_peak / first_peak:.2f}"
        )


def measure_watchlists(directory: Path, size: int, threads: int) -> None:
    """The extra names match nothing, but many start like words of the texts."""
    source = directory / "reviews.csv"
    run_in_subprocess(make_input, source, size)
    short_list = [*TARGETS, "Acme Corp: Acme", "Globex"]
    starts = ["The", "Order", "Spring", "Most", "Honest", "Northern"]
    long_list = short_list + [
        f"{starts[n % 6]} Firm{n} Ltd: Firm{n}, F{n} Group" for n in range(9_990)
    ]
    print(f"\nnames   loading s  matching s  whole run s   ({size:,} rows)")
    totals = []
    for names in (short_list, long_list):
        started = time.perf_counter()
        watchlist = load_watchlist(names)
        loaded = time.perf_counter()
        for row in generate_reviews(size):
            watchlist.find_matches(row[-1])
        matching = time.perf_counter() - loaded
        totals.append(run_in_subprocess(measure_analysis, source, threads, names)[0])
        print(f"{len(names):6,} {loaded - started:10.2f} {matching:11.2f} {totals[-1]:12.1f}")
    print(f"ten thousand names against ten: x{totals[1] / totals[0]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--formats", nargs="+", choices=["xlsx", "csv"], default=["xlsx", "csv"])
    parser.add_argument("--watchlist-rows", type=int, default=5_000, help="0 skips that part")
    parser.add_argument("--threads", type=int, default=count_usable_cores())
    parser.add_argument("--short", action="store_true", help="shorter reviews")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, Python {platform.python_version()}, {arguments.threads} threads")
    with tempfile.TemporaryDirectory() as directory:
        measure_files(
            Path(directory), arguments.rows, arguments.formats, arguments.threads, arguments.short
        )
        if arguments.watchlist_rows:
            measure_watchlists(Path(directory), arguments.watchlist_rows, arguments.threads)


if __name__ == "__main__":
    main()
