"""A thread pool that interleaves the model batches of long requests and uploaded files.

A document of a million characters is one call to the model. That call can only be paused or
cancelled between its batches, which every runtime submits through `Resources.map`.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from threading import Event

from regard._inference.batching import count_usable_cores
from regard._inference.model import Model, open_routed_model
from regard._inference.runtime_interface import Resources

_cancel_event: ContextVar[Event | None] = ContextVar("cancel_event", default=None)


class RequestCancelled(Exception):
    """The client disconnected, or the job was restarted or deleted."""


def load_shared_model(path: str | None, threads: int | None, device: str) -> tuple[Model, int]:
    """Load and warm up a model, and return it with its thread count.

    The model runs on the calling thread, except inside `use_shared_pool`.
    """
    resources = _SharedPoolResources(threads or count_usable_cores(), device)
    model = open_routed_model(path, resources)
    model.predict("The first call is the slowest.", ["call"])
    return model, resources.threads


@contextmanager
def use_shared_pool(cancel_event: Event) -> Iterator[None]:
    """Run this thread's model batches on the shared pool, interleaved with other threads' batches.

    After `cancel_event` is set, the next batch raises `RequestCancelled`.
    """
    token = _cancel_event.set(cancel_event)
    try:
        yield
    finally:
        _cancel_event.reset(token)


@dataclass(frozen=True)
class _SharedPoolResources(Resources):
    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.threads, "regard-core")

    def map[JobT, ResultT](
        self, work: Callable[[JobT], ResultT], jobs: Sequence[JobT]
    ) -> list[ResultT]:
        cancel_event = _cancel_event.get()
        if cancel_event is None:
            return [work(job) for job in jobs]

        # The pool is first in, first out, and no caller has more than `threads` jobs in it.
        def run_in_pool(job: JobT) -> ResultT:
            if cancel_event.is_set():
                raise RequestCancelled
            return self._pool.submit(work, job).result()

        return super().map(run_in_pool, jobs)
