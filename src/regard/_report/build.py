"""Building a report from a table of raw texts or of results."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from regard._analysis.file_analysis import ProgressCallback, analyze_table, open_input
from regard._analysis.plan import AnalysisPlan, make_plan, read_ignored_names
from regard._analysis.postprocessing import get_name_keys, ignore_in_records
from regard._analysis.result_rows import ResultTable
from regard._core.console import log
from regard._core.errors import InputError, Option, OutputError
from regard._core.files import check_replaceable
from regard._inference.model import Model
from regard._io.tables.columns import ColumnMapping, find_result_columns, make_unique_names
from regard._io.tables.table import Row, Table
from regard._io.tables.writer import validate_output_path, write_table
from regard._report.accumulator import BLANK, MentionAccumulator, find_report_columns
from regard._report.brands import split_reasons_by_target
from regard._report.dates import DateColumn
from regard._report.facets import order_labels
from regard._report.groups import format_group, resolve_compared_groups
from regard._report.opening import MARKDOWN_SUFFIXES, write_markdown
from regard._report.quotes import QuoteStore
from regard._report.reason_facet import add_reasons
from regard._report.rendering import PAGE_SUFFIXES, format_count
from regard._report.report_data import build_report_data
from regard._report.report_options import ReportOptions
from regard._report.report_page import write_summary_page
from regard._report.sources import combine_progress, combine_tables
from regard._report.summary import ReportSummary, build_summary
from regard._report.summary_table import get_table_columns, iter_table_rows
from regard._themes.embedding import release_encoder

_LOG_INTERVAL_ROWS = 50_000
_OUTPUT, _RESULTS = Option("output"), Option("results")

type Source = Path | Table
"""The path of an input, or an open table."""


def write_report(
    sources: Source | Sequence[Source],
    output: Path | None,
    options: ReportOptions,
    load_model: Callable[[], Model],
    progress: ProgressCallback | None = None,
) -> None:
    """Write a report on `sources`, analysing them first unless they hold Regard's results.

    Args:
        sources: One input, or several to combine.
        output: A path ending in .html for a web page or in .md for its opening, another path for
            the summary table, or None for that table as CSV on standard output.
        options: The report and analysis options.
        load_model: Called only if `sources` hold raw texts.
        progress: Receives the progress of the analysis.

    Raises:
        InputError: The input or `options` are invalid, or there is no labelled row to report on.
        OutputError: An output cannot be written, or would overwrite an input.
    """
    _validate_outputs(output, sources, options)
    with accumulate_source(sources, options, load_model, progress) as accumulator:
        write_summary(accumulator, output, options)


def compute_report_table(
    sources: Source | Sequence[Source], options: ReportOptions, load_model: Callable[[], Model]
) -> tuple[dict[str, type], list[list[object]]]:
    """Return the column types and the rows of the table that `write_report` would write."""
    _validate_outputs(None, sources, options)
    with accumulate_source(sources, options, load_model, None) as accumulator:
        summary = summarize_mentions(accumulator, options)
        return get_table_columns(summary), list(iter_table_rows(summary))


@contextmanager
def accumulate_source(
    sources: Source | Sequence[Source],
    options: ReportOptions,
    load_model: Callable[[], Model],
    progress: ProgressCallback | None,
) -> Iterator[MentionAccumulator]:
    """Accumulate the rows of `sources`, analysing them first unless they hold Regard's results."""
    results_path = None if options.results is None else Path(options.results)
    with ExitStack() as stack:
        tables = [
            source
            if isinstance(source, Table)
            else stack.enter_context(open_input(source, options))
            for source in _list_sources(sources)
        ]
        table = combine_tables(tables, options)
        if find_result_columns(table.columns):
            with accumulate_results(table, options) as accumulator:
                yield accumulator
            return
        if options.resume and results_path is None:
            raise InputError(
                t"{Option('resume')} needs the results of the unfinished run. "
                t"Name that file with {_RESULTS}."
            )
        model = load_model()
        if not model.finds_opinions:
            log.info("This model finds no topics or reasons, so the report shows targets alone.")
        plan = make_report_plan(table, model, options)
        if progress and len(tables) > 1:
            progress = combine_progress(progress, table)
        with create_accumulator(table, plan, options) as accumulator:
            analyze_table(table, plan, model, results_path, progress, on_row=accumulator.add_row)
            del model  # Free the model's memory before the report is built.
            yield accumulator


def make_report_plan(table: Table, model: Model, options: ReportOptions) -> AnalysisPlan:
    """Plan the analysis of raw texts for a report, with themes unless topics are given."""
    variants = options.variants or options.has_named_targets
    plan = make_plan(
        table, model, replace(options, opinions=model.finds_opinions, variants=variants)
    )
    if model.finds_opinions and plan.topics is None and plan.topic_examples is None:
        return replace(plan, theme_label=order_labels(plan.labels, options.focus)[0].name)
    return plan


@contextmanager
def accumulate_results(table: Table, options: ReportOptions) -> Iterator[MentionAccumulator]:
    """Read a results table, including any manual corrections, into an accumulator."""
    if options.results or options.has_codebook or options.find_targets or options.has_named_targets:
        raise InputError(
            t"{table.name} holds Regard's results, so it is not analysed again. For other "
            t"targets or topics, or for {_RESULTS}, give the file of raw texts."
        )
    results = ResultTable.from_table(table, next(iter(options.text_columns), None))
    ignored_keys = get_name_keys(read_ignored_names(options))
    records = ignore_in_records(ignored_keys, results) if ignored_keys else iter(results)
    with tempfile.TemporaryFile() as quote_file:
        accumulator = MentionAccumulator(
            results, find_report_columns(results, options), QuoteStore(quote_file)
        )
        for row_count, record in enumerate(records, 1):
            accumulator.add_record(record)
            if row_count % _LOG_INTERVAL_ROWS == 0:
                log.info("Rows read so far: %s.", f"{row_count:,}")
        yield accumulator


@contextmanager
def create_accumulator(
    table: Table, plan: AnalysisPlan, options: ReportOptions
) -> Iterator[MentionAccumulator]:
    """Create the accumulator for the output rows of `plan`.

    Invalid report options and ambiguous dates raise here, before any text is analysed.
    """
    order_labels(plan.labels, options.focus)
    results = _preview_results(table, plan)
    columns = find_report_columns(results, options)
    if columns.date is not None:
        dates = DateColumn(results.table.columns[columns.date], table.name)
        for row in results.table:
            dates.add(row.values[columns.date], row.line)
        dates.get_days(options.date_order)
    result_indices = results.column_mapping.result_columns.values()
    if options.compare and columns.group is not None and columns.group not in result_indices:
        names = (format_group(row.values[columns.group]) or BLANK for row in results.table)
        resolve_compared_groups(options.compare, list(dict.fromkeys(names)))
    with tempfile.TemporaryFile() as quote_file:
        yield MentionAccumulator(results, columns, QuoteStore(quote_file))


def summarize_mentions(accumulator: MentionAccumulator, options: ReportOptions) -> ReportSummary:
    data = add_reasons(build_report_data(accumulator, options))
    release_encoder()  # Free its memory before the page is rendered.
    return build_summary(split_reasons_by_target(data))


def write_summary(
    accumulator: MentionAccumulator, output: Path | None, options: ReportOptions
) -> None:
    """Write the page, its opening or the summary table for the rows in `accumulator`."""
    summary, title = summarize_mentions(accumulator, options), options.title or "Sentiment report"
    if output is not None and output.suffix.lower() in PAGE_SUFFIXES:
        write_summary_page(output, summary, title)
    elif output is not None and output.suffix.lower() in MARKDOWN_SUFFIXES:
        write_markdown(output, summary, title)
    else:
        columns = get_table_columns(summary)
        write_table(output, list(columns), iter_table_rows(summary), types=list(columns.values()))
    if output is not None:
        total = format_count(summary.overall.total, summary.data.noun)
        log.info(
            "Wrote %s: %s in %s.",
            output,
            total,
            format_count(summary.data.total_text_count, summary.data.text_noun),
        )


def _preview_results(table: Table, plan: AnalysisPlan) -> ResultTable:
    """Return the output table of `plan` before the analysis, with empty result cells."""

    def read_rows() -> Iterator[Row]:
        padding = [None] * len(plan.added_columns)
        for row_number, line, values in table:
            yield Row(
                row_number, line, [*(values[index] for index in plan.retained_columns), *padding]
            )

    columns = plan.get_output_columns(table.columns)
    result_columns = {
        name.lower(): index
        for index, name in enumerate(plan.added_fields, len(plan.retained_columns))
    }
    names = make_unique_names(table.columns)
    text_columns = {
        names[index]: output_index for output_index, index in enumerate(plan.retained_columns)
    }
    mapping = ColumnMapping(
        text=text_columns[next(iter(plan.text_columns.values()))],
        result_columns=result_columns,
        text_columns=text_columns if "text_column" in result_columns else {},
    )
    return ResultTable(Table(table.name, columns, read_rows), mapping)


def _list_sources(sources: Source | Sequence[Source]) -> Sequence[Source]:
    return [sources] if isinstance(sources, Path | Table) else sources


def _validate_outputs(
    output: Path | None, sources: Source | Sequence[Source], options: ReportOptions
) -> None:
    inputs = [source for source in _list_sources(sources) if isinstance(source, Path)]
    inputs += map(Path, options.input_paths)
    results_path = None if options.results is None else Path(options.results)
    if results_path is not None:
        validate_output_path(results_path, inputs)
        if output is not None and output.resolve() == results_path.resolve():
            raise OutputError(
                t"{_OUTPUT} and {_RESULTS} both name {output}. Give one another name."
            )
    if output is None:
        return
    check_replaceable(output)
    if output.suffix.lower() not in (*PAGE_SUFFIXES, *MARKDOWN_SUFFIXES):
        try:
            validate_output_path(output, inputs)
        except OutputError as error:
            raise OutputError(
                t"{error.message} For a web page, end it with .html, and for text with .md."
            ) from None
    elif output.is_dir():
        raise OutputError(
            t"The output {output} is a directory. Give {_OUTPUT} a name such as report.html."
        )
    elif output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise OutputError(
            t"The output {output} would replace an input. Give {_OUTPUT} another name."
        )
