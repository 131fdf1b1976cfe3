"""A user's topics: one linear classifier, fitted in closed form to names, keywords and examples.

An opinion's topic is decided by the first of these that applies: an example of the same opinion in
the same text, a name or keyword in the opinion's clause, and the classifier. The constants were
chosen on model-labelled texts and on the categories of MEMD, OATS and M-ABSA.
"""

import unicodedata
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from regard._core.errors import InputError
from regard._core.metrics import softmax
from regard._core.types import OTHER_TOPIC, Span, TopicExample
from regard._inference.runtime_interface import Resources
from regard._inference.topic_features import TextFeatures, compute_features
from regard._inference.topics import (
    MAX_TOPIC_TERMS,
    TopicEncoder,
    TopicInput,
    TopicTerms,
    l2_normalize,
)
from regard._text.keywords import KeywordIndex
from regard._text.matching import Match
from regard._text.segmentation import WORD

MAX_FITTED_EXAMPLES = 200
"""The maximum number of a topic's examples that the classifier is fitted to."""
_CHUNK_TEXTS = 256

# Sample weights in the ridge regression, whose penalty is 1.
_NAME_WEIGHT = 4.0
_NAME_PART_WEIGHT = 1.0
_KEYWORD_WEIGHT = 2.0
_EXAMPLE_WEIGHT = 1.0

_MAX_SAMPLE_BIAS = 0.3
"""Examples and keywords share their domain's direction, which raises their topic's score for every
opinion. This bias offsets that, so that a topic with only a name can still win."""
_HALF_BIAS_EXAMPLE_COUNT = 4
_EXAMPLES_PER_KEYWORD = 0.6

_PARTIAL_MATCH_BONUS = 0.12
"""Added to a topic's score if an opinion has one word of its keywords. Embeddings alone confuse
opposites, such as "too fast" and "too slow"."""
_GENERIC_PENALTY = 0.5
"""The weight of an opinion's similarity to `_GENERIC_TERMS`, which counts against its score."""
_WHOLE_TEXT_MARGIN = 0.05
"""Added to the minimum score for a text without opinions, whose vector is less reliable."""
_ATTENTION_TEMPERATURE = 0.15

_GENERIC_TERMS = ("overall", "overall experience", "recommendation", "satisfaction", "enjoyment")
_NAME_TEMPLATES = ("{}", "a comment about {}", "problems with {}", "the {} was good")
_NAME_SEPARATOR = regex.compile(r"[,&/:;]|\b(?:and|or)\b", regex.IGNORECASE)

type Vector = NDArray[np.float32]


class _Sample(NamedTuple):
    topic_index: int
    vector: Vector
    weight: float


class Codebook:
    """A `TopicClassifier` for a user's topics. It is immutable, so threads can share it."""

    def __init__(
        self,
        encoder: TopicEncoder,
        resources: Resources,
        terms: TopicTerms,
        examples: Sequence[TopicExample],
        detect_opinions: Callable[[Sequence[str]], list[TopicInput]],
    ) -> None:
        """Fit the classifier. `detect_opinions` runs the model on the texts of `examples`."""
        self._encoder, self._resources = encoder, resources
        self._names = merge_topic_names(terms, examples)
        self._indices = {
            normalize_topic_name(name): index for index, name in enumerate(self._names)
        }
        keywords = [(keyword, name) for name, keywords in terms for keyword in keywords]
        self._keywords = KeywordIndex(
            [*((name, name) for name in self._names if name != OTHER_TOPIC), *keywords]
        )
        self._keyword_parts = KeywordIndex(
            (word, name)
            for keyword, name in keywords
            for word in WORD.findall(keyword)
            if word != keyword and not encoder.is_frequent_word(word)
        )
        self._examples: dict[str, list[TopicExample]] = defaultdict(list)
        for example in examples:
            self._examples[example.text].append(example)

        generic_vector = l2_normalize(encoder.embed_texts(_GENERIC_TERMS).sum(0))
        name_vectors = self._embed_names(self._names)
        example_samples = list(
            self._embed_examples(examples, detect_opinions, name_vectors - generic_vector / 2)
        )
        samples = [*self._embed_terms(name_vectors, keywords), *example_samples]
        self._weights, centroids = _fit_ridge(samples, len(self._names), len(generic_vector))
        sample_counts = np.zeros(len(self._names))
        for sample in example_samples:
            sample_counts[sample.topic_index] += 1
        for _, name in keywords:
            sample_counts[self._get_index(name)] += _EXAMPLES_PER_KEYWORD
        self._biases = (
            -_MAX_SAMPLE_BIAS * sample_counts / (sample_counts + _HALF_BIAS_EXAMPLE_COUNT)
        )
        self._min_score = _compute_min_score(self._biases[:-1])
        # The part along a topic's centroid is removed, so a topic for general praise can be chosen.
        projections = np.einsum("td,d->t", centroids, generic_vector)[:, None] * centroids
        self._penalties = _GENERIC_PENALTY * (generic_vector - projections)

    def assign_topics(self, inputs: Sequence[TopicInput]) -> list[list[str]]:
        features = compute_features(self._encoder, inputs, self._resources)
        return list(map(self.classify_text, inputs, features, strict=True))

    def classify_text(self, topic_input: TopicInput, features: TextFeatures) -> list[str]:
        """Return the topic of each row of `features`, which do not depend on the codebook."""
        # Unlike a matrix product, `einsum` starts no BLAS threads, which `threads` does not limit.
        scores = np.einsum("od,td->ot", features.vectors, self._weights) + self._biases
        partial_matches = self._keyword_parts.find_matches(topic_input.text)
        for index, spans in enumerate(features.spans):
            if matched := [*{*self._get_matched_topics(partial_matches, spans)}]:
                scores[index, matched] += _PARTIAL_MATCH_BONUS / len(matched)
        best_indices = scores.argmax(1)
        penalties = np.einsum("od,od->o", features.vectors, self._penalties[best_indices])
        min_score = self._min_score + (0 if topic_input.opinions else _WHOLE_TEXT_MARGIN)
        is_accepted = scores.max(1) - penalties >= min_score
        matches = self._keywords.find_matches(topic_input.text)
        topics = [
            self._names[topic_index] if accepted else OTHER_TOPIC
            for topic_index, accepted in zip(best_indices, is_accepted, strict=True)
        ]
        for index, (spans, clause) in enumerate(zip(features.spans, features.clauses, strict=True)):
            matched = self._get_matched_topics(matches, spans)
            if matched := matched or self._get_matched_topics(matches, [clause]):
                topics[index] = self._names[max(matched, key=scores[index].__getitem__)]
        for index, topic in self._iterate_overrides(topic_input, scores):
            topics[index] = topic
        return topics

    def _get_matched_topics(self, matches: Sequence[Match], spans: Sequence[Span]) -> list[int]:
        """Return the indices of the topics that have a match which overlaps one of `spans`."""
        indices = []
        for start, end in spans:
            first = bisect_left(matches, start + 1, key=lambda match: match.end)
            last = bisect_left(matches, end, key=lambda match: match.start)
            indices += [self._get_index(match.name) for match in matches[first:last]]
        return indices

    def _iterate_overrides(
        self, topic_input: TopicInput, scores: NDArray[np.float64]
    ) -> Iterator[tuple[int, str]]:
        """Yield `(opinion index, topic)` for the opinions that examples with this text code."""
        examples = self._examples.get(topic_input.text, ())
        topics_by_opinions: dict[tuple[int, ...], dict[int, None]] = defaultdict(dict)
        # An example with offsets is more specific, so it is applied last.
        for example in sorted(examples, key=lambda example: bool(example.target or example.phrase)):
            opinion_indices = tuple(_select_opinions(topic_input, example))
            topics_by_opinions[opinion_indices][self._get_index(example.topic)] = None
        for opinion_indices, topic_indices in topics_by_opinions.items():
            if [self._names[index] for index in topic_indices] == [OTHER_TOPIC]:
                yield from ((index, OTHER_TOPIC) for index in opinion_indices)
                continue
            # Greedy one-to-one assignment, from the highest score.
            candidates = scores[np.ix_(opinion_indices, [*topic_indices])]
            for _ in range(min(candidates.shape)):
                row, column = np.unravel_index(candidates.argmax(), candidates.shape)
                candidates[row, :] = candidates[:, column] = -np.inf
                yield opinion_indices[row], self._names[[*topic_indices][column]]

    def _get_index(self, topic: str) -> int:
        return self._indices[normalize_topic_name(topic)]

    def _embed_names(self, names: Sequence[str]) -> Vector:
        """Average each name over `_NAME_TEMPLATES`, which moves it towards texts about it."""
        prompts = [template.format(name) for name in names for template in _NAME_TEMPLATES]
        vectors = self._encoder.embed_texts(prompts).reshape(len(names), len(_NAME_TEMPLATES), -1)
        return l2_normalize(vectors.sum(1))

    def _embed_terms(
        self, name_vectors: Vector, keywords: Sequence[tuple[str, str]]
    ) -> Iterator[_Sample]:
        """Yield samples for names, for the parts of names such as "A & B", and for keywords."""
        name_parts = []
        for index, name in enumerate(self._names):
            if name != OTHER_TOPIC:
                yield _Sample(index, name_vectors[index], _NAME_WEIGHT)
            parts = [part.strip() for part in _NAME_SEPARATOR.split(name) if part.strip()]
            name_parts += [(part, name) for part in parts if len(parts) > 1]
        for terms, embed, weight in (
            (name_parts[:MAX_TOPIC_TERMS], self._embed_names, _NAME_PART_WEIGHT),
            (keywords, self._encoder.embed_texts, _KEYWORD_WEIGHT),
        ):
            vectors = embed([term for term, _ in terms]) if terms else ()
            for (_, name), vector in zip(terms, vectors, strict=True):
                yield _Sample(self._get_index(name), vector, weight)

    def _embed_examples(
        self,
        examples: Sequence[TopicExample],
        detect_opinions: Callable[[Sequence[str]], list[TopicInput]],
        query_vectors: Vector,
    ) -> Iterator[_Sample]:
        """Yield one sample for each example, up to `MAX_FITTED_EXAMPLES` for a topic.

        An example without offsets may hold opinions on other subjects too, so its opinions are
        weighted by their similarity to the topic's row of `query_vectors`.
        """
        by_topic: dict[int, list[TopicExample]] = defaultdict(list)
        for example in sorted(dict.fromkeys(examples), key=_compute_checksum):
            by_topic[self._get_index(example.topic)].append(example)
        selected = [
            (index, example)
            for index, topic_examples in by_topic.items()
            for example in topic_examples[:MAX_FITTED_EXAMPLES]
        ]
        texts = dict.fromkeys(example.text for _, example in selected)
        by_text: dict[str, tuple[TopicInput, TextFeatures]] = {}
        for chunk in batched(texts, _CHUNK_TEXTS, strict=False):
            inputs = detect_opinions(chunk)
            features = compute_features(self._encoder, inputs, self._resources)
            by_text.update(zip(chunk, zip(inputs, features, strict=True), strict=True))
        for index, example in selected:
            topic_input, text_features = by_text[example.text]
            if opinion_indices := _select_opinions(topic_input, example):
                vectors = text_features.vectors[opinion_indices]
            else:  # The model does not detect this opinion, so its words stand for it.
                words = " ".join(example.text[slice(*span)] for span in example.spans)
                vectors = self._encoder.embed_texts([words])
            similarities = np.einsum("od,d->o", vectors, query_vectors[index])
            attention = softmax(similarities, _ATTENTION_TEMPERATURE)
            vector = np.einsum("o,od->d", attention, vectors).astype(np.float32)
            yield _Sample(index, l2_normalize(vector), _EXAMPLE_WEIGHT)


def merge_topic_names(terms: TopicTerms, examples: Sequence[TopicExample]) -> list[str]:
    """Return the first spelling of each topic, followed by `OTHER_TOPIC`."""
    names: dict[str, str] = {}
    for name in [*(name for name, _ in terms), *(example.topic for example in examples)]:
        names.setdefault(normalize_topic_name(name), name)
    names.pop(OTHER_TOPIC, None)
    if len(names) > MAX_TOPIC_TERMS:
        raise InputError(
            f"The topics and their examples name {len(names):,} topics. "
            f"The maximum is {MAX_TOPIC_TERMS:,}."
        )
    return [*names.values(), OTHER_TOPIC]


def _compute_min_score(biases: NDArray[np.float64]) -> float:
    """Return the penalized score below which an opinion gets `OTHER_TOPIC`.

    A smaller codebook covers fewer of a file's opinions, so it needs stronger evidence. `biases`
    has one value for each topic. They balance the topics, and would reject too much in full.
    """
    topic_count = len(biases)
    mean_bias = float(biases.sum()) / max(1, topic_count)
    return 0.04 + 0.45 / (topic_count + 1.5) + 0.15 * mean_bias


def normalize_topic_name(name: str) -> str:
    """Return a key that ignores case, spacing, Unicode form and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _compute_checksum(example: TopicExample) -> tuple[int, str]:
    """Return a sort key that shuffles examples, independently of their order in the file."""
    serialized = ascii(tuple(example))
    return zlib.crc32(serialized.encode()), serialized


def _select_opinions(topic_input: TopicInput, example: TopicExample) -> list[int]:
    """Return the indices of the opinions nearest to `example`'s spans; all if it has none."""
    if not example.spans or not topic_input.opinions:
        return list(range(max(1, len(topic_input.opinions))))

    def compare_spans(expected: Span | None, actual: Span | None) -> int:
        if expected is None or actual is None:
            return 0
        return (expected == actual) + (expected[0] < actual[1] and actual[0] < expected[1])

    agreements = [
        compare_spans(example.target, opinion.target)
        + compare_spans(example.phrase, opinion.phrase)
        for opinion in topic_input.opinions
    ]
    best_agreement = max(1, *agreements)
    return [index for index, agreement in enumerate(agreements) if agreement == best_agreement]


def _fit_ridge(samples: Sequence[_Sample], topic_count: int, width: int) -> tuple[Vector, Vector]:
    """Fit a one-versus-rest ridge regression in which every topic has the same total weight.

    Returns the weights and the unit-length centroids, both with one row for each topic. A topic
    without samples gets zeros.
    """
    vectors = np.array([sample.vector for sample in samples], dtype=np.float64).reshape(-1, width)
    indices = np.array([sample.topic_index for sample in samples], dtype=np.int64)
    weights = np.array([sample.weight for sample in samples])
    totals = np.bincount(indices, weights, topic_count)
    weights *= totals.sum() / max(1, len(set(indices))) / totals[indices]
    weighted_vectors = weights[:, None] * vectors
    sums = np.zeros((topic_count, width))
    np.add.at(sums, indices, weighted_vectors)
    coefficients = np.linalg.solve(weighted_vectors.T @ vectors + np.eye(width), sums.T).T
    return np.ascontiguousarray(coefficients, np.float32), l2_normalize(sums.astype(np.float32))
