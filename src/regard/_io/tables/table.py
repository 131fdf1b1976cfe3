"""The `Table` and `Row` types that all readers return, cell conversion, and DataFrame input."""

import base64
import datetime
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from regard._core.errors import CallError

_INTEGER_PATTERN = re.compile(r"\s*([+-]?\d{1,18})(?:[.,]0*)?\s*")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def is_empty(value: object) -> bool:
    """Return whether `value` is None, NaN or a whitespace-only string."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def format_cell(value: object) -> str:
    """Format `value` as the text of a CSV cell. A missing value becomes the empty string."""
    if isinstance(value, str):
        return value
    if is_empty(value):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, dict | list | tuple):
        return format_json(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, datetime.timedelta) and value.days >= 0:
        return f"{value.days * 24 + value.seconds // 3600}:{str(value).split(':', 1)[1]}"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return str(value)


def parse_integer(value: object) -> int | None:
    """Parse a value such as 4, 4.0, "4" or "4.0". Return None if `value` is not an integer."""
    match = _INTEGER_PATTERN.fullmatch(format_cell(value))
    return int(match[1]) if match else None


def format_json(value: object) -> str:
    """Serialize `value` as standard JSON: NaN as null, and unsupported types as strings."""
    try:
        return _JSON_ENCODER.encode(value)
    except ValueError:
        return _JSON_ENCODER.encode(_replace_non_finite(value))


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 cannot encode, with U+FFFD. Offsets are kept."""
    return text if text.isascii() else _SURROGATE_PATTERN.sub("\ufffd", text)


def _replace_non_finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return format_cell(value) or None
    return value


_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=format_cell)


MAX_ROW_LENGTH = 100_000_000
"""The maximum number of characters in one line, cell or JSON value."""


class Row(NamedTuple):
    number: int
    """The 1-based number of the data row. Blank rows are counted."""
    line: int
    """The line of the file, or the row of the sheet, on which the row starts."""
    values: list[object]


class TableLayout(NamedTuple):
    """The user's options that locate a table in a file. None selects detection."""

    sheet: str | None = None
    text_column: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Table:
    """A re-iterable table. Iteration yields the non-blank rows, with one value per column."""

    name: str
    columns: list[str]
    read_rows: Callable[[], Iterator[Row]]
    types: Sequence[Any] | None = None
    """Each column's Arrow type, where the file declares them."""
    sheet: str | None = None
    """The title of the sheet that was read, if exactly one was."""
    hidden_columns: frozenset[int] = frozenset()
    """The indices of the columns that are hidden in the workbook."""
    may_have_nested_values: bool = False
    """Whether a cell can hold an object or a list."""
    detected_text_column: str | None = None
    """The name of the text column, if the reader detected a nested or an untruncated text."""

    def __iter__(self) -> Iterator[Row]:
        return (row for row in self.read_rows() if not all(map(is_empty, row.values)))


_FRAME_CHUNK_ROWS = 4096


def get_frame_library(value: object) -> str | None:
    """Return "pandas" or "polars" if `value` is a DataFrame, without importing either library."""
    for cls in type(value).__mro__:
        library = cls.__module__.partition(".")[0]
        if cls.__name__ == "DataFrame" and library in ("pandas", "polars"):
            return library
    return None


def read_frame(frame: Any) -> Table:
    """Wrap a pandas or Polars DataFrame as a `Table`.

    Raises:
        CallError: If `frame` is not a DataFrame.
    """
    library = get_frame_library(frame)
    if library is None:
        raise CallError(
            f"Give a file's path, or a pandas or Polars DataFrame, not {type(frame).__name__}."
        )
    read_rows = partial(_read_pandas_rows if library == "pandas" else _read_polars_rows, frame)
    return Table("the frame", [str(name) for name in frame.columns], read_rows)


def _read_pandas_rows(frame: Any) -> Iterator[Row]:
    for start in range(0, len(frame), _FRAME_CHUNK_ROWS):
        chunk = frame.iloc[start : start + _FRAME_CHUNK_ROWS].astype(object)
        cells = chunk.to_numpy(copy=True)
        cells[chunk.isna().to_numpy()] = None
        for row_number, values in enumerate(cells.tolist(), start + 1):
            yield Row(row_number, row_number, values)


def _read_polars_rows(frame: Any) -> Iterator[Row]:
    for row_number, values in enumerate(frame.iter_rows(), 1):
        yield Row(row_number, row_number, list(values))
