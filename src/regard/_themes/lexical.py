"""Content words, stems and noun phrases of short English texts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

MAX_NAME_WORDS = 3

_WORD = re.compile(r"[^\W\d_]+(?:['’/][^\W\d_]+)?")
_SUFFIXES = ("ations", "ation", "ings", "ing", "ies", "ied", "ed", "es", "ly", "s", "e", "y")
_MIN_STEM_LENGTH = 3
_STOP_WORD_LIST = """
    about above after again against all almost already also although always am an and another any
    anymore anyone anything are aren't around as at away back be because been before being below
    between both but by can can't cannot cant could couldn't did didn't didnt do does doesn't doesnt
    doing don't dont down during each either else enough etc even ever every everything few for from
    further get gets getting got had hadn't has hasn't have haven't having he her here hers him his
    how however i'd i'll i'm i've if im in into is isn't it it's its itself just least less let like
    lot made make makes many may me might more most much must my myself never no nor not nothing now
    of off often on once one only or other our out over own per please quite rather really same she
    should shouldn't since so some someone something sometimes still such than that that's the their
    them then there there's these they they're thing things this those though through to too under
    until up upon us very via was wasn't way we well were weren't what when where whether which
    while who whom why will with within without won't wont would wouldn't yet you you're your
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())


@lru_cache(maxsize=20_000)
def get_stems(text: str) -> frozenset[str]:
    """Return the stems of the content words of `text`."""
    return frozenset(_stem_word(word) for word in _WORD.findall(text) if _is_content_word(word))


def find_ngrams(text: str) -> list[str]:
    """Return the runs of up to `MAX_NAME_WORDS` adjacent content words in `text`."""
    words = list(_WORD.finditer(text))
    ngrams = []
    for first_index, first in enumerate(words):
        for last in words[first_index : first_index + MAX_NAME_WORDS]:
            ngram = text[first.start() : last.end()]
            if not _is_content_word(last[0]) or _WORD.sub("", ngram).strip(" -"):
                break
            ngrams.append(" ".join(ngram.split()))
    return ngrams


class StemIndex:
    """An inverted index from stems to the texts that contain them."""

    def __init__(self, stem_sets: Sequence[frozenset[str]]) -> None:
        self._text_count = len(stem_sets)
        self._postings: dict[str, set[int]] = defaultdict(set)
        for index, stems in enumerate(stem_sets):
            for stem in stems:
                self._postings[stem].add(index)

    def match_terms(self, terms: Iterable[str]) -> NDArray[np.bool_]:
        """Return a mask of the texts that contain every stem of at least one of `terms`.

        A term with a stop word matches nothing: without "not", "not working" would match "work".
        """
        mask = np.zeros(self._text_count, dtype=bool)
        for term in terms:
            if (words := _WORD.findall(term)) and all(map(_is_content_word, words)):
                postings = (self._postings[stem] for stem in get_stems(term))
                mask[list(set.intersection(*postings))] = True
        return mask


def _is_content_word(word: str) -> bool:
    return len(word) > 1 and word.lower().replace("’", "'") not in _STOP_WORDS


@lru_cache(maxsize=20_000)
def _stem_word(word: str) -> str:
    stem = word.lower().replace("’", "'").removesuffix("'s")
    for suffix in _SUFFIXES:
        if stem.endswith(suffix) and len(stem) - len(suffix) >= _MIN_STEM_LENGTH:
            stem = stem.removesuffix(suffix)
            break
    return stem[:-1] if len(stem) > _MIN_STEM_LENGTH and stem[-1] == stem[-2] else stem
