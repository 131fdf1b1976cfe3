"""Readers for labelled tables: user tables, Regard's results and review sheets, and SEntFiN."""

from dataclasses import dataclass, replace
from itertools import islice

from regard._core.console import log
from regard._core.errors import InputError, Option
from regard._core.types import MAX_TOPIC_LENGTH, Span
from regard._io.corpora.builder import CorpusBuilder, RawAnnotation, parse_literal, parse_name
from regard._io.corpora.labels import (
    normalize_document_labels,
    normalize_label,
    parse_corpus_label,
    unify_labels,
)
from regard._io.tables.column_detection import SAMPLE_ROW_COUNT, detect_columns, read_span
from regard._io.tables.columns import (
    ColumnMapping,
    find_named_columns,
    format_names,
    make_column_option,
    normalize_column_name,
)
from regard._io.tables.table import Row, Table, format_cell, is_empty
from regard._io.topic_examples import split_topics
from regard._text.matching import TextIndex, is_mention

_MAX_TOPIC_COUNT = 500
_MAX_SAMPLE_CELL_LENGTH = 2000


@dataclass(frozen=True)
class _LabelledColumns:
    """The column indices of a labelled table."""

    mapping: ColumnMapping
    label: int | None
    """The column with the label of each row's opinion. `text_label` has the document label."""
    text_label: int | None
    phrase: int | None
    phrase_start: int | None
    phrase_end: int | None
    topic: int | None

    @property
    def has_targets(self) -> bool:
        return self.mapping.target is not None or self.mapping.start is not None


def _find_labelled_columns(
    table: Table, text: str | None, target: str | None, label: str | None
) -> _LabelledColumns:
    _, mapping = detect_columns(table, text=text, target=target, label=label)
    used_columns = {mapping.text, mapping.target, mapping.label}

    def find_column(name: str) -> int | None:
        matches = [
            index
            for index in find_named_columns(table.columns, {normalize_column_name(name)})
            if index not in used_columns
        ]
        if len(matches) > 1 and name not in mapping.result_columns:
            raise InputError(f"{table.name} has several columns named {name!r}. Rename one.")
        return mapping.result_columns.get(name, matches[0] if matches else None)

    phrase, start, end, text_label = map(
        find_column, ("phrase", "phrase_start", "phrase_end", "text_label")
    )
    start, end = (None, None) if None in (start, end) else (start, end)
    topic = _validate_topic_column(table, find_column("topic"))
    has_predicted_labels = (
        bool(mapping.result_columns) and mapping.label == mapping.result_columns["sentiment"]
    )
    if text_label is None and (has_predicted_labels or not mapping.result_columns):
        text_label = find_column("text_sentiment")
    if has_predicted_labels and label is None:
        log.info(
            "%s: the labels in %r are model predictions, except where you corrected them.",
            table.name,
            table.columns[mapping.result_columns["sentiment"]],
        )
    label_columns = find_named_columns(table.columns, {"sentiment", "polarity"})
    if topic is not None and (mapping.label, text_label) == (None, None) and not label_columns:
        return _LabelledColumns(mapping, None, None, phrase, start, end, topic)
    if (mapping.target, mapping.start, phrase, start) != (None,) * 4:
        return _LabelledColumns(
            mapping, _find_label_column(table, mapping), text_label, phrase, start, end, topic
        )
    _reject_unmapped_target_column(table, mapping, {topic, text_label})
    if text_label is not None:
        return _LabelledColumns(mapping, mapping.label, text_label, None, None, None, topic)
    column = _find_label_column(table, mapping)
    subject = "the whole texts" if topic is None else "each text's topics"
    log.info("%s has no targets, so its labels are those of %s.", table.name, subject)
    if topic is not None:
        return _LabelledColumns(mapping, column, None, None, None, None, topic)
    return _LabelledColumns(mapping, None, column, None, None, None, None)


def _find_label_column(table: Table, mapping: ColumnMapping) -> int:
    if mapping.label is not None:
        return mapping.label
    matches = find_named_columns(table.columns, {"sentiment", "polarity"})
    if len(matches) != 1:
        raise InputError(
            t"{table.name} has no column named 'label'. Its columns are "
            t"{format_names(table.columns)}. Name the one with the labels with "
            t"{make_column_option('label_column', table.columns)}."
        )
    log.info("Taking the labels from the column %r.", table.columns[matches[0]])
    return matches[0]


def _validate_topic_column(table: Table, column: int | None) -> int | None:
    """Return `column`, or None if its values are too numerous or too long to be topics."""
    if column is None:
        return None
    names = {name for row in table for name in split_topics(parse_name(row.values[column]) or "")}
    if len(names) <= _MAX_TOPIC_COUNT and all(len(name) <= MAX_TOPIC_LENGTH for name in names):
        return column
    log.warning(
        "%s: the column %r is left out. Topics are at most %d names of up to %d characters.",
        *(table.name, table.columns[column], _MAX_TOPIC_COUNT, MAX_TOPIC_LENGTH),
    )
    return None


def _reject_unmapped_target_column(
    table: Table, mapping: ColumnMapping, mapped_columns: set[int | None]
) -> None:
    """Raise `InputError` if the values of an unmapped column mostly occur in the texts."""
    rows = [
        [format_cell(cell)[:_MAX_SAMPLE_CELL_LENGTH] for cell in row.values]
        for row in islice(table, SAMPLE_ROW_COUNT)
    ]
    texts = [row[mapping.get_text_index(row)] for row in rows]
    text_indexes = list(map(TextIndex, texts))
    for index in sorted(
        set(range(len(table.columns))) - mapped_columns - {mapping.text, mapping.label}
    ):
        occurs_in_text = [
            2 * len(row[index]) <= len(text) and bool(text_index.find_mentions(row[index]))
            for row, text, text_index in zip(rows, texts, text_indexes, strict=True)
            if row[index].strip()
        ]
        if 2 * sum(occurs_in_text) > len(occurs_in_text):
            raise InputError(
                t"{table.name} has no column named 'target', and no offsets in 'start' and 'end'. "
                t"Its columns are {format_names(table.columns)}. If {table.columns[index]!r} holds "
                t"the targets, name it with {make_column_option('target_column', table.columns)}, "
                t"and otherwise remove it."
            )


def read_labelled_table(
    table: Table,
    builder: CorpusBuilder,
    text_column: str | None,
    target_column: str | None,
    label_column: str | None,
) -> None:
    """Read a table with a text and one of its opinions in each row."""
    columns = _find_labelled_columns(table, text_column, target_column, label_column)
    builder.complete = builder.complete and columns.has_targets
    topics: dict[str, str] = {}
    for row in table:
        _read_row(row, columns, builder, topics)
    builder.examples = unify_labels(builder.examples)
    try:
        builder.examples = normalize_document_labels(builder.examples)
    except InputError as error:
        if columns.label is None:
            raise InputError(
                t"{error.message} Correct it or, if the file has targets, name their column with "
                t"{Option('target_column')}."
            ) from None
        builder.diagnostics.add("The labels of whole texts are left out", str(error))
        builder.examples = [replace(example, label=None) for example in builder.examples]


def _read_row(
    row: Row, columns: _LabelledColumns, builder: CorpusBuilder, topics: dict[str, str]
) -> None:
    """Add `row` to `builder`. `topics` maps each normalized topic to its first form."""
    mapping = columns.mapping
    location, text = (
        builder.format_location(row.line),
        _get_cell_text(row, mapping.get_text_index(row.values)) or "",
    )
    annotation, label = _parse_annotation(row, columns, text), _get_cell_text(row, columns.label)
    document_label = parse_name(_get_cell_text(row, columns.text_label))
    status = (_get_cell_text(row, mapping.result_columns.get("status")) or "ok").strip()
    is_review_sheet = (
        mapping.result_columns and columns.label != mapping.result_columns["sentiment"]
    )

    if annotation.span is None and status not in ("ok", "no_targets"):
        builder.skip_row("Regard did not analyze the row", location, text, status)
    elif annotation.has_target or annotation.has_phrase or annotation.topic:
        opinion_label = (
            None
            if columns.label is None
            else builder.parse_label(location, row.values[columns.label])
        )
        row_topics: list[str | None] = [
            topics.setdefault(normalize_label(topic), topic)
            for topic in split_topics(annotation.topic or "")
        ]
        builder.add_example(
            location,
            text,
            [
                annotation._replace(label=opinion_label, topic=topic)
                for topic in row_topics or [None]
            ],
            label=document_label,
        )
    elif document_label or (label is None and (builder.complete or is_review_sheet)):
        builder.add_example(location, text, [], label=document_label)
    elif columns.label is None:
        column = "topic" if columns.text_label is None else "label"
        builder.skip_row(f"the {column} is blank; fill it in to use it", location, text)
    else:
        builder.skip_row("the row has no target or phrase", location, text)


def _parse_annotation(row: Row, columns: _LabelledColumns, text: str) -> RawAnnotation:
    mapping = columns.mapping
    # In results, `target` may be a watchlist name, whereas `mention` is the text's own wording.
    target = _get_cell_text(row, mapping.result_columns.get("mention", mapping.target))
    span = _read_optional_span(row, mapping.start, mapping.end)
    phrase = _get_cell_text(row, columns.phrase)
    phrase_span = _read_optional_span(row, columns.phrase_start, columns.phrase_end)
    topic = parse_name(_get_cell_text(row, columns.topic))
    # A user who edits a mention or phrase usually leaves its offsets unchanged.
    if mapping.result_columns:
        span = None if phrase and not target else _find_nearest_mention(text, target, span)
        phrase_span = _find_nearest_mention(text, phrase, phrase_span) if phrase else None
    if phrase_span is None and not parse_name(phrase):
        phrase = None
    if span is None and not (mapping.result_columns and phrase):
        target = target or _get_cell_text(row, mapping.target)
    if span is None and (phrase or topic) and not parse_name(target):
        target = None
    return RawAnnotation(target, span, None, phrase, phrase_span, topic)


def _find_nearest_mention(text: str, surface_form: str | None, span: Span | None) -> Span | None:
    """Return the mention of `surface_form` nearest to `span`, or `span` if there is none."""
    if (
        surface_form is None
        or span is None
        or span[0] < 0
        or is_mention(text[slice(*span)], surface_form)
    ):
        return span
    return min(
        TextIndex(text).find_mentions(surface_form),
        key=lambda mention: abs(mention[0] - span[0]),
        default=span,
    )


def _get_cell_text(row: Row, index: int | None) -> str | None:
    return None if index is None or is_empty(row.values[index]) else format_cell(row.values[index])


def _read_optional_span(row: Row, start: int | None, end: int | None) -> Span | None:
    return None if start is None or end is None else read_span(row.values, start, end)


def is_sentfin(table: Table) -> bool:
    return {"title", "decisions"} <= set(map(normalize_column_name, table.columns))


def read_sentfin(table: Table, builder: CorpusBuilder) -> None:
    """Read SEntFiN: headlines, each with a dictionary that maps entities to labels."""
    for row in table:
        cells = dict(
            zip(
                map(normalize_column_name, table.columns), map(format_cell, row.values), strict=True
            )
        )
        location = builder.format_location(row.line)
        with builder.catch_parse_errors(location):
            decisions = parse_literal(cells["decisions"]).items()
            annotations = [
                RawAnnotation(entity, None, parse_corpus_label(label))
                for entity, label in decisions
            ]
            builder.add_example(location, cells["title"], annotations)
