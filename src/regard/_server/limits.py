"""The server's resource limits, and the error that rejects a request."""

from dataclasses import dataclass

MEGABYTE = 2**20

MAX_SMALL_REQUEST_BYTES = 4096
MAX_SMALL_REQUEST_TARGETS = 32
"""A request within both limits is small: it is batched, and never waits for a large request."""

MAX_MENTIONS = 100_000
MAX_MENTION_CHARACTERS = 10_000_000
"""Limits on what a request's targets match. A short request could otherwise use gigabytes."""

MAX_HEADER_BYTES = 65_536
BODY_TIMEOUT_SECONDS = 60
UPLOAD_TIMEOUT_SECONDS = 600

MAX_UPLOAD_JOBS = 8
JOB_RETENTION_SECONDS = 3600
"""How many uploaded files are kept, and for how long after their last use."""

AZURE_JOB_RETENTION_SECONDS = 24 * 3600
MAX_AZURE_SENTENCES = 100_000
MAX_AZURE_TASKS = 10
MAX_AZURE_JOB_CHARACTERS = 125_000
MAX_AZURE_JOBS = 1000
MAX_AZURE_JOB_BYTES = 64 * MEGABYTE
"""The maximum number and total size of stored Azure job results."""


@dataclass(frozen=True)
class Limits:
    """The limits that an operator can set."""

    max_body_bytes: int = 8 * MEGABYTE
    max_documents: int = 1000
    max_queue_size: int = 256
    max_upload_bytes: int = 100 * MEGABYTE


class HTTPError(Exception):
    """An error response. `message` must never quote a value. `code` is Azure's error code."""

    def __init__(
        self,
        status: int,
        message: str,
        headers: dict[str, str] | None = None,
        *,
        code: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers
        self.code = code


def create_overload_error(cause: str, retry_seconds: int) -> HTTPError:
    """Create a 503 error with a Retry-After header."""
    return HTTPError(
        503, f"The server is busy: {cause}. Try again shortly.", {"Retry-After": str(retry_seconds)}
    )
