"""The bundled model against BERT-base, PyABSA and SetFit, in one run on the same cores.

    pip install pyabsa "update_checker<1" "setfit[absa]" && python -m spacy download en_core_web_lg
    python benchmarks/speed.py TEST [--train TRAIN] [--threads N] [--model multilingual]

TEST and TRAIN are labelled files, such as SemEval-2014's for restaurants. Every system is given the
targets, and is timed from strings to answers after a warm-up. The classifiers of the baseline and
of PyABSA are untrained, which does not change their speed. SetFit is trained on TRAIN, once, into
checkpoints/setfit. A rival that is not installed is left out. A system makes passes for twenty
seconds, one at least, and the median counts. PyABSA gets every fifth text: it is slow, and pads all
to one length.
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
import rivals
from rivals import Classifier, Texts

import regard
from regard._inference.batching import count_usable_cores, pack_sequences
from regard._io.corpora.corpus import read_corpus

SENTENCE, TARGETS = "The price is fair but the food is poor.", ["price", "food"]
SETFIT_DIRECTORY = Path("checkpoints/setfit")
MIN_SECONDS = 20


def read_texts(path: Path) -> Texts:
    grouped: dict[str, list[tuple[int, int, str]]] = {}
    for example in read_corpus(path).examples:
        for annotation in example.annotations:
            if annotation.label:
                grouped.setdefault(example.text, []).append(
                    (annotation.start, annotation.end, annotation.label)
                )
    return list(grouped.items())


def time_call(function: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def load_regard(name: str | None, threads: int) -> Classifier:
    model = regard.load(name, threads=threads)

    def classify(texts: Texts) -> list[str]:
        spans = [[(start, end) for start, end, _ in targets] for _, targets in texts]
        results = model.predict_many([text for text, _ in texts], spans)
        return [str(mention.label) for mentions in results for mention in mentions]

    return classify


def load_with_torch(load: Callable[[], Classifier], threads: int) -> Classifier:
    import torch
    import transformers

    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    return load()


def measure_throughput(
    load: Callable[[], Classifier], texts: Texts
) -> tuple[float, float | None, float]:
    """Return targets per second, accuracy, and the resident megabytes afterwards."""
    classify, gold = load(), [label for _, targets in texts for *_, label in targets]
    classify(texts[:10])
    passes: list[float] = []
    while sum(passes) < MIN_SECONDS:
        started = time.perf_counter()
        labels = classify(texts)
        passes.append(time.perf_counter() - started)
    accuracy = (
        statistics.fmean(a == b for a, b in zip(labels, gold, strict=True)) if labels else None
    )
    return len(gold) / statistics.median(passes), accuracy, psutil.Process().memory_info().rss / 1e6


def measure_latency(name: str | None, threads: int) -> float:
    model = regard.load(name, threads=threads)
    return statistics.median(time_call(model.predict, SENTENCE, TARGETS) for _ in range(200))


def measure_extraction(
    name: str | None, threads: int, texts: list[str]
) -> tuple[float, float, float]:
    """Return texts per second of `predict` and of `extract`, run alternately, and megabytes."""
    model = regard.load(name, threads=threads)
    calls = model.predict_many, partial(model.extract_many, topics=["price", "food", "service"])
    passes = [[time_call(list, call(texts)) for call in calls] for _ in range(5)]
    predict_rate, extract_rate = (
        len(texts) / statistics.median(times) for times in zip(*passes, strict=True)
    )
    return predict_rate, extract_rate, psutil.Process().memory_info().rss / 1e6


def profile_operators(name: str | None) -> Counter[str]:
    """The encoder's time by operator, on a full batch. "Loop" is the attention."""
    import numpy as np
    import onnxruntime

    with tempfile.TemporaryDirectory() as directory:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_profiling, options.profile_file_prefix = True, f"{directory}/profile"
        session = onnxruntime.InferenceSession(regard.load(name).path / "encoder.onnx", options)
        for _ in range(10):
            session.run(None, pack_sequences([np.full(20, 2000)] * 12))
        events = json.loads(Path(session.end_profiling()).read_text())
    shares: Counter[str] = Counter()
    last_end = 0
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        if event["cat"] == "Node" and event["ts"] >= last_end:  # Not those inside a loop.
            last_end = event["ts"] + event["dur"]
            shares[event["args"]["op_name"]] += event["dur"]
    return shares


def measure_cold_start(*arguments: str) -> float:
    command = [sys.executable, "-m", "regard", *arguments]
    return statistics.median(time_call(subprocess.check_output, command) for _ in range(5))


def run_in_subprocess(function: Callable[..., Any], *arguments: object) -> Any:
    """Run in a process of its own, so that systems share no threads and no memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", type=Path)
    parser.add_argument("--train", type=Path)
    parser.add_argument("--threads", type=int, default=count_usable_cores())
    parser.add_argument(
        "--model", help="a model directory or multilingual, in place of the bundled model"
    )
    arguments = parser.parse_args()
    texts, threads, model = read_texts(arguments.test), arguments.threads, arguments.model
    print(f"{platform.platform()}, {threads} threads")
    print(f"{sum(len(targets) for _, targets in texts):,} targets in {len(texts):,} texts")

    rival_loaders: dict[str, Callable[[], Classifier]] = {
        "BERT-base, the baseline": rivals.load_bert
    }
    if find_spec("pyabsa"):
        rival_loaders["PyABSA's BERT-SPC"] = rivals.load_pyabsa
    if find_spec("setfit") and arguments.train:
        if not SETFIT_DIRECTORY.exists():
            run_in_subprocess(rivals.train_setfit, read_texts(arguments.train), SETFIT_DIRECTORY)
        rival_loaders["SetFit"] = partial(rivals.load_setfit, SETFIT_DIRECTORY)
    results = {
        "Regard": run_in_subprocess(measure_throughput, partial(load_regard, model, threads), texts)
    }
    for name, load in rival_loaders.items():
        sample = texts[::5] if load is rivals.load_pyabsa else texts
        results[name] = run_in_subprocess(
            measure_throughput, partial(load_with_torch, load, threads), sample
        )

    print("\n| System | Targets a second | Regard's speed over it | Accuracy | Memory |")
    print("|---|---:|---:|---:|---:|")
    for name, (rate, accuracy, megabytes) in results.items():
        ratio, accuracy = results["Regard"][0] / rate, f"{100 * accuracy:.1f}" if accuracy else ""
        print(f"| {name} | {rate:.1f} | {ratio:.1f} | {accuracy} | {megabytes:,.0f} MB |")
    predict_rate, extract_rate, megabytes = run_in_subprocess(
        measure_extraction, model, threads, [text for text, _ in texts]
    )
    print(
        f"\nTexts a second: predict finding targets {predict_rate:.0f}, extract {extract_rate:.0f}",
        end=" ",
    )
    print(
        f"({predict_rate / extract_rate:.2f} times as long, "
        f"{megabytes:.0f} MB with the topic encoder)"
    )
    print(f"One short sentence: {1000 * run_in_subprocess(measure_latency, model, threads):.1f} ms")
    predict_seconds = measure_cold_start("predict", SENTENCE, "--model", model or "default")
    print(f"Cold start: predict {predict_seconds:.2f} s", end=", ")
    print(f"--help {measure_cold_start('--help'):.2f} s")
    shares = run_in_subprocess(profile_operators, model)
    print(
        "Encoder:",
        ", ".join(f"{operator} {n / shares.total():.0%}" for operator, n in shares.most_common(6)),
    )


if __name__ == "__main__":
    main()
