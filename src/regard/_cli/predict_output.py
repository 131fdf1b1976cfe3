"""The output of `regard predict`: JSON records, a terminal table, and the explanation page."""

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TextIO

from regard._core.console import escape_control_characters
from regard._core.types import MAX_TEXT_LENGTH, Extraction, Mention, Opinion, Status
from regard._inference.occlusion import WordWeight, explain_mention, find_passage
from regard._inference.routing import select_model
from regard._report.facets import describe_labels

if TYPE_CHECKING:
    from regard._inference.model import Model

NO_TARGETS_MESSAGE = "No targets were found in this text. Name them with -t."

_STATUS_DESCRIPTIONS: dict[Status, str] = {
    "not_found": "not in the text",
    "empty_text": "the text is empty",
    "empty_target": "the target is empty",
    "too_long": f"the text is longer than {MAX_TEXT_LENGTH:,} characters, or has too many targets",
    "unsupported_language": "the model does not know the text's language",
}
_MAX_STRENGTH = 3
_MAX_TOP_WORDS = 5

# ANSI codes. Labels are yellow and blue, because many readers cannot tell red from green.
_STYLES = {"bad": "1;33", "good": "1;34", "for": "1;7", "against": "2;4", "mention": "1"}
_HEADER_STYLE = "2"
_MENTION_HEADER = ("mention", "sentiment", "confidence", "span")
_OPINION_HEADER = ("target", "sentiment", "confidence", "topic", "phrase")
_MAX_COLUMN_WIDTH = 40
_LINE_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")


class Segment(NamedTuple):
    """A part of an explained passage: the mention, an influential word, or the text between."""

    text: str
    role: Literal["plain", "mention", "for", "against"]
    weight: float = 0
    strength: int = 0
    """From 1 to `_MAX_STRENGTH` for an influential word, relative to the largest weight."""


@dataclass(frozen=True)
class Prediction:
    """A mention or opinion in `text`, with its optional explanation."""

    text: str
    mention: Mention | Opinion
    unsure: bool | None
    """None if no minimum confidence was given."""
    weights: list[WordWeight] | None
    """None if no explanation was requested."""
    phrases: Sequence[Opinion] = ()
    """The opinions about the mention that have a phrase. Empty without an explanation."""

    @property
    def status_message(self) -> str:
        """The reason why the mention has no label."""
        return _format_status(self.mention.status)

    def to_dict(self) -> dict[str, Any]:
        fields = self.mention.to_dict()
        if self.unsure is not None:
            fields["unsure"] = self.unsure
        if self.weights is not None:
            fields["phrases"] = [
                {
                    "text": opinion.phrase,
                    "start": opinion.phrase_start,
                    "end": opinion.phrase_end,
                    "label": opinion.label,
                }
                for opinion in self.phrases
            ]
            fields["words"] = [
                {"text": self.text[word.start : word.end], **word._asdict()}
                for word in self.weights
            ]
        return fields

    def split_passage(self) -> Iterator[Segment]:
        """Split the explained passage at the mention and at each influential word."""
        start, end, weights = self.mention.start, self.mention.end, self.weights
        if start is None or end is None or weights is None:
            return
        max_weight = max((abs(word.weight) for word in weights if word.moves), default=0)
        highlights = {(start, end): Segment(self.text[start:end], "mention")}
        for word_start, word_end, weight, is_influential in weights:
            if is_influential:
                highlights[word_start, word_end] = Segment(
                    self.text[word_start:word_end],
                    "for" if weight > 0 else "against",
                    weight,
                    math.ceil(_MAX_STRENGTH * (abs(weight) / max_weight)),
                )
        offset, passage_end = find_passage(self.text, (start, end))
        if offset > 0:
            yield Segment("…", "plain")
        for (segment_start, segment_end), segment in sorted(highlights.items()):
            yield Segment(self.text[offset:segment_start], "plain")
            yield segment
            offset = segment_end
        suffix = "…" if passage_end < len(self.text) else ""
        yield Segment(self.text[offset:passage_end] + suffix, "plain")

    def get_top_words(self, role: str) -> list[Segment]:
        """Return the words with `role`, "for" or "against", that have the largest weights."""
        words = [segment for segment in self.split_passage() if segment.role == role]
        return sorted(words, key=lambda word: -abs(word.weight))[:_MAX_TOP_WORDS]


def build_predictions(
    model: Model,
    text: str,
    targets: Sequence[str] | None,
    extraction: Extraction | None,
    *,
    min_confidence: float | None,
    explain: bool,
) -> list[Prediction]:
    """Build a prediction for each opinion of `extraction`, or for each mention if it is None."""
    mentions = extraction.opinions if extraction else model.predict(text, targets)
    # Target span -> phrase start -> opinion. The inner key removes duplicate phrases.
    opinions_by_span: dict[tuple[object, object], dict[object, Opinion]] = defaultdict(dict)
    if explain and model.finds_opinions and extraction is None:
        for opinion in model.extract(text, targets).opinions:
            if opinion.phrase:
                opinions_by_span[opinion.start, opinion.end][opinion.phrase_start] = opinion
    explained_model = select_model(model, text) if explain else model
    predictions = []
    for mention in mentions:
        unsure = weights = None
        if min_confidence is not None:
            unsure = mention.confidence is not None and mention.confidence < min_confidence
        if explain:
            weights = (
                [] if mention.start is None else explain_mention(explained_model, text, mention)
            )
        phrases = list(opinions_by_span[mention.start, mention.end].values())
        if explain and isinstance(mention, Opinion) and mention.phrase:
            phrases = [mention]
        predictions.append(Prediction(text, mention, unsure, weights, phrases))
    return predictions


def write_explanation_page(
    path: Path, predictions: Sequence[Prediction], labels: Sequence[str]
) -> None:
    """Write `predictions` and their word weights to `path` as a self-contained web page."""
    from regard._report.rendering import write_page  # Only `--html` needs Jinja.

    context = {
        "title": "Which words moved the answer",
        "predictions": predictions,
        "labels": {label.name: label for label in describe_labels(labels)},
        "no_targets_message": NO_TARGETS_MESSAGE,
    }
    write_page(path, "explanation", context, package=__package__)


def supports_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def format_lines(
    predictions: Sequence[Prediction],
    extraction: Extraction | None,
    labels: Sequence[str],
    *,
    use_color: bool,
) -> Iterator[str]:
    """Format `predictions` for a terminal, followed by the label of `extraction` if given."""
    if extraction and extraction.status != "ok":
        language = f" ({extraction.language})" if extraction.language else ""
        yield _format_status(extraction.status) + language
        return
    if predictions:
        yield from _format_table(predictions, labels, use_color=use_color)
    else:
        yield "No opinion was found in this text." if extraction else NO_TARGETS_MESSAGE
    if extraction:
        yield f"The whole text: {extraction.label} {extraction.confidence:.2f}"
        if extraction.topic is not None:
            yield f"Its topic: {extraction.topic}"


def _format_table(
    predictions: Sequence[Prediction], labels: Sequence[str], *, use_color: bool
) -> Iterator[str]:
    def apply_style(text: str, style: str | None) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if use_color and style else text

    label_styles = {label.name: _STYLES.get(label.tone) for label in describe_labels(labels)}
    header = _OPINION_HEADER if isinstance(predictions[0].mention, Opinion) else _MENTION_HEADER
    rows = [_format_cells(prediction) for prediction in predictions]
    # The last cell of a row is not padded, so it does not count towards its column's width.
    widths = [
        min(
            _MAX_COLUMN_WIDTH,
            max(_measure_width(row[index]) for row in (header, *rows) if index < len(row) - 1),
        )
        for index in range(len(header) - 1)
    ]
    yield apply_style("  ".join(_pad_cells(header, widths)), _HEADER_STYLE)
    for prediction, row in zip(predictions, rows, strict=True):
        name, label, *other_cells = _pad_cells(row, widths)
        label_style = label_styles.get(prediction.mention.label or "")
        yield "  ".join([name, apply_style(label, label_style), *other_cells])
        if prediction.phrases and header is _MENTION_HEADER:
            phrases = (_format_phrase(opinion, prediction) for opinion in prediction.phrases)
            yield "    phrase:  " + ", ".join(phrases)
        if segments := [
            apply_style(_format_segment(segment), _STYLES.get(segment.role))
            for segment in prediction.split_passage()
        ]:
            yield "    " + "".join(segments).strip()
            for role in ("for", "against"):
                words = [
                    f"{_escape_line(word.text)} {word.weight:+.2f}"
                    for word in prediction.get_top_words(role)
                ]
                if words or (role == "for" and not prediction.phrases):
                    yield f"    {role + ':':9}{', '.join(words) or 'no single word'}"


def _format_status(status: Status) -> str:
    description = _STATUS_DESCRIPTIONS.get(status)
    return f"{status}: {description}" if description else status


def _format_cells(prediction: Prediction) -> list[str]:
    mention = prediction.mention
    name = _escape_line(mention.text or mention.target or "").strip() or "-"
    if mention.label is None:
        return [name, prediction.status_message]
    confidence = f"{mention.confidence:.2f}{' unsure' if prediction.unsure else ''}"
    if isinstance(mention, Opinion):
        details = [_escape_line(mention.topic or "-"), _escape_line(mention.phrase or "-")]
    else:
        details = [f"{mention.start}:{mention.end}"]
    return [name, _escape_line(mention.label), confidence, *details]


def _format_phrase(opinion: Opinion, prediction: Prediction) -> str:
    """Quote the phrase of `opinion`, with its label if that differs from the mention's label."""
    suffix = "" if opinion.label == prediction.mention.label else f" ({opinion.label})"
    return _escape_line(f'"{opinion.phrase}"{suffix}')


def _format_segment(segment: Segment) -> str:
    return _escape_line(f"[{segment.text}]" if segment.role == "mention" else segment.text)


def _pad_cells(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    padded_cells = [
        cell + " " * (width - _measure_width(cell))
        for cell, width in zip(cells[:-1], widths, strict=False)
    ]
    return [*padded_cells, cells[-1]]


def _escape_line(text: str) -> str:
    """Replace tabs and line breaks with a space, and escape the other control characters."""
    return escape_control_characters(_LINE_BREAKS.sub(" ", text))


def _measure_width(text: str) -> int:
    """Count terminal columns: 2 for a wide character, and 0 for a combining or format one."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )
