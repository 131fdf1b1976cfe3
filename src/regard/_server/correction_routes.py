"""The page's routes that list and correct the opinions of a finished job."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import APIRouter, Request, Response, params
from pydantic import Field

from regard._core.types import MAX_TOPIC_LENGTH
from regard._io.topic_examples import TOPIC_SEPARATOR
from regard._report.facets import order_labels
from regard._server.job_results import JobResults
from regard._server.limits import HTTPError
from regard._server.opinion_store import Correction
from regard._server.schemas import RequestBody
from regard._server.service import encode_json
from regard._server.similar_opinions import find_similar_opinions
from regard._server.upload_routes import read_json_body
from regard._server.uploads import UploadJobStore

type _Payload = dict[str, object]
type _Index = Annotated[int, Field(ge=0, lt=2**31)]
type _Name = Annotated[str, Field(min_length=1)]  # A constraint also rejects lone surrogates.


class _ResultsRequest(RequestBody):
    results_id: str
    """Opinion ids are only valid for the results that the page read them from."""


class _SearchRequest(_ResultsRequest):
    topic: _Name | None = None
    label: _Name | None = None
    words: Annotated[str, Field(max_length=200)] = ""
    offset: _Index = 0


class _CorrectionRequest(_ResultsRequest):
    ids: list[_Index] = Field(default_factory=list)
    from_topic: _Name | None = None
    """Selects every opinion of this topic, to rename it or to merge it into another."""
    topic: _Name | None = None
    label: _Name | None = None


def add_correction_routes(
    router: APIRouter, jobs: UploadJobStore, auth_dependencies: Sequence[params.Depends]
) -> None:
    def add_route[BodyT: _ResultsRequest](
        action: str, schema: type[BodyT], handle_body: Callable[[JobResults, BodyT], _Payload]
    ) -> None:
        def create_response(results: JobResults, body: BodyT) -> Response:
            with results.lock:
                payload = handle_body(results, body)
            return Response(encode_json(payload), media_type="application/json")

        @router.post(f"/page/jobs/{{name}}/opinions/{action}", dependencies=auth_dependencies)
        async def handle_request(name: str, request: Request) -> Response:
            body, attempt = await read_json_body(request, schema), jobs.get(name).finished_attempt
            if attempt is None or attempt.results is None or attempt.results.id != body.results_id:
                raise HTTPError(409, "The file was analysed again. Close this list and reopen it.")
            return await asyncio.to_thread(create_response, attempt.results, body)

    add_route("overview", _ResultsRequest, _get_overview)
    add_route("search", _SearchRequest, _search_opinions)
    add_route("correct", _CorrectionRequest, _correct_opinions)
    add_route("similar", _CorrectionRequest, _suggest_opinions)
    add_route("undo", _ResultsRequest, _undo_correction)


def _get_overview(results: JobResults, _: _ResultsRequest) -> _Payload:
    return {
        "topics": list(results.store.count_topics().items()),
        "labels": _get_labels(results),
        "correction_count": results.correction_count,
        "can_undo": results.store.can_undo(),
    }


def _search_opinions(results: JobResults, body: _SearchRequest) -> _Payload:
    opinions, total = results.store.search_opinions(body.topic, body.label, body.words, body.offset)
    return {"opinions": [opinion._asdict() for opinion in opinions], "total": total}


def _correct_opinions(results: JobResults, body: _CorrectionRequest) -> _Payload:
    correction = _parse_correction(results, body)
    changed_count = results.store.apply_correction(correction, body.ids, body.from_topic)
    results.refresh_corrections()
    return {"changed_count": changed_count, **correction._asdict()}


def _suggest_opinions(results: JobResults, body: _CorrectionRequest) -> _Payload:
    store, correction = results.store, _parse_correction(results, body)
    suggestions = find_similar_opinions(
        store.get_opinions(body.ids), store.iter_uncorrected(correction), correction
    )
    return {
        "opinions": [
            opinion._asdict() | {"is_selected": is_selected} for opinion, is_selected in suggestions
        ]
    }


def _undo_correction(results: JobResults, _: _ResultsRequest) -> _Payload:
    changed_count = results.store.undo_correction()
    results.refresh_corrections()
    return {"changed_count": changed_count}


def _get_labels(results: JobResults) -> list[str]:
    return [label.name for label in order_labels(results.store.labels, None)]


def _parse_correction(results: JobResults, body: _CorrectionRequest) -> Correction:
    """Validate `body`. A topic that differs from an existing one only in case is that topic."""
    if body.label not in (None, *results.store.labels):
        raise HTTPError(422, "These results have no such sentiment.")
    if body.topic is None:
        return Correction(None, body.label)
    topic = " ".join(body.topic.split())
    if not 0 < len(topic) <= MAX_TOPIC_LENGTH or TOPIC_SEPARATOR in topic:
        raise HTTPError(
            422, f"A topic's name must have 1 to {MAX_TOPIC_LENGTH} characters, and no semicolon."
        )
    names = (name for name in results.store.count_topics() if name != body.from_topic)
    topic = next((name for name in names if name.casefold() == topic.casefold()), topic)
    return Correction(topic, body.label)
