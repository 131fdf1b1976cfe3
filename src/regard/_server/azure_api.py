"""Azure's sentiment API, for Azure's clients: request parsing, job storage and routes."""

import asyncio
import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from fastapi import APIRouter, Request, Response, params
from starlette.datastructures import URL

from regard._core.types import Extraction
from regard._inference.model import Model
from regard._inference.routing import get_supported_languages
from regard._inference.supported_languages import create_passage
from regard._server.azure_format import (
    AZURE_PATH_PREFIXES,
    POLAR_LABELS,
    AnalysisInput,
    AnalysisRequest,
    JobRequest,
    Json,
    Parameters,
    ResultQuery,
    V3JobRequest,
    format_document,
    format_results,
    split_document,
)
from regard._server.limits import (
    AZURE_JOB_RETENTION_SECONDS,
    MAX_AZURE_JOB_BYTES,
    MAX_AZURE_JOB_CHARACTERS,
    MAX_AZURE_JOBS,
    MAX_AZURE_SENTENCES,
    HTTPError,
    Limits,
    create_overload_error,
)
from regard._server.offsets import GraphemeOffsets
from regard._server.request_body import validate_body
from regard._server.schemas import RequestBody
from regard._server.service import (
    Query,
    Service,
    check_document_count,
    encode_json,
    require_opinion_model,
)
from regard._version import __version__

_MODEL_VERSION = f"regard-{__version__}"


class _AzureQueryParser:
    """Converts each kind of Azure request body to a `Query`."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self._model, self._limits = model, limits
        self._languages = get_supported_languages(model)

    def parse_analysis(self, result_query: ResultQuery, payload: object) -> Query:
        request_body = self._validate_body(payload, AnalysisRequest)

        def build_body(tasks: list[list[Json]]) -> Json:
            results = format_results(
                tasks[0], _MODEL_VERSION, include_statistics=result_query.show_stats
            )
            return {"kind": "SentimentAnalysisResults", "results": results}

        return self._build_query(
            request_body.analysis_input, [request_body.parameters or Parameters()], build_body
        )

    def parse_v3(self, result_query: ResultQuery, parameters: Parameters, payload: object) -> Query:
        check_document_count(payload, self._limits)
        return self._build_query(
            validate_body(payload, AnalysisInput),
            [parameters],
            lambda tasks: format_results(
                tasks[0], _MODEL_VERSION, include_statistics=result_query.show_stats
            ),
        )

    def parse_job(self, schema: type[JobRequest | V3JobRequest], payload: object) -> Query:
        """Build a query whose serialized result is what `AzureJobStore` stores."""
        request_body = self._validate_body(payload, schema)
        character_count = 0
        for text in (document.text or "" for document in request_body.analysis_input.documents):
            character_count += GraphemeOffsets(text).to_units(len(text))
            if character_count > MAX_AZURE_JOB_CHARACTERS:
                raise _create_batch_error(
                    f"A job takes {MAX_AZURE_JOB_CHARACTERS:,} characters at most."
                )

        def build_body(tasks: list[list[Json]]) -> Json:
            names = [task.task_name for task in request_body.tasks]
            return {
                "name": request_body.display_name,
                "tasks": list(zip(names, tasks, strict=True)),
            }

        parameters = [task.parameters or Parameters() for task in request_body.tasks]
        return self._build_query(request_body.analysis_input, parameters, build_body)

    def _validate_body[BodyT: RequestBody](self, payload: object, schema: type[BodyT]) -> BodyT:
        check_document_count(
            isinstance(payload, dict) and payload.get("analysisInput"), self._limits
        )
        return validate_body(payload, schema)

    def _build_query(
        self,
        analysis_input: AnalysisInput,
        tasks: Sequence[Parameters],
        build_body: Callable[[list[list[Json]]], Json],
    ) -> Query:
        opinions = any(task.opinion_mining for task in tasks)
        self._check_input(analysis_input, opinions=opinions)
        documents, sentence_count = [], 0
        for document in analysis_input.documents:
            documents.append(split_document(document, self._languages))
            if (
                sentence_count := sentence_count + len(documents[-1].sentences)
            ) > MAX_AZURE_SENTENCES:
                raise _create_batch_error(
                    f"A request takes {MAX_AZURE_SENTENCES:,} sentences at most."
                )
        # Identical sentences in the same language are sent to the model once.
        unique_inputs = dict.fromkeys(
            (text, document.language)
            for document in documents
            for text in document.get_model_inputs(opinions=opinions)
        )
        texts = [create_passage(*model_input) for model_input in unique_inputs]

        def serialize_results(results: Iterator[Extraction]) -> bytes:
            extractions: dict[str | None, dict[str, Extraction]] = defaultdict(dict)
            for (text, language), extraction in zip(unique_inputs, results, strict=True):
                extractions[language][text] = extraction
            entries = [
                [
                    format_document(document, extractions[document.language], parameters)
                    for document in documents
                ]
                for parameters in tasks
            ]
            return encode_json(build_body(entries))

        return Query(texts, [None] * len(texts), serialize_results, len(documents), opinions=True)

    def _check_input(self, analysis_input: AnalysisInput, *, opinions: bool) -> None:
        require_opinion_model(self._model)
        if opinions and not set(POLAR_LABELS) <= set(self._model.labels):
            cause = "Opinion mining needs a model with the labels positive and negative."
            raise HTTPError(400, f"{cause} Use /v1/extract.", code="InvalidParameterValue")
        if not analysis_input.documents:
            raise HTTPError(400, "Send at least one document.", code="MissingInputDocuments")
        if len({document.id for document in analysis_input.documents}) < len(
            analysis_input.documents
        ):
            cause = "The request has duplicated ids. Give each document its own."
            raise HTTPError(400, cause, code="InvalidDocument")


def _create_batch_error(message: str) -> HTTPError:
    return HTTPError(400, f"{message} Split it up.", code="InvalidDocumentBatch")


class JobApi(NamedTuple):
    """The paths and field names in which the versions of Azure's job API differ."""

    submit_path: str
    jobs_path: str
    request_schema: type[JobRequest | V3JobRequest]
    items_field: str
    update_time_field: str
    next_link_field: str
    skip_parameter: str


LANGUAGE_JOB_API = JobApi(
    submit_path="/language/analyze-text/jobs",
    jobs_path="/language/analyze-text/jobs",
    request_schema=JobRequest,
    items_field="items",
    update_time_field="lastUpdatedDateTime",
    next_link_field="nextLink",
    skip_parameter="skip",
)
_V3_JOB_API = JobApi(
    submit_path="/text/analytics/v3.1/analyze",
    jobs_path="/text/analytics/v3.1/analyze/jobs",
    request_schema=V3JobRequest,
    items_field="sentimentAnalysisTasks",
    update_time_field="lastUpdateDateTime",
    next_link_field="@nextLink",
    skip_parameter="$skip",
)


@dataclass
class AzureJob:
    """The stored results of a job. A job is already finished when its 202 response is sent."""

    id: str
    body: bytes
    created_at: datetime
    is_fetched: bool = False

    @property
    def expires_at(self) -> datetime:
        return self.created_at + timedelta(seconds=AZURE_JOB_RETENTION_SECONDS)

    def serialize_page(self, api: JobApi, result_query: ResultQuery, url: URL) -> bytes:
        """Serialize the job state with the page of documents that `result_query` selects."""
        stored, timestamp = json.loads(self.body), _format_timestamp(self.created_at)
        document_count = len(stored["tasks"][0][1])
        end = result_query.skip + (result_query.top or document_count)
        items = [
            {
                "kind": "SentimentAnalysisLROResults",
                "taskName": name,
                "status": "succeeded",
                "lastUpdateDateTime": timestamp,
                "results": format_results(
                    entries[result_query.skip : end],
                    _MODEL_VERSION,
                    include_statistics=result_query.show_stats,
                ),
            }
            for name, entries in stored["tasks"]
        ]
        counts = {"completed": len(items), "failed": 0, "inProgress": 0, "total": len(items)}
        # Azure's Python client needs the "$" of `$top` and `$skip` unescaped.
        next_link = str(url.include_query_params(**{api.skip_parameter: end})).replace("%24", "$")
        job = {
            "jobId": self.id,
            "displayName": stored["name"],
            "status": "succeeded",
            "createdDateTime": timestamp,
            api.update_time_field: timestamp,
            "expirationDateTime": _format_timestamp(self.expires_at),
            "errors": [],
            api.next_link_field: next_link if end < document_count else None,
            "tasks": counts | {api.items_field: items},
        }
        self.is_fetched |= end >= document_count
        return encode_json({name: value for name, value in job.items() if value is not None})


class AzureJobStore:
    """Stores finished jobs by id. Its methods are only called on the event loop."""

    def __init__(self) -> None:
        self._jobs: dict[str, AzureJob] = {}

    def add(self, body: bytes) -> AzureJob:
        """Store a job. If the store is full, evict the oldest jobs whose results were fetched."""
        self.remove_expired()
        total_bytes = len(body) + sum(len(job.body) for job in self._jobs.values())
        fetched_jobs = iter([job for job in self._jobs.values() if job.is_fetched])
        while self._jobs and (
            len(self._jobs) >= MAX_AZURE_JOBS or total_bytes > MAX_AZURE_JOB_BYTES
        ):
            if (oldest := next(fetched_jobs, None)) is None:
                raise create_overload_error(
                    "it is full of jobs whose results nobody has fetched", 30
                )
            total_bytes -= len(self._jobs.pop(oldest.id).body)
        job = AzureJob(str(uuid.uuid4()), body, datetime.now(UTC))
        self._jobs[job.id] = job
        return job

    def get(self, job_id: str) -> AzureJob:
        if job_id not in self._jobs:
            raise HTTPError(404, "The server has no such job, or it has expired. Send it again.")
        return self._jobs[job_id]

    def remove_expired(self) -> None:
        now = datetime.now(UTC)
        self._jobs = {job.id: job for job in self._jobs.values() if job.expires_at > now}


def _format_timestamp(timestamp: datetime) -> str:
    return timestamp.strftime("%Y-%m-%dT%H:%M:%SZ")


_create_json_response = partial(Response, media_type="application/json")


def add_azure_routes(
    router: APIRouter,
    service: Service,
    jobs: AzureJobStore,
    auth_dependencies: Sequence[params.Depends],
) -> None:
    """Add Azure's sentiment routes to `router`. They accept any `api-version`."""
    parser = _AzureQueryParser(service.model, service.limits)

    @router.post("/language/:analyze-text", dependencies=auth_dependencies)
    async def analyze_text(request: Request) -> Response:
        return _create_json_response(
            await service.handle_query(
                request, partial(parser.parse_analysis, _parse_query_string(request, ResultQuery))
            )
        )

    @router.post("/text/analytics/v3.1/sentiment", dependencies=auth_dependencies)
    async def analyze_v3_1(request: Request) -> Response:
        parse_query = partial(
            parser.parse_v3,
            _parse_query_string(request, ResultQuery),
            _parse_query_string(request, Parameters),
        )
        return _create_json_response(await service.handle_query(request, parse_query))

    @router.post("/text/analytics/v3.0/sentiment", dependencies=auth_dependencies)
    async def analyze_v3_0(request: Request) -> Response:
        parse_query = partial(
            parser.parse_v3, _parse_query_string(request, ResultQuery), Parameters()
        )
        return _create_json_response(await service.handle_query(request, parse_query))

    async def submit_job(api: JobApi, request: Request) -> Response:
        body = await service.handle_query(request, partial(parser.parse_job, api.request_schema))
        return _create_accepted_response(request, api, jobs.add(body))

    async def get_job(api: JobApi, name: str, request: Request) -> Response:
        job, result_query = jobs.get(name), _parse_query_string(request, ResultQuery)
        url = _build_job_url(request, api, job)
        return _create_json_response(
            await asyncio.to_thread(job.serialize_page, api, result_query, url)
        )

    for api in (LANGUAGE_JOB_API, _V3_JOB_API):
        router.post(api.submit_path, dependencies=auth_dependencies)(partial(submit_job, api))
        router.get(api.jobs_path + "/{name}", dependencies=auth_dependencies)(partial(get_job, api))

    @router.post(LANGUAGE_JOB_API.jobs_path + "/{name}:cancel", dependencies=auth_dependencies)
    async def cancel_job(name: str, request: Request) -> Response:
        return _create_accepted_response(request, LANGUAGE_JOB_API, jobs.get(name))

    async def reject_unknown_route() -> None:
        raise HTTPError(404, "Of Azure's API, Regard answers the sentiment routes alone.")

    for prefix in AZURE_PATH_PREFIXES:
        router.add_api_route(prefix + "{rest:path}", reject_unknown_route, methods=["GET", "POST"])


def _parse_query_string[SchemaT: (Parameters, ResultQuery)](
    request: Request, schema: type[SchemaT]
) -> SchemaT:
    try:
        return validate_body(dict(request.query_params), schema)
    except HTTPError as error:
        raise HTTPError(400, str(error), code="InvalidParameterValue") from None


def _create_accepted_response(request: Request, api: JobApi, job: AzureJob) -> Response:
    return Response(
        status_code=202, headers={"Operation-Location": str(_build_job_url(request, api, job))}
    )


def _build_job_url(request: Request, api: JobApi, job: AzureJob) -> URL:
    """Build the absolute URL of `job` as the client reaches it, possibly through a proxy.

    The X-Forwarded headers need no trust, because the URL is only returned to their sender.
    """

    def get_forwarded_header(name: str, default: str) -> str:
        return request.headers.get(f"x-forwarded-{name}", default).partition(",")[0].strip()

    url = request.url
    return url.replace(
        scheme=get_forwarded_header("proto", url.scheme),
        netloc=get_forwarded_header("host", url.netloc),
        path=f"{get_forwarded_header('prefix', '').rstrip('/')}{api.jobs_path}/{job.id}",
    )
