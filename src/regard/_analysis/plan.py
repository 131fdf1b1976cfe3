"""Resolving the options against a table and a model: which columns to read and which to write."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path

import regex

from regard._analysis.named_targets import find_variant_mentions
from regard._analysis.options import AnalysisOptions, TopicSource
from regard._analysis.watchlist import Watchlist, load_watchlist, read_aliases
from regard._core.console import log
from regard._core.errors import CallError, Hint, InputError, Message, Option
from regard._core.types import MAX_TARGETS, MAX_TEXT_LENGTH, TopicExample
from regard._inference.model import Model, get_router
from regard._inference.routing import get_supported_languages
from regard._inference.target_resolution import require_list
from regard._inference.topics import check_topics
from regard._io.tables.column_detection import (
    SAMPLE_ROW_COUNT,
    contains_offsets,
    detect_columns,
    find_title_column,
    get_column_polarity,
)
from regard._io.tables.columns import (
    OPINION_COLUMNS,
    ColumnMapping,
    get_output_column_types,
    get_per_text_column_types,
    make_unique_names,
    make_unused_name,
    map_columns_by_name,
    normalize_column_name,
)
from regard._io.tables.table import Table, format_cell, parse_integer
from regard._io.topic_examples import read_topic_examples
from regard._text.matching import TextIndex, is_blank, is_mention

_MIN_DISTINCT_TEXTS = 3
_MIN_SPANS_FOR_RATIO = 10
_INSIDE_WORD = regex.compile(r"[\p{Latin}\d]{2}")


@dataclass(frozen=True)
class AnalysisPlan:
    """The resolved settings of an analysis. It holds no rows or model, so Spark can pickle it."""

    options: AnalysisOptions
    """The options as plain, validated values. `opinions` is set wherever it is implied."""
    column_mapping: ColumnMapping
    """The input's target and offset columns, excluding any that a previous run added."""
    text_columns: dict[int, str]
    """The name of each text column, by index."""
    per_row_text_columns: dict[str, int]
    """Column indices by name, if each row's `text_column` cell selects its text; else empty."""
    previous_result_columns: dict[str, int]
    """The index of each result column that a previous run added, by unprefixed name."""
    watchlist: Watchlist | None
    topics: dict[str, tuple[str, ...]] | None
    topic_examples: tuple[TopicExample, ...] | None
    """The parsed contents of the options `watchlist`, `topics` and `topic_examples`."""
    is_reanalysis: bool
    """Whether the input is a results table whose mentions are classified again."""
    labels: tuple[str, ...]
    languages: tuple[str, ...]
    """The languages that the model supports. Empty if they are unknown."""
    retained_columns: tuple[int, ...]
    """The indices of the input columns that are copied to the output."""
    added_columns: dict[str, type]
    """The value type of each result column. All values except `row` may be None."""
    added_fields: tuple[str, ...]
    """The names of `added_columns` without the prefix that resolves name collisions."""
    column_polarity: dict[int, str]
    """The label that a text column's name implies, by index: "negative" for `cons`."""
    theme_label: str | None = None
    """If set, topics are themes that are discovered in the table's opinions with this label."""

    @property
    def finds_targets(self) -> bool:
        """Whether the model detects the targets, because no option or column provides them."""
        target_sources = (
            self.options.targets,
            self.watchlist,
            self.column_mapping.target,
            self.column_mapping.start,
        )
        return not self.is_reanalysis and all(source is None for source in target_sources)

    @property
    def excerpt_columns(self) -> list[int]:
        """The indices of the input columns whose texts are replaced with excerpts in the output."""
        return list(self.text_columns) if self.options.excerpts else []

    def get_output_columns(self, input_columns: Sequence[str]) -> list[str]:
        return [input_columns[index] for index in self.retained_columns] + list(self.added_columns)


def make_plan(table: Table, model: Model, options: AnalysisOptions) -> AnalysisPlan:
    """Validate `options` against `table` and `model`, and resolve the input and output columns.

    Args:
        table: The input. Its first rows are sampled to detect columns.
        model: The model that will run the analysis.
        options: The user's options.

    Returns:
        The plan, with the watchlist, the topics and their examples parsed.

    Raises:
        InputError: A column or file is missing or invalid, or the options need targets and there
            are none.
    """
    targets = None if options.targets is None else _read_targets(options.targets)
    watchlist = None if options.watchlist is None else load_watchlist(options.watchlist)
    topics = None if options.topics is None else read_topics(options.topics)
    topic_examples = (
        None if options.topic_examples is None else read_topic_examples(options.topic_examples)
    )
    target_column = options.get_column("target_column")
    detections = [
        detect_columns(table, text=name, target=target_column) for name in options.text_columns
    ]
    detections = detections or [detect_columns(table, target=target_column)]
    names = make_unique_names(table.columns)
    text_columns = {index: names[index] for index, _ in detections}
    previous_columns = detections[0][1].result_columns
    retained_columns = tuple(
        index for index in range(len(table.columns)) if index not in previous_columns.values()
    )

    overrides_target_columns = targets is not None or watchlist is not None or options.find_targets
    mapping = (
        ColumnMapping()
        if overrides_target_columns
        else _map_target_columns(table, retained_columns, target_column)
    )
    if len(text_columns) > 1 or options.per_text:  # Offsets identify one mention in one text.
        mapping = replace(mapping, start=None, end=None)
    is_reanalysis = (
        bool(previous_columns)
        and not overrides_target_columns
        and target_column is None
        and not options.per_text
    )
    if is_reanalysis and len(text_columns) > 1 and "text_column" not in previous_columns:
        raise InputError(
            t"{table.name} holds Regard's results for one text column. To analyse several, use "
            t"the original file. {Hint(t'Or add {Option("find_targets", True)}.')}"
        )
    if not is_reanalysis and model.finds_targets:
        is_target_explicit = bool(target_column or options.per_text)
        mapping = _validate_target_columns(
            table, list(text_columns), mapping, is_target_explicit=is_target_explicit
        )
    title_column = None
    # A row's target and offsets, and a row of `per_text`, refer to one text.
    if not (options.text_columns or previous_columns or options.per_text) and (
        (mapping.target, mapping.start) == (None, None)
    ):
        title_column = find_title_column(table, detections[0][0])
    if title_column is not None:
        text_columns[title_column] = names[title_column]
        hint = Hint(t"{Option('text_column', names[detections[0][0]])} leaves them out.")
        log.info(Message(t"Reading the titles in the column {names[title_column]!r} too. {hint}"))
    per_row_text_columns = (
        detections[0][1].text_columns if is_reanalysis or not options.text_columns else {}
    )
    if per_row_text_columns:
        used_names = {
            format_cell(row.values[previous_columns["text_column"]])
            for row in islice(table, SAMPLE_ROW_COUNT)
        }
        text_columns |= {
            index: name for name, index in per_row_text_columns.items() if name in used_names
        }
    opinions = bool(options.opinions) or options.has_codebook
    if opinions:
        get_router(model).primary.get_topic_encoder()  # Raises if the model lacks the heads.
    if opinions and is_reanalysis and "phrase_start" not in previous_columns:
        hint = Hint(t"{Option('find_targets', True)} finds all opinions.")
        log.info(Message(t"Classifying the mentions in {table.name} again. {hint}"))
    opinions = opinions or (
        "phrase_start" in previous_columns and is_reanalysis and model.finds_opinions
    )

    is_included = dict.fromkeys(OPINION_COLUMNS, opinions) | {
        "text_column": len(text_columns) > 1 or bool(per_row_text_columns),
        "target": "target" in previous_columns
        if is_reanalysis and mapping.target is not None
        else mapping.target is None
        or normalize_column_name(table.columns[mapping.target]) != "target",
        "unsure": options.min_confidence is not None,
    }
    column_types = get_output_column_types(
        model.labels, (name for name in is_included if is_included[name])
    )
    column_types = (
        get_per_text_column_types(column_types, model.labels) if options.per_text else column_types
    )
    retained_names = [table.columns[index] for index in retained_columns]
    plan = AnalysisPlan(
        options=replace(
            options,
            text_column=options.text_columns,
            targets=targets,
            watchlist=watchlist,
            topics=topics,
            topic_examples=topic_examples,
            opinions=opinions,
            ignore=read_ignored_names(options),
        ),
        column_mapping=mapping,
        text_columns=text_columns,
        per_row_text_columns=per_row_text_columns,
        previous_result_columns=previous_columns,
        watchlist=watchlist,
        is_reanalysis=is_reanalysis,
        labels=model.labels,
        languages=get_supported_languages(model),
        retained_columns=retained_columns,
        added_columns={
            make_unused_name(name, retained_names): column_type
            for name, column_type in column_types.items()
        },
        added_fields=tuple(column_types),
        topics=topics,
        topic_examples=topic_examples,
        column_polarity={
            index: polarity
            for index in per_row_text_columns.values() or text_columns
            if (polarity := get_column_polarity(names[index])) and polarity in model.labels
        },
    )
    sources = t"{Option('target_column')}, {Option('targets')} or {Option('watchlist')}"
    if options.per_text and plan.finds_targets:
        raise InputError(
            t"{Option('per_text')} needs named targets, and {table.name} has no column 'target'. "
            t"Give {sources}."
        )
    if plan.finds_targets and not model.finds_targets:
        hint = Hint(t"Give {sources}, or use the bundled model, which finds them.")
        raise InputError(
            t"This model needs targets, and {table.name} has no column 'target'. {hint}"
        )
    for index in text_columns.keys() & plan.column_polarity.keys():
        log.info(
            "Bare words in the column %r count as %s.", names[index], plan.column_polarity[index]
        )
    return plan


def read_ignored_names(options: AnalysisOptions) -> tuple[str, ...]:
    return () if options.ignore is None else _read_names(options.ignore, "ignore")


def read_topics(source: TopicSource) -> dict[str, tuple[str, ...]]:
    """Return each topic's name with its keywords, reading `source` if it is a path."""
    if not isinstance(source, str | os.PathLike):
        return dict(check_topics(source))
    if not Path(source).exists():
        raise InputError(
            f"There is no topics file {source}. Give a file of lines such as "
            "'delivery: shipping, courier', or a list of the topics' names."
        )
    topics: dict[str, list[str]] = {}
    for alias in read_aliases(Path(source)):
        keywords = topics.setdefault(alias.name, [])
        keywords += [] if alias.text == alias.name else [alias.text]
    return dict(check_topics(topics))


def _read_names(values: Sequence[str], option_name: str) -> tuple[str, ...]:
    """Return `values` without duplicates, raising `CallError` for a blank or non-string value."""
    names = []
    for name in require_list(values, option_name):
        if not isinstance(name, str) or is_blank(name):
            raise CallError(
                t"Each of {Option(option_name)} must be a word or phrase, not {name!r:.60}."
            )
        names.append(str(name))
    return tuple(dict.fromkeys(names))


def _read_targets(values: Sequence[str]) -> tuple[str, ...]:
    targets = _read_names(values, "targets")
    if not 1 <= len(targets) <= MAX_TARGETS:
        raise InputError(
            f"There are {len(targets):,} targets. Give 1 to {MAX_TARGETS:,}, or a watchlist."
        )
    return targets


def _map_target_columns(
    table: Table, retained_columns: Sequence[int], target_column: str | None
) -> ColumnMapping:
    """Find the target, start and end columns among `retained_columns` by their names."""
    names = [name if index in retained_columns else "" for index, name in enumerate(table.columns)]
    mapping = map_columns_by_name(names, text="1", target=target_column, label="1")
    # The offset columns describe the column `target`, so they do not apply if `target_column`
    # selects a different column.
    is_overridden = mapping.target is not None and any(
        normalize_column_name(name) == "target" != normalize_column_name(names[mapping.target])
        for name in names
    )
    if is_overridden or not contains_offsets(table, mapping.start, mapping.end):
        return replace(mapping, start=None, end=None)
    return mapping


def _validate_target_columns(
    table: Table, text_indices: Sequence[int], mapping: ColumnMapping, *, is_target_explicit: bool
) -> ColumnMapping:
    """Remove from `mapping` the columns whose values do not match the texts, with a warning.

    A column may be named `target`, `start` or `end` for unrelated reasons. The target column is
    never removed if `is_target_explicit` is true.
    """
    if (
        mapping.target is not None
        and not is_target_explicit
        and _are_targets_absent(table, text_indices, mapping.target)
    ):
        name = table.columns[mapping.target]
        hint = Hint(t"If they are targets, give {Option('target_column', name)}.")
        log.warning(
            Message(
                t"{table.name}: the values in the column {name!r} are not in the texts, so they "
                t"are not used as targets. {hint}"
            )
        )
        mapping = replace(mapping, target=None)
    if (
        mapping.start is not None
        and mapping.end is not None
        and _are_offsets_unrelated(table, text_indices[0], mapping)
    ):
        log.warning(
            "%s: the numbers in the columns %r and %r do not mark %s in the texts, so they are "
            "not taken for spans. Spans count characters from 0, and leave out the end.",
            *(table.name, table.columns[mapping.start], table.columns[mapping.end]),
            "words" if mapping.target is None else "the targets",
        )
        mapping = replace(mapping, start=None, end=None)
    return mapping


def _are_targets_absent(table: Table, text_indices: Sequence[int], target_index: int) -> bool:
    """Return whether under 10% of the sampled targets occur in their texts, even as variants."""
    text_hashes, match_count = [], 0
    for row in islice(table, SAMPLE_ROW_COUNT):
        name = format_cell(row.values[target_index])
        text = "\n".join(format_cell(row.values[index]) for index in text_indices)
        if not is_blank(name) and not is_blank(text) and len(text) <= MAX_TEXT_LENGTH:
            text_hashes.append(hash(text))
            match_count += bool(
                TextIndex(text).find_mentions(name) or find_variant_mentions(text, [name], [])
            )
            if 10 * match_count >= SAMPLE_ROW_COUNT:
                break
    return len(set(text_hashes)) >= _MIN_DISTINCT_TEXTS and 10 * match_count < len(text_hashes)


def _are_offsets_unrelated(table: Table, text_index: int, mapping: ColumnMapping) -> bool:
    """Return whether the start and end columns hold numbers other than character offsets.

    A few invalid spans are data errors, and get the status `bad_span`. Spans that each start where
    the previous one ends are probably timestamps, so less evidence is needed to reject them.
    """
    assert mapping.start is not None
    assert mapping.end is not None
    spans, valid_count = [], 0
    for _, _, values in table:
        start, end = parse_integer(values[mapping.start]), parse_integer(values[mapping.end])
        if (
            start is not None
            and end is not None
            and not is_blank(text := format_cell(values[text_index]))
        ):
            target = "" if mapping.target is None else format_cell(values[mapping.target])
            spans.append((start, end))
            valid_count += _is_valid_span(text, start, end, target)
            if len(spans) == SAMPLE_ROW_COUNT:
                break
    if len(spans) < 2:
        return False
    are_contiguous = all(previous[1] == current[0] for previous, current in pairwise(spans))
    if are_contiguous and mapping.target is None:
        return 2 * valid_count <= len(spans)
    if len(spans) >= _MIN_SPANS_FOR_RATIO:
        return 5 * valid_count < len(spans)
    return not valid_count and (are_contiguous or mapping.target is None)


def _is_valid_span(text: str, start: int, end: int, target: str) -> bool:
    """Return whether the span covers a mention of `target`, or whole words if `target` is blank."""
    span_text = text[start:end] if 0 <= start < end <= len(text) else ""
    if not is_blank(target):
        return bool(span_text) and is_mention(span_text, target)
    splits_word = any(
        offset and _INSIDE_WORD.match(text, offset - 1) for offset in (start, end) if span_text
    )
    return bool(span_text) and span_text == span_text.strip() and not splits_word
