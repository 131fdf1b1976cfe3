"""Measure memory and inference speed for the models of AEN's size table.

Each model is built for Restaurant's vocabulary, saved, and run on the test file with one thread in
a process of its own. Its weights are untrained, which affects neither measurement. Afterwards, run
`regard reproduce --page docs/papers.md`.
"""

import argparse
import json
import platform
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

import regard
from regard._core.files import atomic_write
from regard._papers.reproduce.published_results import PUBLISHED_SIZES
from regard._papers.reproduce.result_tables import SIZES_FILE
from regard._papers.reproduce.standard_corpora import load_standard_corpus


def build_model(name, data, vectors, model_directory):
    """Save the model, and return the megabytes of its weights."""
    from regard._core.types import SENTIMENTS
    from regard._inference.model_store import save_model
    from regard._papers.networks.registry import get_network_architectures
    from regard._training.trainable import build_manifest, create_trainable_model, write_model_files

    texts = [example.text for example in data.train]
    trainable = create_trainable_model(
        get_network_architectures()[name],
        texts,
        3,
        vectors=vectors,
        encoder=None,
        seed=0,
        vocabulary_texts=data.list_texts(),
    )
    trainable.network.eval()
    save_model(
        model_directory,
        build_manifest(trainable, SENTIMENTS),
        lambda directory: write_model_files(trainable, directory),
        card="",
    )
    return sum(tensor.nbytes for tensor in trainable.network.state_dict().values()) / 2**20


def measure_inference(model_directory, texts, targets, repeats):
    import onnxruntime  # noqa: F401 (its own memory is not the model's)

    load, process = regard.load, psutil.Process()
    initial_rss = process.memory_info().rss
    model, durations = load(model_directory, threads=1), []
    for _ in range(repeats):
        start_time = time.perf_counter()
        list(model.predict_many(texts, targets))
        durations.append(time.perf_counter() - start_time)
    memory_mb = (process.memory_info().rss - initial_rss) / 2**20
    return {"memory_mb": memory_mb, "targets_per_second": len(texts) / min(durations)}


def describe_hardware():
    cpu_info_path = Path("/proc/cpuinfo")
    lines = cpu_info_path.read_text().splitlines() if cpu_info_path.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"one core of {names[0] if names else platform.processor() or platform.machine()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds the Restaurant corpus")
    parser.add_argument("--vectors", type=Path, help="(default: learned ones, of the same size)")
    parser.add_argument(
        "--models", nargs="+", choices=list(PUBLISHED_SIZES), default=list(PUBLISHED_SIZES)
    )
    parser.add_argument("--targets", type=int, help="use only this many test targets")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--results", type=Path, default=Path("results"))
    arguments = parser.parse_args()

    data = load_standard_corpus("restaurant", arguments.data, with_test=True)
    test = data.test[: arguments.targets]
    texts, targets = (
        [example.text for example in test],
        [
            [(annotation.start, annotation.end) for annotation in example.annotations]
            for example in test
        ],
    )
    record = {"format": "regard-sizes", "version": 1, "hardware": describe_hardware(), "models": {}}
    print(record["hardware"])
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as temporary_path:
            model_directory = Path(temporary_path, "model")
            measurements = {
                "weights_mb": build_model(name, data, arguments.vectors, model_directory)
            }
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                measurements |= pool.submit(
                    measure_inference, model_directory, texts, targets, arguments.repeats
                ).result()
        record["models"][name] = {key: round(value, 1) for key, value in measurements.items()}
        print(name, record["models"][name], flush=True)
    with atomic_write(arguments.results / SIZES_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()
