"""Readers for JSON records with a list of targets: NewsMTSC, TSA-MD, OpeNER, MEMD and Regard's.

Flat JSON records are read as a table instead.
"""

import io
import json
from collections.abc import Iterator
from typing import Any

from regard._core.types import Span
from regard._io.corpora.builder import (
    CorpusBuilder,
    RawAnnotation,
    TokenizedText,
    normalize_category,
    parse_name,
)
from regard._io.corpora.labels import normalize_document_labels, parse_corpus_label, unify_labels
from regard._io.tables.column_detection import read_span
from regard._io.tables.columns import find_result_columns
from regard._io.tables.json_table import read_json_values
from regard._io.tables.table import format_cell, is_empty

_NEWSMTSC_LABELS = {2: "negative", 4: "neutral", 6: "positive"}


def _parse_newsmtsc(record: dict[str, Any]) -> tuple[str, list[RawAnnotation]]:
    """Parse a NewsMTSC record. `further_mentions` are ignored, as the label is not about them."""
    annotations = []
    for target in record["targets"]:
        if target["polarity"] not in _NEWSMTSC_LABELS:
            raise ValueError(f"the polarity {target['polarity']!r} is not 2, 4 or 6")
        span = int(target["from"]), int(target["to"])
        annotations.append(
            RawAnnotation(target["mention"], span, _NEWSMTSC_LABELS[target["polarity"]])
        )
    return record["sentence_normalized"], annotations


def _parse_tsa_md(record: dict[str, Any]) -> tuple[str, list[RawAnnotation]]:
    """Parse a TSA-MD or YASO record. YASO adds the labels "mixed" and "none" (not a target)."""
    annotations = []
    for target in record["targets"]:
        span = int(target["location"]["begin"]), int(target["location"]["end"])
        label = target["sentiment"]
        if label != "none":
            annotations.append(
                RawAnnotation(
                    target["text"], span, None if label == "mixed" else parse_corpus_label(label)
                )
            )
    return record["text"], annotations


def _parse_opener(record: dict[str, Any]) -> tuple[str, list[RawAnnotation]]:
    """Parse an OpeNER record.

    A discontinuous target is reduced to its first fragment. A phrase covers all of its fragments.
    """
    annotations = []
    for opinion in record["opinions"]:
        words, offsets = opinion["Target"]
        target, span = (words[0], _parse_offset_ranges(offsets[:1])) if offsets else (None, None)
        phrase = _parse_offset_ranges(opinion.get("Polar_expression", [[], []])[1])
        annotations.append(
            RawAnnotation(target, span, parse_corpus_label(opinion["Polarity"]), phrase_span=phrase)
        )
    return record["text"], annotations


def _parse_memd(record: dict[str, Any]) -> tuple[str, list[RawAnnotation]]:
    """Parse a MEMD record. Token ranges are end-exclusive, and start at -1 if implicit."""
    tokens, annotations = TokenizedText(record["raw_words"].split(" ")), []
    for quad in record["quadruples"]:
        target, phrase = (
            None
            if token_range["from"] < 0
            else tokens.get_span(token_range["from"], token_range["to"] - 1)
            for token_range in (quad["aspect"], quad["opinion"])
        )
        label = parse_corpus_label(quad["sentiment"])
        annotations.append(
            RawAnnotation(None, target, label, None, phrase, normalize_category(quad["category"]))
        )
    return tokens.text, annotations


def _parse_offset_ranges(ranges: list[str]) -> Span | None:
    offsets = [int(offset) for offset_range in ranges for offset in offset_range.split(":")]
    return (min(offsets), max(offsets)) if offsets else None


_DECODER = json.JSONDecoder()


def is_nested_json(head: str) -> bool:
    try:
        first_value, _ = _DECODER.raw_decode(head.lstrip().removeprefix("[").lstrip())
        record = _normalize_keys(first_value)
    except ValueError, RecursionError:
        return False
    is_flat = {"target", "label"} <= record.keys() or find_result_columns(list(record))
    values = (record.get(key) for key in ("targets", "opinions", "quadruples"))
    return not is_flat and any(isinstance(value, list) for value in values)


def read_nested_json(content: str, builder: CorpusBuilder) -> None:
    for location, value in _iter_records(content, builder):
        with builder.catch_parse_errors(location):
            record = _normalize_keys(value)
            if "sentence_normalized" in record:
                builder.add_example(location, *_parse_newsmtsc(record))
            elif "quadruples" in record:
                builder.add_example(location, *_parse_memd(record))
            elif any(
                "polarity" in _normalize_keys(opinion) for opinion in record.get("opinions", ())
            ):
                builder.add_example(location, *_parse_opener(record))
            elif any("location" in _normalize_keys(target) for target in record.get("targets", ())):
                builder.add_example(location, *_parse_tsa_md(record))
            else:
                _read_regard_record(record, location, builder)
    builder.examples = normalize_document_labels(unify_labels(builder.examples))


def _read_regard_record(record: dict[str, Any], location: str, builder: CorpusBuilder) -> None:
    complete = record.get("complete")
    if not isinstance(complete, bool | None):
        raise ValueError('"complete" must be true or false')
    annotations = []
    for fields in map(_normalize_keys, record["targets" if "targets" in record else "opinions"]):
        # In the output of `predict --json`, `text` is the mention and `target` is the query.
        surface_form = fields.get("text") or fields.get("target")
        span = read_span([fields.get("start"), fields.get("end")], 0, 1)
        phrase, topic = format_cell(fields.get("phrase")) or None, parse_name(fields.get("topic"))
        phrase_span = read_span([fields.get("phrase_start"), fields.get("phrase_end")], 0, 1)
        if is_empty(surface_form) and not (span or phrase or phrase_span or topic):
            raise ValueError(
                'each needs a "target", a "start" and an "end", a "phrase" or a "topic"'
            )
        label = builder.parse_label(location, fields.get("label", fields.get("sentiment")))
        annotations.append(
            RawAnnotation(
                format_cell(surface_form) or None, span, label, phrase, phrase_span, topic
            )
        )
    document_label = parse_name(record.get("text_label"))
    builder.add_example(
        location, format_cell(record["text"]), annotations, complete=complete, label=document_label
    )


def _normalize_keys(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{json.dumps(value):.60} is not an object")
    return {key.strip().lower(): item for key, item in value.items()}


def _iter_records(content: str, builder: CorpusBuilder) -> Iterator[tuple[str, object]]:
    """Yield each record with its location. Invalid lines of JSON Lines are reported."""

    def report_invalid_line(line: int) -> None:
        builder.skip("the record does not parse", builder.format_location(line), "not valid JSON")

    for _, line, record in read_json_values(
        io.StringIO(content), builder.name, report_invalid_line
    ):
        yield builder.format_location(line), record
