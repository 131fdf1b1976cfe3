"""Finding the keywords of many topics in one pass over a text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from regard._text.canonicalization import get_canonical_key
from regard._text.matching import Match, Word, filter_spans, split_words

_MAX_ACRONYM_LENGTH = 3
"""An upper-case keyword of up to this length is case-sensitive, so "IT" does not match "it"."""


class _Keyword(NamedTuple):
    keys: tuple[str, ...]
    topic: str
    acronym: str | None


class KeywordIndex:
    """Matches whole words, regardless of case, hyphens and English number."""

    def __init__(self, keywords: Iterable[tuple[str, str]]) -> None:
        """Index `(keyword, topic)` pairs. A code such as "A" or "12" is not a keyword."""
        self._by_first_key: dict[str, list[_Keyword]] = defaultdict(list)
        for keyword, topic in keywords:
            keyword = keyword.strip()
            keys = tuple(_get_key(word.key) for word in _split_unhyphenated(keyword))
            if not keys or keyword.isdigit() or (len(keyword) == 1 and keyword.isascii()):
                continue
            is_acronym = keyword.isupper() and len(keyword) <= _MAX_ACRONYM_LENGTH
            self._by_first_key[keys[0]].append(
                _Keyword(keys, topic, keyword if is_acronym else None)
            )

    def find_matches(self, text: str) -> list[Match]:
        """Return the matches in text order, named by topic. The longer of two overlapping wins.

        A keyword that several topics share has one match for each of them.
        """
        matches = sorted(set(self._iterate_matches(text)))
        longest_spans = {match[:2] for match in filter_spans(matches)}
        return [match for match in matches if match[:2] in longest_spans]

    def _iterate_matches(self, text: str) -> Iterator[Match]:
        words = _split_unhyphenated(text) if self._by_first_key else []
        keys = tuple(_get_key(word.key) for word in words)
        for index, key in enumerate(keys):
            for keyword in self._by_first_key.get(key, ()):
                end_index = index + len(keyword.keys)
                if keys[index:end_index] == keyword.keys:
                    start, end = words[index].start, words[end_index - 1].end
                    if keyword.acronym is None or text.startswith(keyword.acronym, start):
                        yield Match(start, end, keyword.topic)


def _split_unhyphenated(text: str) -> list[Word]:
    return [word for word in split_words(text) if word.key != "-"]


@lru_cache(maxsize=20_000)
def _get_key(word: str) -> str:
    return get_canonical_key(word)
