"""A string's plural, singular, hyphenated, spaced and joined forms."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from regard._text.canonicalization import (
    LEMMATIZED_LANGUAGES,
    generate_number_forms,
    get_canonical_key,
)
from regard._text.matching import Word, fold_case, split_words

# "me at" is no "meat", and "its" no plural of "IT". "check in" and "set up" are compounds.
_SMALL_WORDS = """
    a an the i me we us you he him his she her it its they them this that and or but so if as at to
    for of is are was has be am do no not
"""
_SMALL = frozenset(_SMALL_WORDS.split())
_MOST_WORDS = 12


class Variant(NamedTuple):
    start: int
    end: int
    string_index: int
    """Which of the strings it is a form of."""


class _Form(NamedTuple):
    string: int
    gaps: frozenset[int]
    """Where the string itself has a space or a hyphen, counted in letters."""
    cased: str | None
    """Its letters, if their case counts."""
    is_english: bool
    """Whether it is an English plural or singular."""


class VariantMatcher:
    """Finds the forms of many strings in one pass, by their letters without spaces and hyphens."""

    def __init__(self, strings: Iterable[tuple[str, bool]]) -> None:
        """Each string comes with whether its case counts."""
        self._forms: dict[str, list[_Form]] = defaultdict(list)
        self._by_start: dict[str, list[tuple[int, list[str], bool]]] = defaultdict(list)
        for index, (string, case_sensitive) in enumerate(strings):
            words = _parts(split_words(string, keep_case=True))
            if not 0 < len(words) <= _MOST_WORDS:
                continue
            keys = [word.key for word in words]
            self._by_start[_start(keys[0])].append((index, keys, case_sensitive))
            for parts in _inflected(keys):
                folded = [fold_case(part) for part in parts]
                places = zip(accumulate(map(len, folded)), pairwise(words), strict=False)
                gaps = frozenset(
                    place
                    for place, (x, y) in places
                    if y.has_leading_space or (x.key + y.key).isalnum()
                )
                cased = "".join(parts) if case_sensitive else None
                self._forms["".join(folded)].append(_Form(index, gaps, cased, parts != keys))
        self._sorted = sorted(self._forms)

    def find_variants(self, text: str, language: str | None = None) -> Iterator[Variant]:
        """Every form in a text of that language, or else of English. They may overlap."""
        words = _parts(split_words(text, keep_case=True))
        found = self._spelled(words, english=language in (None, "en"))
        if language is None or language not in LEMMATIZED_LANGUAGES:
            return found
        return iter(sorted({*found, *self._declined(words, language)}))

    def _spelled(self, words: list[Word], *, english: bool) -> Iterator[Variant]:
        keys = [fold_case(word.key) for word in words]
        for first, word in enumerate(words):
            letters = ""
            for last in range(first, len(words) if word.can_start else 0):
                letters += keys[last]
                if not self._begins(letters):
                    break
                for form in self._forms.get(letters, ()) if words[last].can_end else ():
                    if (english or not form.is_english) and _fits(words[first : last + 1], form):
                        yield Variant(word.start, words[last].end, form.string)

    def _declined(self, words: list[Word], language: str) -> Iterator[Variant]:
        for first, word in enumerate(words):
            for index, keys, case_sensitive in self._by_start.get(_start(word.key), ()):
                own = words[first : first + len(keys)]
                if len(own) < len(keys) or not (word.can_start and own[-1].can_end):
                    continue
                if case_sensitive and word.key[0] != keys[0][0]:
                    continue
                if all(_same_word(x.key, y, language) for x, y in zip(own, keys, strict=True)):
                    yield Variant(word.start, own[-1].end, index)

    def _begins(self, letters: str) -> bool:
        place = bisect_left(self._sorted, letters)
        return place < len(self._sorted) and self._sorted[place].startswith(letters)


def _start(word: str) -> str:
    """What all of a noun's forms share. It saves most of the look-ups."""
    return "".join(unicodedata.normalize("NFD", x)[0] for x in fold_case(word)[:2])


def _same_word(one: str, other: str, language: str) -> bool:
    if fold_case(one) == fold_case(other):
        return True
    return _start(one) == _start(other) and get_canonical_key(one, language) == get_canonical_key(
        other, language
    )


def _parts(words: Sequence[Word]) -> list[Word]:
    """Without the hyphens inside words. One with a space beside it is a dash, and stays."""
    return [
        word
        for index, word in enumerate(words)
        if word.key != "-"
        or not 0 < index < len(words) - 1
        or word.has_leading_space
        or words[index + 1].has_leading_space
        or not (words[index - 1].key.isalnum() and words[index + 1].key.isalnum())
    ]


def _inflected(parts: list[str]) -> Iterator[list[str]]:
    yield parts
    heads = [i - 1 for i, part in enumerate(parts) if i and part == "of"]  # "points of sale"
    for head in {*heads[:1], len(parts) - 1}:
        for form in generate_number_forms(parts[head]) - _SMALL:
            if parts[head].lower() not in _SMALL:
                yield [*parts[:head], form, *parts[head + 1 :]]


def _fits(words: Sequence[Word], form: _Form) -> bool:
    """A space that the string lacks must part it like a compound."""
    keys = [fold_case(word.key) for word in words]
    for index, place in enumerate(accumulate(map(len, keys[:-1])), 1):
        if words[index].has_leading_space and place not in form.gaps:
            before, after = keys[index - 1 : index + 1]
            if not (before[-1].isalnum() and after[0].isalnum()):
                return False
            if before in _SMALL - {"i"} or after in _SMALL:
                return False
    return form.cased in (None, "".join(word.key for word in words))
