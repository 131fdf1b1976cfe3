"""An opinion's own words, and the clause around them."""

import re

from regard._core.types import Span

GAP_MARKER = " … "

# A target and its phrase are read as one string if the text between them matches this.
_JOINING = re.compile(r"[^\w.!?;,]*(?:[\w'’]+[^\w.!?;,]+){0,3}")
_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n")
_MAX_CONTEXT_LENGTH = 120


def join_fragments(first: str, between: str, second: str) -> str:
    """Join a target and its phrase in text order, with `GAP_MARKER` if they are far apart."""
    return first + (between if _JOINING.fullmatch(between) else GAP_MARKER) + second


def get_wording(text: str, spans: list[Span]) -> str:
    """Return the words of the one or two sorted `spans` of an opinion's target and phrase."""
    first, last = spans[0], spans[-1]
    if first[1] >= last[0]:
        return " ".join(text[first[0] : max(first[1], last[1])].split())
    wording = join_fragments(text[slice(*first)], text[first[1] : last[0]], text[slice(*last)])
    return " ".join(wording.replace(GAP_MARKER, " ").split())


def get_clause(text: str, spans: list[Span], context_words: int) -> str:
    """Return the wording of `spans` with up to `context_words` of its sentence on each side."""
    start, end = spans[0][0], max(end for _, end in spans)
    before = _SENTENCE_END.split(text[max(0, start - _MAX_CONTEXT_LENGTH) : start])[-1]
    after = _SENTENCE_END.split(text[end : end + _MAX_CONTEXT_LENGTH])[0]
    wording = get_wording(text, spans)
    return " ".join([*before.split()[-context_words:], wording, *after.split()[:context_words]])
