"""One attempt to analyze an uploaded file, and the status that the page polls."""

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from regard._analysis.file_analysis import ProgressCallback, analyze_table, open_input
from regard._core.errors import Message, RegardError
from regard._inference.model import Model
from regard._io.tables.columns import find_result_columns
from regard._report import build as report
from regard._report.accumulator import MentionAccumulator
from regard._report.report_options import ReportOptions
from regard._report.sources import combine_progress, combine_tables
from regard._server.job_results import JobResults, copy_table
from regard._server.middleware import INTERNAL_ERROR_MESSAGE, log_internal_error
from regard._server.schemas import RequestBody
from regard._server.shared_pool import RequestCancelled, use_shared_pool
from regard._server.upload_form import (
    REPORT_OPTION_NAMES,
    UploadOptions,
    capture_log,
    format_for_page,
    get_suggested_fields,
)
from regard._server.upload_storage import ScopedDirectory

# Progress is reported after each block. This many rows still fill the model's batches.
_BLOCK_ROWS = 32
_MAX_GROUP_NAMES = 200


class Attachment(NamedTuple):
    """The file of a `FileField`."""

    directory: ScopedDirectory
    path: Path


@dataclass
class ResultCounts:
    row_count: int
    text_count: int
    prediction_count: int
    prediction_noun: str
    """What `prediction_count` counts: "opinion" or "mention"."""
    skipped_counts: dict[str, int]
    """The number of texts without a prediction, by status."""


@dataclass
class JobStatus:
    """The state of a job, which the page polls as JSON."""

    state: Literal["uploading", "waiting", "running", "done", "failed"] = "uploading"
    message: str = ""
    error_field: str | None = None
    """The form field that can fix the error in `message`."""
    warnings: list[str] = field(default_factory=list)
    warning_fields: list[str] = field(default_factory=list)
    """The form fields that `warnings` refer to."""
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    """The titles of the workbook's sheets, if there are several."""
    columns: list[str] = field(default_factory=list)
    text_columns: list[int] = field(default_factory=list)
    report_columns: dict[str, str] = field(default_factory=dict)
    """The name of the column that the report uses, by option name."""
    group_names: list[str] = field(default_factory=list)
    is_results_file: bool = False
    """Whether the upload holds Regard's results, which are not analyzed again."""
    completed_rows: int = 0
    total_rows: int | None = None
    counts: ResultCounts | None = None
    has_report: bool = False


@dataclass(eq=False)
class Attempt:
    """One analysis of a job's file. Changing the options starts a new attempt."""

    source_path: Path
    options: RequestBody = field(default_factory=UploadOptions)
    attachments: dict[str, Attachment] = field(default_factory=dict)
    status: JobStatus = field(default_factory=JobStatus)
    results: JobResults | None = None
    """If it is set before `run`, the file is not analyzed again, and only the report is written."""
    cancel_event: Event = field(default_factory=Event)

    @property
    def report_options(self) -> ReportOptions:
        examples = self.attachments.get("topic_examples")
        values = self.options.model_dump(exclude={"earlier_file"})
        values["topic_examples"] = examples and examples.path
        return ReportOptions(**values)

    def has_same_analysis(self, other: Attempt) -> bool:
        """Return whether `other` differs at most in options that leave the results unchanged."""
        first, second = (
            attempt.options.model_dump(exclude=REPORT_OPTION_NAMES) for attempt in (self, other)
        )
        return first == second and self.attachments == other.attachments

    def report_progress(self, completed_rows: int, total_rows: int | None) -> None:
        if self.cancel_event.is_set():
            raise RequestCancelled
        self.status.completed_rows, self.status.total_rows = completed_rows, total_rows

    def run(self, model: Model) -> None:
        status = self.status
        status.state = "running"
        warnings: list[Message] = []
        try:
            with use_shared_pool(self.cancel_event), capture_log(warnings):
                self.report_progress(0, None)
                if self.results is None:
                    self._read_sources(model)
                else:
                    self._rewrite_report(self.results)
        except RequestCancelled:
            pass
        except (RegardError, OSError) as error:
            message = error.message if isinstance(error, RegardError) else Message(str(error))
            status.message = self.format_message(message)
            status.error_field = next(iter(get_suggested_fields(message)), None)
            status.sheets = _get_sheet_titles([message]) or status.sheets
        except Exception as error:
            log_internal_error(error)
            status.message = INTERNAL_ERROR_MESSAGE
        status.sheets = _get_sheet_titles(warnings) or status.sheets
        status.warnings = list(
            dict.fromkeys([*status.warnings, *map(self.format_message, warnings)])
        )
        status.warning_fields += [
            name for warning in warnings for name in get_suggested_fields(warning)
        ]
        if status.counts is None:
            self.results = None
        status.state = "failed" if self.results is None else "done"

    def format_message(self, message: Message) -> str:
        """Render `message` for the page, without the server's directories."""
        separator = re.escape(os.sep)
        directory = rf"{re.escape(str(self.source_path.parent))}{separator}(?:\w+{separator})?"
        return re.sub(directory, "", format_for_page(message))

    def _read_sources(self, model: Model) -> None:
        status, options = self.status, self.report_options
        earlier_file = self.attachments.get("earlier_file")
        paths = [*([earlier_file.path] if earlier_file else []), self.source_path]
        with ExitStack() as stack:
            tables = [stack.enter_context(open_input(path, options)) for path in paths]
            table = combine_tables(tables, options)
            # Set the columns before planning, so that the page can offer them if planning fails.
            status.sheet, status.columns = table.sheet, table.columns
            status.is_results_file = bool(find_result_columns(table.columns))
            results = JobResults(self.source_path, Path(table.name).name)
            if status.is_results_file:
                accumulator = stack.enter_context(report.accumulate_results(table, options))
                counts = self._copy_results(accumulator, results)
            else:
                plan = report.make_report_plan(table, model, options)
                status.text_columns = list(plan.text_columns)
                accumulator = stack.enter_context(report.create_accumulator(table, plan, options))
                progress: ProgressCallback = self.report_progress
                summary = analyze_table(
                    table,
                    plan,
                    model,
                    results.path,
                    combine_progress(progress, table) if earlier_file else progress,
                    on_row=accumulator.add_row,
                    block_rows=_BLOCK_ROWS,
                )
                counts = ResultCounts(
                    summary.row_count,
                    summary.text_count,
                    summary.status_counts["ok"],
                    "opinion" if model.finds_opinions else "mention",
                    dict(summary.skipped_counts.most_common()),
                )
            results.complete_file(accumulator.results)
            self.results, status.counts = results, counts
            self._write_report(results, accumulator)

    def _copy_results(self, accumulator: MentionAccumulator, results: JobResults) -> ResultCounts:
        mapping = accumulator.results.column_mapping
        copy_table(accumulator.results.table, results.path)
        self.status.text_columns = [*mapping.text_columns.values()] or [mapping.text or 0]
        noun = "opinion" if "phrase" in mapping.result_columns else "mention"
        text_count = len(accumulator.statuses)
        return ResultCounts(text_count, text_count, len(accumulator.text_indices), noun, {})

    def _rewrite_report(self, results: JobResults) -> None:
        """If the report fails, so does the attempt, and the page retains the previous report."""
        counts, self.status.counts = self.status.counts, None
        with results.accumulate_rows(self.report_options) as accumulator:
            self._write_report(results, accumulator)
        self.status.counts = counts

    def _write_report(self, results: JobResults, accumulator: MentionAccumulator) -> None:
        status, names = self.status, accumulator.results.table.columns
        status.report_columns = {
            f"{role}_column": names[index]
            for role in ("date", "group", "rating")
            if (index := getattr(accumulator.columns, role)) is not None
        }
        has_groups = "group_column" in status.report_columns
        status.group_names = accumulator.groups.get_names()[:_MAX_GROUP_NAMES] if has_groups else []
        results.export_report(self.report_options, ".html", accumulator)
        status.has_report = True


def _get_sheet_titles(messages: Iterable[Message]) -> list[str]:
    options = (option for message in messages for option in message.options)
    return next(([*option.choices] for option in options if option.name == "sheet"), [])
