"""Conversion between character spans and BIO token tags.

Decoded spans are expanded to word boundaries and never cross a line break.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import regex
from numpy.typing import NDArray

from regard._core.types import Span
from regard._text.segmentation import ELISION, TURKISH_SUFFIX, WORD
from regard._text.tokenization import Tokens
from regard._text.windows import Document

OUTSIDE, BEGIN, INSIDE = range(3)

_MAX_EXPANSION = 40
"""The maximum number of characters added on each side to reach a word boundary."""
_LINE = regex.compile(r"[^\n]+")
_CLITIC = regex.compile(r"['’](?:s|d|m|ll|re|ve)$", regex.IGNORECASE)
_NAME_WITH_APOSTROPHE = regex.compile(r"\p{Lu}['’]\p{Lu}\p{Ll}")
_HANDLE_OR_SEGMENT = regex.compile(r"(?<!\w)@\w+(?:['’-]\w+)*|(?:(?!(?<!\w)@\w).)+")
# From the first letter to the last, plus attached signs: "$AAPL", "C++", "U.S.", "tea (green)".
_MENTION = regex.compile(
    r"""(?:(?<!\w)[@\#$£€]|\((?=[^()]*\)\s*\w)|["“](?=[^"“”]*["”]\s*\w))?[^\W_](?:.*(?=[^\W_])\w)?
    \p{M}*(?:[+\#%]+|(?<=\.\p{L})\.|(?<=\([^()]*)\)|(?<=\s["“][^"“”]*)["”])?""",
    regex.VERBOSE,
)
_PHRASE = regex.compile(r"(?:-(?=\d)|[^\s.,;>•*–—-])(?:.*[^\s.,;:–—-])?")


def get_word_start_mask(tokens: Tokens, window_range: Span) -> NDArray[np.bool_]:
    """Return which tokens in `window_range` start a word. Only their tags are used."""
    first, last = window_range
    text, starts = tokens.normalized_text, tokens.normalized_starts[first:last].tolist()
    previous_ends = [-1, *tokens.normalized_ends[first : last - 1].tolist()]
    return np.array(
        [
            start > end or (start == end and not text[start - 1 : start + 1].isalnum())
            for start, end in zip(starts, previous_ends, strict=True)
        ]
    )


def encode_tags(tokens: Tokens, spans: Iterable[Span]) -> NDArray[np.int64]:
    """Return a BIO tag for each token, given the character `spans` of the targets."""
    tags = np.full(len(tokens), OUTSIDE, dtype=np.int64)
    for span in spans:
        first, last = tokens.get_token_range(span)
        tags[first:last] = INSIDE
        tags[first] = BEGIN
    return tags


def decode_target_spans(
    document: Document,
    window_range: Span,
    core_range: Span,
    probabilities: NDArray[np.float32],
    threshold: float,
) -> list[Span]:
    """Decode a window's tag `probabilities` into the character spans that start in `core_range`."""
    offset = window_range[0]
    word_start_mask = get_word_start_mask(document.tokens, window_range)
    text_probabilities = probabilities[
        document.prefix_length : document.prefix_length + len(word_start_mask)
    ]
    spans: list[Span] = []
    for first, last in _decode_token_ranges(text_probabilities, word_start_mask, threshold):
        for start, end in find_mention_spans(document, (first + offset, last + offset)):
            if spans and start < spans[-1][1]:  # Merge parts of the same word.
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
    if len(document.core_ranges) == 1:
        return spans
    return [
        span
        for span in spans
        if core_range[0] <= document.tokens.get_token_range(span)[0] < core_range[1]
    ]


def _decode_token_ranges(
    probabilities: NDArray[np.float32], word_start_mask: NDArray[np.bool_], threshold: float
) -> list[Span]:
    """Return the token ranges of the words whose target probability exceeds `threshold`."""
    ranges: list[Span] = []
    is_open = False
    for index, (outside, begin, inside) in enumerate(probabilities.tolist()):
        if word_start_mask[index]:
            was_open, is_open = is_open, 1 - outside > threshold
            if is_open and (not was_open or begin > inside):
                ranges.append((index, index))
        if is_open:
            ranges[-1] = ranges[-1][0], index + 1
    return ranges


def find_mention_spans(document: Document, token_range: Span) -> Iterator[Span]:
    """Yield the mention spans in `token_range`, split at line breaks and around @handles."""
    normalized = document.normalized
    for line in _iterate_line_spans(document, token_range):
        for segment in _HANDLE_OR_SEGMENT.finditer(normalized.text, *line):
            if match := _MENTION.search(normalized.text, *segment.span()):
                start, end = match.span()
                if not _NAME_WITH_APOSTROPHE.match(normalized.text, start):  # "L'Oréal"
                    start = _skip_elision(normalized.text, start, end)
                yield normalized.to_source_span(start, end)


def find_phrase_span(document: Document, token_range: Span) -> Span | None:
    """Return the character span of `token_range`, without leading or trailing punctuation.

    If the range covers several lines, return the longest line's span. Return None if it is empty.
    """
    text = document.normalized.text
    matches = (_PHRASE.search(text, *line) for line in _iterate_line_spans(document, token_range))
    longest = max(
        (match.span() for match in matches if match),
        key=lambda span: span[1] - span[0],
        default=None,
    )
    return longest and document.normalized.to_source_span(*longest)


def _iterate_line_spans(document: Document, token_range: Span) -> Iterator[Span]:
    text = document.normalized.text
    for line in _LINE.finditer(
        text, *document.normalized.to_normalized_span(*document.get_character_span(token_range))
    ):
        yield _expand_to_words(text, *line.span())


def _expand_to_words(text: str, start: int, end: int) -> Span:
    """Expand a span to word boundaries, without adding an elision ("l'") or a clitic ("'s")."""
    expanded_start, expanded_end = start, end
    for word in WORD.finditer(text, max(0, start - _MAX_EXPANSION), end + _MAX_EXPANSION):
        if word.start() >= end:
            break
        if word.end() > start:
            expanded_start, expanded_end = (
                min(expanded_start, word.start()),
                max(expanded_end, word.end()),
            )
    if (elision_end := _skip_elision(text, expanded_start, expanded_end)) <= start + 1:
        expanded_start = elision_end
    for pattern in (_CLITIC, TURKISH_SUFFIX) if expanded_end > end else ():
        if (suffix := pattern.search(text, end - 1, expanded_end)) and suffix.start() > start:
            return expanded_start, suffix.start()
    return expanded_start, expanded_end


def _skip_elision(text: str, start: int, end: int) -> int:
    elision = ELISION.match(text, start, end)
    return elision.end() if elision else start
