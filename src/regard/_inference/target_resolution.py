"""Validating a caller's texts and targets, and resolving the targets to character spans."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from regard._core.errors import CallError
from regard._core.types import MAX_TARGETS, MAX_TEXT_LENGTH, Span, Status
from regard._text.authorship import mask_third_party_text
from regard._text.matching import TextIndex, is_blank, is_mention
from regard._text.non_answers import is_non_answer
from regard._text.normalization import normalize_text


class ResolvedTarget(NamedTuple):
    """A span to classify, or the status that explains why `target` has none."""

    target: str | None
    span: Span | None
    status: Status
    target_index: int = 0
    """The index of the caller's target, which all its mentions share."""


class TextInput(NamedTuple):
    """A caller's text and targets, prepared for a model."""

    text: str
    content: str
    """The model's input: `text` with the parts that must not be analysed masked."""
    targets: list[ResolvedTarget] | None
    """The mentions of the targets in order, or None if the model is to detect them."""
    status: Status | None = None
    """The reason why the model is not run on the text, if any."""
    language: str | None = None

    @property
    def spans(self) -> list[Span] | None:
        """The spans to classify, or None if the model is to detect them."""
        if self.targets is None:
            return None
        return [target.span for target in self.targets if target.span]


class _ParsedTarget(NamedTuple):
    string: str | None
    span: Span | None


def build_text_input(text: Any, targets: Iterable[object] | None) -> TextInput:
    """Validate `text`, mask what its author did not write, and find the mentions of `targets`.

    Raises:
        CallError: `text` is not a string or a missing value, or `targets` is not a list of targets.
    """
    if not isinstance(text, str) and not _is_missing(text):
        raise CallError(
            f"A text must be a string, not {type(text).__name__}. Use predict for one text, "
            "predict_many for a list, and convert other values with str()."
        )
    parsed_targets = (
        None
        if targets is None
        else [_parse_target(target) for target in require_list(targets, "targets")]
    )
    status = get_text_status(text, len(parsed_targets or ()))
    content = "" if status else mask_third_party_text(text)
    if status := status or (get_text_status(content, 0) if content != text else None):
        strings = [None] if parsed_targets is None else [target.string for target in parsed_targets]
        return TextInput(
            text, content, [ResolvedTarget(string, None, status) for string in strings], status
        )
    if parsed_targets is None:
        if is_non_answer(content):
            return TextInput(text, content, [], "no_targets")
        return TextInput(text, content, None)
    text_index = TextIndex(content)
    mentions = [
        mention._replace(target_index=target_index)
        for target_index, target in enumerate(parsed_targets)
        for mention in _resolve_target(text, content, text_index, target)
    ]
    return TextInput(text, content, mentions)


def get_text_status(text: object, target_count: int) -> Status | None:
    """Return the status that prevents analysing `text`, or None if it can be analysed."""
    if not isinstance(text, str) or is_blank(text):
        return "empty_text"
    if len(text) > MAX_TEXT_LENGTH or target_count > MAX_TARGETS:
        return "too_long"
    return "empty_text" if is_blank(normalize_text(text).text) else None


def require_list(values: object, name: str) -> Iterable[object]:
    """Return `values` as an iterable. `name` is the argument's name in the error message.

    Raises:
        CallError: `values` is a string, a table, a mapping or not iterable.
    """
    if isinstance(values, str | bytes):
        raise CallError(f"{name} must be a list, not a bare string. Write [{values[:40]!r}].")
    if hasattr(type(values), "columns"):
        raise CallError(
            f"{name} must be a list, not a whole table. Give one of its columns, such as "
            'frame["text"], or use regard.analyze_frame.'
        )
    if hasattr(values, "to_pylist"):  # Iterating over an Arrow array yields Arrow scalars.
        return list(values.to_pylist())
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise CallError(f"{name} must be a list, not {type(values).__name__}.")
    return values


def _resolve_target(
    text: str, content: str, index: TextIndex, target: _ParsedTarget
) -> list[ResolvedTarget]:
    string = None if target.string is None or is_blank(target.string) else target.string
    if target.span is not None:
        start, end = target.span
        span_text = text[start:end] if 0 <= start < end <= len(text) else ""
        if is_blank(span_text) or (string is not None and not is_mention(span_text, string)):
            return [ResolvedTarget(target.string, None, "bad_span")]
        if is_blank(content[start:end]):
            return [ResolvedTarget(string or span_text, None, "not_found")]
        return [ResolvedTarget(string or span_text, target.span, "ok")]
    if string is None:
        return [ResolvedTarget(target.string, None, "empty_target")]
    mentions = [ResolvedTarget(string, span, "ok") for span in index.find_mentions(string)]
    return mentions or [ResolvedTarget(string, None, "not_found")]


def _parse_target(target: object) -> _ParsedTarget:
    if isinstance(target, str):
        return _ParsedTarget(target, None)
    if _is_missing(target):
        return _ParsedTarget(None, None)
    parts = target.tolist() if hasattr(target, "tolist") else target
    if isinstance(parts, Sequence) and len(parts) in (2, 3):
        *strings, start, end = parts
        has_integer_offsets = all(
            isinstance(offset, Integral) and not isinstance(offset, bool) for offset in (start, end)
        )
        if has_integer_offsets and all(isinstance(string, str) for string in strings):
            return _ParsedTarget(strings[0] if strings else None, (int(start), int(end)))
    raise CallError(
        f"{target!r:.60} is not a target. Give a list of strings, (start, end) spans or "
        '(string, start, end) triples, such as ["price", (26, 30)].'
    )


def _is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")
