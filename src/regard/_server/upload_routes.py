"""The page's routes that upload, poll, restart and download jobs. `name` is the secret job id."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response, params
from fastapi.responses import FileResponse, PlainTextResponse

from regard._core.errors import RegardError
from regard._server.limits import MEGABYTE, UPLOAD_TIMEOUT_SECONDS, HTTPError
from regard._server.request_body import (
    check_body_headers,
    parse_json,
    read_body,
    stream_body,
    validate_body,
)
from regard._server.schemas import RequestBody
from regard._server.service import encode_json
from regard._server.upload_attempt import Attempt
from regard._server.upload_form import FORM_FIELDS, FileField, UploadOptions
from regard._server.uploads import UploadJob, UploadJobStore

type _Download = Literal["results", "report", "summary"]

# The report has its own policy. The sandbox gives it an opaque origin, so that its script cannot
# read the API key from the page's session storage.
_REPORT_POLICY = "sandbox allow-scripts allow-modals allow-downloads; frame-ancestors 'none'"
_RESULTS_UNAVAILABLE_MESSAGE = (
    "The server no longer has these results, or is still working on them. "
    "Go back to Regard's page, and upload the file again if need be."
)


def add_job_routes(
    router: APIRouter,
    jobs: UploadJobStore,
    max_upload_bytes: int,
    auth_dependencies: Sequence[params.Depends],
) -> None:
    async def save_body(request: Request, path: Path) -> None:
        with path.open("wb") as file:
            await stream_body(request, file.write, max_upload_bytes, UPLOAD_TIMEOUT_SECONDS)

    @router.post("/page/jobs", dependencies=auth_dependencies)
    async def upload_file(request: Request) -> Response:
        check_body_headers(request, "application/octet-stream", max_upload_bytes)
        with _convert_storage_errors():
            name, job = jobs.add(request.query_params.get("name", ""))
            try:
                await save_body(request, job.source_path)
            except BaseException:
                jobs.remove(name)
                raise
        jobs.start(job, UploadOptions())
        return _create_status_response(name, job)

    @router.post("/page/jobs/{name}/files/{field}", dependencies=auth_dependencies)
    async def upload_attachment(name: str, field: FileField, request: Request) -> None:
        check_body_headers(request, "application/octet-stream", max_upload_bytes)
        job = jobs.get(name)
        with _convert_storage_errors():
            attachment = job.create_attachment(request.query_params.get("name", ""))
            await save_body(request, attachment.path)
        job.pending_attachments[field] = attachment

    @router.post("/page/jobs/{name}/start", dependencies=auth_dependencies)
    async def restart_job(name: str, request: Request) -> Response:
        options = await read_json_body(request, UploadOptions)
        jobs.start(job := jobs.get(name), options)
        return _create_status_response(name, job)

    @router.post("/page/jobs/{name}/cancel", dependencies=auth_dependencies)
    async def cancel_job(name: str) -> Response:
        (job := jobs.get(name)).cancel_attempt()
        return _create_status_response(name, job)

    @router.post("/page/jobs/{name}/restore", dependencies=auth_dependencies)
    async def restore_job(name: str) -> Response:
        (job := jobs.get(name)).restore_previous_results()
        return _create_status_response(name, job)

    @router.get("/page/jobs/{name}", dependencies=auth_dependencies)
    async def get_job_status(name: str) -> Response:
        return _create_status_response(name, jobs.get(name))

    @router.delete("/page/jobs/{name}", dependencies=auth_dependencies, status_code=204)
    async def remove_job(name: str) -> None:
        jobs.remove(name)

    # A link cannot send the API key, so the secret job id authorizes this route.
    @router.get("/page/jobs/{name}/{download}")
    async def download_file(name: str, download: _Download) -> Response:
        try:
            attempt = jobs.get(name).finished_attempt
        except HTTPError:
            attempt = None
        if attempt is None or (download != "results" and not attempt.status.has_report):
            return PlainTextResponse(_RESULTS_UNAVAILABLE_MESSAGE, 404)
        try:
            return await asyncio.to_thread(_create_file_response, attempt, download)
        except RegardError as error:
            return PlainTextResponse(attempt.format_message(error.message), 422)


async def read_json_body[BodyT: RequestBody](request: Request, schema: type[BodyT]) -> BodyT:
    check_body_headers(request, "application/json", MEGABYTE)
    return validate_body(parse_json(await read_body(request, MEGABYTE)), schema)


@contextmanager
def _convert_storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HTTPError(507, f"The server cannot store the file: {error.strerror}.") from None


def _create_file_response(attempt: Attempt, download: _Download) -> Response:
    results = attempt.results
    assert results is not None
    if download == "report":
        path = results.export_report(attempt.report_options, ".html")
        headers = {"Content-Security-Policy": _REPORT_POLICY}
        return FileResponse(path, media_type="text/html", headers=headers)
    if download == "summary":
        path = results.export_report(attempt.report_options, ".md")
    else:
        path = results.export_results()
    file_name = f"{results.stem}-{download}{path.suffix}"
    return FileResponse(path, media_type="application/octet-stream", filename=file_name)


def _create_status_response(job_id: str, job: UploadJob) -> Response:
    payload = asdict(job.status) | {
        "job_id": job_id,
        "options": job.attempt.options.model_dump(),
        "fields": FORM_FIELDS,
        "can_restore": job.can_restore,
        "results": None,
    }
    if (attempt := job.finished_attempt) and attempt.results:
        payload["results"] = {
            "id": attempt.results.id,
            "options": attempt.options.model_dump(),
            "has_report": attempt.status.has_report,
            "correction_count": attempt.results.correction_count,
        }
    return Response(encode_json(payload), media_type="application/json")
