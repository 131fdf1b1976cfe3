"""Writing a table atomically, in the format of the output path's extension."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from regard._core.errors import Option, OutputError
from regard._core.files import atomic_write, check_replaceable
from regard._io.tables.delimited import write_delimited
from regard._io.tables.json_table import write_json
from regard._io.tables.source import STDIN, get_extension

_TEXT_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
_BINARY_EXTENSIONS = (".xlsx", ".parquet")


def write_table(
    path: Path | None,
    columns: list[str],
    rows: Iterable[Sequence[object]],
    *,
    types: Sequence[Any] | None = None,
    verbatim: bool = False,
    staging_directory: Path | None = None,
) -> None:
    """Write a table. The file at `path` is replaced only after all rows are written.

    Args:
        path: The output file, or None for CSV on standard output.
        columns: The column names.
        rows: One value per column for each row.
        types: For Parquet, each column's Arrow or Python type, or None to infer it.
        verbatim: Whether to leave cells that look like formulas unescaped in CSV and TSV.
        staging_directory: A directory next to `path` for the temporary file.

    Raises:
        OutputError: If `path` is invalid or the format cannot store the data.
    """
    if path is None:
        write_delimited(sys.stdout, columns, rows, separator=",", verbatim=verbatim)
        return
    validate_output_path(path)
    extension = get_extension(path)
    with atomic_write(path, staging_directory) as temporary_path:
        if extension == ".xlsx":
            from regard._io.tables.xlsx_writer import write_xlsx

            write_xlsx(temporary_path, columns, rows)
        elif extension == ".parquet":
            from regard._io.tables.parquet import write_parquet

            write_parquet(temporary_path, columns, rows, types or [None] * len(columns))
        else:
            with _open_text_stream(temporary_path, compress=_has_gzip_extension(path)) as stream:
                if extension in (".csv", ".tsv"):
                    separator = "," if extension == ".csv" else "\t"
                    write_delimited(stream, columns, rows, separator=separator, verbatim=verbatim)
                else:
                    write_json(stream, columns, rows, as_list=extension == ".json")


def validate_output_path(path: Path, inputs: Iterable[Path | str] = ()) -> None:
    """Raise `OutputError` if `path` is among `inputs`, is not writable or has no known format."""
    for source in inputs:
        if _is_same_file(path, source):
            raise OutputError(
                t"The output {path} would replace an input. Give {Option('output')} another name."
            )
    if path.exists() and not path.is_file():
        raise OutputError(
            t"The output {path} is not a file. Give {Option('output')} a name such as results.csv."
        )
    if get_extension(path) not in (
        _TEXT_EXTENSIONS if _has_gzip_extension(path) else _TEXT_EXTENSIONS + _BINARY_EXTENSIONS
    ):
        raise OutputError(
            f"Cannot tell a format from the name {path}. End it with .csv, .tsv, .xlsx, .parquet, "
            ".jsonl or .json; text formats may add .gz."
        )
    check_replaceable(path)


def _is_same_file(path: Path, source: Path | str) -> bool:
    try:
        source_stat = os.fstat(sys.stdin.fileno()) if str(source) == STDIN else Path(source).stat()
        # Resolve first, because "new/../in.csv" does not exist until "new" is created.
        return os.path.samestat(path.resolve().stat(), source_stat)
    except OSError, ValueError, AttributeError:  # A closed standard input is None.
        return False


def _has_gzip_extension(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _open_text_stream(path: Path, *, compress: bool) -> Iterator[TextIO]:
    with path.open("wb") as file:
        binary_stream = gzip.GzipFile("", "wb", 6, file, mtime=0) if compress else file
        # "backslashreplace" writes a lone surrogate as the JSON escape that it was read from.
        with io.TextIOWrapper(binary_stream, "utf-8", "backslashreplace", newline="") as stream:
            yield stream
