"""Shared by the server and Spark benchmarks: the input, the library's rate and the hardware."""

import math
import platform
import random
import time
from pathlib import Path

import regard
from regard._inference.batching import count_usable_cores

_OPENINGS = ("", "Honestly, ", "After two weeks ", "I have to say that ", "For the money, ")
_TARGETS = ("battery", "screen", "delivery", "staff", "room", "coffee", "keyboard", "price", "menu")
_OPINION_PHRASES = (
    "was superb",
    "is a real let-down",
    "was far better than we had expected",
    "arrived on a Tuesday",
    "stopped working for no reason that I can see",
    "is not worth it",
)


def make_document(index):
    """Return a review sentence and a list of one target, which contains `index` to be unique."""
    generator = random.Random(index)
    first, second = generator.sample(_TARGETS, 2)
    second = f"{second} {index}"
    text = (
        f"{generator.choice(_OPENINGS)}the {first} {generator.choice(_OPINION_PHRASES)}, "
        f"and {second} {generator.choice(_OPINION_PHRASES)}."
    )
    return text, [second]


def measure_library_rate(model, count, route="predict"):
    """Measure documents per second with `predict_many`, or with `extract_many` and no targets."""
    texts, targets = zip(*map(make_document, range(count)), strict=True)
    process_many = model.predict_many
    if route == "extract":
        process_many, targets = model.extract_many, [None] * count
    list(process_many(texts[:64], targets[:64]))
    start_time = time.perf_counter()
    for _ in process_many(texts, targets):
        pass
    return count / (time.perf_counter() - start_time)


def print_environment():
    cpuinfo_path = Path("/proc/cpuinfo")
    lines = cpuinfo_path.read_text().splitlines() if cpuinfo_path.exists() else []
    cpu_names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    print(
        f"Regard {regard.__version__}, Python {platform.python_version()}, "
        f"{count_usable_cores()} cores of {cpu_names[0] if cpu_names else platform.machine()}"
    )
    mean_length = sum(len(make_document(index)[0]) for index in range(1000)) / 1000
    print(
        f"A document is one sentence of {mean_length:.0f} characters on average, with one target.\n"
    )


def print_core_estimates(rate):
    """Print the cores for a million and a billion documents, at `rate` per second and core."""
    print(f"\nAt {rate:.0f} documents a second a core:\n")
    print("| Documents | Core-hours | Cores to finish in an hour | In a day |\n|---|---|---|---|")
    for count in (10**6, 10**9):
        hours = count / rate / 3600
        print(f"| {count:,} | {hours:,.1f} | {math.ceil(hours):,} | {math.ceil(hours / 24):,} |")
