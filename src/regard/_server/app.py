"""Create the FastAPI application, open its socket, and run it under Uvicorn."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from regard._core.console import log
from regard._core.errors import InputError, Option
from regard._inference.model import Model
from regard._server.api import add_api_routes, complete_openapi
from regard._server.auth import require_api_key, require_azure_api_key
from regard._server.azure_api import AzureJobStore, add_azure_routes
from regard._server.correction_routes import add_correction_routes
from regard._server.limits import MAX_HEADER_BYTES, Limits
from regard._server.middleware import ResponseMiddleware
from regard._server.page import add_text_routes
from regard._server.service import Service
from regard._server.upload_routes import add_job_routes
from regard._server.uploads import UploadJobStore
from regard._version import __version__


def create_app(model: Model, thread_count: int, limits: Limits, api_key: str | None) -> FastAPI:
    """Create the application that serves the API, Azure's API and the web page.

    Args:
        model: A model from `load_shared_model`.
        thread_count: The number of threads that run batches of small requests.
        limits: The limits on requests, queues and uploads.
        api_key: The key that clients must send, or None to disable authentication.

    Returns:
        The ASGI application.
    """
    service = Service(model, thread_count, limits)
    upload_jobs, azure_jobs = UploadJobStore(model), AzureJobStore()

    async def remove_expired_jobs() -> None:
        while True:
            await asyncio.sleep(60)
            upload_jobs.remove_expired()
            azure_jobs.remove_expired()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        cleanup_task = asyncio.create_task(remove_expired_jobs())
        try:
            yield
        finally:
            cleanup_task.cancel()
            upload_jobs.close()

    # FastAPI's two documentation pages are disabled, because they load scripts from a CDN.
    app = FastAPI(
        title="Regard",
        summary="Tells how a text regards each thing that it mentions.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(ResponseMiddleware, metrics=service.metrics)
    auth_dependencies = [] if api_key is None else [Depends(require_api_key(api_key))]
    azure_auth_dependencies = [] if api_key is None else [Depends(require_azure_api_key(api_key))]
    add_api_routes(app.router, service, auth_dependencies)
    undocumented_router = APIRouter(include_in_schema=False)
    add_text_routes(undocumented_router, service, auth_dependencies)
    add_job_routes(undocumented_router, upload_jobs, limits.max_upload_bytes, auth_dependencies)
    add_correction_routes(undocumented_router, upload_jobs, auth_dependencies)
    add_azure_routes(undocumented_router, service, azure_jobs, azure_auth_dependencies)
    app.include_router(undocumented_router)
    complete_openapi(app, service)
    return app


# Longer than the usual 60-second idle timeout of load balancers, which would otherwise send
# requests on a connection that the server is closing.
_KEEP_ALIVE_SECONDS = 75


class _HeaderLimitProtocol(HttpToolsProtocol):
    """Adds a limit on header size to Uvicorn's httptools protocol, which has none."""

    _header_byte_count = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._header_byte_count += len(data)
        super().data_received(data)
        if self._header_byte_count > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_body(self, body: bytes) -> None:
        self._header_byte_count = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_byte_count = 0
        super().on_message_complete()


def open_listener(host: str, port: int) -> socket.socket:
    """Bind a TCP socket to `host` and `port`, preferring IPv4. Raise `InputError` on failure."""
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(candidates, key=lambda candidate: candidate[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise InputError(
            t"Cannot listen on {host}, port {port}: {cause}. "
            t"Choose another {Option('port')} or {Option('host')}."
        ) from error
    # Connections inherit TCP_NODELAY. Without it, a response body follows its headers by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(app: FastAPI, listener: socket.socket) -> None:
    """Serve until SIGTERM or Ctrl-C, and then finish the requests in flight."""
    # No access log: a URL can contain a file name or a secret job id.
    config = uvicorn.Config(
        app,
        http=_HeaderLimitProtocol,
        ws="none",
        access_log=False,
        log_level="error",
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    server = uvicorn.Server(config)
    # Uvicorn re-raises SIGTERM after shutdown. With this handler, the exit status is still 0.
    previous_handler = signal.signal(signal.SIGTERM, server.handle_exit)
    try:
        host, port = listener.getsockname()[:2]
        log.info(
            "Serving on http://%s:%d (Ctrl-C stops it)", f"[{host}]" if ":" in host else host, port
        )
        server.run([listener])
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
