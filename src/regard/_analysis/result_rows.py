"""Typed result rows, and the parser of the results table that `analyze` writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from regard._core.types import Span
from regard._io.tables.column_detection import detect_columns, read_span
from regard._io.tables.columns import ColumnMapping
from regard._io.tables.table import Row, Table, format_cell, parse_integer


class ResultRow(NamedTuple):
    """The prediction for one mention or opinion. Journals store its fields by position."""

    target: str | None
    start: int | None
    end: int | None
    label: str | None
    probabilities: Sequence[float]
    status: str
    phrase_start: int | None = None
    phrase_end: int | None = None
    topic: str | None = None
    text_sentiment: str | None = None
    language: str | None = None
    counts: Sequence[int] = ()
    """With `per_text`, the number of the target's mentions that have each label."""
    topic_vector: str | None = None
    """The encoded topic vector, if the plan has a `theme_label`. It is not written to results."""

    @property
    def mention(self) -> Span | None:
        return None if self.start is None or self.end is None else (self.start, self.end)

    @property
    def phrase(self) -> Span | None:
        start, end = self.phrase_start, self.phrase_end
        return None if start is None or end is None else (start, end)

    def clear_prediction(self) -> ResultRow:
        """Return a `no_targets` row that retains only the text's sentiment and language."""
        return ResultRow(None, None, None, None, [], "no_targets")._replace(
            text_sentiment=self.text_sentiment, language=self.language
        )

    def shift_offsets(self, shift: int) -> ResultRow:
        offset_fields = ("start", "end", "phrase_start", "phrase_end")
        return self._replace(
            **{
                name: offset + shift
                for name in offset_fields
                if (offset := getattr(self, name)) is not None
            }
        )

    def remove_target(self) -> ResultRow:
        return self._replace(target=None, start=None, end=None)


class ResultRecord(NamedTuple):
    """One row of a results table, which a user may have edited. A missing string is ""."""

    source: Row
    row_number: int | None
    """The row's number in the table that was first analysed."""
    text_column: str
    text: str
    mention: str
    phrase: str
    """The values of the `mention` and `phrase` cells. After an edit, offsets may not match."""
    confidence: float | None
    """None unless the cell holds a number from 0 to 1."""
    unsure: bool
    prediction: ResultRow
    """The parsed prediction, with empty `probabilities`. An offset that is not an integer is -1."""


@dataclass(frozen=True)
class ResultTable:
    """A table that `analyze` wrote or is writing. Iterating parses its rows."""

    table: Table
    column_mapping: ColumnMapping

    @classmethod
    def from_table(cls, table: Table, text_column: str | None = None) -> Self:
        return cls(table, detect_columns(table, text=text_column)[1])

    @cached_property
    def labels(self) -> list[str]:
        """The model's labels, from the names of the probability columns in their own case."""
        return [
            self.table.columns[index].strip()[-len(name) :][len("p_") :]
            for name, index in self.column_mapping.result_columns.items()
            if name.startswith("p_")
        ]

    def __iter__(self) -> Iterator[ResultRecord]:
        return map(self.parse_row, self.table)

    def parse_row(self, row: Row) -> ResultRecord:
        return parse_record(row, self.column_mapping)


def parse_record(row: Row, mapping: ColumnMapping) -> ResultRecord:
    values, result_columns = row.values, mapping.result_columns

    def get_cell(name: str) -> str:
        return format_cell(values[result_columns[name]]) if name in result_columns else ""

    def get_span(start: str, end: str) -> Span | tuple[None, None]:
        has_columns = start in result_columns and end in result_columns
        return (has_columns and read_span(values, result_columns[start], result_columns[end])) or (
            None,
            None,
        )

    start, end = get_span("mention_start", "mention_end")
    phrase_start, phrase_end = get_span("phrase_start", "phrase_end")
    return ResultRecord(
        source=row,
        row_number=parse_integer(values[result_columns["row"]])
        if "row" in result_columns
        else None,
        text_column=get_cell("text_column"),
        text="" if mapping.text is None else format_cell(values[mapping.get_text_index(values)]),
        mention=format_name(values[result_columns["mention"]]),
        phrase=get_cell("phrase"),
        confidence=_parse_confidence(get_cell("confidence")),
        unsure=get_cell("unsure").strip().lower() in ("true", "1"),
        prediction=ResultRow(
            target=get_cell("target") or None,
            start=start,
            end=end,
            label=get_cell("sentiment").strip() or None,
            probabilities=(),
            status=get_cell("status").strip(),
            phrase_start=phrase_start,
            phrase_end=phrase_end,
            topic=get_cell("topic") or None,
            text_sentiment=get_cell("text_sentiment").strip() or None,
            language=get_cell("language").strip() or None,
        ),
    )


def format_name(value: object) -> str:
    """Format a cell as a target name: 737.0 becomes "737".

    An integer column with a missing value is read as floats.
    """
    return format_cell(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parse_confidence(cell: str) -> float | None:
    """Parse a number from 0 to 1. Spreadsheets may save it with a decimal comma or a `%`."""
    text = cell.replace(",", ".").strip()
    try:
        confidence = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    return confidence if 0 <= confidence <= 1 else None
