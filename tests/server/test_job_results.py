"""Corrected downloads in each format, without a browser."""

import tempfile

import pytest

from regard._io.tables.reader import open_table
from regard._io.tables.writer import write_table
from regard._server.opinion_store import Correction
from regard._server.upload_form import UploadOptions
from regard._server.uploads import UploadJobStore

COLUMNS = ["id", "price", "text"]
ROWS = [["007", 1.5, "=The soup was awful."], ["008", None, ""], ["009", 2.5, "Great wine 🍷"]]


def read_rows(path):
    with open_table(path) as table:
        return [dict(zip(table.columns, row.values, strict=True)) for row in table]


@pytest.mark.parametrize("extension", [".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"])
def test_a_correction_changes_only_its_own_cell(model, tmp_path, monkeypatch, extension):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    jobs = UploadJobStore(model)
    try:
        _, job = jobs.add(f"a{extension}")
        write_table(job.source_path, COLUMNS, ROWS)
        job.create_attempt(model, UploadOptions())()
        results = job.finished_attempt.results
        expected_rows = read_rows(results.export_results())
        [opinion], _ = results.store.search_opinions(None, None, "wine", 0)
        assert results.store.apply_correction(Correction("Cellar", None), [opinion.id], None) == 1
        results.refresh_corrections()
        expected_rows[-1]["topic"] = "Cellar"
        assert read_rows(results.export_results()) == expected_rows
        report_path = results.export_report(job.attempt.report_options, ".html")
        assert "Cellar" in report_path.read_text("utf-8")
    finally:
        jobs.close()
