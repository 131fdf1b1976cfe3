"""Text normalization that maps every character back to its offset in the source text.

It removes HTML, decodes escapes, repairs mojibake, shortens elongated words and joins
soft-wrapped lines.
"""

import html
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from regard._core.types import Span

NORMALIZATION_V1, NORMALIZATION_V2 = 1, 2
"""A manifest records its model's version. V1 changes nothing; V2 is `normalize_for_model`."""

Edit = tuple[int, int, str]
"""The start and end of a character span, and its replacement."""

_BLOCK_TAGS = (
    "article|blockquote|body|br|dd|div|dl|dt|h[1-6]|head|hr|html|li|ol|p|pre|section|table|tbody"
    "|td|tfoot|th|thead|title|tr|ul"
)
_INLINE_TAGS = "a|abbr|b|big|code|del|em|font|i|img|ins|mark|meta|s|small|span|strong|sub|sup|u|wbr"
_MARKUP = regex.compile(
    rf"""</?(?:(?P<block>{_BLOCK_TAGS})|{_INLINE_TAGS})(?:\s++[\w:-]++\s*+=[^<>]*+)?\s?/?>
    | </?[a-z][\w:-]{{0,30}}+\s+[\w:-]{{1,40}}+=["'][^<>]*+> | </?[a-z]:[a-z]{{1,20}}>
    | (?P<block>&lt;br\s?/?&gt;)
    | <(?P<code>style|script)\b[^<>]{{0,2000}}+>[^<]*+</(?P=code)>
    | <!(?:--|doctype)[^<>]*+>
    | (?P<entity>&(?:amp;){{0,3}}(?:\#\d{{1,7}}|\#x[\da-f]{{1,6}}|[a-z][a-z\d]{{1,30}});)""",
    regex.IGNORECASE | regex.VERBOSE,
)
_ESCAPE = regex.compile(
    r"""(?P<path>(?:\b[A-Za-z]:|%\w+%|(?<!\S)\\(?=\\\w{2}))\\[^\s\\]*+(?:\\[^\s\\]*+)*+)
    | (?:\\{1,2}u(?P<unit>[dD][89abAB][\da-fA-F]{2}))?\\{1,2}u(?P<unit>[\da-fA-F]{4})
    | _x(?P<unit>[\dA-F]{4})_
    | <U\+(?P<code_point>0*+[\dA-F]{1,5})> | \\U000(?P<code_point>[\da-fA-F]{5})
    | \\{1,2}(?P<character>[n'"]|[rt](?![a-z]))""",
    regex.VERBOSE,
)
"""An escape of JSON, Python, Excel or R, or else a Windows path, in which a backslash is none."""
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t", "'": "'", '"': '"'}
# UTF-8 that was decoded as Windows-1252: a lead byte, then continuation bytes.
_CONTINUATION_BYTE = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
_MOJIBAKE = regex.compile(
    rf"(?:(?!â€(?!{_CONTINUATION_BYTE}))[Â-ô]{_CONTINUATION_BYTE}{{1,7}}){{1,4}}"
    r"|â€|(?<!\p{Lu})Â(?= )"
)
_TRUNCATED_MOJIBAKE = {"â€": "”", "Â": "", "Â\xa0": "\xa0"}
"""Mojibake whose last byte is invisible, and often lost."""
_HASHTAG_WORD_START = regex.compile(r"(?:(?<!\w)#|\G(?!^))[A-Za-z\d]*?[a-z]\K[A-Z](?=[a-z])")
_REPEATED_LETTER = regex.compile(r"([a-z])\1{2,}+", regex.IGNORECASE)
_PLAIN_WORD = regex.compile(r"(?<![\w@/])[a-z]{3,60}+(?!\w)", regex.IGNORECASE)
_LINE_BREAK = regex.compile(
    r"(?<!\s)[^\S\n\r\v\f\x85\u2028\u2029]*+([\n\r\v\f\x85\u2028\u2029]\s*+)"
)
_AFTER_PUNCTUATION = regex.compile(r"(?<=[.!?…:;,。！？][\"'”’)\]]{0,3})")
_FIRST_WORD = regex.compile(r"\w\S{0,30}")
_WRAP_WIDTHS = range(40, 101)
"""The line lengths at which mail clients and authors typically wrap text."""


@dataclass(frozen=True, slots=True)
class NormalizedText:
    """A normalized text, with a mapping from its characters to offsets in the source text."""

    text: str
    starts: NDArray[np.int64] | None = None
    """Each character's start offset in the source text. None if `text` equals the source."""
    ends: NDArray[np.int64] | None = None

    def apply_edits(self, edits: Iterable[Edit]) -> NormalizedText:
        """Return a copy with `edits` applied. They must be sorted and must not overlap."""
        pieces, first_indices, last_indices, position = [], array("q"), array("q"), 0
        for start, end, replacement in edits:
            pieces += [self.text[position:start], replacement]
            for indices, boundary in (first_indices, start), (last_indices, end - 1):
                indices.extend(range(position, start))
                indices.extend([boundary] * len(replacement))
            position = end
        if not pieces:
            return self
        tail_indices = np.arange(position, len(self.text))
        first, last = (
            np.concatenate([np.array(indices, np.int64), tail_indices])
            for indices in (first_indices, last_indices)
        )
        return NormalizedText(
            "".join(pieces) + self.text[position:], *self.to_source_offsets(first, last + 1)
        )

    def to_source_offsets(
        self, starts: NDArray[np.int64], ends: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Convert arrays of start and end offsets in `text` to offsets in the source text."""
        if self.starts is None or self.ends is None:
            return starts, ends
        return self.starts.take(starts, mode="clip"), self.ends.take(ends - 1, mode="clip")

    def to_source_span(self, start: int, end: int) -> Span:
        """Convert a non-empty span of `text` to a span of the source text."""
        if self.starts is None or self.ends is None:
            return start, end
        return int(self.starts[start]), int(self.ends[end - 1])

    def to_normalized_span(self, start: int, end: int) -> Span:
        """Convert a span of the source text to a span of `text`, which is empty for markup."""
        if self.starts is None or self.ends is None:
            return start, end
        return int(self.ends.searchsorted(start, "right")), int(self.starts.searchsorted(end))


def normalize_text(text: str) -> NormalizedText:
    """Remove HTML tags, decode entities and escapes, and repair mojibake."""
    normalized = NormalizedText(text)
    if "\\" in text or "_x" in text or "<U+" in text:
        normalized = normalized.apply_edits(_find_escape_edits(text))
    if "<" in normalized.text or "&" in normalized.text:
        normalized = normalized.apply_edits(_find_markup_edits(normalized.text))
    return (
        normalized
        if normalized.text.isascii()
        else normalized.apply_edits(_find_mojibake_edits(normalized.text))
    )


def normalize_lines(text: str) -> NormalizedText:
    r"""Apply `normalize_text`, join soft-wrapped lines, and convert other line breaks to "\n"."""
    return _normalize_line_breaks(normalize_text(text), "\n")


def normalize_for_model(text: str, respell: Callable[[str], str]) -> NormalizedText:
    """Apply `normalize_text`, split hashtags, and shorten elongated words with `respell`.

    Soft-wrapped lines are joined. Other lines get a full stop, because tokenizers drop line breaks.
    """
    normalized = normalize_text(text)
    if "#" in normalized.text:  # "#NeverAgain" is two words.
        normalized = normalized.apply_edits(
            (*match.span(), " " + match[0])
            for match in _HASHTAG_WORD_START.finditer(normalized.text)
        )
    if has_repeated_letters(normalized.text):
        normalized = normalized.apply_edits(_find_elongation_edits(normalized.text, respell))
    return _normalize_line_breaks(normalized, " .\n")


def has_repeated_letters(text: str) -> bool:
    """Return whether `text` has the same ASCII letter three or more times in a row."""
    return bool(_REPEATED_LETTER.search(text))


def is_elongated(word: str) -> bool:
    """Return True for "baaad", and False for regular spellings: "www", "IEEE", "XVIII"."""
    if not has_repeated_letters(word) or not _PLAIN_WORD.fullmatch(word):
        return False
    letters = set(word.lower())
    return len(letters) > 1 and not letters <= set("ivx") and not (len(word) < 5 and word.isupper())


def generate_shortened_forms(word: str) -> list[str]:
    """Return the forms of `word` with each of its first three letter runs cut to one or two."""
    forms = [word]
    for _ in range(3):
        forms = [
            _REPEATED_LETTER.sub(replacement, form, count=1)
            for form in forms
            for replacement in (r"\1\1", r"\1")
        ]
    return list(dict.fromkeys(_REPEATED_LETTER.sub(r"\1", form) for form in forms))


def _find_escape_edits(text: str) -> Iterator[Edit]:
    for match in _ESCAPE.finditer(text):
        if match["character"]:
            yield *match.span(), _ESCAPED_CHARACTERS[match["character"]]
        elif match["code_point"]:
            yield *match.span(), chr(int(match["code_point"], 16))
        elif match["unit"]:
            code_units = bytes.fromhex("".join(match.captures("unit")))
            yield *match.span(), code_units.decode("utf-16-be", "replace")


def _find_markup_edits(text: str) -> Iterator[Edit]:
    for match in _MARKUP.finditer(text):
        replacement = "\n" if match["block"] else ""
        if match["entity"]:
            entity = regex.sub("(?i)^&(?:amp;)+(?=.)", "&", match[0])
            replacement = html.unescape(entity)
            if replacement.endswith(";") and len(replacement) > 1:  # Not an entity, as in "R&D;".
                continue
        yield match.start(), match.end(), replacement


def _find_mojibake_edits(text: str) -> Iterator[Edit]:
    for match in _MOJIBAKE.finditer(text):
        if (replacement := _repair_mojibake(match[0])) != match[0]:
            yield match.start(), match.end(), replacement


@lru_cache(1024)
def _repair_mojibake(garbled: str) -> str:
    import ftfy  # Slow to import, and few texts need it.

    return _TRUNCATED_MOJIBAKE.get(garbled, ftfy.fix_encoding(garbled))


def _find_elongation_edits(text: str, respell: Callable[[str], str]) -> Iterator[Edit]:
    for match in _PLAIN_WORD.finditer(text):
        if is_elongated(match[0]):
            yield match.start(), match.end(), respell(match[0])


def _normalize_line_breaks(normalized: NormalizedText, terminator: str) -> NormalizedText:
    text = normalized.text
    return (
        normalized
        if text.isprintable()
        else normalized.apply_edits(_find_line_break_edits(text, terminator))
    )


def _find_line_break_edits(text: str, terminator: str) -> Iterator[Edit]:
    """Replace each soft wrap with a space, and end each unterminated line with `terminator`."""
    line_breaks = list(_find_line_breaks(text))
    # Clear soft wraps give the width. Another line is wrapped if its next word would not have fit.
    wrap_width = max(
        (line_break.line_length for line_break in line_breaks if line_break.is_continued),
        default=None,
    )
    for start, end, line_length, is_terminated, next_word_length, is_continued in line_breaks:
        is_full = (
            wrap_width
            and next_word_length
            and line_length in _WRAP_WIDTHS
            and line_length + next_word_length >= wrap_width
        )
        if is_continued or (is_full and not is_terminated):
            yield start, end, " "
        else:
            yield start, end, "\n" if is_terminated else terminator


class _LineBreak(NamedTuple):
    start: int
    end: int
    line_length: int
    """The length of the line before the break."""
    is_terminated: bool
    next_word_length: int
    """The length of the first word of the next line, or 0 if that line has none."""
    is_continued: bool
    """Whether the sentence clearly continues on the next line."""


def _find_line_breaks(text: str) -> Iterator[_LineBreak]:
    line_start = 0
    for match in _LINE_BREAK.finditer(text):
        start, end = match.span(1)
        line_length, line_start = match.start() - line_start, end
        if not line_length or end == len(text):
            continue
        is_single_break = len(match[1].strip(" \t").replace("\r\n", "\n")) == 1
        next_word = (
            word_match[0]
            if is_single_break and (word_match := _FIRST_WORD.match(text, end))
            else ""
        )
        is_continued = (
            next_word[:1].islower()
            or next_word == "I"
            or (next_word and text[match.start() - 1] == ",")
        )
        is_terminated = bool(_AFTER_PUNCTUATION.match(text, match.start()))
        yield _LineBreak(
            start,
            end,
            line_length,
            is_terminated,
            len(next_word),
            bool(is_continued) and line_length in _WRAP_WIDTHS,
        )
