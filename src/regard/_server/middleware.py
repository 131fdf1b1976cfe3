"""Error responses, security headers and Prometheus metrics for every request."""

import time
import traceback

from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regard._core.console import log
from regard._server.azure_format import AZURE_PATH_PREFIXES, format_azure_error
from regard._server.limits import HTTPError
from regard._server.shared_pool import RequestCancelled

INTERNAL_ERROR_MESSAGE = "The server failed on this request. Its log says where."

_CLIENT_CLOSED_REQUEST = 499  # nginx's status for a client that disconnected before the response
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Metrics:
    """The metrics of one server. No label value comes from a client, so cardinality is bounded."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "regard_requests", "Requests that have ended.", ["route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "regard_request_seconds",
            "Time from a request's headers to its answer, for those with status 200.",
            ["route"],
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300),
            registry=registry,
        )
        self.documents = Counter("regard_documents", "Documents answered.", registry=registry)
        self.batch_sizes = Histogram(
            "regard_batch_requests",
            "Requests that shared a call to the model.",
            buckets=(1, 2, 4, 8, 16, 32),
            registry=registry,
        )
        self.queue_sizes = Gauge(
            "regard_queue_requests", "Requests waiting or running.", ["lane"], registry=registry
        )


class ResponseMiddleware:
    """ASGI middleware that adds security headers, maps errors to responses and records metrics."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, status = time.perf_counter(), _CLIENT_CLOSED_REQUEST

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except RequestCancelled, ClientDisconnect:
            pass
        except HTTPError as error:
            await _create_error_response(scope["path"], error)(scope, receive, send_with_headers)
        except Exception as error:
            log_internal_error(error)
            if status == _CLIENT_CLOSED_REQUEST:
                await _create_error_response(scope["path"], HTTPError(500, INTERNAL_ERROR_MESSAGE))(
                    scope, receive, send_with_headers
                )
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(route, status).inc()
        if status == 200:
            self._metrics.request_seconds.labels(route).observe(time.perf_counter() - start_time)
        return None


def _create_error_response(path: str, error: HTTPError) -> JSONResponse:
    if path.startswith(AZURE_PATH_PREFIXES):
        return JSONResponse(*format_azure_error(error), error.headers)
    return JSONResponse({"detail": str(error)}, error.status, error.headers)


def log_internal_error(error: Exception) -> None:
    """Log the type and traceback of `error`, but not its message, which may quote a user's text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s at:\n%s", type(error).__name__, frames.rstrip())
