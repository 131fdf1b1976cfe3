"""Converting raw annotations to validated examples, with the same rules for every format."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, product
from typing import Any, NamedTuple

from regard._core.types import MAX_TEXT_LENGTH, Annotation, Example, LabelledOpinion, Span
from regard._io.corpora.diagnostics import Diagnostics, quote_text
from regard._io.corpora.labels import NOT_A_TARGET, NOT_AN_OPINION, normalize_label
from regard._io.tables.table import format_cell
from regard._text.matching import TextIndex, is_blank, is_mention

_MISSING_VALUES = ("", "NA", "N/A", "#N/A", "NAN", "NULL")
_PARSE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


class RawAnnotation(NamedTuple):
    """An unvalidated annotation. Its target and phrase each have a string, a span, or both."""

    target: str | None
    span: Span | None
    label: str | None
    phrase: str | None = None
    phrase_span: Span | None = None
    topic: str | None = None

    @property
    def has_target(self) -> bool:
        return self.target is not None or self.span is not None

    @property
    def has_phrase(self) -> bool:
        return self.phrase is not None or self.phrase_span is not None


class CorpusBuilder:
    """Accumulates the examples of one file, and diagnostics about unusable records."""

    def __init__(self, name: str, *, complete: bool = False, categories: bool = False) -> None:
        self.name = name
        self.complete = complete
        """Whether the caller declares that the file annotates every target."""
        self.categories = categories
        """Whether to read the categories and implicit targets of SemEval-2016."""
        self.examples: list[Example] = []
        self.diagnostics = Diagnostics()
        self.skipped_count = 0
        self._incomplete_texts: set[str] = set()

    def format_location(self, line_number: int) -> str:
        return f"{self.name}, line {line_number}"

    def skip(self, reason: str, location: str, detail: str = "", *, count: int = 1) -> None:
        """Report `count` targets or records that cannot be used."""
        self.skipped_count += count
        self.diagnostics.add(f"Left out because {reason}", location, detail)

    def skip_row(self, reason: str, location: str, text: str, detail: str = "") -> None:
        """Report an unusable row, and mark its `text` as incompletely annotated."""
        self.skip(reason, location, detail)
        self._incomplete_texts.add(text)

    def parse_label(self, location: str, cell: object) -> str | None:
        """Return the label in `cell`, or report that it is blank and return None."""
        label = parse_name(cell)
        if label is None:
            self.diagnostics.add(
                "Left out because the label is blank; fill it in to use it", location
            )
        return label

    def report_parse_error(self, location: str, error: Exception) -> None:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        self.skip("the record does not parse", location, detail)

    @contextmanager
    def catch_parse_errors(self, location: str) -> Iterator[None]:
        """Report and suppress an error that is raised while one record is parsed."""
        try:
            yield
        except _PARSE_ERRORS as error:
            self.report_parse_error(location, error)

    def iter_lines(self, content: str) -> Iterator[tuple[str, str]]:
        """Yield the location and the text of each non-blank line."""
        for line_number, line in enumerate(content.split("\n"), 1):
            if line.strip():
                yield self.format_location(line_number), line

    def add_example(
        self,
        location: str,
        text: str,
        raw_annotations: Sequence[RawAnnotation],
        *,
        complete: bool | None = None,
        label: str | None = None,
    ) -> None:
        """Add an example. `complete` overrides `self.complete`; `label` is the document label."""
        if is_blank(text) or len(text) > MAX_TEXT_LENGTH:
            reason = "empty" if is_blank(text) else f"over {MAX_TEXT_LENGTH:,} characters long"
            self.skip(f"the text is {reason}", location, count=max(len(raw_annotations), 1))
            return
        text_index = TextIndex(text)
        annotations, opinions, all_located = [], [], True
        not_targets: list[Span] = []
        not_phrases: list[Span] = []
        for raw in raw_annotations:
            targets = self._locate_spans(location, text, text_index, "target", raw.target, raw.span)
            if raw.has_target and not targets:
                # A complete example would teach the finder that this target is a non-target.
                all_located = False
                continue
            phrases = self._locate_spans(
                location, text, text_index, "phrase", raw.phrase, raw.phrase_span
            )
            candidate_targets: list[Span | None] = [*targets] or [None]
            all_located = all_located and bool(phrases or not raw.has_phrase)
            if (label_key := normalize_label(raw.label or "")) in (NOT_A_TARGET, NOT_AN_OPINION):
                if raw.has_phrase and (label_key == NOT_AN_OPINION or not targets):
                    not_phrases += phrases
                else:
                    not_targets += targets
                continue
            if phrases:
                target, phrase = min(product(candidate_targets, phrases), key=_measure_distance)
                opinions.append(LabelledOpinion(target, phrase, raw.label, raw.topic))
            elif raw.topic is not None:
                opinions += [
                    LabelledOpinion(span, None, raw.label, raw.topic) for span in candidate_targets
                ]
            annotations += [(location, Annotation(*span, raw.label)) for span in targets]
        is_complete = all_located and (self.complete if complete is None else complete)
        optional_fields = tuple(opinions), label, tuple(not_targets), tuple(not_phrases)
        self.examples.append(
            self._resolve_conflicts(
                Example(text, (), location, is_complete, *optional_fields), annotations
            )
        )

    def merge_duplicate_texts(self) -> None:
        """Merge all examples with identical text into one."""
        examples_by_text: dict[str, list[Example]] = defaultdict(list)
        for example in self.examples:
            examples_by_text[example.text].append(example)
        self.examples = [
            self._merge_examples(duplicates) for duplicates in examples_by_text.values()
        ]

    def _merge_examples(self, duplicates: Sequence[Example]) -> Example:
        text = duplicates[0].text
        locations_by_label = {
            example.label: example.location for example in duplicates if example.label
        }
        if len(locations_by_label) > 1:
            self.diagnostics.add(
                "Conflicting labels for one whole text; it is left without a label",
                " and ".join(locations_by_label.values()),
                " and ".join(locations_by_label),
            )
        merged = Example(
            text,
            (),
            duplicates[0].location,
            text not in self._incomplete_texts and all(example.complete for example in duplicates),
            tuple(opinion for example in duplicates for opinion in example.opinions),
            next(iter(locations_by_label)) if len(locations_by_label) == 1 else None,
            tuple(span for example in duplicates for span in example.not_targets),
            tuple(span for example in duplicates for span in example.not_phrases),
        )
        return self._resolve_conflicts(
            merged,
            [
                (example.location, annotation)
                for example in duplicates
                for annotation in example.annotations
            ],
        )

    def _resolve_conflicts(
        self, example: Example, located_annotations: Iterable[tuple[str, Annotation]]
    ) -> Example:
        """Keep one annotation per span. A span with conflicting labels gets the label None.

        A rejection overrides other rows with the same span, because those may be predictions.
        """
        text, opinions = example.text, _remove_rejected_spans(example)
        labels_by_span: dict[Span, dict[str | None, str]] = defaultdict(dict)
        for location, annotation in located_annotations:
            if (span := (annotation.start, annotation.end)) not in example.not_targets:
                labels_by_span[span].setdefault(annotation.label, location)
        for (start, end), locations_by_label in labels_by_span.items():
            labels = [label for label in locations_by_label if label is not None]
            distinct_opinions = {
                (opinion.phrase, opinion.topic)
                for opinion in opinions
                if opinion.target == (start, end)
            }
            # "Tasty but overpriced" is two opinions, not a conflict.
            if len(labels) > max(1, len(distinct_opinions)):
                self.diagnostics.add(
                    "Conflicting labels for one mention; it is left without a label",
                    " and ".join(dict.fromkeys(locations_by_label.values())),
                    f"{quote_text(text[start:end])} is {' and '.join(labels)}",
                )
        annotations = tuple(
            Annotation(
                *span, next(iter(locations_by_label)) if len(locations_by_label) == 1 else None
            )
            for span, locations_by_label in labels_by_span.items()
        )
        return replace(example, annotations=annotations, opinions=tuple(dict.fromkeys(opinions)))

    def _locate_spans(
        self,
        location: str,
        text: str,
        text_index: TextIndex,
        field_name: str,
        surface_form: str | None,
        span: Span | None,
    ) -> list[Span]:
        """Return the spans of a target or phrase in `text`, and report it if there are none."""
        if span is None:
            spans = text_index.find_mentions(surface_form or "")
            if surface_form is not None and not spans:
                self.skip(
                    f"the {field_name} is not in the text", location, quote_text(surface_form)
                )
            return spans
        start, end = span
        if start < 0:
            reason = "they must be two integers, 0 or more"
        elif not start < end <= len(text):
            reason = f"{start} to {end} is no span of a text of {len(text):,} characters"
        elif is_blank(text[start:end]):
            reason = f"{start} to {end} is only white space"
        elif surface_form is not None and not is_mention(text[start:end], surface_form):
            reason = (
                f"{start} to {end} is {quote_text(text[start:end])}, not {quote_text(surface_form)}"
            )
        else:
            return [span]
        self.skip(
            "the offsets are wrong (count characters from 0, end exclusive)", location, reason
        )
        return []


def _remove_rejected_spans(example: Example) -> list[LabelledOpinion]:
    opinions = []
    for opinion in example.opinions:
        target = None if opinion.target in example.not_targets else opinion.target
        phrase = None if opinion.phrase in example.not_phrases else opinion.phrase
        if target or phrase or not (opinion.target or opinion.phrase):
            opinions.append(replace(opinion, target=target, phrase=phrase))
    return opinions


def _measure_distance(pair: tuple[Span | None, Span]) -> int:
    target, phrase = pair
    return 0 if target is None else max(target[0] - phrase[1], phrase[0] - target[1])


class TokenizedText:
    """A pre-tokenized text, which converts token indices to character offsets."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.text = " ".join(tokens)
        self._starts = [0, *accumulate(len(token) + 1 for token in tokens)]

    def make_annotation(self, first: int, last: int, label: str | None) -> RawAnnotation:
        """Return an annotation for the tokens from index `first` to `last`, inclusive."""
        return RawAnnotation(None, self.get_span(first, last), label)

    def get_span(self, first: int, last: int) -> Span:
        token_count = len(self._starts) - 1
        if not 0 <= first <= last < token_count:
            raise ValueError(f"tokens {first} to {last} are not among the {token_count} tokens")
        return self._starts[first], self._starts[last + 1] - 1


def parse_name(cell: object) -> str | None:
    """Normalize the label or topic in `cell`. Return None for a missing value such as "N/A"."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    name = " ".join(format_cell(cell).split())
    return None if name.upper() in _MISSING_VALUES else name


def normalize_category(name: str) -> str:
    """Convert a category such as "LAPTOP#OPERATION_PERFORMANCE" to lowercase words."""
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def get_first_line(content: str) -> str:
    return content.lstrip().partition("\n")[0]


def parse_literal(source: str) -> Any:
    """Parse a Python literal, which is how some corpora store their annotations."""
    try:
        return ast.literal_eval(source.strip())
    except SyntaxError, ValueError, MemoryError:
        raise ValueError(quote_text(source)) from None
