"""How long `regard report` takes on synthetic results, and how quick its page is in a browser.

    python benchmarks/report.py --opinions 200000

It needs Playwright, and Chromium on the PATH. Browser times run until the next frame is drawn.
"""

import argparse
import csv
import datetime
import itertools
import os
import platform
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

REVIEWS = Path(__file__).parent.parent / "examples" / "reviews.csv"
COMMON = ("battery", "delivery", "price", "sound", "app", "lid", "design", "suction", "handle")
COLUMNS = (
    "date product review row target mention mention_start mention_end sentiment confidence "
    "phrase phrase_start phrase_end topic text_sentiment"
)
TOPICS = 40

TIMED = """async ([selector, query]) => {
  const node = document.querySelector(selector);
  const began = performance.now();
  if (query === null) node.click();
  else { node.value = query; node.dispatchEvent(new Event("input")); }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - began;
}"""


def generate_rows(targets, products):
    """Reviews of three opinions over three years. Most targets and phrases are rare."""
    rng = random.Random(0)
    with REVIEWS.open(encoding="utf-8", newline="") as file:
        filler = [row["review"] for row in csv.DictReader(file)]
    names = [*COMMON, *(f"part {number}" for number in range(targets - len(COMMON)))]
    words = " ".join(filler).replace(".", "").split()
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(names) + 1)))
    negative_share = {name: rng.betavariate(2, 4) for name in names}
    for row in itertools.count(1):
        day = datetime.date(2023, 1, 1) + datetime.timedelta(rng.randrange(3 * 365))
        product = f"Model {int(products * rng.random() ** 2)}"
        text, opinions = "", []
        for name in rng.choices(names, cum_weights=weights, k=3):
            text += f"{rng.choice(filler)} As for the "
            word_index = rng.randrange(len(words) - 3)
            phrase = " ".join(words[word_index : word_index + 3])
            opinions.append((name, len(text), phrase))
            text += f"{name} {phrase}. {rng.choice(filler)} "
        for name, start, phrase in opinions:
            other = "neutral" if rng.random() < 0.2 else "positive"
            label = "negative" if rng.random() < negative_share[name] else other
            span = start, start + len(name)
            mention_cells = name, name, *span, label, round(rng.uniform(0.5, 1), 4)
            phrase_cells = phrase, span[1] + 1, span[1] + 1 + len(phrase)
            topic = f"topic {int(TOPICS * rng.random() ** 2)}"
            yield day, product, text, row, *mention_cells, *phrase_cells, topic, "mixed"


def measure_page(report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector(".hint")
        print(f"{'load':26}{time.perf_counter() - started:8.2f} s   (Chromium {browser.version})")
        steps = {
            "search targets and quotes": [
                ("#targets input", query) for query in ("bat", "part 1", "")
            ],
            "sort": [(f"#targets th:nth-child({n}) button", None) for n in (1, 3, 7)],
            "open a figure": [(f"#by-volume tr:nth-child({n}) .link", None) for n in (1, 2, 3)],
            "search its quotes": [("dialog input", query) for query in ("the", "slow", "")],
        }
        for name, actions in steps.items():
            times = [page.evaluate(TIMED, action) for action in actions]
            print(f"{name:26}{statistics.median(times):8.0f} ms  (slowest {max(times):.0f} ms)")
        browser.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--opinions", type=int, default=200_000)
    parser.add_argument("--targets", type=int, default=20_000)
    parser.add_argument("--products", type=int, default=40)
    parser.add_argument("--keep", type=Path, metavar="FILE", help="save the page there")
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as directory:
        results, report = Path(directory, "results.csv"), Path(directory, "report.html")
        with results.open("w", encoding="utf-8", newline="") as file:
            rows = itertools.islice(
                generate_rows(arguments.targets, arguments.products), arguments.opinions
            )
            csv.writer(file).writerows(itertools.chain([COLUMNS.split()], rows))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "regard", "report", results, "-o", report], check=True
        )
        seconds = time.perf_counter() - started
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{'results':26}{results.stat().st_size / 1e6:8.1f} MB")
        print(f"{'write':26}{seconds:8.2f} s   ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)")
        print(f"{'peak memory':26}{peak:8.0f} MB")
        print(f"{'page':26}{report.stat().st_size / 1e6:8.1f} MB")
        measure_page(report)
        if arguments.keep:
            shutil.copy(report, arguments.keep)


if __name__ == "__main__":
    main()
