"""The path from a request to the model, independent of wire format: admit, queue and run."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from fastapi import Request

from regard._core.types import TopicExample
from regard._inference.model import Model
from regard._server.limits import MAX_SMALL_REQUEST_TARGETS, HTTPError, Limits
from regard._server.middleware import Metrics
from regard._server.queues import AdmissionController, BatchQueue, LongRequestQueue, QueueSlot
from regard._server.request_body import check_body_headers, parse_json, read_body, watch_disconnect


@dataclass(frozen=True)
class Query:
    """The model inputs of one request, and the function that serializes the model's outputs."""

    texts: Sequence[str | None]
    targets: Sequence[list[Any] | None]
    serialize_results: Callable[[Iterator[Any]], bytes]
    document_count: int
    opinions: bool = False
    topics: tuple[tuple[str, tuple[str, ...]], ...] | None = None
    topic_examples: tuple[TopicExample, ...] | None = None
    check_size: Callable[[], None] = lambda: None
    """Rejects a large request that matches too many mentions. Too slow for the event loop."""


def run_queries(model: Model, queries: Sequence[Query]) -> list[bytes]:
    """Return each query's response body. Queries with the same options share one model call."""
    groups = defaultdict(list)
    for index, query in enumerate(queries):
        groups[query.opinions, query.topics, query.topic_examples].append(index)
    bodies = {}
    for (opinions, topics, topic_examples), indices in groups.items():
        texts = [text for index in indices for text in queries[index].texts]
        targets = [text_targets for index in indices for text_targets in queries[index].targets]
        results = (
            model.extract_many(
                texts,
                targets,
                topics=dict(topics) if topics else None,
                topic_examples=topic_examples,
            )
            if opinions
            else model.predict_many(texts, targets)
        )
        for index in indices:
            bodies[index] = queries[index].serialize_results(
                islice(results, len(queries[index].texts))
            )
    return [bodies[index] for index in range(len(queries))]


def encode_json(value: object) -> bytes:
    # The output is ASCII, because JSON can escape a lone surrogate but UTF-8 cannot encode one.
    return json.dumps(value, separators=(",", ":")).encode()


def check_document_count(payload: object, limits: Limits) -> None:
    """Reject `payload` if it has too many documents, before the cost of validating them."""
    documents = payload.get("documents") if isinstance(payload, dict) else None
    if isinstance(documents, list) and len(documents) > limits.max_documents:
        raise HTTPError(
            422,
            f"The request has {len(documents):,} documents, and this server's limit is "
            f"{limits.max_documents:,}. Split it up.",
            code="InvalidDocumentBatch",
        )


def require_opinion_model(model: Model) -> None:
    if not model.finds_opinions:
        raise HTTPError(
            422,
            "This server's model judges targets, but lacks the heads for opinions and whole "
            "texts. Use /v1/predict, or serve the bundled model or one trained from it.",
            code="ModelVersionIncorrect",
        )


class Service:
    """Admits, queues and runs requests for all routes. `model` is from `load_shared_model`."""

    def __init__(self, model: Model, thread_count: int, limits: Limits) -> None:
        self.model = model
        self.limits = limits
        self.metrics = Metrics()
        self._admission = AdmissionController(limits)
        self._batch_queue = BatchQueue(self._run_batch, thread_count)
        self._long_request_queue = LongRequestQueue()
        for queue_name in self._admission.request_counts:
            get_queue_size = partial(self._admission.request_counts.__getitem__, queue_name)
            self.metrics.queue_sizes.labels(queue_name).set_function(get_queue_size)

    async def handle_query(self, request: Request, parse_query: Callable[[object], Query]) -> bytes:
        """Run the query that `parse_query` builds from the request's JSON, and return the body."""
        async with self._admit_request(request) as (slot, body):
            with watch_disconnect(request) as disconnected:
                if slot.queue_name == "small":
                    query = parse_query(parse_json(body))
                    if (
                        sum(len(targets or ()) for targets in query.targets)
                        <= MAX_SMALL_REQUEST_TARGETS
                    ):
                        return await self._batch_queue.submit(query, disconnected)
                    self._admission.reserve_slot(slot, len(body), large=True)
                return await self._long_request_queue.submit(
                    partial(self._run_large_query, parse_query, body), disconnected
                )

    async def handle_long_request(
        self, request: Request, process_body: Callable[[bytearray], bytes]
    ) -> bytes:
        """Call `process_body` on the request's body in the large queue, whatever its size."""
        async with self._admit_request(request, large=True) as (_, body):
            with watch_disconnect(request) as disconnected:
                return await self._long_request_queue.submit(
                    partial(process_body, body), disconnected
                )

    @asynccontextmanager
    async def _admit_request(
        self, request: Request, *, large: bool = False
    ) -> AsyncIterator[tuple[QueueSlot, bytearray]]:
        max_bytes = self.limits.max_body_bytes
        self._admission.select_queue(
            check_body_headers(request, "application/json", max_bytes), large=large
        )
        with self._admission.open_slot() as slot:
            body = await read_body(
                request, max_bytes, partial(self._admission.reserve_partial_body, slot)
            )
            self._admission.reserve_slot(slot, len(body), large=large)
            yield slot, body

    def _run_large_query(self, parse_query: Callable[[object], Query], body: bytearray) -> bytes:
        query = parse_query(parse_json(body))
        query.check_size()
        return self._run_batch([query])[0]

    def _run_batch(self, queries: Sequence[Query]) -> list[bytes]:
        bodies = run_queries(self.model, queries)
        self.metrics.batch_sizes.observe(len(queries))
        self.metrics.documents.inc(sum(query.document_count for query in queries))
        return bodies
