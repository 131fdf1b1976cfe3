"""Read, parse and validate request bodies within limits. Errors never quote a value."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from typing import Any, NoReturn

from fastapi import Request
from pydantic import ValidationError

from regard._server.limits import BODY_TIMEOUT_SECONDS, MEGABYTE, HTTPError
from regard._server.schemas import TOPIC_EXAMPLES_RULE, TOPICS_RULE, RequestBody

_MEDIA_TYPE_ALIASES = {"text/json": "application/json"}  # Azure's specification lists both.
_FIELD_NAME = re.compile(r"[_$@]?\w{1,64}")


def check_body_headers(request: Request, media_type: str, max_bytes: int) -> int:
    """Check the body's type, encoding and size. Return Content-Length, or 0 for a chunked body."""
    headers = request.headers
    content_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    content_type = _MEDIA_TYPE_ALIASES.get(content_type, content_type)
    if content_type != media_type or headers.get("content-encoding", "identity") != "identity":
        raise HTTPError(415, f'Send the body uncompressed, with "Content-Type: {media_type}".')
    size = int(headers.get("content-length", 0))
    if size > max_bytes:
        raise _create_size_error(max_bytes)
    return size


async def stream_body(
    request: Request, on_chunk: Callable[[bytes], object], max_bytes: int, timeout_seconds: float
) -> None:
    """Pass each chunk of the body to `on_chunk`, within `max_bytes` and `timeout_seconds`."""
    size = 0
    try:
        async with asyncio.timeout(timeout_seconds):
            async for chunk in request.stream():
                size += len(chunk)
                if size > max_bytes:
                    raise _create_size_error(max_bytes)
                if chunk:
                    on_chunk(chunk)
    except TimeoutError:
        raise HTTPError(
            408,
            f"The body did not arrive within {timeout_seconds} seconds. Send less at a time.",
            {"Connection": "close"},
        ) from None


async def read_body(
    request: Request, max_bytes: int, on_growth: Callable[[int], None] = lambda _: None
) -> bytearray:
    """Read the whole body. `on_growth` receives each new size, and may raise `HTTPError`."""
    body = bytearray()

    def append_chunk(chunk: bytes) -> None:
        on_growth(len(body) + len(chunk))
        body.extend(chunk)

    await stream_body(request, append_chunk, max_bytes, BODY_TIMEOUT_SECONDS)
    return body


@contextmanager
def watch_disconnect(request: Request) -> Iterator[asyncio.Future[None]]:
    """Yield a future that completes when the client disconnects. Read the body first."""

    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    disconnected = asyncio.create_task(wait_for_disconnect())
    try:
        yield disconnected
    finally:
        disconnected.cancel()


def parse_json(body: bytes | bytearray) -> object:
    # Pydantic's parser rejects lone surrogates, which JavaScript's `slice` often produces.
    try:
        return json.loads(body, parse_constant=_reject_constant)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}: line {error.lineno}, column {error.colno}"
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError:
        cause = "it has NaN, Infinity or an endless number; write null for a missing value"
    raise HTTPError(400, f"The body is not valid JSON ({cause}).")


def validate_body[BodyT: RequestBody](value: object, schema: type[BodyT]) -> BodyT:
    """Validate `value` against `schema`, or raise a 422 that names the first invalid field."""
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
    path, cause = list(first_error["loc"]), f"is wrong ({first_error['msg'].lower()})"
    if first_error["type"] == "extra_forbidden":
        raise _create_body_error(schema, path[:-1], _describe_unknown_field(value, path))
    if first_error["type"] == "missing" and "targets" not in path:
        cause = "is missing"
    elif first_error["type"] in ("model_type", "string_unicode"):
        cause = "must be an object with the known fields"
    if "targets" in path[:-1]:
        path = path[: path.index("targets") + 2]
        cause = "must be a string, [start, end] or [string, start, end]"
    if "id" in path[:-1]:  # The last key is a member of the union.
        path, cause = path[:-1], "must be a string or an integer"
    if path[:1] == ["topics"]:
        path, cause = path[:1], TOPICS_RULE
    if path[:1] == ["topic_examples"]:
        path, cause = path[:1], TOPIC_EXAMPLES_RULE
    raise _create_body_error(schema, path, cause)


def _describe_unknown_field(body: Any, path: list[int | str]) -> str:
    """Name the field at `path`, or give its position if the name may be a customer's text."""
    name = str(path[-1])
    if _FIELD_NAME.fullmatch(name):
        return f'has an unknown field, "{name}"'
    position = list(reduce(getitem, path[:-1], body)).index(name) + 1
    return f"has an unknown field at position {position}"


def _create_body_error(schema: type[RequestBody], path: list[int | str], cause: str) -> HTTPError:
    location = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return HTTPError(422, f"{location[1:] or 'The body'} {cause}. {schema.error_hint}")


def _reject_constant(_: str) -> NoReturn:
    raise ValueError


def _create_size_error(max_bytes: int) -> HTTPError:
    return HTTPError(
        413, f"The body is over this server's limit of {max_bytes / MEGABYTE:g} MB. Split it up."
    )
