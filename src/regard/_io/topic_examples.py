"""Reading topic examples from a table, a frame or a list of `(text, topic)` pairs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from regard._core.errors import CallError, InputError
from regard._core.types import (
    MAX_TEXT_LENGTH,
    MAX_TOPIC_LENGTH,
    Span,
    TopicExample,
    TopicExampleSource,
)
from regard._io.corpora.labels import NOT_A_TARGET, NOT_AN_OPINION, normalize_label
from regard._io.tables.column_detection import detect_columns, read_span
from regard._io.tables.columns import (
    find_named_columns,
    find_result_columns,
    format_names,
    normalize_column_name,
)
from regard._io.tables.reader import open_table
from regard._io.tables.table import Table, format_cell, get_frame_library, is_empty, read_frame
from regard._text.matching import TextIndex, is_blank, is_mention

TOPIC_SEPARATOR = ";"

_REJECTION_LABELS = {normalize_label(NOT_A_TARGET), normalize_label(NOT_AN_OPINION)}


def read_topic_examples(source: TopicExampleSource) -> tuple[TopicExample, ...]:
    """Return one example for each topic of each row. A row with a blank text is skipped."""
    if isinstance(source, str | os.PathLike):
        with open_table(Path(source).expanduser(), header=True) as table:
            return read_table_examples(table)
    if get_frame_library(source):
        return read_table_examples(read_frame(source))
    return _require_examples(_iterate_pairs(source), "topic_examples")


def read_table_examples(table: Table, text_column: str | None = None) -> tuple[TopicExample, ...]:
    return _require_examples(_iterate_rows(table, text_column), table.name)


def find_topic_column(table: Table) -> int | None:
    """Return the index of the column `topic`, or else `topics`."""
    if (index := find_result_columns(table.columns).get("topic")) is not None:
        return index
    indices = find_named_columns(table.columns, {"topic"}) or find_named_columns(
        table.columns, {"topics"}
    )
    if len(indices) > 1:
        raise InputError(
            f"{table.name} has several columns named 'topic'. Keep one, and separate a row's "
            f"topics with {TOPIC_SEPARATOR!r}."
        )
    return indices[0] if indices else None


def split_topics(cell: str) -> list[str]:
    return [topic for part in cell.split(TOPIC_SEPARATOR) if (topic := part.strip())]


def _require_examples(examples: Iterable[TopicExample], name: str) -> tuple[TopicExample, ...]:
    if result := tuple(examples):
        return result
    raise InputError(f"{name} has no example. At least one row needs both a text and a topic.")


def _iterate_pairs(pairs: object) -> Iterator[TopicExample]:
    expected = "topic_examples must be a path, a frame or a list of (text, topic) pairs"
    if not isinstance(pairs, Iterable) or isinstance(pairs, bytes | Mapping):
        raise CallError(f"{expected}, not {type(pairs).__name__}.")
    for index, pair in enumerate(pairs):
        match pair:
            case TopicExample():
                yield pair
            case [str(text), str(topics)] | {"text": str(text), "topic": str(topics)}:
                yield from _create_examples(f"topic_examples[{index}]", text, topics)
            case _:
                raise CallError(f"{expected}, but item {index} is {pair!r:.60}.")


def _iterate_rows(table: Table, text_column: str | None) -> Iterator[TopicExample]:
    topic_index = find_topic_column(table)
    if topic_index is None:
        raise InputError(
            f"{table.name} has no column named 'topic'. Its columns are "
            f"{format_names(table.columns)}. Topic examples need the columns 'text' and 'topic'."
        )
    text_index, mapping = detect_columns(table, text=text_column)
    if text_index == topic_index:
        raise InputError(f"{table.name} has no column named 'text' beside its topics.")

    def find_column(name: str) -> int | None:
        indices = find_named_columns(table.columns, {normalize_column_name(name)})
        return mapping.result_columns.get(name, indices[0] if indices else None)

    target_columns = (
        mapping.result_columns.get("mention", mapping.target),
        mapping.start,
        mapping.end,
    )
    phrase_columns = tuple(map(find_column, ("phrase", "phrase_start", "phrase_end")))
    for row in table:
        label = "" if mapping.label is None else format_cell(row.values[mapping.label])
        if normalize_label(label) in _REJECTION_LABELS:
            continue
        text, cell = (
            format_cell(row.values[mapping.get_text_index(row.values)]),
            row.values[topic_index],
        )
        topics = TOPIC_SEPARATOR.join(map(format_cell, cell if isinstance(cell, list) else [cell]))
        target, phrase = (
            _locate_span(text, row.values, *columns) for columns in (target_columns, phrase_columns)
        )
        yield from _create_examples(f"{table.name}, line {row.line}", text, topics, target, phrase)


def _locate_span(
    text: str,
    values: Sequence[object],
    string_index: int | None,
    start_index: int | None,
    end_index: int | None,
) -> Span | None:
    """Return the row's offsets, or the nearest mention of its string if the two disagree."""
    span = None
    if start_index is not None and end_index is not None:
        span = read_span(values, start_index, end_index)
    valid_span = span if span and 0 <= span[0] < span[1] <= len(text) else None
    if string_index is None or is_empty(values[string_index]):
        return valid_span
    string = format_cell(values[string_index])
    if valid_span and is_mention(text[slice(*valid_span)], string):
        return valid_span
    start = span[0] if span else 0
    mentions = TextIndex(text).find_mentions(string)
    return min(mentions, key=lambda mention: abs(mention[0] - start), default=valid_span)


def _create_examples(
    location: str, text: str, topics: str, target: Span | None = None, phrase: Span | None = None
) -> Iterator[TopicExample]:
    for topic in () if is_blank(text) else split_topics(topics):
        if len(topic) > MAX_TOPIC_LENGTH:
            raise InputError(
                f"{location}: the topic has {len(topic):,} characters, and the maximum is "
                f"{MAX_TOPIC_LENGTH}. Check that the text and the topic are not swapped."
            )
        if len(text) > MAX_TEXT_LENGTH:
            raise InputError(
                f"{location}: the text has {len(text):,} characters, and the maximum is "
                f"{MAX_TEXT_LENGTH:,}."
            )
        yield TopicExample(text, topic, target, phrase)
