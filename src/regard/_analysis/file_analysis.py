"""Running the pipeline on a file, with journaling, progress reporting and summary counts."""

import hashlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

from regard._analysis.journal import Journal, compute_options_checksum, open_journal
from regard._analysis.options import AnalysisOptions
from regard._analysis.pipeline import (
    Block,
    PredictedBlock,
    iter_blocks,
    iter_output_rows,
    predict_block,
)
from regard._analysis.plan import AnalysisPlan, make_plan
from regard._analysis.result_rows import ResultRow
from regard._analysis.row_prediction import find_missed_variant
from regard._core.console import log
from regard._core.errors import Hint, InputError, Message, Option
from regard._inference.model import Model, get_router
from regard._inference.model_store import MANIFEST_FILE
from regard._inference.routing import (
    create_multilingual_hint,
    get_model_directories,
    needs_multilingual_model,
)
from regard._inference.supported_languages import (
    detect_language,
    format_languages,
)
from regard._io.tables.hidden_columns import mask_hidden_columns
from regard._io.tables.reader import open_table
from regard._io.tables.source import get_extension
from regard._io.tables.table import Row, Table, format_cell
from regard._io.tables.writer import validate_output_path, write_table

# Warn once the output's texts exceed both this length and this multiple of the input's length.
_MIN_WARNING_LENGTH = 10_000_000
_MIN_WARNING_RATIO = 10
_LOG_INTERVAL_SECONDS = 30.0


@dataclass
class AnalysisSummary:
    """Counts of what a run has read and written."""

    row_count: int = 0
    """The number of non-blank input rows."""
    text_count: int = 0
    """The number of texts: one for each input row and text column."""
    status_counts: Counter[str] = field(default_factory=Counter)
    """The number of output rows with each status."""
    skipped_counts: Counter[str] = field(default_factory=Counter)
    """The number of texts without an "ok" prediction, by the status of their first row."""
    unsure_count: int = 0
    no_opinion_count: int = 0
    """With `opinions`, the number of analysed texts with no phrase and only neutral labels."""
    unsupported_language_count: int = 0
    """The number of texts detected to be in a language that the model does not support."""
    first_unsupported_row: int | None = None
    multilingual_count: int = 0
    """The number of those texts that the multilingual model supports."""
    missed_variant: tuple[int, str, str] | None = None
    """The row number, text and target of the first mention that `variants` would add."""

    def add_predictions(self, plan: AnalysisPlan, predictions: list[ResultRow]) -> None:
        self.text_count += 1
        if all(prediction.status != "ok" for prediction in predictions):
            self.skipped_counts[predictions[0].status] += 1
        if predictions[0].text_sentiment:
            self.no_opinion_count += not any(
                prediction.phrase or prediction.label not in (None, "neutral")
                for prediction in predictions
            )
        for prediction in predictions:
            self.status_counts[prediction.status] += 1
            self.unsure_count += max(prediction.probabilities, default=1) < float(
                plan.options.min_confidence or 0
            )


class OutputSizeMonitor:
    """Logs one warning if repeating long texts in every row makes the output very large."""

    def __init__(self) -> None:
        self._read_length = self._written_length = 0
        self._has_warned = False

    def add_text(self, row_number: int, length: int, repeat_count: int) -> None:
        self._read_length += length
        self._written_length += length * repeat_count
        if not self._has_warned and self._written_length > max(
            _MIN_WARNING_LENGTH, _MIN_WARNING_RATIO * self._read_length
        ):
            self._has_warned = True
            hint = Hint(t"{Option('excerpts', True)} keeps only each mention's sentence.")
            log.warning(
                Message(
                    t"Each output row repeats its whole text. Up to row {row_number}, the texts "
                    t"take about {self._written_length // 1_000_000:,} MB, "
                    t"{self._written_length // self._read_length} times what was read. {hint}"
                )
            )


type ProgressCallback = Callable[[int, int | None], None]
"""Receives the number of the last completed row, and the number of the table's last row."""


def analyze_file(
    source: Path | str,
    output: Path | None,
    model: Model,
    options: AnalysisOptions | None = None,
    progress: ProgressCallback | None = None,
) -> AnalysisSummary:
    """Analyze a file, and write one row for each mention or opinion.

    Args:
        source: The path of the input table.
        output: The output path, or None for CSV on standard output.
        model: The model to run.
        options: The analysis options. None selects the defaults.
        progress: Called before each block of rows, and at the end.

    Returns:
        Counts of the rows that were read and written.

    Raises:
        InputError: The input or `options` are invalid, or the input changes during the run.
        OutputError: `output` cannot be written, or would overwrite an input.
    """
    options = options or AnalysisOptions()
    if output is not None:
        validate_output_path(output, [source, *options.input_paths])
    with open_input(source, options) as table:
        return analyze_table(table, make_plan(table, model, options), model, output, progress)


@contextmanager
def open_input(source: Path | str, options: AnalysisOptions) -> Iterator[Table]:
    with open_table(
        source,
        sheet=options.sheet,
        encoding=options.encoding,
        header=options.header,
        text_column=next(iter(options.text_columns), None),
        fields=options.named_columns,
    ) as table:
        yield mask_hidden_columns(table, options.named_columns)


def analyze_table(
    table: Table,
    plan: AnalysisPlan,
    model: Model,
    output: Path | None,
    progress: ProgressCallback | None = None,
    *,
    on_row: Callable[[Row], None] | None = None,
    block_rows: int | None = None,
) -> AnalysisSummary:
    """Analyze an open table. The caller must check that `output` is not an input.

    `on_row` receives each output row, and replaces standard output if `output` is None.
    `block_rows` is the number of rows between calls of `progress`. It changes the journal's blocks,
    so a resumable run must not set it.
    """
    summary, options = AnalysisSummary(), plan.options
    last_row_number, checksum = _scan_table(table, plan, output)
    report_progress = (
        (lambda row_number: progress(row_number, last_row_number))
        if progress
        else lambda row_number: None
    )
    checksums = _compute_checksums(plan, model) | {"input": checksum}
    with (
        open_journal(output, checksums, resume=options.resume) if output else nullcontext()
    ) as journal:
        declared_types = dict(enumerate(table.types or ())) | dict.fromkeys(
            plan.excerpt_columns, str
        )

        def read_blocks() -> Iterator[Block]:
            return iter_blocks(plan, _iter_verified_rows(table, checksum, journal), block_rows)

        blocks = _predict_blocks(read_blocks(), plan, model, journal, report_progress)
        if plan.theme_label:
            from regard._analysis.theme_assignment import assign_themes

            resources = get_router(model).primary.resources
            blocks = assign_themes(blocks, read_blocks(), plan.theme_label, resources)
        rows = _process_blocks(blocks, plan, model, summary)
        if on_row is not None and output is None:
            for row in rows:
                on_row(row)
        else:
            columns = plan.get_output_columns(table.columns)
            types = [declared_types.get(index) for index in plan.retained_columns]
            types += plan.added_columns.values()
            is_visible = [index not in table.hidden_columns for index in plan.retained_columns]
            is_visible += [True] * len(plan.added_columns)
            write_table(
                output,
                list(compress(columns, is_visible)),
                (list(compress(values, is_visible)) for values in _forward_values(rows, on_row)),
                types=list(compress(types, is_visible)),
                verbatim=options.verbatim,
                staging_directory=journal.directory if journal else None,
            )
    if summary.unsupported_language_count and not plan.options.opinions:
        log.warning(
            "Texts that do not look like %s, and were not analysed: %s, first at row %d.",
            format_languages(plan.languages),
            f"{summary.unsupported_language_count:,}",
            summary.first_unsupported_row,
        )
    if summary.multilingual_count:
        log.warning(
            Message(
                t"Texts passed over that the multilingual model reads: "
                t"{summary.multilingual_count:,}. {Hint(create_multilingual_hint())}"
            )
        )
    return summary


def _forward_values(
    rows: Iterable[Row], on_row: Callable[[Row], None] | None
) -> Iterator[list[object]]:
    for row in rows:
        if on_row is not None:
            on_row(row)
        yield row.values


class _TableChecksum:
    def __init__(self, table: Table) -> None:
        self._hash = hashlib.sha256(ascii(table.columns).encode())

    def add(self, row: Row) -> int:
        """Add `row` to the checksum, and return its serialized length."""
        serialized = ascii((row.number, row.values))
        self._hash.update(serialized.encode())
        return len(serialized)

    def hexdigest(self) -> str:
        return self._hash.hexdigest()


def _scan_table(table: Table, plan: AnalysisPlan, output: Path | None) -> tuple[int, str]:
    """Read `table` once, and return its last row number and its checksum.

    Malformed rows, and cells that are too long for a workbook, raise here before any prediction.
    """
    table_checksum = _TableChecksum(table)
    is_workbook = output is not None and get_extension(output) == ".xlsx"
    if is_workbook:
        from regard._io.tables.xlsx_writer import MAX_CELL_LENGTH, validate_cell_length
    last_row_number = 0
    for row in table:
        last_row_number, length = row.number, table_checksum.add(row)
        if is_workbook and 2 * length > MAX_CELL_LENGTH:
            for index in set(range(len(row.values))).difference(plan.excerpt_columns):
                validate_cell_length(
                    format_cell(row.values[index]), f"{table.name}, line {row.line},"
                )
    return last_row_number, table_checksum.hexdigest()


def _compute_checksums(plan: AnalysisPlan, model: Model) -> dict[str, str]:
    """Return the model and options checksums, under their stored keys in the journal's header."""
    # Stored journals of mentions cover only the primary model.
    directories = get_model_directories(model) if plan.options.opinions else [model.path]
    manifests = b"".join((directory / MANIFEST_FILE).read_bytes() for directory in directories)
    return {
        "model": hashlib.sha256(manifests).hexdigest(),
        "choice of options": compute_options_checksum(plan),
    }


def _iter_verified_rows(table: Table, checksum: str, journal: Journal | None) -> Iterator[Row]:
    """Yield the rows of `table`, then raise `InputError` if they do not match `checksum`."""
    table_checksum = _TableChecksum(table)
    for row in table:
        table_checksum.add(row)
        yield row
    if table_checksum.hexdigest() != checksum:
        if journal:
            journal.discard()
        raise InputError(
            f"{table.name} changed while it was being analysed, so the results are invalid. "
            "Run the command again when nothing is writing to it."
        )


def _predict_blocks(
    blocks: Iterable[Block],
    plan: AnalysisPlan,
    model: Model,
    journal: Journal | None,
    report_progress: Callable[[int], None],
) -> Iterator[PredictedBlock]:
    """Yield each of `blocks` with its predictions, reusing those in `journal`."""
    last_row_number = 0
    for block in blocks:
        block_predictions = journal.read_block() if journal else None
        if block_predictions is None:
            report_progress(last_row_number)
            block_predictions = predict_block(plan, model, block)
            if journal:
                journal.record(block_predictions)
        yield block, block_predictions
        last_row_number = block[-1][0].number
    report_progress(last_row_number)


def _process_blocks(
    blocks: Iterable[PredictedBlock],
    plan: AnalysisPlan,
    model: Model,
    summary: AnalysisSummary,
) -> Iterator[Row]:
    """Yield the output rows of `blocks`, and update `summary`."""
    size_monitor = OutputSizeMonitor()
    last_row_number = 0
    for block, block_predictions in blocks:
        for (row, analysis_input), predictions in zip(block, block_predictions, strict=True):
            summary.row_count += row.number != last_row_number
            summary.add_predictions(plan, predictions)
            if summary.missed_variant is None and (
                match := find_missed_variant(plan, analysis_input)
            ):
                summary.missed_variant = (
                    row.number,
                    analysis_input.text[match.start : match.end],
                    match.name,
                )
            statuses = {prediction.status for prediction in predictions}
            if "unsupported_language" in statuses and "ok" not in statuses:
                language = predictions[0].language or detect_language(analysis_input.text)
                summary.unsupported_language_count += 1
                summary.first_unsupported_row = summary.first_unsupported_row or row.number
                summary.multilingual_count += needs_multilingual_model(model, language)
            if not plan.options.excerpts:
                size_monitor.add_text(row.number, len(analysis_input.text), len(predictions))
            for source_row, result_values in iter_output_rows(
                plan, row, analysis_input, predictions
            ):
                yield Row(
                    row.number,
                    row.line,
                    [source_row.values[index] for index in plan.retained_columns] + result_values,
                )
            last_row_number = row.number


@contextmanager
def show_row_progress(*, to_stdout: bool) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a callback that shows a progress bar on a terminal, and otherwise logs periodically.

    Timing starts at the first call, so rows that a resumed run skips do not inflate the rate.
    """
    # Results that are printed to the same terminal would corrupt the progress bar.
    if not sys.stderr.isatty() or (to_stdout and sys.stdout.isatty()):
        yield _ProgressLogger()
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    with ExitStack() as stack:
        bar: Any = None

        def update_bar(row_number: int, total: int | None) -> None:
            nonlocal bar
            if bar is None:
                stack.enter_context(logging_redirect_tqdm([log]))
                bar = tqdm(
                    total=total, initial=row_number, unit=" rows", leave=False, smoothing=0.1
                )
                stack.enter_context(bar)
            bar.update(row_number - bar.n)

        yield update_bar


class _ProgressLogger:
    def __init__(self) -> None:
        self._first_call: tuple[float, int] | None = None
        self._last_log_time = 0.0

    def __call__(self, row_number: int, total: int | None) -> None:
        now = time.monotonic()
        if self._first_call is None:
            self._first_call, self._last_log_time = (now, row_number), now
        elif (
            total
            and now - self._last_log_time >= _LOG_INTERVAL_SECONDS
            and row_number > self._first_call[1]
        ):
            from tqdm import tqdm

            self._last_log_time = now
            start_time, skipped_count = self._first_call
            remaining_time = tqdm.format_interval(
                (total - row_number) * (now - start_time) / (row_number - skipped_count)
            )
            log.info("%s of %s rows, %s left", f"{row_number:,}", f"{total:,}", remaining_time)
