"""The web page's static files and text form. Routes under /page are not part of the public API."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request, Response, params
from fastapi.responses import FileResponse

from regard._core.types import Mention, Opinion
from regard._inference.model import Model
from regard._inference.occlusion import explain_mention
from regard._inference.routing import get_supported_languages, select_model
from regard._inference.supported_languages import detect_language
from regard._server.limits import (
    JOB_RETENTION_SECONDS,
    MAX_UPLOAD_JOBS,
    HTTPError,
)
from regard._server.offsets import Utf16Offsets
from regard._server.request_body import (
    parse_json,
    validate_body,
)
from regard._server.schemas import RequestBody
from regard._server.service import Service, encode_json

_STATIC_DIRECTORY = Path(__file__).parent / "static"
# On Windows, `mimetypes` may map .js to text/plain, which browsers refuse to execute.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class _ExplainRequest(RequestBody):
    text: str
    start: int
    end: int
    phrase_start: int | None = None
    """Selects one of the target's opinions."""


class _LanguageRequest(RequestBody):
    text: str


def add_text_routes(
    router: APIRouter, service: Service, auth_dependencies: Sequence[params.Depends]
) -> None:
    """Add the routes of the page's static files and of its text form."""
    files = {file.name: file for file in _STATIC_DIRECTORY.iterdir() if file.suffix in _MEDIA_TYPES}
    supported_languages = get_supported_languages(service.model)

    @router.get("/page/static/{name}")
    async def get_static_file(name: str) -> Response:
        if name not in files:
            raise HTTPError(404, "Not Found")
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix])

    @router.get("/")
    async def get_page() -> Response:
        return await get_static_file("index.html")

    @router.get("/page/settings", dependencies=auth_dependencies)
    async def get_settings() -> dict[str, object]:
        return {
            "finds_targets": service.model.finds_targets,
            "finds_opinions": service.model.finds_opinions,
            "languages": supported_languages,
            "max_files": MAX_UPLOAD_JOBS,
            "max_upload_bytes": service.limits.max_upload_bytes,
            "retention_minutes": JOB_RETENTION_SECONDS // 60,
        }

    @router.post("/page/explain", dependencies=auth_dependencies)
    async def explain_words(request: Request) -> Response:
        body = await service.handle_long_request(request, partial(_explain_span, service.model))
        return Response(body, media_type="application/json")

    @router.post("/page/language", dependencies=auth_dependencies)
    async def get_language(request: Request) -> Response:
        """Detect the language for a model without opinions, whose predictions omit it."""
        body = await service.handle_long_request(request, _detect_body_language)
        return Response(body, media_type="application/json")


def _detect_body_language(body: bytearray) -> bytes:
    return encode_json(
        {"language": detect_language(validate_body(parse_json(body), _LanguageRequest).text)}
    )


def _explain_span(model: Model, body: bytearray) -> bytes:
    request_body = validate_body(parse_json(body), _ExplainRequest)
    model, converter = select_model(model, request_body.text), Utf16Offsets(request_body.text)
    span = converter.to_code_points(request_body.start), converter.to_code_points(request_body.end)
    mention: Mention | Opinion = model.predict(request_body.text, [span])[0]
    if request_body.phrase_start is not None and model.finds_opinions:
        phrase_start = converter.to_code_points(request_body.phrase_start)
        opinions = model.extract(request_body.text, [span]).opinions
        mention = next((item for item in opinions if item.phrase_start == phrase_start), mention)
    if mention.status != "ok":
        raise HTTPError(422, f"These words cannot be explained: {mention.status}.")
    words = [
        {"start": converter.to_units(start), "end": converter.to_units(end), "weight": weight}
        for start, end, weight, is_influential in explain_mention(model, request_body.text, mention)
        if is_influential
    ]
    return encode_json({"label": mention.label, "words": words})
