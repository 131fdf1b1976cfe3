"""Writing a file's themes as an examples file, which a user can edit and apply to other files."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from regard._analysis.file_analysis import ProgressCallback
from regard._core.console import log
from regard._core.errors import InputError
from regard._inference.model import Model
from regard._io.tables.writer import validate_output_path, write_table
from regard._report.aggregation import Statistic
from regard._report.build import accumulate_source
from regard._report.reason_facet import add_reasons
from regard._report.report_data import build_report_data
from regard._report.report_options import ReportOptions
from regard._report.summary import ReportSummary, build_summary
from regard._themes.wording import GAP_MARKER

MAX_EXAMPLES = 10
"""The number of examples for each theme."""

_MAX_CANDIDATES = 200


def write_topics(
    source: Path,
    output: Path | None,
    options: ReportOptions,
    load_model: Callable[[], Model],
    progress: ProgressCallback | None = None,
) -> None:
    """Write examples of each theme of `source` to `output`, or as CSV to standard output.

    If `source` holds results, its topics are written as they stand.

    Raises:
        InputError: The input is invalid, or has no topics.
        OutputError: `output` cannot be written, or would overwrite an input.
    """
    if output is not None:
        validate_output_path(output, [source, *options.input_paths])
    with accumulate_source(source, options, load_model, progress) as accumulator:
        summary = build_summary(add_reasons(build_report_data(accumulator, options)))
        if not summary.topics:
            raise InputError(
                f"There are no topics in {source.name}. Give raw texts and a model that finds "
                "opinions, or results that have a column `topic`."
            )
        write_table(output, ["text", "topic", "texts"], _iter_example_rows(summary))
    if output is not None:
        log.info("Themes written to %s: %d.", output, len(summary.filter_specific(summary.topics)))


def _iter_example_rows(summary: ReportSummary) -> Iterator[list[object]]:
    """Yield the themes in the report's order, and then "overall" and "other"."""
    used_examples: set[str] = set()
    generic_values = summary.data.generic_values
    for topic in sorted(summary.topics, key=lambda topic: topic.scope.subject in generic_values):
        assert topic.scope.subject is not None
        examples = (
            example
            for example in _iter_examples(summary, topic)
            if example.casefold() not in used_examples
        )
        for example in islice(examples, MAX_EXAMPLES):
            used_examples.add(example.casefold())
            yield [example, topic.scope.subject.name, topic.text_count]


def _iter_examples(summary: ReportSummary, topic: Statistic) -> Iterator[str]:
    """Yield an opinion of each frequent reason in turn, with the other labels as the second."""
    data, indices = summary.data, topic.opinion_indices
    groups = [reason.opinion_indices for reason in summary.get_reasons(topic)[: MAX_EXAMPLES - 3]]
    groups.insert(1, indices[data.label_codes[indices] != 0])
    by_turns = chain.from_iterable(zip_longest(*(group[:MAX_EXAMPLES] for group in groups)))
    candidates = chain((index for index in by_turns if index is not None), indices)
    for index in islice(candidates, _MAX_CANDIDATES):
        if example := data.quotes[int(index)].phrase_text.replace(GAP_MARKER, " "):
            yield example
