"""The jobs of the files that are uploaded through the web page."""

import secrets
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import get_args

from regard._inference.model import Model
from regard._server.limits import JOB_RETENTION_SECONDS, MAX_UPLOAD_JOBS, HTTPError
from regard._server.memory import trim_heap
from regard._server.schemas import RequestBody
from regard._server.upload_attempt import Attachment, Attempt, JobStatus
from regard._server.upload_form import FileField, sanitize_file_name
from regard._server.upload_storage import ScopedDirectory, UploadStorage


class UploadJob:
    """An uploaded file, the latest attempt to analyze it, and the results before that attempt."""

    def __init__(self, directory: Path, name: str) -> None:
        self.last_used_at = time.monotonic()
        self.source_path = directory / sanitize_file_name(name)
        self.attempt = Attempt(self.source_path)
        self.pending_attachments: dict[str, Attachment] = {}
        """The files that were uploaded for the next attempt, by `FileField`."""
        self._last_ended: Attempt | None = None
        """The attempt to which cancelling returns."""
        self._previous: Attempt | None = None
        """The last earlier attempt that has results."""
        self._is_discarded = False

    @property
    def status(self) -> JobStatus:
        return self.attempt.status

    @property
    def is_active(self) -> bool:
        return self.status.state not in ("done", "failed")

    @property
    def finished_attempt(self) -> Attempt | None:
        """The attempt whose results are served. It changes only when a later one succeeds."""
        return self.attempt if self.status.state == "done" else self._previous

    @property
    def can_restore(self) -> bool:
        return not self.is_active and self._previous not in (None, self.attempt)

    def create_attachment(self, name: str) -> Attachment:
        directory, name = ScopedDirectory(self.source_path.parent), sanitize_file_name(name)
        # The report names the compared files by their names, so those must differ.
        is_duplicate = name.casefold() == self.source_path.name.casefold()
        return Attachment(directory, directory.path / f"{'earlier ' * is_duplicate}{name}")

    def create_attempt(self, model: Model, options: RequestBody) -> Callable[[], None]:
        """Cancel any running attempt, and return the function that runs a new one."""
        attempt = Attempt(self.source_path, options, self._select_attachments(options))
        attempt.status = JobStatus("waiting", sheets=self.status.sheets)
        if not self.is_active:
            self._last_ended = self.attempt
        # A mistyped target gives results without a report, which must not displace better ones.
        if self.status.state == "done" and (self.status.has_report or self._previous is None):
            self._previous = self.attempt
        if self._previous is not None and attempt.has_same_analysis(self._previous):
            attempt.results = self._previous.results
            attempt.status = replace(
                deepcopy(self._previous.status),
                state="waiting",
                message="",
                error_field=None,
                has_report=False,
            )
        self.attempt.cancel_event.set()
        self.attempt, self.pending_attachments = attempt, {}

        def run_attempt() -> None:
            attempt.run(model)
            trim_heap()
            self.last_used_at = time.monotonic()
            if self._is_discarded:  # Delete files that were written before the attempt stopped.
                self.discard()

        return run_attempt

    def cancel_attempt(self) -> None:
        """Stop the running attempt, if any, and return to the state before it."""
        if self.is_active:
            self.attempt.cancel_event.set()
            status = replace(self.status, state="failed", message="The analysis was cancelled.")
            self.attempt = self._last_ended or replace(self.attempt, status=status, results=None)

    def restore_previous_results(self) -> None:
        """Return to the previous results. Calling this again returns to the later ones."""
        if self._previous is not None and self.can_restore:
            later, self.attempt = self.attempt, self._previous
            if later.status.state == "done":
                self._previous = later

    def discard(self) -> None:
        self._is_discarded = True
        self.attempt.cancel_event.set()
        shutil.rmtree(self.source_path.parent, ignore_errors=True)

    def _select_attachments(self, options: RequestBody) -> dict[str, Attachment]:
        """Return the uploaded file of each `FileField` that has a value in `options`."""
        available = self.attempt.attachments | self.pending_attachments
        names = [name for name in get_args(FileField.__value__) if getattr(options, name)]
        if missing_names := [name for name in names if name not in available]:
            raise HTTPError(422, f"No file was uploaded for {missing_names[0]}.")
        return {name: available[name] for name in names}


class UploadJobStore:
    """Stores jobs by secret id and runs one at a time. Only the event loop calls its methods."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._jobs: dict[str, UploadJob] = {}
        self._pool = ThreadPoolExecutor(1, "regard-job")
        self._storage = UploadStorage()

    def add(self, file_name: str) -> tuple[str, UploadJob]:
        """Create a job. If the store is full, raise `HTTPError` and retain every other job."""
        self.remove_expired()
        if len(self._jobs) >= MAX_UPLOAD_JOBS:
            raise HTTPError(
                503,
                f"The server already holds {MAX_UPLOAD_JOBS} files, which is its limit. Delete one "
                f"of yours, or try again later: a file is deleted after "
                f"{JOB_RETENTION_SECONDS // 60} minutes without use.",
                {"Retry-After": "60"},
            )
        job_id = secrets.token_urlsafe(24)
        self._jobs[job_id] = UploadJob(self._storage.create_directory(), file_name)
        return job_id, self._jobs[job_id]

    def get(self, job_id: str) -> UploadJob:
        if job_id not in self._jobs:
            raise HTTPError(404, "The server no longer has this file. Upload it again.")
        self._jobs[job_id].last_used_at = time.monotonic()
        return self._jobs[job_id]

    def start(self, job: UploadJob, options: RequestBody) -> None:
        self._pool.submit(job.create_attempt(self._model, options))

    def remove(self, job_id: str) -> None:
        with suppress(KeyError):
            self._jobs.pop(job_id).discard()

    def remove_expired(self) -> None:
        for job_id, job in list(self._jobs.items()):
            if not job.is_active and time.monotonic() - job.last_used_at > JOB_RETENTION_SECONDS:
                self.remove(job_id)

    def close(self) -> None:
        for job_id in list(self._jobs):
            self.remove(job_id)
        self._pool.shutdown()
        self._storage.close()
