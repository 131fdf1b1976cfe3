"""The interface between `Predictor` and a runtime, and the threads that a runtime may use."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from regard._core.types import Span
from regard._inference.batching import make_balanced_batches
from regard._inference.topics import TopicEncoder

_SHARD_CHARACTERS = 4000
_MIN_SHARDS_PER_THREAD = 2

_in_shard = ContextVar("in_shard", default=False)


class Request(NamedTuple):
    """The input of a runtime for one text."""

    text: str
    spans: Sequence[Span] | None
    """Valid character spans, or None for the runtime to detect the targets."""
    opinions: bool = False


class Phrase(NamedTuple):
    """A detected opinion phrase."""

    span: Span
    logits: NDArray[np.float32]
    topic_vector: NDArray[np.float32]
    link_logits: dict[Span, float]
    """For each target span in the phrase's window, the logit that the phrase is about it."""


class OpinionOutput(NamedTuple):
    """The output of the opinion heads for one text."""

    text_logits: NDArray[np.float32]
    """A logit for each of `TEXT_LABELS`."""
    phrases: Sequence[Phrase]
    topic_vectors: Mapping[Span, NDArray[np.float32]]
    """The topic vector of each target span."""


class RuntimeOutput(NamedTuple):
    """The output of a runtime for one text."""

    spans: Sequence[Span]
    logits: NDArray[np.float32]
    """One row for each span, one column for each of the manifest's labels."""
    opinions: OpinionOutput | None = None


class Runtime(Protocol):
    """Executes the files of one model directory."""

    def predict(self, requests: Sequence[Request]) -> list[RuntimeOutput]:
        """Return one output for each request, independent of the others. Must be thread-safe."""
        ...


class OpinionRuntime(Runtime, Protocol):
    """The runtime of a model with opinion heads."""

    topic_encoder: TopicEncoder


@dataclass(frozen=True)
class Resources:
    """The hardware that a model may use."""

    threads: int = 1
    device: str = "cpu"

    def map[JobT, ResultT](
        self, work: Callable[[JobT], ResultT], jobs: Sequence[JobT]
    ) -> list[ResultT]:
        """Apply `work` to `jobs` in parallel. No thread outlives the call, so forking is safe."""
        if self.available_threads == 1 or len(jobs) < 2:
            return [work(job) for job in jobs]
        with ThreadPoolExecutor(min(self.threads, len(jobs))) as pool:
            return list(pool.map(work, jobs))

    @property
    def available_threads(self) -> int:
        """The workers for a call to `map`: one inside a shard, as the others run other shards."""
        return 1 if _in_shard.get() else self.threads

    def map_shards(self, work: Callable[[list[int]], None], lengths: Mapping[int, int]) -> None:
        """Call `work` with shards of the text indices in `lengths`, one shard per worker at a time.

        One worker's tokenization and decoding then overlap with another's encoder pass. If the
        texts are too few or too long to balance, `work` gets them all and parallelizes with `map`.
        """

        def run_shard(indices: list[int]) -> None:
            with _in_shard.set(True):
                work(indices)

        can_balance = (
            sum(lengths.values()) >= _MIN_SHARDS_PER_THREAD * self.threads * _SHARD_CHARACTERS
            and max(lengths.values()) <= _SHARD_CHARACTERS
        )
        if self.threads > 1 and can_balance:
            shards = make_balanced_batches(
                lengths, lengths.__getitem__, _SHARD_CHARACTERS, self.threads
            )
            self.map(run_shard, shards)
        elif lengths:
            work(list(lengths))
