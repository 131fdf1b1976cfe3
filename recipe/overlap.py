"""Detecting held-out sentences, and near copies of them, in training text."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

import regex

from regard._text.matching import get_sentence_key

_NOISE = regex.compile(r"-(?:[lr](?:[rsc]b|qt)|url|user)-|https?://\S+|@\w+|\brt\b|\s?['’`]\s?")
_WORD = regex.compile(r"[\p{L}\p{N}]+")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+")

# A near copy shares enough of the shorter text's word trigrams, or has a similar set of words.
_MIN_TRIGRAM_SHARE = 0.7
_MIN_TRIGRAM_COUNT = 4
_MIN_JACCARD_INDEX = 0.8


class OverlapIndex:
    """An inverted index of the texts that training must not see."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._sentence_keys: set[str] = set()
        self._trigram_counts: list[int] = []
        self._indices_by_trigram: dict[tuple[str, ...], list[int]] = defaultdict(list)
        word_sets: list[frozenset[str]] = []
        for index, text in enumerate(dict.fromkeys(texts)):
            words = _split_words(text)
            for trigram in (trigrams := _get_trigrams(words)):
                self._indices_by_trigram[trigram].append(index)
            self._trigram_counts.append(len(trigrams))
            word_sets.append(frozenset(words))
            self._sentence_keys.update(map(get_sentence_key, [text, *_split_sentences(text, 6)]))
        self._word_frequencies = Counter(chain.from_iterable(word_sets))
        self._word_sets_by_word: dict[str, list[frozenset[str]]] = defaultdict(list)
        for word_set in word_sets:
            for word in self._get_rarest_words(word_set):
                self._word_sets_by_word[word].append(word_set)

    def find_overlap(self, text: str) -> str | None:
        """Return how `text` repeats an indexed text ("copy", "part" or "near copy"), or None."""
        if get_sentence_key(text) in self._sentence_keys:
            return "copy"
        if not self._sentence_keys.isdisjoint(map(get_sentence_key, _split_sentences(text, 2))):
            return "part"
        words = _split_words(text)
        is_near_copy = self._has_similar_trigrams(words) or self._has_similar_words(words)
        return "near copy" if is_near_copy else None

    def _has_similar_trigrams(self, words: list[str]) -> bool:
        trigrams = _get_trigrams(words)
        postings = (self._indices_by_trigram.get(trigram, ()) for trigram in trigrams)
        return any(
            shared_count >= _MIN_TRIGRAM_SHARE * min(len(trigrams), self._trigram_counts[index])
            for index, shared_count in Counter(chain.from_iterable(postings)).items()
            if shared_count >= _MIN_TRIGRAM_COUNT
        )

    def _has_similar_words(self, words: list[str]) -> bool:
        word_set = frozenset(words)
        # The Jaccard index is at most the ratio of the sizes, which is cheaper to compute.
        min_size = _MIN_JACCARD_INDEX * len(word_set) - 1e-9
        max_size = len(word_set) / _MIN_JACCARD_INDEX + 1e-9
        return any(
            len(word_set & candidate) >= _MIN_JACCARD_INDEX * len(word_set | candidate)
            for word in self._get_rarest_words(word_set)
            for candidate in self._word_sets_by_word.get(word, ())
            if min_size <= len(candidate) <= max_size
        )

    def _get_rarest_words(self, word_set: frozenset[str]) -> list[str]:
        """Return a prefix filter: two sets that reach `_MIN_JACCARD_INDEX` share a word of it."""
        count = int(len(word_set) * (1 - _MIN_JACCARD_INDEX) + 1e-9) + 1
        return sorted(word_set, key=lambda word: (self._word_frequencies[word], word))[:count]


def _split_sentences(text: str, min_word_count: int) -> list[str]:
    """Return the sentences of at least `min_word_count` words, if `text` has several."""
    sentences = _SENTENCE_END.split(text)
    if len(sentences) == 1:
        return []
    return [sentence for sentence in sentences if len(_split_words(sentence)) >= min_word_count]


def _split_words(text: str) -> list[str]:
    return _WORD.findall(_NOISE.sub("", text.casefold().replace(" n't", "n't")))


def _get_trigrams(words: list[str]) -> set[tuple[str, ...]]:
    return set(zip(words, words[1:], words[2:], strict=False))
