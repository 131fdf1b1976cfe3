import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard._server.limits import HTTPError, Limits
from regard._server.offsets import Utf16Offsets
from regard._server.queues import AdmissionController, BatchQueue
from regard._server.shared_pool import RequestCancelled


def run_on_busy_queue(items, disconnecting=()):
    """Submit `items` while the only thread is blocked on the first. Return batches and outcomes."""
    batches, release = [], threading.Event()

    def process_batch(batch):
        release.wait(60)
        batches.append(list(batch))
        return [1 / item for item in batch]

    async def submit_items():
        queue = BatchQueue(process_batch, thread_count=1)
        disconnected = {item: asyncio.Future() for item in items}
        tasks = {
            item: asyncio.create_task(queue.submit(item, disconnected[item])) for item in items
        }
        await asyncio.sleep(0)
        for item in disconnecting:
            disconnected[item].set_result(None)
            await asyncio.wait([tasks[item]])
        release.set()
        return await asyncio.gather(*tasks.values(), return_exceptions=True)

    # Use another thread, because Playwright keeps an event loop running on this one.
    with ThreadPoolExecutor(1) as pool:
        return batches, pool.submit(asyncio.run, submit_items()).result()


def test_first_request_runs_alone_and_waiting_requests_are_batched():
    assert run_on_busy_queue([1, 2, 4, 5]) == ([[1], [2, 4, 5]], [1, 0.5, 0.25, 0.2])


def test_error_in_one_request_does_not_fail_its_batch():
    _, (_, before, error, after) = run_on_busy_queue([1, 2, 0, 4])
    assert (before, type(error), after) == (0.5, ZeroDivisionError, 0.25)


def test_requests_of_disconnected_clients_are_dropped():
    batches, outcomes = run_on_busy_queue([1, 2, 4], disconnecting=[1, 2])
    assert batches == [[1], [4]]
    assert [type(outcome) for outcome in outcomes] == [RequestCancelled, RequestCancelled, float]


def test_admission_limits_total_bytes():
    admission = AdmissionController(Limits(max_body_bytes=10_000))
    with admission.open_slot() as first, admission.open_slot() as second:
        admission.reserve_slot(first, 10_000)
        admission.reserve_partial_body(second, 10_000)
        with pytest.raises(HTTPError, match="busy"):
            admission.select_queue(5000)
    assert admission.select_queue(10_000) == "large"


def test_full_small_queue_does_not_block_the_large_queue():
    admission = AdmissionController(Limits(max_queue_size=1))
    with admission.open_slot() as slot:
        admission.reserve_partial_body(slot, 99)
        assert admission.select_queue(100) == "small"
        admission.reserve_slot(slot, 100)
        with pytest.raises(HTTPError, match="small requests is full"):
            admission.select_queue(100)
        assert admission.select_queue(5000) == "large"


@given(st.text("a é🙂𠮷\ud83d"))
def test_utf16_offsets_agree_with_the_encoding(text):
    converter = Utf16Offsets(text)
    boundaries = [
        len(text[:index].encode("utf-16-le", "surrogatepass")) // 2
        for index in range(len(text) + 1)
    ]
    assert [
        converter.to_units(code_point_offset) for code_point_offset in range(len(text) + 1)
    ] == boundaries
    for unit_offset in range(boundaries[-1] + 1):
        assert converter.to_code_points(unit_offset) == (
            boundaries.index(unit_offset) if unit_offset in boundaries else -1
        )
