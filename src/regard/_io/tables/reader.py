"""Format detection for table input, and the readers for plain text files and directories."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from regard._core.console import log
from regard._core.errors import InputError
from regard._io.tables.delimited import detect_dialect, read_delimited
from regard._io.tables.documents import reject_binary_document, reject_text_document
from regard._io.tables.full_text import add_full_text_column
from regard._io.tables.grid import create_empty_input_error
from regard._io.tables.html_table import read_html_table
from regard._io.tables.json_table import looks_like_json, read_json
from regard._io.tables.nested import add_nested_columns
from regard._io.tables.source import (
    Source,
    TextSource,
    create_length_error,
    decode_source,
    get_extension,
    open_source,
)
from regard._io.tables.table import MAX_ROW_LENGTH, Row, Table, TableLayout

_PLAIN_TEXT_EXTENSIONS = (".txt", ".text", ".md")


def _read_plain_text(text: TextSource) -> Table:
    """Read one text per line."""

    def read_rows() -> Iterator[Row]:
        for line_number, line in enumerate(text.read_lines(), 1):
            yield Row(line_number, line_number, [line.rstrip("\r\n")])

    return Table(text.source.name, ["text"], read_rows)


def _read_directory(directory: Path, encoding: str | None) -> Table:
    """Read a Parquet dataset, or one text per file. Files are sorted, and hidden ones ignored."""
    names = sorted(
        relative_path.as_posix()
        for relative_path in (
            path.relative_to(directory) for path in directory.rglob("*") if path.is_file()
        )
        if not any(part.startswith(".") for part in relative_path.parts)
    )
    extensions = set(map(get_extension, names))
    if ".parquet" in extensions and (
        directory.suffix == ".parquet" or extensions.isdisjoint((".txt", ".text"))
    ):
        from regard._io.tables.parquet import read_parquet_dataset

        return read_parquet_dataset(directory, names)
    skipped_names = [name for name in names if get_extension(name) not in _PLAIN_TEXT_EXTENSIONS]
    if len(skipped_names) == len(names):
        raise InputError(
            f"The directory {directory} has no text files ({', '.join(_PLAIN_TEXT_EXTENSIONS)}). "
            "To read a table, name the file itself."
        )
    if skipped_names:
        log.warning(
            "%s: files that are not plain text are skipped, such as %s (%s in all).",
            directory,
            skipped_names[0],
            f"{len(skipped_names):,}",
        )
    names = [name for name in names if get_extension(name) in _PLAIN_TEXT_EXTENSIONS]
    non_utf8_sources: dict[str, TextSource] = {}

    def read_rows() -> Iterator[Row]:
        for row_number, name in enumerate(names, 1):
            path = directory / name
            text = non_utf8_sources.get(name) or decode_source(
                Source(str(path), path, ".txt"), encoding
            )
            if text.encoding != "utf-8":
                # Cached, so that a second pass does not repeat the encoding warning.
                non_utf8_sources[name] = text
            content = text.read_head(MAX_ROW_LENGTH + 1)
            if len(content) > MAX_ROW_LENGTH:
                raise create_length_error(str(path), "a text")
            yield Row(row_number, row_number, [name, content])

    return Table(str(directory), ["file", "text"], read_rows)


_DELIMITED_EXTENSIONS = (".csv", ".tsv", ".tab")
_JSON_EXTENSIONS = (".json", ".jsonl", ".ndjson")
_WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
_UNSUPPORTED_WORKBOOK_EXTENSIONS = (".xlsb", ".numbers")


def has_table_extension(path: Path | str) -> bool:
    """Return whether the extension of `path` always denotes a table."""
    return get_extension(path) in (*_DELIMITED_EXTENSIONS, *_WORKBOOK_EXTENSIONS, ".parquet")


@contextmanager
def open_table(
    path: Path | str,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
    fields: Sequence[str | None] = (),
) -> Iterator[Table]:
    """Open a table in any supported format.

    Args:
        path: A file, a directory of text files, or "-" for standard input.
        sheet: The title or 1-based number of a workbook's sheet. Detected by default.
        encoding: The encoding of a text format. Detected by default.
        header: Whether the first row holds column names. Detected by default.
        text_column: The name or dotted path of the text column. It guides header detection.
        fields: Other requested columns, which may be dotted paths into nested values.

    Yields:
        The table, which is readable until the context exits.

    Raises:
        InputError: If the input is unreadable, empty, corrupt or in an unsupported format.
    """
    with (
        open_source(path) as source,
        read_source(source, TableLayout(sheet, text_column, header), encoding, fields) as table,
    ):
        yield table


@contextmanager
def read_source(
    source: Source, layout: TableLayout, encoding: str | None, fields: Sequence[str | None] = ()
) -> Iterator[Table]:
    """Like `open_table`, for a `source` that is already open."""
    with _read_any_format(source, layout, encoding) as table:
        if table.may_have_nested_values:
            yield add_nested_columns(table, layout.text_column, fields)
        else:
            yield table if layout.text_column else add_full_text_column(table)


def _read_any_format(
    source: Source, layout: TableLayout, encoding: str | None
) -> AbstractContextManager[Table]:
    if source.path.is_dir():
        return nullcontext(_read_directory(source.path, encoding))
    magic = source.read_head(8)
    is_zip = magic.startswith(b"PK\x03\x04")
    if is_zip and source.extension in _UNSUPPORTED_WORKBOOK_EXTENSIONS:
        raise InputError(f"{source.name} is a workbook in another format. Save it as .xlsx or CSV.")
    if is_zip and source.extension == ".zip":
        raise InputError(f"{source.name} is a ZIP archive. Unpack it, and name what it holds.")
    parts = source.list_workbook_parts() if is_zip else []
    reject_binary_document(source, parts)
    # These readers import slow libraries, so they are loaded on demand.
    if is_zip and "content.xml" not in parts:
        from regard._io.tables.xlsx_reader import read_xlsx

        return read_xlsx(source, layout)
    if is_zip or magic.startswith(b"\xd0\xcf\x11\xe0"):
        from regard._io.tables.calamine import read_workbook

        return nullcontext(read_workbook(source, layout))
    if magic.startswith(b"PAR1\x15") or source.extension == ".parquet":
        from regard._io.tables.parquet import read_parquet

        return nullcontext(read_parquet(source))
    return nullcontext(_read_text_format(decode_source(source, encoding), layout))


def _read_text_format(text: TextSource, layout: TableLayout) -> Table:
    name, extension = text.source.name, text.source.extension
    head = text.read_head()
    if not head.strip() and not any(map(str.strip, text.read_lines())):
        raise create_empty_input_error(name)
    is_plain = extension in _PLAIN_TEXT_EXTENSIONS
    if extension in _JSON_EXTENSIONS or (
        looks_like_json(head) and not (is_plain and head[0] == "[")
    ):
        return read_json(text, layout.text_column)
    if not is_plain and (table := read_html_table(text, layout)):
        return table
    reject_text_document(name, head)
    dialect = detect_dialect(text, layout)
    if extension in _DELIMITED_EXTENSIONS or layout.header:
        return read_delimited(text, dialect, layout)
    if is_plain:
        is_table = dialect.has_text_name and len(dialect.header) > 1
        is_table = is_table and (dialect.starts_with_header or dialect.is_tabular)
    else:
        is_table = dialect.has_text_name or dialect.is_tabular
    if is_table:
        return read_delimited(text, dialect, layout)
    if extension in (*_WORKBOOK_EXTENSIONS, *_UNSUPPORTED_WORKBOOK_EXTENSIONS):
        raise InputError(f"{name} is not a workbook, despite its name. Save it as .xlsx or CSV.")
    return _read_plain_text(text)
