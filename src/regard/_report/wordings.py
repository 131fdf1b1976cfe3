"""Finding word sequences that the complaints of one group use far more than those of another.

A quoted error message is often split among topics and reasons, so only its words reveal it.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regard._report.aggregation import Statistic
from regard._report.facets import Codes
from regard._report.report_data import ReportData
from regard._report.statistics import MIN_TEXT_COUNT, compute_two_sided_p_value

_WORD = re.compile(r"\w+(?:['’.]\w+)*")
_MIN_SHARE_RATIO = 3
_MAX_WORD_COUNT = 8
_MIN_EXTENSION_SHARE = 0.6
_MAX_OVERLAP = 0.5
_MAX_WORDINGS = 8

type _Words = tuple[str, ...]


class Wording(NamedTuple):
    text: str
    """The longest word sequence that most of the matching texts share."""
    query: str
    """The one or two words that were counted."""
    counts: tuple[int, int]
    """The number of complaining respondents of each group who use `query`."""
    opinion_indices: Codes
    """One matching opinion for each of those respondents, in the group with the higher share."""
    p_value: float
    """Corrected for the number of word sequences tested."""


def find_wordings(
    data: ReportData, groups: tuple[Statistic, Statistic], alpha: float
) -> list[Wording]:
    """Return the wordings whose share of complaining texts differs at the level `alpha`."""
    group_words = {
        word
        for group in groups
        if group.scope.group
        for word in _split_words(group.scope.group.name)
    }
    words_by_opinion: dict[int, _Words] = {}
    indexes = [_index_complaints(data, group, words_by_opinion) for group in groups]
    sizes = [group.focus_text_count for group in groups]
    counts = {
        words: pair
        for words in indexes[0].keys() | indexes[1].keys()
        if sum(pair := (len(indexes[0].get(words, ())), len(indexes[1].get(words, ()))))
        >= MIN_TEXT_COUNT
        and group_words.isdisjoint(words)
    }
    candidates = []
    for words, (first_count, second_count) in counts.items():
        weights = first_count * sizes[1], second_count * sizes[0]
        if 0 < max(weights) >= _MIN_SHARE_RATIO * min(weights):
            p_value = len(counts) * compute_two_sided_p_value(
                first_count, sizes[0], second_count, sizes[1]
            )
            if p_value <= alpha:
                candidates.append((p_value, -len(words), words, int(weights[1] > weights[0])))
    wordings: list[Wording] = []
    explained: set[int] = set()
    for p_value, _, words, side in sorted(candidates):
        matches = indexes[side][words]
        if len(explained & matches.keys()) > _MAX_OVERLAP * len(matches):
            continue
        explained |= matches.keys()
        extended = _extend_words(words, [words_by_opinion[index] for index in matches.values()])
        opinion_indices = np.array(sorted(matches.values()))
        wordings.append(
            Wording(" ".join(extended), " ".join(words), counts[words], opinion_indices, p_value)
        )
    return wordings[:_MAX_WORDINGS]


def _split_words(text: str) -> _Words:
    return tuple(_WORD.findall(text.lower()))


def _index_complaints(
    data: ReportData, group: Statistic, words_by_opinion: dict[int, _Words]
) -> dict[_Words, dict[int, int]]:
    """Map each word and word pair to the respondents who use it, each with one such opinion."""
    index: dict[_Words, dict[int, int]] = defaultdict(dict)
    indices = group.opinion_indices[data.label_codes[group.opinion_indices] == 0]
    respondents = data.respondent_codes[data.text_codes[indices]]
    for opinion_index, respondent in zip(indices.tolist(), respondents.tolist(), strict=True):
        words = _split_words("".join(data.quotes[opinion_index].parts))
        words_by_opinion[opinion_index] = words
        for sequence in (*zip(words, strict=True), *pairwise(words)):
            index[sequence].setdefault(respondent, opinion_index)
    return index


def _extend_words(words: _Words, excerpts: list[_Words]) -> _Words:
    """Add words before and after `words`, while most of `excerpts` contain the result."""
    while len(words) < _MAX_WORD_COUNT:
        length = len(words) + 1
        extensions = Counter(
            sequence
            for excerpt in excerpts
            for sequence in dict.fromkeys(
                excerpt[start : start + length] for start in range(len(excerpt) - len(words))
            )
            if words in (sequence[1:], sequence[:-1])
        )
        if not extensions or max(extensions.values()) < _MIN_EXTENSION_SHARE * len(excerpts):
            break
        ((words, _),) = extensions.most_common(1)
    return words
