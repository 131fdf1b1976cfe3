"""Time the command, frames, HTTP and the report on the same generated reviews.

    python benchmarks/interfaces.py [--rows 200 20000] [--interfaces command frame http report]

Every interface finds opinions with their topics, in a new process. "Ready" is the time until the
model is loaded, where that is a separate step. The server listens on the loopback address.
"""

import argparse
import json
import multiprocessing
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from itertools import batched
from pathlib import Path

from analyze import generate_reviews, make_input
from serve import HOST, run_server

import regard
from regard._server.limits import Limits

DOCUMENTS_PER_REQUEST = 100


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "regard", *arguments], check=True, capture_output=True)


def run_analyze(source, _):
    run_command("analyze", source, "--opinions", "-o", source.with_name("results.csv"))


def run_report(source, _):
    run_command("report", source, "-o", source.with_name("report.html"))


def run_frame(source, _):
    import pandas

    model = regard.load()
    ready_time = time.perf_counter()
    regard.analyze_frame(pandas.read_csv(source), model=model, opinions=True)
    return ready_time


def run_http(_, row_count):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with run_server(Limits().max_queue_size) as (port, _):
        ready_time = time.perf_counter()
        for rows in batched(generate_reviews(row_count), DOCUMENTS_PER_REQUEST, strict=False):
            request = urllib.request.Request(
                f"http://{HOST}:{port}/v1/extract",
                json.dumps({"documents": [{"text": row[-1]} for row in rows]}).encode(),
                {"Content-Type": "application/json"},
            )
            with opener.open(request) as response:
                assert len(json.load(response)["results"]) == len(rows)
    return ready_time


INTERFACES = {"command": run_analyze, "frame": run_frame, "http": run_http, "report": run_report}


def measure_interface(name, source, row_count):
    """Return the seconds until ready or None, the total and CPU seconds, and the peak megabytes."""
    start_time = time.perf_counter()
    ready_time = INTERFACES[name](source, row_count)
    seconds = time.perf_counter() - start_time
    usage = resource.getrusage(
        resource.RUSAGE_SELF if name == "frame" else resource.RUSAGE_CHILDREN
    )
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return ready_time and ready_time - start_time, seconds, usage.ru_utime + usage.ru_stime, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 20_000])
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print("interface     rows  ready s  total s    CPU s  rows a second  peak MB")
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory, "reviews.csv")
        for row_count in arguments.rows:
            make_input(source, row_count)
            for name in arguments.interfaces:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    future = pool.submit(measure_interface, name, source, row_count)
                    ready, seconds, cpu_seconds, peak = future.result()
                print(
                    f"{name:9} {row_count:8,} {f'{ready:.1f}' if ready else '-':>8} {seconds:8.1f} "
                    f"{cpu_seconds:8.1f} {row_count / seconds:14.0f} {peak:8.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
