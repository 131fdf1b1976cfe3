"""Extracting, storing and sampling the quotes that the page shows for opinions."""

import marshal
import re
import unicodedata
from array import array
from collections.abc import Iterable
from typing import IO, NamedTuple

import numpy as np

from regard._analysis.postprocessing import find_excerpt
from regard._report.facets import Codes, group_by_code
from regard._themes.wording import join_fragments

MAX_QUOTES = 15_000

_CONTEXT_LENGTH = 120
_STORED_CONTEXT_LENGTH = 200
_SPACE = re.compile(r"\s{2,}|[^\S ]")


class Quote(NamedTuple):
    parts: list[str]
    """Alternating plain and highlighted strings. Offsets would differ in JavaScript's UTF-16."""
    phrase: str
    location: str
    """The name of the text's file, or else its row number."""
    confidence: float | None

    @property
    def phrase_text(self) -> str:
        """The target and the phrase, without the surrounding context."""
        inner_parts = self.parts[1:-1]
        return (join_fragments(*inner_parts) if len(inner_parts) == 3 else inner_parts[0]).strip()

    @property
    def direction(self) -> str:
        """The direction of most letters. Browsers use the first letter, which may be a name's."""
        text = "".join(self.parts)
        bidi_classes = [] if text.isascii() else list(map(unicodedata.bidirectional, text))
        return (
            "rtl"
            if bidi_classes.count("R") + bidi_classes.count("AL") > bidi_classes.count("L")
            else "ltr"
        )


def split_excerpt(
    text: str, highlights: Iterable[tuple[str, int]], *, has_context: bool = True
) -> list[str]:
    """Return the `Quote.parts` for `highlights`, which are (string, start offset) pairs."""
    highlights = [(fragment, start) for fragment, start in highlights if fragment]
    spans = _locate_highlights(text, highlights)
    if not spans:
        return ["", highlights[0][0][:_CONTEXT_LENGTH] if highlights else "", ""]
    start, end = spans[0][0], max(span_end for _, span_end in spans)
    if len(spans) == 2 and text[spans[0][1] : spans[1][0]].strip():
        between = text[spans[0][1] : spans[1][0]]
        if len(between) > 2 * _CONTEXT_LENGTH:
            between = f"{between[:_CONTEXT_LENGTH]} … {between[-_CONTEXT_LENGTH:]}"
        inner_parts = [
            _truncate_fragment(text[slice(*spans[0])]),
            between,
            _truncate_fragment(text[slice(*spans[1])]),
        ]
    else:
        inner_parts = [_truncate_fragment(text[start:end])]
    if not has_context:
        return ["", *inner_parts, ""]
    excerpt_start, excerpt_end = find_excerpt(text, (start, end), _CONTEXT_LENGTH)
    before = ("… " if excerpt_start > 0 else "") + text[excerpt_start:start]
    after = text[end:excerpt_end] + (" …" if excerpt_end < len(text) else "")
    return [before, *inner_parts, after]


class QuoteStore:
    """Stores every quote in a temporary file, because the sample is selected only at the end.

    An excerpt's sentence boundaries are found when it is read, as most are never read.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])

    def add(
        self,
        text: str,
        mention: tuple[str, int],
        phrase: tuple[str, int],
        location: str,
        confidence: float | None,
    ) -> None:
        """Store the part of `text` around `mention` and `phrase`, each a string and its offset."""
        start, end = 0, len(text)
        if end > 4 * _STORED_CONTEXT_LENGTH:
            spans = _locate_highlights(text, [mention, phrase]) or [(0, 0)]
            start = max(0, spans[0][0] - _STORED_CONTEXT_LENGTH)
            end = max(span_end for _, span_end in spans) + _STORED_CONTEXT_LENGTH
        highlights = (mention[0], mention[1] - start), (phrase[0], phrase[1] - start)
        record = marshal.dumps((text[start:end], highlights, location, confidence))
        self._offsets.append(self._offsets[-1] + self._file.write(record))

    def __getitem__(self, opinion_index: int) -> Quote:
        return self._read_quote(opinion_index, has_context=True)

    def get_phrase_text(self, opinion_index: int) -> str:
        """Return an opinion's `Quote.phrase_text`, or "" if it has no phrase."""
        quote = self._read_quote(opinion_index, has_context=False)
        return quote.phrase_text if quote.phrase else ""

    def _read_quote(self, opinion_index: int, *, has_context: bool) -> Quote:
        start, end = self._offsets[opinion_index : opinion_index + 2]
        self._file.seek(start)
        text, highlights, location, confidence = marshal.loads(self._file.read(end - start))
        parts = split_excerpt(text, highlights, has_context=has_context)
        before, *inner_parts, after = map(_collapse_spaces, parts)
        phrase = _collapse_spaces(highlights[1][0])
        return Quote([before.lstrip(), *inner_parts, after.rstrip()], phrase, location, confidence)


def sample_quotes(opinion_groups: Iterable[Codes], labels: Codes) -> Codes:
    """Return the indices of the opinions to quote: all, or a sample of about `MAX_QUOTES`.

    Each label in each of `opinion_groups` gets at least one quote, even beyond `MAX_QUOTES`. The
    remainder is allocated in proportion to the square root of their sizes.
    """
    if len(labels) <= MAX_QUOTES:
        return np.arange(len(labels))
    random_ranks = np.random.default_rng(0).permutation(len(labels))
    priorities = np.full(len(labels), np.inf)
    for opinion_group in opinion_groups:
        for indices in group_by_code(opinion_group, labels).values():
            shuffled = indices[np.argsort(random_ranks[indices])]
            priorities[shuffled] = np.minimum(
                priorities[shuffled], np.arange(len(shuffled)) / len(shuffled) ** 0.5
            )
    sample_size = max(MAX_QUOTES, np.count_nonzero(priorities == 0))
    return np.sort(np.lexsort((random_ranks, priorities))[:sample_size])


def _locate_highlights(text: str, highlights: list[tuple[str, int]]) -> list[tuple[int, int]]:
    spans = (locate_fragment(text, fragment, start) for fragment, start in highlights if fragment)
    return sorted(filter(None, spans))


def locate_fragment(text: str, fragment: str, start: int) -> tuple[int, int] | None:
    """Find the occurrence of `fragment` nearest to `start`.

    Saving a file in another program can change its line breaks, and so shift the offsets.
    """
    if start < 0 or not text.startswith(fragment, start):
        offsets = (match.start() for match in re.finditer(re.escape(fragment), text))
        start = min(offsets, key=lambda offset: abs(offset - start), default=-1)
    return None if start < 0 else (start, start + len(fragment))


def _collapse_spaces(text: str) -> str:
    return text if text.isprintable() and "  " not in text else _SPACE.sub(" ", text)


def _truncate_fragment(fragment: str) -> str:
    return fragment[:_CONTEXT_LENGTH] + "…" * (len(fragment) > _CONTEXT_LENGTH)
