"""JSON and JSON Lines tables: a list of objects or strings, or one object that contains the rows.

Values are streamed with `json.JSONDecoder`, because streaming libraries reject the NaN values and
lone surrogates that Python programs write.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TextIO

from regard._core.console import log
from regard._core.errors import InputError, Option
from regard._io.tables.columns import format_names, make_unique_names, normalize_column_name
from regard._io.tables.header import contains_text_name
from regard._io.tables.nested import is_text_path, iter_leaves
from regard._io.tables.source import TextSource, create_length_error
from regard._io.tables.table import MAX_ROW_LENGTH, Row, Table, format_json

MAX_DEPTH = 200

_BLOCK_LENGTH = 1 << 18
# Archives wrap their JSON in a script: "window.YTD.tweets.part0 = [...];".
_SCRIPT_PREFIX = r"\s*+(?:(?:(?:export|var|let|const) +)*[\w$.]+ *=\s*|export default\s*)?"
_JSON_START_PATTERN = re.compile(_SCRIPT_PREFIX + r'(?:\{\s*["}]|\[\s*["{\]])')
_LIST_START_PATTERN: Any = re.compile(_SCRIPT_PREFIX + r"(\[)?")
_DELIMITER_PATTERN: Any = re.compile(r"[\s\ufeff,;]*")
_DECODER = json.JSONDecoder()

_JsonRecord = tuple[int, int, Any]
"""A row number, a line number and a value. Blank lines count as rows, except inside a list."""


def looks_like_json(head: str) -> bool:
    return _JSON_START_PATTERN.match(head) is not None


def _starts_with_list(head: str) -> bool:
    return bool(_LIST_START_PATTERN.match(head)[1])


def read_json_values(
    stream: TextIO, name: str, on_invalid_line: Callable[[int], None] | None = None
) -> Iterator[_JsonRecord]:
    """Yield the values of a JSON list or of JSON Lines, reading `stream` in blocks.

    An invalid line of JSON Lines is passed by number to `on_invalid_line`, or else raises
    `InputError`.
    """
    buffer = stream.read(min(_BLOCK_LENGTH, MAX_ROW_LENGTH))
    opening = _LIST_START_PATTERN.match(buffer)
    offset, in_list, row_number, previous_line = opening.end(), bool(opening[1]), 0, 0
    line = 1 + opening[0].count("\n")
    while True:
        start = _DELIMITER_PATTERN.match(buffer, offset).end()
        line += buffer.count("\n", offset, start)
        try:
            value, offset = _DECODER.raw_decode(buffer, start)
        except RecursionError:
            raise _create_depth_error(name, line) from None
        except ValueError as error:
            error_offset, pending_length = getattr(error, "pos", start), len(buffer) - start
            # Tokens do not span lines, so more input can only fix an error on the last line.
            if buffer.find("\n", error_offset) < 0:
                if pending_length > MAX_ROW_LENGTH:
                    raise create_length_error(f"{name}, line {line},", "a JSON value") from None
                if block := stream.read(
                    min(max(_BLOCK_LENGTH, pending_length), MAX_ROW_LENGTH + 1 - pending_length)
                ):
                    buffer, offset = buffer[start:] + block, 0
                    continue
            if not pending_length and not in_list:
                return
            if (
                in_list
                and buffer[start:].rstrip("; \t\n") == "]"
                and not stream.read(_BLOCK_LENGTH).strip()
            ):
                return
            if in_list or on_invalid_line is None:
                line += buffer.count("\n", start, error_offset)
                cause = getattr(error, "msg", "A number is too long").removesuffix(" at")
                raise InputError(
                    f"{name}, line {line}, is not valid JSON: {cause}. Fix or remove it."
                ) from None
            on_invalid_line(line)
            offset = len(buffer) if (end := buffer.find("\n", start)) < 0 else end
        else:
            bracket_count = buffer.count("[", start, offset) + buffer.count("{", start, offset)
            if bracket_count > MAX_DEPTH and _measure_depth(value) > MAX_DEPTH:
                raise _create_depth_error(name, line)
            row_number += 1 if in_list else max(1, line - previous_line)
            yield row_number, line, value
            previous_line = line = line + buffer.count("\n", start, offset)


def _measure_depth(value: Any) -> int:
    depth, level = 0, [value]
    while children := [
        item.values() if type(item) is dict else item
        for item in level
        if type(item) in (dict, list)
    ]:
        depth, level = depth + 1, list(chain.from_iterable(children))
    return depth


def _create_depth_error(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line}, is nested too deep. The limit for JSON is {MAX_DEPTH} levels of "
        "nesting. Flatten or remove that value."
    )


def _extract_rows(name: str, document: dict[str, Any], text_column: str | None) -> list[Any]:
    """Return the rows of a file that is one object: the object, its columns, or a nested list."""
    values = list(document.values())
    scalar_keys = [key for key, value in document.items() if not isinstance(value, dict | list)]
    if normalize_column_name(text_column or "text") in map(normalize_column_name, scalar_keys):
        return [document]
    if all(isinstance(value, list) for value in (document.get("columns"), document.get("data"))):
        return [
            dict(zip(map(str, document["columns"]), row, strict=False))
            if type(row) is list
            else row
            for row in document["data"]
        ]
    lists = dict(_find_object_lists(document))
    for path, rows in lists.items():
        if text_column and text_column.startswith(path + "."):
            return [{path: row} for row in rows]
    if text_column and text_column.partition(".")[0] in document.keys() - {text_column}:
        return [document]
    table_paths = _find_table_paths(document, lists, contains_text_name(scalar_keys), text_column)
    if len(table_paths) == 1:
        if len(lists) > 1:
            log.info("%s: reading the rows in %r.", name, table_paths[0])
        return lists[table_paths[0]]
    # Lists with the same key, such as the reviews of each shop, form one table.
    if len({path.rpartition(".")[2] for path in table_paths}) > 1:
        word_counts: Counter[str] = Counter()
        for field_path, count in iter_leaves(lists[table_paths[0]], (table_paths[0],)):
            word_counts[".".join(filter(None, field_path))] += count
        example = max(word_counts, key=word_counts.__getitem__, default=table_paths[0])
        raise InputError(
            t"{name} holds several tables: {format_names(table_paths)}. Give "
            t"{Option('text_column')} the path of the text in one of them, such as "
            t"{example!r}."
        )
    if all(isinstance(value, list) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*values)]
    if all(isinstance(value, dict) for value in values):
        if not contains_text_name(list(document), text_column):
            return [{"key": key} | row for key, row in document.items()]
        row_keys = dict.fromkeys(chain.from_iterable(values))
        if all(map(str.isdecimal, row_keys)) or (
            len(values) > 1 and len(row_keys) == len(values[0])
        ):
            return [
                {column: cells.get(key) for column, cells in document.items()} for key in row_keys
            ]
    return [document]


def _find_object_lists(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the dotted path and the items of each list of objects that is not inside a list."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _find_object_lists(item, f"{prefix}{key}.")
        elif isinstance(item, list) and item and all(isinstance(element, dict) for element in item):
            yield prefix + key, item


def _find_table_paths(
    document: dict[str, Any], lists: dict[str, list[Any]], has_text: bool, text_column: str | None
) -> list[str]:
    """Return the paths of the `lists` that could be the rows, by key names or by word count."""
    top_level_paths = [path for path in lists if path in document]
    if named_paths := [
        path for path in top_level_paths if contains_text_name(list(lists[path][0]), text_column)
    ]:
        return named_paths
    word_counts = {
        path: _count_words(rows) for path, rows in lists.items() if len(rows) > 1 or not has_text
    }
    if 2 * sum(word_counts.values()) > _count_words(document):
        max_word_count = max(word_counts.values())
        paths = [path for path in word_counts if 10 * word_counts[path] > max_word_count]
        return [path for path in paths if _has_text_field(lists[path])] or paths
    return [] if has_text else top_level_paths


def _has_text_field(rows: list[Any]) -> bool:
    return any(count and is_text_path(path) for path, count in iter_leaves(rows))


def _count_words(value: object) -> int:
    return sum(count for _, count in iter_leaves(value))


MAX_COLUMN_COUNT = 16_384


def read_json(text: TextSource, text_column: str | None) -> Table:
    """Read a table whose columns are the keys of all rows, in order of first appearance."""
    name = text.source.name

    with text.open(newline=None) as stream:
        first_values = list(islice(read_json_values(stream, name), 2))
    embedded_rows = None
    if (
        len(first_values) == 1
        and not _starts_with_list(text.read_head())
        and isinstance(first_values[0][2], dict)
    ):
        row_number, line, document = first_values[0]
        embedded_rows = [
            (embedded_number, line, row)
            for embedded_number, row in enumerate(
                _extract_rows(name, document, text_column), row_number
            )
        ]

    def iter_values() -> Iterator[_JsonRecord]:
        with text.open(newline=None) as stream:
            yield from read_json_values(stream, name) if embedded_rows is None else embedded_rows

    def read_records() -> Iterator[tuple[int, int, dict[str, object]]]:
        for row_number, line, value in iter_values():
            if not isinstance(value, dict | str | None):
                raise InputError(
                    f"{name}, line {line}: a row is {format_json(value):.40}. "
                    'Make each row an object, such as {"text": "..."}.'
                )
            yield row_number, line, value if isinstance(value, dict) else {"text": value}

    keys: dict[str, object] = {}
    for _, line, record in read_records():
        keys |= dict.fromkeys(record)
        if len(keys) > MAX_COLUMN_COUNT:
            raise InputError(
                f"{name} has more than {MAX_COLUMN_COUNT:,} different keys by line {line}, which "
                "is the limit. Give every row the same keys."
            )
    columns = list(keys) or ["text"]

    def read_rows() -> Iterator[Row]:
        return (
            Row(row_number, line, list(map(record.get, columns)))
            for row_number, line, record in read_records()
        )

    return Table(name, columns, read_rows, may_have_nested_values=True)


def write_json(
    stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]], *, as_list: bool
) -> None:
    names = make_unique_names(columns)
    objects = (format_json(dict(zip(names, row, strict=True))) for row in rows)
    if as_list:
        stream.write("[")
        stream.writelines((",\n" if index else "\n") + line for index, line in enumerate(objects))
        stream.write("\n]\n")
    else:
        stream.writelines(line + "\n" for line in objects)
