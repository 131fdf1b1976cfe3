"""The results of an uploaded file, and the downloads and reports that follow its corrections."""

import codecs
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import RLock

from regard._analysis.result_rows import ResultTable
from regard._io.tables.reader import open_table
from regard._io.tables.source import get_extension
from regard._io.tables.table import Row, Table
from regard._io.tables.writer import write_table
from regard._report import build as report
from regard._report.accumulator import MentionAccumulator
from regard._report.report_options import ReportOptions
from regard._server.memory import trim_heap
from regard._server.opinion_store import Correction, OpinionStore
from regard._server.upload_form import REPORT_OPTION_NAMES, capture_log
from regard._server.upload_storage import ScopedDirectory

_RESULT_FORMATS = {".xls": ".xlsx", ".xlsm": ".xlsx", ".ods": ".xlsx"} | {
    extension: extension for extension in (".xlsx", ".parquet", ".tsv", ".json", ".jsonl")
}


class JobResults:
    """A results file, which never changes, and the corrections that are applied on reading it.

    The corrected download and the reports are written on request, so a correction is immediate.
    """

    def __init__(self, source_path: Path, source_name: str) -> None:
        self.id = secrets.token_hex(8)
        self.correction_count = 0
        self._directory = ScopedDirectory(source_path.parent)
        self._source_name = source_name
        self._text_column: str | None = None
        self._corrections: dict[int, Correction] = {}
        self._revision = 0
        self._cache_keys: dict[Path, object] = {}
        self.lock = RLock()
        """Held while the store is used or a file is written."""
        name, extension = source_path.name, get_extension(source_path)
        self.stem = name[: name.lower().rfind(extension)] if extension else name
        self.path = self._directory.path / f"original{_RESULT_FORMATS.get(extension, '.csv')}"

    def complete_file(self, results: ResultTable) -> None:
        """Call this after `results` was written to `path`."""
        columns, index = results.table.columns, results.column_mapping.text or 0
        is_unique = columns[index].strip() and columns.count(columns[index]) == 1
        # Otherwise it is detected. Its number is not used, as the file omits hidden columns.
        self._text_column = columns[index] if is_unique else None
        _prepend_bom(self.path)

    @cached_property
    def store(self) -> OpinionStore:
        """The caller must hold `lock`, and call `refresh_corrections` after a change."""
        with self._open_results() as results:
            return OpinionStore(self._directory.path / "opinions.db", results)

    def refresh_corrections(self) -> None:
        self._corrections = self.store.get_corrections()
        self.correction_count = len(self._corrections)
        self._revision += 1

    def export_results(self) -> Path:
        """Return the path of the results file with the corrections."""

        def write_results(path: Path) -> None:
            with self._open_corrected_table() as table:
                copy_table(table, path)
            _prepend_bom(path)

        if not self.correction_count:
            return self.path
        return self._export_file(self.path.with_stem("corrected"), None, write_results)

    def export_report(
        self, options: ReportOptions, suffix: str, accumulator: MentionAccumulator | None = None
    ) -> Path:
        """Return the path of the report with `suffix`. `accumulator` avoids reading the results."""

        def write_report(path: Path) -> None:
            if accumulator is not None:
                return report.write_summary(accumulator, path, options)
            with self.accumulate_rows(options) as corrected_accumulator:
                return report.write_summary(corrected_accumulator, path, options)

        return self._export_file(self._directory.path / f"report{suffix}", options, write_report)

    @contextmanager
    def accumulate_rows(self, options: ReportOptions) -> Iterator[MentionAccumulator]:
        """Read the corrected results for a report with `options`."""
        report_options = ReportOptions(
            text_column=self._text_column,
            **{name: getattr(options, name) for name in REPORT_OPTION_NAMES},
        )
        with (
            self.lock,
            self._open_corrected_table() as table,
            report.accumulate_results(table, report_options) as accumulator,
        ):
            yield accumulator

    def _export_file(self, path: Path, options: object, write: Callable[[Path], None]) -> Path:
        """Call `write`, unless `path` was written with these corrections and `options`."""
        with self.lock, capture_log([]):  # The report displays its own warnings.
            if self._cache_keys.get(path) != (key := (self._revision, options)):
                write(path)
                self._cache_keys[path] = key
                trim_heap()
        return path

    @contextmanager
    def _open_results(self) -> Iterator[ResultTable]:
        with capture_log([]), open_table(self.path, text_column=self._text_column) as table:
            yield ResultTable.from_table(replace(table, name=self._source_name), self._text_column)

    @contextmanager
    def _open_corrected_table(self) -> Iterator[Table]:
        with self._open_results() as results:
            columns = results.column_mapping.result_columns

            def read_rows() -> Iterator[Row]:
                for index, row in enumerate(results.table):
                    correction = self._corrections.get(index)
                    yield _correct_row(row, columns, correction) if correction else row

            yield replace(results.table, read_rows=read_rows)


def copy_table(table: Table, path: Path) -> None:
    write_table(path, table.columns, (row.values for row in table), types=table.types)


def _correct_row(row: Row, columns: dict[str, int], correction: Correction) -> Row:
    """Apply `correction`. A corrected label loses the model's confidence and probabilities."""
    values = list(row.values)
    if correction.topic:
        values[columns["topic"]] = correction.topic
    if correction.label:
        values[columns["sentiment"]] = correction.label
        for name, index in columns.items():
            if name in ("confidence", "unsure") or name.startswith("p_"):
                values[index] = None
    return row._replace(values=values)


def _prepend_bom(path: Path) -> None:
    """Prepend a byte-order mark to a CSV or TSV file. Excel otherwise assumes a legacy encoding."""
    if path.suffix not in (".csv", ".tsv"):
        return
    marked_path = path.with_name(".marked")
    with path.open("rb") as source, marked_path.open("wb") as destination:
        destination.write(codecs.BOM_UTF8)
        shutil.copyfileobj(source, destination)
    marked_path.replace(path)
