"""Measure `regard serve` against the library, on this machine's loopback address.

    python benchmarks/serve.py speed    # 32 clients against bulk, and the overhead of one request
    python benchmarks/serve.py soak     # ten minutes at twice the capacity
    python benchmarks/serve.py uploads  # memory over 50 small files sent to the web page

`--route extract` calls /v1/extract with no targets, instead of /v1/predict with one.
`--quick` makes either part take about a minute on two cores.

It starts and stops its own server. The clients share the server's cores, so they use a minimal
HTTP implementation to save CPU time.
"""

import argparse
import asyncio
import csv
import io
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from deployment import make_document, measure_library_rate, print_core_estimates, print_environment

import regard
from regard._inference.batching import count_usable_cores
from regard._server.limits import Limits

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 30
MAX_CONNECTIONS = 900
EXAMPLE_REVIEWS = Path(__file__).parents[1] / "examples" / "reviews.csv"
QUICK_DEFAULTS = {"documents": 1500, "lone": 200, "seconds": 50}


@contextmanager
def run_server(max_queue_size):
    environment = {name: value for name, value in os.environ.items() if name != "REGARD_API_KEY"}
    command = [sys.executable, "-m", "regard", "serve", "--host", HOST, "--port", "0"]
    command += ["--max-queue", str(max_queue_size)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            line = process.stderr.readline()
            if not (match := re.search(r"http://\S+:(\d+)", line)):
                raise SystemExit(f"The server did not start: {line}")
            yield int(match[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


class ConnectionPool:
    """A pool of keep-alive connections that counts the outcome of each request."""

    def __init__(self, port, route):
        self.outcomes = Counter()
        self._port, self._route = port, route
        self._idle_connections = []
        self._document_indices = itertools.count()

    async def send_request(self, request):
        reader, writer = (
            self._idle_connections.pop()
            if self._idle_connections
            else await asyncio.open_connection(HOST, self._port)
        )
        writer.write(request)
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        self._idle_connections.insert(0, (reader, writer))  # Round-robin avoids idle timeouts.
        return int(headers[9:12]), headers, body

    async def send_document(self, index=None):
        text, targets = make_document(next(self._document_indices) if index is None else index)
        targets = targets if self._route == "predict" else None
        payload = json.dumps({"documents": [{"text": text, "targets": targets}]}).encode()
        request = (
            b"POST /v1/%b HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: %d\r\n\r\n%b" % (self._route.encode(), len(payload), payload)
        )
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status, headers, body = await self.send_request(request)
        except OSError, EOFError:
            outcome = "lost"
        else:
            if status == 200:
                [result] = json.loads(body)["results"]
                outcome = "answered" if is_result_for(result, text, targets) else "wrong answer"
            else:
                outcome = (
                    "refused" if status == 503 and b"retry-after" in headers else "other status"
                )
        self.outcomes[outcome] += 1
        return outcome

    def close(self):
        while self._idle_connections:
            self._idle_connections.pop()[1].close()


def is_result_for(result, text, targets):
    """Check that `result` belongs to `text`, and not to another client's request."""
    if targets is not None:
        mentions = [
            (mention["text"], text[mention["start"] : mention["end"]]) for mention in result
        ]
        return mentions == [(target, target) for target in targets]
    span_fields = (("text", "start", "end"), ("phrase", "phrase_start", "phrase_end"))
    return result["status"] == "ok" and all(
        opinion[field] in (None, text[opinion[start] : opinion[end]])
        for opinion in result["opinions"]
        for field, start, end in span_fields
    )


async def measure_server_rate(arguments, port, count):
    """Measure documents per second when each client sends a request after each response."""
    pool, indices = ConnectionPool(port, arguments.route), iter(range(count))

    async def run_client():
        for index in indices:
            await pool.send_document(index)

    start_time = time.perf_counter()
    await asyncio.gather(*(run_client() for _ in range(arguments.clients)))
    seconds = time.perf_counter() - start_time
    pool.close()
    if pool.outcomes["answered"] != count:
        raise SystemExit(f"Not every request was answered: {dict(pool.outcomes)}")
    return count / seconds


async def run_speed_benchmark(arguments, port, process):
    model, idle_memory = regard.load(), process.memory_info().rss
    await measure_server_rate(arguments, port, 4 * arguments.clients)
    library_rates, server_rates = [], []
    for _ in range(arguments.rounds):
        library_rates.append(measure_library_rate(model, arguments.documents, arguments.route))
        server_rates.append(await measure_server_rate(arguments, port, arguments.documents))
    ratios = [
        server_rate / library_rate
        for server_rate, library_rate in zip(server_rates, library_rates, strict=True)
    ]
    library_rate, server_rate = statistics.median(library_rates), statistics.median(server_rates)
    print(f"Library, in bulk: {library_rate:.0f} documents a second")
    print(f"Server, {arguments.clients} clients: {server_rate:.0f} a second")
    print(f"Share: {statistics.median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%})")

    pool, call_times, request_times = ConnectionPool(port, arguments.route), [], []
    for index in range(arguments.lone):
        text, targets = make_document(index)
        start_time = time.perf_counter()
        if arguments.route == "extract":
            model.extract(text)
        else:
            model.predict(text, targets)
        request_start_time = time.perf_counter()
        await pool.send_document(index)
        call_times.append(1000 * (request_start_time - start_time))
        request_times.append(1000 * (time.perf_counter() - request_start_time))
    pool.close()
    call_ms, request = statistics.median(call_times), statistics.median(request_times)
    print(
        f"Lone, median: library {call_ms:.1f} ms, server {request:.1f} ms, "
        f"{request - call_ms:+.1f} ms"
    )
    print(
        f"Memory: {idle_memory / 2**20:.0f} MB idle, "
        f"{process.memory_info().rss / 2**20:.0f} MB after"
    )
    print_core_estimates(server_rate / count_usable_cores())
    return set(pool.outcomes) == {"answered"}


async def run_soak_test(arguments, port, process):
    rate = 2 * await measure_server_rate(arguments, port, arguments.documents)
    total = int(rate * arguments.seconds)
    print(f"Capacity {rate / 2:.0f} a second; sending {rate:.0f} for {arguments.seconds} seconds")
    pool, in_flight, memory = ConnectionPool(port, arguments.route), set(), []
    latencies = {"answered": [], "refused": [], "health": []}

    async def time_request():
        start_time = time.perf_counter()
        latencies.setdefault(await pool.send_document(), []).append(
            time.perf_counter() - start_time
        )

    async def poll_health():
        for _ in range(2 * arguments.seconds):
            start_time = time.perf_counter()
            status, _, _ = await pool.send_request(
                b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
            )
            latencies["health"].append(
                time.perf_counter() - start_time if status == 200 else TIMEOUT_SECONDS
            )
            memory.append(process.memory_info().rss / 2**20)
            await asyncio.sleep(0.5)

    # Open loop: requests are sent on schedule, regardless of the response times.
    health_task, start_time = asyncio.create_task(poll_health()), time.perf_counter()
    for index in range(total):
        if (delay := start_time + index / rate - time.perf_counter()) > 0:
            await asyncio.sleep(max(delay, 0.005))
        if len(in_flight) >= MAX_CONNECTIONS:
            await asyncio.wait(in_flight, return_when=asyncio.FIRST_COMPLETED)
        task = asyncio.create_task(time_request())
        in_flight.add(task)
        task.add_done_callback(in_flight.discard)
    seconds = time.perf_counter() - start_time
    health_task.cancel()
    await asyncio.gather(*in_flight)
    pool.close()

    print(f"Sent {total:,} in {seconds:.0f} seconds ({total / seconds:.0f} a second)")
    for outcome in ("answered", "refused", "wrong answer", "other status", "lost"):
        print(f"  {outcome}: {pool.outcomes[outcome]:,}")
    for name, values in latencies.items():
        if len(values) > 1:
            percentiles = statistics.quantiles(values, n=100, method="inclusive")
            print(
                f"Wait, {name}: median {1000 * percentiles[49]:.0f} ms, "
                f"99% {1000 * percentiles[98]:.0f} ms"
            )
    memory_samples = [memory[(len(memory) - 1) * tenth // 10] for tenth in range(11)]
    print("Memory in MB, at each tenth of the run:", *(f"{size:.0f}" for size in memory_samples))
    return pool.outcomes["answered"] + pool.outcomes["refused"] == total


def run_upload_benchmark(arguments, port, process):
    """Upload, download and delete samples of the rows of `--file`, and print the memory."""
    with arguments.file.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)

    def measure_memory():
        return sum(item.memory_info().rss for item in [process, *process.children()]) / 2**20

    memory = [measure_memory()]
    with httpx.Client(base_url=f"http://{HOST}:{port}", trust_env=False, timeout=60) as client:
        for index in range(arguments.uploads):
            content = io.StringIO()
            csv.writer(content).writerows(
                [header, *random.Random(index).sample(rows, arguments.rows)]
            )
            headers = {"Content-Type": "application/octet-stream"}
            response = client.post(
                "/page/jobs?name=reviews.csv", content=content.getvalue(), headers=headers
            )
            url = f"/page/jobs/{response.raise_for_status().json()['job_id']}"
            deadline = time.monotonic() + 120
            while client.get(url).json()["state"] in ("waiting", "running"):
                if time.monotonic() > deadline:
                    raise SystemExit(f"Upload {index + 1} did not finish in 120 seconds.")
                time.sleep(0.1)
            for download in ("results", "report"):
                client.get(f"{url}/{download}").raise_for_status()
            client.delete(url)
            memory.append(measure_memory())
    samples = [memory[arguments.uploads * tenth // 10] for tenth in range(11)]
    print(f"Uploads: {arguments.uploads}, of {arguments.rows} rows each")
    print("Memory in MB, at each tenth of the run:", *(f"{size:.0f}" for size in samples))
    print(f"Most after an upload: {max(memory):.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=("speed", "soak", "uploads"))
    parser.add_argument("--route", choices=("predict", "extract"), default="predict")
    parser.add_argument("--quick", action="store_true", help=f"the defaults {QUICK_DEFAULTS}")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--documents", type=int, default=5000, help="to measure a rate")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--lone", type=int, default=500, help="lone requests to time")
    parser.add_argument("--seconds", type=int, default=600, help="the length of the soak")
    parser.add_argument(
        "--queue", type=int, default=Limits.max_queue_size, help="the server's --max-queue"
    )
    parser.add_argument("--uploads", type=int, default=50, help="the number of files to upload")
    parser.add_argument("--rows", type=int, default=40, help="the number of rows in each upload")
    parser.add_argument("--file", type=Path, default=EXAMPLE_REVIEWS, help="the CSV file to sample")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK_DEFAULTS)
    arguments = parser.parse_args()
    print_environment()
    if arguments.route == "extract":
        print("/v1/extract is not told the target: it finds the sentence's two opinions.\n")
    with run_server(arguments.queue) as (port, process):
        if arguments.part == "uploads":
            run_upload_benchmark(arguments, port, process)
            return
        run_benchmark = run_speed_benchmark if arguments.part == "speed" else run_soak_test
        if not asyncio.run(run_benchmark(arguments, port, process)):
            raise SystemExit("Some requests were neither answered rightly nor clearly refused.")


if __name__ == "__main__":
    main()
