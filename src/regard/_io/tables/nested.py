"""Access to fields inside nested values (JSON objects, Parquet structs) by dotted path."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._io.tables.columns import (
    find_result_columns,
    format_names,
    get_field_name,
    is_reply_name,
    is_text_name,
    is_title_name,
    normalize_column_name,
)
from regard._io.tables.full_text import add_full_text_column
from regard._io.tables.table import Row, Table

_SAMPLE_ROW_COUNT = 200
_MIN_PROSE_WORD_COUNT = 4

_FieldPath = tuple[str | None, ...]
"""A column name followed by nested keys. None represents every item of a list."""


def add_nested_columns(
    table: Table, text_column: str | None, other_columns: Sequence[str | None] = ()
) -> Table:
    """Add a column for each of `text_column` and `other_columns` that is a dotted path.

    If `text_column` is None, a nested text field is detected, and added with its title and its
    untruncated form. A path through a list yields one row per list item.
    """
    if find_result_columns(table.columns):
        return table
    for name in dict.fromkeys(filter(None, [text_column, *other_columns])):
        is_top_level = name in table.columns or "." not in name
        paths = (
            _count_words_by_path(table)
            if is_top_level
            else (path for path, _ in _iter_fields(table, table))
        )
        matches = (
            candidate
            for candidate in paths
            if len(candidate) > 1
            and normalize_column_name(_format_path(candidate)) == normalize_column_name(name)
        )
        if path := next(
            (candidate for candidate in matches if not is_top_level or not any(candidate[1:])), None
        ):
            table = _add_field_column(table, path)
    if text_column is not None:
        return table
    word_counts = _count_words_by_path(table)
    if path := _detect_text_path(word_counts, len(list(islice(table, _SAMPLE_ROW_COUNT)))):
        log.info("Taking the text from the field %r.", _format_path(path))
        table = replace(_add_field_column(table, path), detected_text_column=_format_path(path))
        title_path = _find_title_path(word_counts, path)
        if title_path and _format_path(title_path) not in table.columns:
            table = _add_field_column(table, title_path)
    return add_full_text_column(table)


def validate_scalar_column(table: Table, column: int) -> None:
    """Raise `InputError` if `column` contains objects or lists instead of text."""
    if any(isinstance(row.values[column], dict | list) for row in islice(table, _SAMPLE_ROW_COUNT)):
        raise InputError(
            t"{table.name}: the column {table.columns[column]!r} holds objects or lists, not text."
            t" The columns are {format_names(table.columns)}.{format_paths_hint(table)}"
        )


def format_paths_hint(table: Table) -> Message:
    """Return a sentence for an error that lists the nested text fields, most words first."""
    word_counts = _count_words_by_path(table).most_common() if table.may_have_nested_values else []
    paths = [_format_path(path) for path, word_count in word_counts if len(path) > 1 and word_count]
    option = Option("text_column", choices=tuple(paths))
    return Message(t" {option} takes a nested field too: {format_names(paths)}." if paths else "")


def iter_leaves(value: object, path: _FieldPath = ()) -> Iterator[tuple[_FieldPath, int]]:
    """Yield the path and the word count of each scalar inside `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from iter_leaves(item, (*path, str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from iter_leaves(item, (*path, None))
    else:
        yield path, len(value.split()) if isinstance(value, str) else 0


def _iter_fields(table: Table, rows: Iterable[Row]) -> Iterator[tuple[_FieldPath, int]]:
    for row in rows:
        yield from iter_leaves(dict(zip(table.columns, row.values, strict=True)))


def _count_words_by_path(table: Table) -> Counter[_FieldPath]:
    word_counts: Counter[_FieldPath] = Counter()
    for path, count in _iter_fields(table, islice(table, _SAMPLE_ROW_COUNT)):
        word_counts[path] += count
    return word_counts


def _format_path(path: _FieldPath) -> str:
    return ".".join(step for step in path if step is not None)


def is_text_path(path: _FieldPath) -> bool:
    """Return whether `path` leads to a scalar field with a conventional name for a text."""
    return path[-1] is not None and is_text_name(get_field_name(_format_path(path)))


def _find_title_path(paths: Iterable[_FieldPath], text_path: _FieldPath) -> _FieldPath | None:
    """Return the path of a nested title that differs from `text_path` in only one key."""
    for path in paths:
        if len(path) == len(text_path) and is_title_name(_format_path(path)):
            differing_keys = [
                key for key, other in zip(path, text_path, strict=True) if key != other
            ]
            if differing_keys == [get_field_name(_format_path(path))]:
                return path
    return None


def _detect_text_path(word_counts: Counter[_FieldPath], row_count: int) -> _FieldPath | None:
    """Return the only nested field with a text name and many words, unless a column is the text."""
    other_counts = Counter(
        {
            path: count
            for path, count in word_counts.items()
            if not is_reply_name(_format_path(path))
        }
    )
    # A field such as `responses.text` is the text only if no other field could be.
    if any(
        count and (is_text_path(path) or count >= _MIN_PROSE_WORD_COUNT * row_count)
        for path, count in other_counts.items()
    ):
        word_counts = other_counts
    named_paths = [path for path, count in word_counts.items() if count and is_text_path(path)]
    nested_paths = [path for path in named_paths if len(path) > 1]
    if columns := {path[0] for path in named_paths if len(path) == 1}:
        # Chat exports store a string in some rows and a list of formatted fragments in others.
        nested_paths = [path for path in nested_paths if path[0] in columns]
    else:
        nested_paths = [
            path for path in nested_paths if 3 * word_counts[path] >= max(word_counts.values())
        ]
    return nested_paths[0] if len(nested_paths) == 1 else None


def _add_field_column(table: Table, path: _FieldPath) -> Table:
    column_name, *keys = (step for step in path if step is not None)
    index = table.columns.index(column_name)

    def read_rows() -> Iterator[Row]:
        added_row_count = 0
        for row_number, line, values in table.read_rows():
            for item_index, (cell, field) in enumerate(_explode_lists(values[index], keys)):
                added_row_count += item_index > 0
                cells = [*values[:index], cell, *values[index + 1 :]]
                yield Row(row_number + added_row_count, line, [*cells, field] if keys else cells)

    columns = [*table.columns, _format_path(path)] if keys else table.columns
    types = table.types and [*table.types, None][: len(columns)]
    if types and None in path:
        types = [*types[:index], None, *types[index + 1 :]]
    return replace(table, columns=columns, read_rows=read_rows, types=types)


def _explode_lists(value: Any, keys: Sequence[str]) -> Iterator[tuple[object, object]]:
    """For each list item along `keys`, yield `value` reduced to that item, and the field."""
    if isinstance(value, list) and {str, dict} <= set(map(type, value)):
        fragments = (field for item in value for _, field in _explode_lists(item, keys))
        yield value, "".join(fragment for fragment in fragments if isinstance(fragment, str))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _explode_lists(item, keys)
    elif isinstance(value, dict) and keys and keys[0] in value:
        for child, field in _explode_lists(value[keys[0]], keys[1:]):
            yield value | {keys[0]: child}, field
    else:
        cell = None if value == [] else value
        yield cell, cell if isinstance(cell, str) or not keys else None
