"""The public API: its routes, their OpenAPI document, and their JSON wire format."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, params
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from regard._core.errors import InputError
from regard._core.types import (
    MAX_TARGETS,
    MAX_TEXT_LENGTH,
    TEXT_LABELS,
    Extraction,
    Mention,
    Span,
    TopicExample,
)
from regard._inference.codebook import merge_topic_names
from regard._inference.model import Model
from regard._inference.topics import TopicTerms, check_topics
from regard._io.topic_examples import read_topic_examples
from regard._server.limits import (
    BODY_TIMEOUT_SECONDS,
    MAX_MENTION_CHARACTERS,
    MAX_MENTIONS,
    MEGABYTE,
    HTTPError,
    Limits,
)
from regard._server.offsets import Utf16Offsets
from regard._server.request_body import validate_body
from regard._server.schemas import (
    MAX_TOPIC_EXAMPLES,
    TOPIC_EXAMPLES_RULE,
    TOPICS_RULE,
    Answer,
    Document,
    Health,
    OpinionAnswer,
    OpinionQuestion,
    Problem,
    Question,
)
from regard._server.service import (
    Query,
    Service,
    check_document_count,
    encode_json,
    require_opinion_model,
)
from regard._text.matching import TextIndex
from regard._version import __version__

_SCHEMA_PREFIX = "#/components/schemas/"


def add_api_routes(
    router: APIRouter, service: Service, auth_dependencies: Sequence[params.Depends]
) -> None:
    """Add /v1/predict, /v1/extract, /health and /metrics to `router`."""
    limits = service.limits
    auth_responses = _describe_errors(
        {401: "The API key is missing or wrong."} if auth_dependencies else {}
    )
    error_responses = _describe_errors(
        {
            400: "The body is not JSON.",
            408: f"The body did not arrive within {BODY_TIMEOUT_SECONDS} seconds.",
            413: f"The body is over {limits.max_body_bytes / MEGABYTE:g} MB.",
            415: "The body is compressed, or its content type is not application/json.",
            422: f"The body has the wrong shape or over {limits.max_documents:,} documents, or its "
            f"targets name over {MAX_MENTIONS:,} mentions.",
            503: "The queue is full.",
        }
    )
    error_responses[503]["headers"] = {
        "Retry-After": {"description": "Seconds.", "required": True, "schema": {"type": "integer"}}
    }
    # These routes read their own bodies, because FastAPI would buffer one before any limit check.
    add_post_route = partial(
        router.post, dependencies=auth_dependencies, responses=auth_responses | error_responses
    )

    @add_post_route(
        "/v1/predict",
        operation_id="predict",
        response_model=Answer,
        openapi_extra=_describe_request_body("Question"),
    )
    async def predict(request: Request) -> Response:
        """Predict the sentiment of each document towards its targets."""
        body = await service.handle_query(
            request, partial(_parse_predict_request, service.model, limits)
        )
        return Response(body, media_type="application/json")

    @add_post_route(
        "/v1/extract",
        operation_id="extract",
        response_model=OpinionAnswer,
        openapi_extra=_describe_request_body("OpinionQuestion"),
        include_in_schema=service.model.finds_opinions,
    )
    async def extract(request: Request) -> Response:
        """Extract each document's opinions, with their phrases and topics, and its label."""
        body = await service.handle_query(
            request, partial(_parse_extract_request, service.model, limits)
        )
        return Response(body, media_type="application/json")

    @router.get("/health", operation_id="health", summary="Health")
    async def get_health() -> Health:
        """Responds whenever the model is loaded, even if the queues are full."""
        return Health(status="ok", version=__version__)

    @router.get(
        "/metrics",
        operation_id="metrics",
        summary="Metrics",
        dependencies=auth_dependencies,
        response_class=PlainTextResponse,
        responses=auth_responses,
    )
    async def get_metrics() -> Response:
        """Counters in Prometheus's text format."""
        text = generate_latest(service.metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")


def complete_openapi(app: FastAPI, service: Service) -> None:
    """Add the request schemas to the OpenAPI document, adjusted to the model and the limits."""
    request_schemas: list[type[BaseModel]] = [Question]
    request_schemas += [OpinionQuestion] if service.model.finds_opinions else []
    schemas = models_json_schema(
        [(Problem, "validation"), *((schema, "validation") for schema in request_schemas)],
        ref_template=_SCHEMA_PREFIX + "{model}",
    )[1]["$defs"]
    for request_schema in request_schemas:
        schemas[request_schema.__name__]["properties"]["documents"]["maxItems"] = (
            service.limits.max_documents
        )
    if not service.model.finds_targets:
        document = schemas["Document"]
        document["required"].append("targets")
        document["properties"]["targets"] = document["properties"]["targets"]["anyOf"][0]
    openapi = app.openapi()
    _add_result_constraints(openapi["components"]["schemas"])
    openapi["components"]["schemas"].update(schemas)
    app.openapi = lambda: openapi  # type: ignore[method-assign]


def _add_result_constraints(schemas: dict[str, Any]) -> None:
    """Add the value ranges that the annotations of the result dataclasses do not express."""
    for name in schemas.keys() & {"Mention", "Opinion", "Extraction"}:
        properties = schemas[name]["properties"]
        properties["confidence"]["anyOf"][0].update(minimum=0, maximum=1)
        if name == "Extraction":
            properties["label"]["anyOf"][0]["enum"] = list(TEXT_LABELS)
            schemas[name]["required"].remove("topic")
    for name in schemas.keys() & {"Answer", "OpinionAnswer"}:
        schemas[name]["required"].remove("ids")


def _describe_errors(causes: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    content = _describe_json_content("Problem")
    return {status: {"description": cause, "content": content} for status, cause in causes.items()}


def _describe_request_body(schema: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": _describe_json_content(schema)}}


def _describe_json_content(schema: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _SCHEMA_PREFIX + schema}}}


def _parse_predict_request(model: Model, limits: Limits, payload: object) -> Query:
    check_document_count(payload, limits)
    return _build_query(model, validate_body(payload, Question))


def _parse_extract_request(model: Model, limits: Limits, payload: object) -> Query:
    require_opinion_model(model)
    check_document_count(payload, limits)
    request_body = validate_body(payload, OpinionQuestion)
    try:
        topics = None if request_body.topics is None else check_topics(request_body.topics)
    except InputError:  # Its message quotes the topic.
        raise HTTPError(422, f"topics {TOPICS_RULE}.") from None
    return replace(
        _build_query(model, request_body),
        opinions=True,
        topics=topics,
        topic_examples=_parse_topic_examples(request_body, topics or ()),
    )


def _parse_topic_examples(
    request_body: OpinionQuestion, topics: TopicTerms
) -> tuple[TopicExample, ...] | None:
    """Validate the examples here, because an error in the queue would fail its whole batch."""
    if request_body.topic_examples is None:
        return None
    if len(request_body.topic_examples) <= MAX_TOPIC_EXAMPLES:
        with suppress(InputError):  # Its message may quote the request.
            examples = read_topic_examples(
                [(example.text, example.topic) for example in request_body.topic_examples]
            )
            merge_topic_names(topics, examples)
            return examples
    raise HTTPError(422, f"topic_examples {TOPIC_EXAMPLES_RULE}.")


def _build_query(model: Model, request_body: Question) -> Query:
    documents = request_body.documents
    for index, document in enumerate(documents):
        if document.targets is None and not model.finds_targets:
            raise HTTPError(
                422,
                f"documents[{index}] has no targets, and this model needs targets: it was "
                "not trained to find them. Name them.",
            )
    converters = [
        Utf16Offsets(document.text or "") if request_body.offsets == "utf16" else None
        for document in documents
    ]
    ids = [document.id for document in documents]
    has_ids = any(document_id is not None for document_id in ids)
    ids_member = b',"ids":' + encode_json(ids) if has_ids else b""
    return Query(
        [document.text for document in documents],
        list(map(_convert_targets, documents, converters, strict=True)),
        lambda predictions: (
            b'{"results":[%b]%b}'
            % (b",".join(map(_serialize_result, predictions, converters, strict=True)), ids_member)
        ),
        len(documents),
        check_size=partial(_check_mention_limits, documents),
    )


def _check_mention_limits(documents: Iterable[Document]) -> None:
    """Reject `documents` if their targets match too many mentions, before any is allocated."""
    character_count = 0
    spans = (span for document in documents for span in _estimate_spans(document))
    for mention_count, (start, end) in enumerate(spans, 1):
        character_count += end - start
        if mention_count > MAX_MENTIONS or character_count > MAX_MENTION_CHARACTERS:
            raise HTTPError(
                422,
                f"The targets name more than {MAX_MENTIONS:,} mentions, or more than "
                f"{MAX_MENTION_CHARACTERS:,} characters. Split the request up.",
            )


def _estimate_spans(document: Document) -> Iterator[Span]:
    """Estimate the spans that the targets match. A target without a match yields an empty span."""
    text, targets = document.text or "", document.targets or []
    if len(text) > MAX_TEXT_LENGTH or len(targets) > MAX_TARGETS:
        text = ""
    text_index = TextIndex(text)
    for target in targets:
        if isinstance(target, tuple):
            start, end = target[-2:]
            yield (start, end) if 0 <= start < end <= 2 * len(text) else (0, 0)
        else:
            yield from text_index.find_mentions(target or "") or [(0, 0)]


def _convert_targets(document: Document, converter: Utf16Offsets | None) -> list[Any] | None:
    if converter is None or document.targets is None:
        return document.targets
    return [
        (*target[:-2], converter.to_code_points(target[-2]), converter.to_code_points(target[-1]))
        if isinstance(target, tuple)
        else target
        for target in document.targets
    ]


def _serialize_result(
    prediction: list[Mention] | Extraction, converter: Utf16Offsets | None
) -> bytes:
    result = (
        prediction.to_dict()
        if isinstance(prediction, Extraction)
        else [mention.to_dict() for mention in prediction]
    )
    if converter is not None:
        for fields in result["opinions"] if isinstance(result, dict) else result:
            for name in ("start", "end", "phrase_start", "phrase_end"):
                if fields.get(name) is not None:
                    fields[name] = converter.to_units(fields[name])
    return encode_json(result)
