import tempfile

import pytest
from pydantic import ValidationError

from regard._core.errors import Hint, Message, Option
from regard._server import uploads
from regard._server.limits import MAX_UPLOAD_JOBS, HTTPError
from regard._server.upload_form import UploadOptions, format_for_page, get_suggested_fields

UPLOAD_HEADERS = {"Content-Type": "application/octet-stream"}


@pytest.fixture
def jobs(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    jobs = uploads.UploadJobStore(model)
    yield jobs
    jobs.close()
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("state", ["running", "done", "failed"])
def test_an_upload_over_the_limit_is_refused_and_deletes_nothing(jobs, state):
    added_jobs = [jobs.add("a.csv") for _ in range(MAX_UPLOAD_JOBS)]
    for _, job in added_jobs:
        job.status.state = state
    with pytest.raises(HTTPError, match="already holds 8 files"):
        jobs.add("a.csv")
    assert all(jobs.get(job_id).source_path.parent.exists() for job_id, _ in added_jobs)
    jobs.remove(added_jobs[0][0])
    assert jobs.add("a.csv")[1].source_path.parent.exists()


def test_a_killed_server_leaves_no_files(start_server):
    server = start_server()
    server.client.post("/page/jobs?name=a.csv", content="text\nBad soup.", headers=UPLOAD_HEADERS)
    assert server.get_job_directories()
    server.process.kill()
    server.wait_until(lambda: not any(server.temporary_directory.iterdir()))


def test_start_up_deletes_the_files_of_dead_servers_only(jobs, model, tmp_path):
    _, running_job = jobs.add("a.csv")
    orphaned_directory = tmp_path / "regard-server-orphaned"
    (orphaned_directory / "job-1").mkdir(parents=True)
    (orphaned_directory / "lock").touch()
    uploads.UploadJobStore(model).close()
    assert (orphaned_directory.exists(), running_job.source_path.parent.exists()) == (False, True)


def test_only_the_last_two_results_stay_on_disk(jobs, model):
    _, job = jobs.add("a.csv")
    job.source_path.write_text("text\nThe soup was wonderful, and the bread was stale.\n")
    for targets in (["soup"], ["bread"], ["soup", "bread"]):
        job.create_attempt(model, UploadOptions(targets=targets))()
    assert len(list(job.source_path.parent.glob("*/original.csv"))) == 2


def test_progress_is_reported_within_a_small_file(jobs, model):
    _, job = jobs.add("a.csv")
    job.source_path.write_text("text\n" + "Fine soup.\n" * 200)
    run_attempt, reported_rows = job.create_attempt(model, UploadOptions()), []
    job.attempt.report_progress = lambda completed_rows, total_rows: reported_rows.append(
        completed_rows
    )
    run_attempt()
    assert reported_rows == [0, *range(0, 200, 32), 200]


@pytest.mark.parametrize(
    ("content", "expected_text", "expected_fields"),
    [
        (
            t"Give one to {Option('text_column')}.",
            " Give one to the field “Text columns”.",
            ["text_column"],
        ),
        (Hint(t"{Option('excerpts')} keeps less."), "", []),
        (
            Hint(t"Give {Option('target_column')} or {Option('targets')}."),
            " Name them in the field “Targets”.",
            ["targets"],
        ),
    ],
)
def test_messages_name_fields_and_not_flags(content, expected_text, expected_fields):
    message = Message(t"No '--sheet'. {content}")
    assert format_for_page(message) == f"No '--sheet'.{expected_text}"
    assert get_suggested_fields(message) == expected_fields


def test_form_rejects_paths():
    for values in ({"topics": "topics.txt"}, {"watchlist": "names.txt"}, {"results": "out.csv"}):
        with pytest.raises(ValidationError):
            UploadOptions(**values)


def test_a_file_field_is_never_read_as_a_path(jobs, model):
    _, job = jobs.add("a.csv")
    with pytest.raises(HTTPError, match="No file was uploaded for topic_examples"):
        job.create_attempt(model, UploadOptions(topic_examples="examples.csv"))


def test_finished_jobs_expire(jobs, monkeypatch):
    (_, active), (_, finished) = jobs.add("a.csv"), jobs.add("a.csv")
    finished.status.state = "done"
    jobs.remove_expired()
    assert finished.source_path.parent.exists()
    monkeypatch.setattr(uploads, "JOB_RETENTION_SECONDS", -1)
    jobs.remove_expired()
    assert (active.source_path.parent.exists(), finished.source_path.parent.exists()) == (
        True,
        False,
    )


@pytest.mark.parametrize("name", ["../../up.csv", "", "..", "a\0\r\n.csv", "𠮷" * 300 + ".CSV.gz"])
def test_file_name_cannot_escape_the_job_directory(jobs, model, tmp_path, name):
    _, job = jobs.add(name)
    job.source_path.write_text("text,target\nThe soup was wonderful.,soup\n")
    job.create_attempt(model, UploadOptions())()
    assert job.source_path.resolve().parents[2] == tmp_path.resolve()
    assert (job.status.counts.prediction_count, job.status.has_report) == (1, True)


def test_oversized_upload_leaves_no_files(strict_server):
    initial_paths = strict_server.get_job_directories()
    chunks = iter([b"x" * 2**16] * 20)
    response = strict_server.client.post(
        "/page/jobs?name=a.csv", content=chunks, headers=UPLOAD_HEADERS
    )
    assert response.status_code == 413
    assert strict_server.get_job_directories() == initial_paths
