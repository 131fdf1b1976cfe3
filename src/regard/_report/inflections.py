"""Merging the inflected forms of non-English targets, without loading needless dictionaries."""

import unicodedata
from collections.abc import Collection
from itertools import pairwise
from os.path import commonprefix

from regard._text.canonicalization import get_canonical_key

_MIN_STEM_LENGTH = 3
_MAX_ENDING_LENGTH = 2


def find_lemma_keys(names: Collection[str], language: str) -> dict[str, str]:
    """Return the canonical key of each of `names` that could be a form of another.

    A dictionary takes about a second to load, and is needed only to compare such names.
    """
    ordered = sorted((_fold_first_word(name), name) for name in names)
    candidates = {
        name
        for pair in pairwise(ordered)
        if _have_same_stem(pair[0][0], pair[1][0])
        for _, name in pair
    }
    return {name: get_canonical_key(name, language) for name in sorted(candidates)}


def _fold_first_word(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.lower().split(" ")[0])))


def _have_same_stem(first: str, second: str) -> bool:
    stem_length = len(commonprefix([first, second]))  # noqa: RUF071
    shorter_length = min(len(first), len(second))
    return first == second or stem_length >= max(
        _MIN_STEM_LENGTH, shorter_length - _MAX_ENDING_LENGTH
    )
