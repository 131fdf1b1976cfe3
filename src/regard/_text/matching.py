"""Whole-word string matching that ignores case, Unicode normal form and spacing.

Both the text and the query are normalized with `normalize_text` first.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import regex

from regard._core.types import Span
from regard._text.normalization import (
    generate_shortened_forms,
    has_repeated_letters,
    is_elongated,
    normalize_text,
)
from regard._text.segmentation import WORD_PART, find_addresses

# One-to-one replacements, so that offsets are preserved.
_LOOKALIKES = str.maketrans(
    dict.fromkeys("’‘ʼʻ‛`´′＇", "'")
    | dict.fromkeys("\u200b\u2060\ufeff\x1c\x1d\x1e\x1f", " ")
    | dict.fromkeys("\u2010\u2011", "-")
)
_INVISIBLE = str.maketrans("", "", "\u00ad\ufe0e\ufe0f")
_MAX_FOLDED_LENGTH = 200
"""Longer words skip Unicode normalization, which is quadratic in a run of combining marks."""


class Word(NamedTuple):
    """A run of letters and digits, or one other character, with its offsets in the source text."""

    start: int
    end: int
    key: str
    """The folded form that words are compared by."""
    has_leading_space: bool
    can_start: bool = True
    """Whether a mention may start at this word. False inside a web or email address."""
    can_end: bool = True
    shortened_keys: tuple[str, ...] = ()
    """The candidate keys of an elongated word, such as "bad" for "baaad"."""

    def select_key(self, known_keys: Container[str]) -> str:
        """Return the first of `key` and `shortened_keys` that is in `known_keys`, or else `key`."""
        if not self.shortened_keys or self.key in known_keys:
            return self.key
        return next((key for key in self.shortened_keys if key in known_keys), self.key)


class Match(NamedTuple):
    """A character span that refers to the target `name`."""

    start: int
    end: int
    name: str


def filter_spans(matches: Sequence[Match], reserved: Iterable[Match] = ()) -> list[Match]:
    """Return sorted, non-overlapping `matches`, preferring longer ones and avoiding `reserved`."""
    occupied = bytearray(max((match.end for match in matches), default=0))
    for start, end, _ in reserved:
        occupied[start:end] = b"\1" * len(occupied[start:end])
    selected = []
    for match in sorted(matches, key=lambda match: (match.start - match.end, match.start)):
        if not any(occupied[match.start : match.end]):
            occupied[match.start : match.end] = b"\1" * (match.end - match.start)
            selected.append(match)
    return sorted(selected)


def split_words(text: str, *, keep_case: bool = False) -> list[Word]:
    """Split `text` into runs of letters and digits, and single other characters."""
    normalized = normalize_text(text)
    plain_text = normalized.text.translate(_LOOKALIKES)
    in_address = bytearray(len(plain_text) + 1)
    host_starts = set()
    for start, host_start, end in find_addresses(plain_text):
        in_address[start + 1 : end] = b"\1" * (end - start - 1)
        host_starts.add(host_start)
    may_be_elongated = has_repeated_letters(plain_text)
    words = []
    previous_end = 0
    for match in WORD_PART.finditer(plain_text):
        (start, end), key = match.span(), _fold_word(match[0], None if keep_case else fold_case)
        can_start, can_end = not in_address[start] or start in host_starts, not in_address[end]
        shortened_keys = (
            (*generate_shortened_forms(key),) if may_be_elongated and is_elongated(match[0]) else ()
        )
        source_span = normalized.to_source_span(start, end)
        words.append(
            Word(*source_span, key, start > previous_end, can_start, can_end, shortened_keys)
        )
        previous_end = end
    return words


def fold_text(text: str, *, keep_case: bool = False) -> str:
    """Return a key that is equal for two strings exactly when each is a mention of the other."""
    return _join_keys(split_words(text, keep_case=keep_case))


def fold_case(word: str) -> str:
    """Case-fold `word`, mapping the Turkish dotted and dotless i to "i" as well."""
    return word.casefold().replace("i\u0307", "i").replace("ı", "i")


def is_mention(text: str, target: str) -> bool:
    """Return whether all of `text` is a mention of `target`."""
    return text == target or _words_match(split_words(text), split_words(target))


def is_blank(text: str) -> bool:
    """Return whether `text` is empty or has only white space, including zero-width spaces."""
    return not text or text.isspace() or text.translate(_LOOKALIKES).isspace()


def get_sentence_key(text: str) -> str:
    """Return a key that is equal for copies of a sentence, regardless of their tokenization."""
    folded = " ".join(_fold_word(word, str.casefold) for word in text.split())
    alphanumeric = regex.sub(r"-[lr](?:[rsc]b|qt)-|[\W_]", "", folded)
    return alphanumeric or text.strip()


class TextIndex:
    """An inverted index of one text's words, for searching it for many strings."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _words(self) -> list[Word]:
        return split_words(self._text)

    @cached_property
    def _indices_by_key(self) -> dict[str, list[int]]:
        indices_by_key = defaultdict(list)
        for index, word in enumerate(self._words):
            for key in (word.key, *word.shortened_keys):
                indices_by_key[key].append(index)
        return indices_by_key

    def find_mentions(self, target: str) -> list[Span]:
        """Return the sorted, non-overlapping spans of all mentions of `target`."""
        query_words = split_words(target)
        if not query_words:
            return []
        rarest_index = min(
            range(len(query_words)),
            key=lambda index: len(self._indices_by_key.get(query_words[index].key, ())),
        )
        spans: list[Span] = []
        next_free_index = 0
        for word_index in self._indices_by_key.get(query_words[rarest_index].key, ()):
            first_index = word_index - rarest_index
            if first_index < next_free_index:
                continue
            candidate = self._words[first_index : first_index + len(query_words)]
            if (
                candidate[0].can_start
                and candidate[-1].can_end
                and _words_match(candidate, query_words)
            ):
                spans.append((candidate[0].start, candidate[-1].end))
                next_free_index = first_index + len(query_words)
        return spans


def _words_match(words: list[Word], query_words: list[Word]) -> bool:
    keys = {word.key for word in query_words}
    shortened_words = [
        word._replace(key=word.select_key(keys)) if word.shortened_keys else word for word in words
    ]
    return _join_keys(shortened_words) == _join_keys(query_words)


def _join_keys(words: list[Word]) -> str:
    return "".join(" " + word.key if word.has_leading_space else word.key for word in words).lstrip(
        " "
    )


def _fold_word(word: str, case_folder: Callable[[str], str] | None) -> str:
    if word.isascii() or len(word) > _MAX_FOLDED_LENGTH:
        return word.lower() if case_folder else word
    word = unicodedata.normalize("NFKD", word.translate(_INVISIBLE))
    return unicodedata.normalize("NFKC", case_folder(word) if case_folder else word)
