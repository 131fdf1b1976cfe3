"""Executing runs in parallel, with one thread each and a file lock against duplicate work."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from regard._core.console import Terminated, log
from regard._core.errors import Message, Option, RegardError
from regard._papers.linear.architectures import get_linear_architectures
from regard._papers.reproduce.experiment import Experiment
from regard._papers.reproduce.published_results import CONTRAST_SENTENCE, SHIFT_SENTENCE
from regard._papers.reproduce.resources import (
    cache_vector_subset,
    find_installed_vectors,
    find_lexicons,
)
from regard._papers.reproduce.run_plan import RunSpec
from regard._papers.reproduce.run_records import RunRecord, read_record, write_record
from regard._papers.reproduce.standard_corpora import compute_digest, load_standard_corpus

type _Outcome = RunRecord | RegardError | None
"""None if another process holds the experiment's lock."""


def _execute_experiments(
    experiments: Sequence[Experiment], jobs: int
) -> Iterator[tuple[Experiment, _Outcome]]:
    if min(jobs, len(experiments)) <= 1:
        yield from ((experiment, _execute_with_lock(experiment)) for experiment in experiments)
        return
    pending = iter(experiments)
    running: dict[Future[_Outcome], Experiment] = {}
    context = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(jobs, context, initializer=_initialize_worker) as pool,
        _terminate_workers_on_signal(),
    ):
        while True:  # Submit at most `jobs` at a time, so that Ctrl-C starts no further run.
            running |= {
                pool.submit(_execute_in_worker, experiment): experiment
                for experiment in islice(pending, jobs - len(running))
            }
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if isinstance(future.exception(), BrokenProcessPool):
                    raise RegardError(
                        t"A worker was killed, perhaps for lack of memory. "
                        t"Run the same command with fewer {Option('jobs')} to resume."
                    )
                yield running.pop(future), future.result()


@contextmanager
def _terminate_workers_on_signal() -> Iterator[None]:
    """Forward SIGTERM, which unlike Ctrl-C reaches only the parent, to the pool's workers."""
    try:
        yield
    except Terminated:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise


def _execute_with_lock(experiment: Experiment) -> _Outcome:
    path, thread_count = experiment.record_path, torch.get_num_threads()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_path = path.with_name(f".{path.stem}.lock")
    try:
        with FileLock(lock_path, timeout=0), threadpool_limits(1):
            record = read_record(path) if path.exists() else None
            if record is None or experiment.list_differences(record):
                log.info("Training %s.", experiment.run)
                torch.set_num_threads(1)
                # Denormal weights would slow a run several times over.
                torch.set_flush_denormal(True)
                record = experiment.execute()
                write_record(path, record)
                experiment.delete_checkpoints()
    except Timeout:
        return None
    except RegardError as error:
        return error
    finally:
        torch.set_num_threads(thread_count)
        torch.set_flush_denormal(False)
    # The next process to acquire the lock finds the record, so deleting it is safe.
    lock_path.unlink(missing_ok=True)
    return record


def _execute_in_worker(experiment: Experiment) -> _Outcome:
    """Enable SIGINT only during a run, because an interrupted idle worker would break the pool."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return _execute_with_lock(experiment)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent process dies, instead of waiting for tasks indefinitely."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


@dataclass(frozen=True)
class RunEnvironment:
    """The input and output locations that a set of runs shares."""

    data: Path
    results: Path
    checkpoints: Path
    vectors: Path | None
    resources: Mapping[str, str]
    """The parser and the lexicons, for the models that read them."""
    tuning: bool = False


def execute_runs(
    runs: Sequence[RunSpec], environment: RunEnvironment, *, jobs: int, replace_existing: bool
) -> list[RunRecord]:
    """Execute the `runs` that have no record, in up to `jobs` processes.

    A run whose record has a different configuration is skipped unless `replace_existing` is set.

    Returns:
        The existing and new records that match `runs`.

    Raises:
        RegardError: If any run fails. The other runs finish first.
    """
    records, pending, outdated = [], [], []
    for experiment in _build_experiments(runs, environment):
        record = read_record(experiment.record_path) if experiment.record_path.exists() else None
        differences = experiment.list_differences(record) if record else []
        if record and not differences:
            records.append(record)
        elif record and not replace_existing:
            outdated.append(f"{experiment.record_path} (in: {', '.join(differences)})")
        else:
            pending.append(experiment)
    if outdated:
        log.warning(
            Message(
                t"{len(outdated)} of the records, such as {outdated[0]}, differ from the runs "
                t"asked for, and are kept. Add {Option('replace', True)} to make those runs again, "
                t"or choose another {Option('results')}."
            )
        )
    log.info("Runs to make: %d. Finished before: %d.", len(pending), len(records))
    failures = []
    for run_number, (experiment, outcome) in enumerate(_execute_experiments(pending, jobs), 1):
        prefix = f"[{run_number}/{len(pending)}] {experiment.run}"
        if outcome is None:
            log.info("%s: another process is running it.", prefix)
        elif isinstance(outcome, RegardError):
            log.info("%s failed: %s", prefix, outcome)
            failures.append(f"{experiment.run}: {outcome}")
        else:
            accuracy, seconds = 100 * outcome.validation[0], outcome.cpu_seconds
            log.info("%s: validation accuracy %.1f, in %.0f s.", prefix, accuracy, seconds)
            records.append(outcome)
    if failures:
        raise RegardError(f"{len(failures)} of {len(pending)} runs failed, first {failures[0]}")
    return records


def _build_experiments(runs: Sequence[RunSpec], environment: RunEnvironment) -> list[Experiment]:
    for run in runs:
        run.get_settings()  # Rejects an invalid override before any file is read.
    corpora = {
        name: load_standard_corpus(name, environment.data, with_test=not environment.tuning)
        for name in dict.fromkeys(run.corpus for run in runs)
    }
    vectors_source = environment.vectors or find_installed_vectors()
    if vectors_source is None and any(run.uses_vectors for run in runs):
        log.warning(
            Message(
                t"There are no word vectors, so scores will be several points below the papers'. "
                t"Give {Option('vectors')}, or run: python -m spacy download en_core_web_lg"
            )
        )

    @cache
    def get_vectors_path(corpus: str) -> Path | None:
        texts = [*corpora[corpus].list_texts(), SHIFT_SENTENCE, CONTRAST_SENTENCE]
        return vectors_source and cache_vector_subset(
            vectors_source, texts, environment.checkpoints
        )

    @cache
    def resolve_lexicons(names: str) -> str:
        return find_lexicons(names, environment.data)

    experiments = []
    for run in runs:
        if model := get_linear_architectures().get(run.model):
            resources = {
                key: value
                for key, value in environment.resources.items()
                if key in model.setting_names
            }
            if "lexicons" in run.overrides and "lexicons" not in resources:
                resources["lexicons"] = resolve_lexicons(str(run.overrides["lexicons"]))
            run = replace(run, overrides={**run.overrides, **resources})
        data, vectors = (
            corpora[run.corpus],
            get_vectors_path(run.corpus) if run.uses_vectors else None,
        )
        # Retraining requires a test file and a validation split taken from the training file.
        if environment.tuning or data.dev:
            run = replace(run, retrain=False)
        configuration = run.get_settings(), data.files, vectors and vectors.name
        path = environment.results / run.corpus / f"{run.model}-{run.seed}.json"
        if environment.tuning:
            name = f"{run.model}-{compute_digest(configuration, 8)}-{run.seed}.json"
            path = environment.results / "tuning" / run.corpus / name
        checkpoint = (
            environment.checkpoints
            / f"{compute_digest([configuration, path.resolve()], 16)}.safetensors"
        )
        experiments.append(Experiment(run, data, vectors, path, checkpoint))
    return experiments
