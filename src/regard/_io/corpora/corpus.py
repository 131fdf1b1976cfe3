"""Reading a labelled corpus from a file or DataFrame, with format detection."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from regard._core.errors import InputError
from regard._core.types import MAX_TEXT_LENGTH, Example
from regard._io.corpora import json_formats, table_formats, text_formats
from regard._io.corpora.builder import CorpusBuilder
from regard._io.corpora.labels import infer_document_label
from regard._io.tables.reader import read_source
from regard._io.tables.source import Source, TextSource, decode_source, open_source
from regard._io.tables.table import Table, TableLayout, get_frame_library, read_frame

type CorpusSource = str | os.PathLike[str] | Any
"""A labelled file, or a pandas or Polars frame."""

_TEXT_FORMATS = {
    "semeval": (text_formats.is_semeval, text_formats.read_semeval),
    "json": (json_formats.is_nested_json, json_formats.read_nested_json),
    "triplets": (text_formats.is_triplets, text_formats.read_triplets),
    "bars": (text_formats.is_pipe_delimited, text_formats.read_pipe_delimited),
    "three-lines": (text_formats.is_seg, text_formats.read_seg),
    "conll": (text_formats.is_conll, text_formats.read_conll),
}
"""The detector and the reader of each format, in order of precedence."""
_BINARY_TABLE_SIGNATURES = (b"PK\x03\x04", b"PAR1\x15", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Corpus:
    name: str
    format: str
    examples: list[Example]
    warnings: list[str]
    """One message for each category of problem in the file."""
    skipped_count: int
    """The number of targets or records that could not be used."""


def list_corpus_sources(sources: CorpusSource | Iterable[CorpusSource]) -> list[CorpusSource]:
    """Return `sources` as a list, wrapping a single path or DataFrame."""
    is_single = isinstance(sources, str | os.PathLike) or get_frame_library(sources)
    return [sources] if is_single or not isinstance(sources, Iterable) else list(sources)


def read_corpus(
    path: CorpusSource,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    text_column: str | None = None,
    target_column: str | None = None,
    label_column: str | None = None,
    complete: bool = False,
    categories: bool = False,
) -> Corpus:
    """Read one example per record or row, in file order.

    Rows with the same text are merged if `complete` is set or a table has opinion annotations.

    Args:
        path: A file, "-" for standard input, or a pandas or Polars DataFrame.
        sheet: The title or 1-based number of a workbook's sheet.
        encoding: The text encoding. Detected by default.
        header: Whether a table's first row holds column names. Detected by default.
        text_column: The name or number of a table's text column.
        target_column: The name or number of a table's target column.
        label_column: The name or number of a table's label column.
        complete: Whether every target is annotated. A row with only a text then has no targets.
        categories: Whether to read the categories and implicit targets of SemEval-2016.

    Raises:
        InputError: If the file is unreadable or its format is unknown.
    """
    columns = text_column, target_column, label_column
    if isinstance(path, str | os.PathLike):
        with open_source(os.fspath(path)) as source:
            builder = CorpusBuilder(source.name, complete=complete, categories=categories)
            text = _decode_unless_binary(source, encoding)
            format_name = _read_text_format(text, builder) if text else None
            if format_name is None:
                with _open_table(source, text, TableLayout(sheet, text_column, header)) as table:
                    format_name = _read_table(table, builder, *columns)
    else:
        table = read_frame(path)
        builder = CorpusBuilder(table.name, complete=complete)
        format_name = _read_table(table, builder, *columns)
    if complete or (
        format_name == "table"
        and any(example.has_opinion_annotations for example in builder.examples)
    ):
        builder.merge_duplicate_texts()
    examples = builder.examples
    if not any(
        example.annotations or any(opinion.phrase for opinion in example.opinions)
        for example in examples
    ):
        examples = list(map(infer_document_label, examples))
    return Corpus(
        builder.name,
        format_name,
        examples,
        builder.diagnostics.format_messages(),
        builder.skipped_count,
    )


def _read_table(table: Table, builder: CorpusBuilder, *columns: str | None) -> str:
    if table_formats.is_sentfin(table):
        table_formats.read_sentfin(table, builder)
        return "sentfin"
    table_formats.read_labelled_table(table, builder, *columns)
    return "table"


def _decode_unless_binary(source: Source, encoding: str | None) -> TextSource | None:
    if source.path.is_dir():
        raise InputError(f"{source.name} is a directory. Name the labelled files in it.")
    return (
        None
        if source.read_head(8).startswith(_BINARY_TABLE_SIGNATURES)
        else decode_source(source, encoding)
    )


def _read_text_format(text: TextSource, builder: CorpusBuilder) -> str | None:
    """Read `text` and return the name of its format, or return None if it may be a table."""
    with text.open(newline=None) as stream:
        head = stream.read(4 * MAX_TEXT_LENGTH)
        for format_name, (is_format, read_format) in _TEXT_FORMATS.items():
            if is_format(head):
                read_format(head + stream.read(), builder)
                return format_name
    return None


@contextmanager
def _open_table(source: Source, text: TextSource | None, layout: TableLayout) -> Iterator[Table]:
    if text and not source.extension.endswith(("json", "jsonl")):
        source = replace(source, extension=".csv")  # Plain lines of text cannot hold labels.
    # Passing the detected encoding prevents a second warning about it.
    encoding = text.encoding if text else None
    with read_source(source, layout, encoding) as table:
        if len(table.columns) == 1:
            raise InputError(
                f"{source.name} is in no format of labelled data that Regard knows. Give a table "
                "with the columns text, target and label, JSON Lines, SemEval XML, three lines a "
                "record with $T$, or a token and its tag a line."
            )
        yield table
