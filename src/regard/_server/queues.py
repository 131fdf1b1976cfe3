"""Admission control and two bounded queues, so that small requests never wait for large ones.

The public methods are only called on the event loop, so they need no locks.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

from regard._server.limits import MAX_SMALL_REQUEST_BYTES, Limits, create_overload_error
from regard._server.shared_pool import RequestCancelled, use_shared_pool

_MAX_BATCH_REQUESTS = 32
_MAX_CONCURRENT_LONG_REQUESTS = 32


@dataclass
class QueueSlot:
    """A request's reservation in the "small" or "large" queue."""

    queue_name: str = "small"
    size: int = 0
    queued: bool = False
    """False while the body is still arriving: its bytes count, but the request does not."""


class AdmissionController:
    """Counts the requests and bytes in each queue, and rejects requests over the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.request_counts = {"small": 0, "large": 0}
        self._byte_counts = {"small": 0, "large": 0}

    @contextmanager
    def open_slot(self) -> Iterator[QueueSlot]:
        slot = QueueSlot()
        try:
            yield slot
        finally:
            self._release_slot(slot)

    def select_queue(self, size: int, *, large: bool = False, queued: bool = True) -> str:
        """Return the queue name for a body of `size` bytes, or raise 503 if it is full."""
        queue_name = "large" if large or size > MAX_SMALL_REQUEST_BYTES else "small"
        is_full = queued and self.request_counts[queue_name] >= self._limits.max_queue_size
        if is_full or self._byte_counts[queue_name] + size > 2 * self._limits.max_body_bytes:
            raise create_overload_error(
                f"its queue of {queue_name} requests is full", 1 if queue_name == "small" else 10
            )
        return queue_name

    def reserve_partial_body(self, slot: QueueSlot, size: int) -> None:
        """Count the bytes received of a large body. A slow client takes no queue position."""
        if size > MAX_SMALL_REQUEST_BYTES:
            self.reserve_slot(slot, size, queued=False)

    def reserve_slot(
        self, slot: QueueSlot, size: int, *, large: bool = False, queued: bool = True
    ) -> None:
        self._release_slot(slot)
        slot.queue_name = self.select_queue(size, large=large, queued=queued)
        slot.size, slot.queued = size, queued
        self.request_counts[slot.queue_name] += queued
        self._byte_counts[slot.queue_name] += size

    def _release_slot(self, slot: QueueSlot) -> None:
        self.request_counts[slot.queue_name] -= slot.queued
        self._byte_counts[slot.queue_name] -= slot.size
        slot.size, slot.queued = 0, False


class BatchQueue[ItemT, ResultT]:
    """Batches without a timer: an idle thread takes the items that arrived while all were busy."""

    def __init__(
        self, process_batch: Callable[[Sequence[ItemT]], list[ResultT]], thread_count: int
    ) -> None:
        self._process_batch = process_batch
        self._pool = ThreadPoolExecutor(thread_count, "regard-small")
        self._idle_thread_count = thread_count
        self._waiting: deque[tuple[ItemT, asyncio.Future[ResultT]]] = deque()

    async def submit(self, item: ItemT, disconnected: asyncio.Future[None]) -> ResultT:
        """Return the result for `item`, or raise `RequestCancelled` if `disconnected` is first."""
        future: asyncio.Future[ResultT] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        self._dispatch_batch()
        awaitables: list[asyncio.Future[Any]] = [future, disconnected]
        await asyncio.wait(awaitables, return_when=asyncio.FIRST_COMPLETED)
        if future.cancel():
            self._waiting = deque(entry for entry in self._waiting if entry[1] is not future)
            raise RequestCancelled
        return future.result()

    def _dispatch_batch(self) -> None:
        if self._idle_thread_count and self._waiting:
            self._idle_thread_count -= 1
            batch_size = min(len(self._waiting), _MAX_BATCH_REQUESTS)
            items, futures = zip(*(self._waiting.popleft() for _ in range(batch_size)), strict=True)
            batch = asyncio.get_running_loop().run_in_executor(
                self._pool, self._process_isolating_errors, items
            )
            batch.add_done_callback(partial(self._deliver_results, futures))

    def _process_isolating_errors(self, items: Sequence[ItemT]) -> list[ResultT | Exception]:
        """Process `items` as a batch. On an error, retry each alone so that the others succeed."""
        try:
            return list(self._process_batch(items))
        except Exception as error:
            if len(items) == 1:
                return [error]
        return [self._process_isolating_errors([item])[0] for item in items]

    def _deliver_results(
        self,
        futures: Sequence[asyncio.Future[ResultT]],
        batch: asyncio.Future[list[ResultT | Exception]],
    ) -> None:
        self._idle_thread_count += 1
        self._dispatch_batch()
        for future, result in zip(futures, batch.result(), strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


class LongRequestQueue:
    """Runs each request on its own thread. Their model batches interleave on the shared pool."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_MAX_CONCURRENT_LONG_REQUESTS, "regard-large")

    async def submit[ResultT](
        self, task: Callable[[], ResultT], disconnected: asyncio.Future[None]
    ) -> ResultT:
        """Return the result of `task`. On a disconnect, cancel it and wait until it stops."""
        cancel_event = Event()

        def run_cancellable() -> ResultT:
            if cancel_event.is_set():
                raise RequestCancelled
            with use_shared_pool(cancel_event):
                return task()

        disconnected.add_done_callback(lambda _: cancel_event.set())
        return await asyncio.get_running_loop().run_in_executor(self._pool, run_cancellable)
