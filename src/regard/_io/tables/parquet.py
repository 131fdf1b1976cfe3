"""Reading and writing Parquet. Columns read from Parquet are written with their original types."""

import datetime
import json
import tempfile
import uuid
import zoneinfo
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from regard._core.errors import InputError
from regard._io.tables.columns import make_unique_names
from regard._io.tables.concatenation import concatenate_tables
from regard._io.tables.grid import create_empty_input_error
from regard._io.tables.source import Source, create_corrupt_file_error
from regard._io.tables.table import Row, Table, format_cell, replace_surrogates

_READ_BATCH_ROWS = 256
_MAX_GROUP_ROWS = 8192
_MAX_GROUP_CHARACTERS = 8_000_000

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_PERIOD_UNITS = {unit: unit for unit in ("Y", "Q", "M", "W", "D", "h", "s", "ms", "us", "ns")} | {
    "A": "Y",
    "H": "h",
    "min": "m",
    "T": "m",
    "S": "s",
}
"""The unit for each frequency of pandas periods, including those of older releases."""

_ARROW_TYPES = {
    frozenset(python_types): arrow_type
    for python_types, arrow_type in [
        ((), pa.null()),
        ((bool,), pa.bool_()),
        ((str,), pa.string()),
        ((int,), pa.int64()),
        ((float,), pa.float64()),
        ((int, float), pa.float64()),
        ((datetime.date,), pa.date32()),
        ((datetime.datetime,), pa.timestamp("us")),
        ((datetime.time,), pa.time64("us")),
        ((datetime.timedelta,), pa.duration("us")),
    ]
}


def read_parquet(source: Source) -> Table:
    with _open_parquet(source) as parquet:
        schema = parquet.schema_arrow
    frequencies = list(map(_get_period_frequency, schema))

    def read_rows() -> Iterator[Row]:
        with _open_parquet(source) as parquet:
            batches = parquet.iter_batches(_READ_BATCH_ROWS, use_threads=False)
            rows = (
                values
                for batch in batches
                for values in zip(
                    *map(_convert_column, batch.columns, frequencies, strict=True), strict=True
                )
            )
            for row_number, values in enumerate(rows, 1):
                yield Row(row_number, row_number, list(values))

    for name, frequency in zip(schema.names, frequencies, strict=True):
        if frequency and frequency.partition("-")[0] not in _PERIOD_UNITS:
            raise InputError(
                f"{source.name}: the column {name!r} holds pandas periods with the unsupported "
                f"frequency {frequency!r}. Convert it with .astype(str), and save the file again."
            )
    types = [
        pa.string() if frequency else _remove_category_order(arrow_type)
        for arrow_type, frequency in zip(schema.types, frequencies, strict=True)
    ]
    return Table(
        source.name,
        schema.names,
        read_rows,
        types,
        may_have_nested_values=any(map(pa.types.is_nested, types)),
    )


def read_parquet_dataset(directory: Path, file_names: Sequence[str]) -> Table:
    """Read the Parquet files among `file_names` as one table, as Spark writes a `directory`.

    A subdirectory named `key=value` adds the column `key`.
    """
    if any(name.startswith(("_delta_log/", "metadata/")) for name in file_names):
        raise InputError(
            f"{directory} is a Delta or Iceberg table, whose files may include deleted rows. "
            "Export it as Parquet, or use analyze_spark."
        )
    paths = [
        path
        for path in map(Path, file_names)
        if path.suffix.lower() == ".parquet"
        and not any(part.startswith("_") and "=" not in part for part in path.parts)
    ]
    tables = [
        read_parquet(Source(str(directory / path), directory / path, ".parquet")) for path in paths
    ]
    for table in tables:
        if set(table.columns) != set(tables[0].columns):
            raise InputError(
                f"{tables[0].name} and {table.name} have different columns, so {directory} is not "
                "one dataset. Name one file, or move the others out of the directory."
            )
    partitions = [
        {
            unquote(key): None if value == _NULL_PARTITION else unquote(value)
            for key, separator, value in (part.partition("=") for part in path.parent.parts)
            if separator and unquote(key) not in table.columns
        }
        for path, table in zip(paths, tables, strict=True)
    ]
    if not tables:
        raise create_empty_input_error(str(directory))
    return concatenate_tables(str(directory), tables, partitions)


def write_parquet(
    path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]], types: Sequence[Any]
) -> None:
    """Write a Parquet file. `types` has an Arrow type, a Python type or None for each column.

    For None, the type is inferred from all rows, so row groups are spooled to a temporary file.
    """
    names = list(map(replace_surrogates, make_unique_names(columns)))
    declared_types = [
        _ARROW_TYPES[frozenset([column_type])] if isinstance(column_type, type) else column_type
        for column_type in types
    ]
    observed_types: list[set[Any]] = [set() for _ in names]
    has_large_integers = [False] * len(names)
    batch_sizes = []
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for group in _batch_row_groups(rows):
            arrays = list(map(_build_array, zip(*group, strict=True), declared_types, strict=True))
            for index, array in enumerate(arrays):
                if declared_types[index] is None:
                    observed_types[index].add(array.type)
                    has_large_integers[index] |= _has_large_integers(array)
            sink = pa.BufferOutputStream()
            batch = pa.record_batch(arrays, names=names)
            with pa.ipc.new_stream(sink, batch.schema) as stream:
                stream.write_batch(batch)
            batch_sizes.append(spool.write(sink.getvalue()))
        spool.seek(0)
        inferred_types = map(_find_common_type, observed_types, has_large_integers, strict=True)
        final_types = [
            inferred_type if column_type is None else column_type
            for column_type, inferred_type in zip(declared_types, inferred_types, strict=True)
        ]
        schema = pa.schema(zip(names, final_types, strict=True))
        with pq.ParquetWriter(path, schema) as writer:
            for size in batch_sizes:
                batch = pa.ipc.open_stream(spool.read(size)).read_next_batch()
                arrays = list(map(_convert_array, batch.columns, final_types, strict=True))
                writer.write_batch(pa.record_batch(arrays, schema=schema))


@contextmanager
def _open_parquet(source: Source) -> Iterator[Any]:
    try:
        with source.open_seekable() as file:
            # As nanoseconds, INT96 timestamps overflow outside the years 1677 to 2262.
            yield pq.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
    except InputError:
        raise
    except OverflowError as error:
        raise InputError(
            f"{source.name} has a date outside the years 1 to 9999. Save its column as text."
        ) from error
    except (pa.ArrowException, OSError, ValueError) as error:
        raise create_corrupt_file_error(source.name, "Parquet file", error) from error


def _remove_category_order(arrow_type: Any) -> Any:
    """Make a dictionary type unordered, because categories are rewritten in order of appearance."""
    return (
        pa.dictionary(arrow_type.index_type, arrow_type.value_type)
        if pa.types.is_dictionary(arrow_type)
        else arrow_type
    )


def _get_period_frequency(field: Any) -> str | None:
    """Return the frequency of a column of pandas periods, whether or not pandas is imported."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def _convert_column(array: Any, period_frequency: str | None) -> list[object]:
    if period_frequency is None:
        return _convert_to_python(array)
    ordinals = getattr(array, "storage", array).to_pylist()
    return [
        None if ordinal is None else _format_period(ordinal, period_frequency)
        for ordinal in ordinals
    ]


def _format_period(ordinal: int, frequency: str) -> str:
    """Format a period, which is stored as a count from 1970, as pandas displays it."""
    unit, _, anchor = frequency.partition("-")
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "W":
        last_day = np.datetime64(7 * ordinal - 4 + _WEEKDAYS.index(anchor or "SUN"), "D")
        return f"{last_day - np.timedelta64(6, 'D')}/{last_day}"
    time = np.array(ordinal, f"datetime64[{_PERIOD_UNITS[unit]}]")
    return str(time.astype("datetime64[m]") if unit in ("h", "H") else time).replace("T", " ")


def _convert_to_python(array: Any) -> list[object]:
    if pa.types.is_float32(array.type):  # 0.1, and not 0.10000000149.
        array = array.cast(pa.string()).cast(pa.float64())
    try:
        array = _cast_array(array, _map_leaf_types(array.type, _get_microsecond_type))
    except pa.ArrowInvalid:
        array = _cast_array(
            _cast_array(array, _map_leaf_types(array.type, _replace_unknown_time_zone)),
            _map_leaf_types(array.type, _get_lossless_type),
        )
    values: list[object] = array.to_pylist()
    return values


def _cast_array(array: Any, arrow_type: Any) -> Any:
    return array if array.type == arrow_type else array.cast(arrow_type)


def _map_leaf_types(arrow_type: Any, transform: Callable[[Any], Any]) -> Any:
    """Apply `transform` to each scalar type in `arrow_type`. A tensor becomes its storage list."""

    def map_field(field: Any) -> Any:
        return field.with_type(_map_leaf_types(field.type, transform))

    if isinstance(arrow_type, pa.FixedShapeTensorType):
        return arrow_type.storage_type
    if pa.types.is_struct(arrow_type):
        return pa.struct(map(map_field, arrow_type))
    if pa.types.is_map(arrow_type):
        return pa.map_(map_field(arrow_type.key_field), map_field(arrow_type.item_field))
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(map_field(arrow_type.value_field))
    if pa.types.is_list(arrow_type) or pa.types.is_fixed_size_list(arrow_type):
        return pa.list_(map_field(arrow_type.value_field), getattr(arrow_type, "list_size", -1))
    return transform(arrow_type)


def _replace_unknown_time_zone(arrow_type: Any) -> Any:
    """Replace a time zone that is missing from this machine's database with UTC."""
    if zone := getattr(arrow_type, "tz", None):
        try:
            zoneinfo.ZoneInfo(zone)
        except LookupError, ValueError, OSError:
            return arrow_type if zone[0] in "+-" else pa.timestamp(arrow_type.unit, "+00:00")
    return arrow_type


def _get_microsecond_type(arrow_type: Any) -> Any:
    arrow_type = _replace_unknown_time_zone(arrow_type)
    if getattr(arrow_type, "unit", None) != "ns":
        return arrow_type
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp("us", arrow_type.tz)
    return pa.time64("us") if pa.types.is_time(arrow_type) else pa.duration("us")


def _get_lossless_type(arrow_type: Any) -> Any:
    """Replace a nanosecond type with a string or an integer, as Python lacks that precision."""
    if getattr(arrow_type, "unit", None) != "ns":
        return _replace_unknown_time_zone(arrow_type)
    return pa.string() if pa.types.is_timestamp(arrow_type) else pa.int64()


def _batch_row_groups(rows: Iterable[Sequence[object]]) -> Iterator[list[Sequence[object]]]:
    group: list[Sequence[object]] = []
    character_count = 0
    for row in rows:
        group.append(row)
        character_count += sum([len(value) for value in row if type(value) is str])
        if len(group) >= _MAX_GROUP_ROWS or character_count >= _MAX_GROUP_CHARACTERS:
            yield group
            group, character_count = [], 0
    if group:
        yield group


def _build_array(values: Sequence[object], declared_type: Any) -> Any:
    if declared_type is None:
        arrow_type = _ARROW_TYPES.get(frozenset(map(type, values)) - {type(None)})
        try:
            return (
                _build_string_array(values) if arrow_type is None else pa.array(values, arrow_type)
            )
        except pa.ArrowException, OverflowError, UnicodeError:
            return _build_string_array(values)
    if pa.types.is_string(declared_type):
        return _build_string_array(values)
    storage_type = _map_leaf_types(declared_type, _get_storage_type)
    if storage_type != declared_type:  # `pa.array` cannot build nested extension types.
        values = _map_leaf_values(
            values, lambda value: value.bytes if isinstance(value, uuid.UUID) else value
        )
    try:
        return _cast_array(pa.array(values, storage_type), declared_type)
    except pa.ArrowException:  # Some nanosecond timestamps were read as strings.
        string_type = _map_leaf_types(
            storage_type,
            lambda leaf_type: pa.string() if pa.types.is_timestamp(leaf_type) else leaf_type,
        )
        values = _map_leaf_values(
            values, lambda value: str(value) if isinstance(value, datetime.datetime) else value
        )
        return pa.array(values, string_type).cast(declared_type)


def _get_storage_type(arrow_type: Any) -> Any:
    if isinstance(arrow_type, pa.Bool8Type):
        return pa.bool_()
    return getattr(arrow_type, "storage_type", arrow_type)


def _map_leaf_values(value: Any, transform: Callable[[object], object]) -> Any:
    if isinstance(value, dict):
        return {key: _map_leaf_values(item, transform) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_leaf_values(item, transform) for item in value)
    return transform(value)


def _build_string_array(values: Iterable[object]) -> Any:
    return pa.array(
        [None if value is None else replace_surrogates(format_cell(value)) for value in values],
        pa.string(),
    )


def _find_common_type(arrow_types: set[Any], has_large_integers: bool) -> Any:
    """Return a type that represents values of all `arrow_types` without loss."""
    arrow_types = arrow_types - {pa.null()}
    if arrow_types == {pa.int64(), pa.float64()} and not has_large_integers:
        return pa.float64()
    return pa.string() if len(arrow_types) > 1 else next(iter(arrow_types), pa.null())


def _has_large_integers(array: Any) -> bool:
    return array.type == pa.int64() and any(abs(value or 0) > 2**53 for value in array.to_pylist())


def _convert_array(array: Any, arrow_type: Any) -> Any:
    if array.type == arrow_type:
        return array
    return (
        _build_string_array(array.to_pylist())
        if pa.types.is_string(arrow_type)
        else array.cast(arrow_type)
    )
