"""The topic encoder, and the interface between opinions and topic classifiers.

The encoder is a frozen sentence encoder, so users can choose any topic names. The opinion heads are
trained to output vectors in its embedding space.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from regard._core.errors import CallError, InputError
from regard._core.types import MAX_TOPIC_LENGTH, Span
from regard._inference.batching import make_balanced_batches, pack_sequences
from regard._inference.model_store import GENERAL_TOPICS_FILE
from regard._inference.onnx_session import Session, open_session
from regard._inference.target_resolution import require_list
from regard._text.normalization import NORMALIZATION_V2
from regard._text.tokenization import Tokenizer

ENCODER_FILE = "topic-encoder.onnx"
TOKENIZER_FILE = "topic-tokenizer.json"
TOPIC_FILES = ENCODER_FILE, TOKENIZER_FILE, GENERAL_TOPICS_FILE

MAX_TOPIC_TERMS = 1000
OVERALL_TOPIC = "overall"
"""The general topic of an opinion that expresses sentiment about no specific aspect."""

_MAX_TOKENS = 48
_MAX_WINDOW_TOKENS = 126
_BATCH_TOKENS = 512
_MAX_FREQUENT_WORD_ID = 2300
"""The vocabulary lists its words by descending frequency, from ID 1996 on."""

type Topics = Sequence[str] | Mapping[str, Sequence[str]]
"""Topic names, or a mapping from each name to related words."""
type TopicTerms = tuple[tuple[str, tuple[str, ...]], ...]


class OpinionVectors(NamedTuple):
    """The spans of an opinion, with the topic head's vector for each. One span may be None."""

    target: Span | None
    phrase: Span | None
    target_vector: NDArray[np.float32] | None
    phrase_vector: NDArray[np.float32] | None

    @property
    def spans(self) -> list[Span]:
        return [span for span in (self.target, self.phrase) if span]

    def mix_vectors(self, phrase_weight: float = 0.5) -> NDArray[np.float32]:
        """Return the L2-normalized weighted mean of the vectors that are not None."""
        if self.phrase_vector is None:
            assert self.target_vector is not None
            return self.target_vector
        if self.target_vector is None:
            return self.phrase_vector
        weight = np.float32(phrase_weight)
        return l2_normalize((1 - weight) * self.target_vector + weight * self.phrase_vector)


class TopicInput(NamedTuple):
    text: str
    language: str | None
    opinions: Sequence[OpinionVectors]


class TopicClassifier(Protocol):
    def assign_topics(self, inputs: Sequence[TopicInput]) -> list[list[str]]:
        """Return each text's topics, independently of the other texts: one for each opinion.

        For a text without opinions, the list is empty or has the topic of the whole text.
        """
        ...


class SpanRequest(NamedTuple):
    """A text, and the groups of spans to pool its token states over."""

    text: str
    sentence_starts: Sequence[int]
    span_groups: Sequence[Sequence[Span]]


class _Window(NamedTuple):
    ids: NDArray[np.int64]
    request_index: int
    ranges: list[tuple[int, int, int]]
    """For each pooled range, the index of its span group, and its start and end in `ids`."""


class TopicEncoder:
    """The sentence encoder for topics. Its files are loaded from `directory` on first use."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return an L2-normalized embedding for each text, truncated to `_MAX_TOKENS` tokens."""
        tokenizer = self._tokenizer
        windows = {
            text: np.concatenate(
                [tokenizer.prefix, tokenizer.encode(text).ids[:_MAX_TOKENS], tokenizer.suffix]
            )
            for text in dict.fromkeys(texts)
        }
        pooled_states: dict[str, NDArray[np.float32]] = {}
        for batch in make_balanced_batches(
            windows, lambda text: len(windows[text]), _BATCH_TOKENS, 1
        ):
            (states,) = self._session.run(None, pack_sequences([windows[text] for text in batch]))
            starts = np.cumsum([0, *(len(windows[text]) for text in batch[:-1])])
            pooled_states.update(zip(batch, np.add.reduceat(states, starts), strict=True))
        return l2_normalize(np.array([pooled_states[text] for text in texts], dtype=np.float32))

    def embed_spans(
        self,
        requests: Sequence[SpanRequest],
        map_jobs: Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]],
    ) -> list[NDArray[np.float32]]:
        """Return, for each request, the L2-normalized mean token state of each span group.

        Every sentence is encoded once, however many spans it has. `map_jobs` runs the batches.
        """
        windows = [
            window
            for index, request in enumerate(requests)
            for window in self._split_windows(index, request)
        ]
        batches = make_balanced_batches(windows, lambda window: len(window.ids), _BATCH_TOKENS, 1)
        width = self._session.get_outputs()[0].shape[-1]
        sums = [np.zeros((len(request.span_groups), width), np.float32) for request in requests]
        # A text's windows are added in a fixed order, so its sums do not depend on batching.
        for batch_sums in map_jobs(self._sum_ranges, batches):
            for request_index, group_index, vector in batch_sums:
                sums[request_index][group_index] += vector
        return list(map(l2_normalize, sums))

    def has_word(self, word: str) -> bool:
        """Return whether `word` is a single token in the vocabulary, as common words are."""
        return len(self._tokenizer.encode(word).ids) == 1

    def is_frequent_word(self, word: str) -> bool:
        """Return whether `word` is among the most frequent tokens, as "the" and "too" are."""
        return bool(self._tokenizer.encode(word).ids.max() <= _MAX_FREQUENT_WORD_ID)

    def _split_windows(self, request_index: int, request: SpanRequest) -> list[_Window]:
        """Return a window for each sentence, or for each `_MAX_WINDOW_TOKENS` tokens of it."""
        tokenizer = self._tokenizer
        tokens = tokenizer.encode(request.text)
        sentence_bounds = {0, len(tokens), *tokens.starts.searchsorted(request.sentence_starts)}
        bounds = [
            start
            for first, last in pairwise(sorted(sentence_bounds))
            for start in range(first, last, _MAX_WINDOW_TOKENS)
        ] + [len(tokens)]
        windows = [
            _Window(
                np.concatenate([tokenizer.prefix, tokens.ids[first:last], tokenizer.suffix]),
                request_index,
                [],
            )
            for first, last in pairwise(bounds)
        ]
        for group_index, spans in enumerate(request.span_groups):
            for first, last in map(tokens.get_token_range, spans):
                for index in range(bisect_right(bounds, first) - 1, bisect_left(bounds, last)):
                    shift = len(tokenizer.prefix) - bounds[index]
                    start, end = max(first, bounds[index]), min(last, bounds[index + 1])
                    windows[index].ranges.append((group_index, start + shift, end + shift))
        return windows

    def _sum_ranges(self, batch: Sequence[_Window]) -> list[tuple[int, int, NDArray[np.float32]]]:
        (states,) = self._session.run(None, pack_sequences([window.ids for window in batch]))
        offsets = accumulate((len(window.ids) for window in batch), initial=0)
        return [
            (window.request_index, group_index, states[offset + start : offset + end].sum(0))
            for window, offset in zip(batch, offsets, strict=False)
            for group_index, start, end in window.ranges
        ]

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.directory, NORMALIZATION_V2, TOKENIZER_FILE)

    @cached_property
    def _session(self) -> Session:
        return open_session(self.directory / ENCODER_FILE)


def check_topics(topics: Topics) -> TopicTerms:
    """Validate `topics`, and return each name with its related words.

    Raises:
        InputError: A term is not a string of 1 to 200 characters, or there are none or too many.
    """
    pairs: Iterable[tuple[object, object]]
    if isinstance(topics, Mapping):
        pairs = topics.items()
    else:
        pairs = ((name, ()) for name in require_list(topics, "topics"))
    topic_terms = tuple(
        (
            _validate_term(name),
            tuple(map(_validate_term, require_list(words, f"The words for the topic {name!r}"))),
        )
        for name, words in pairs
    )
    term_count = sum(1 + len(words) for _, words in topic_terms)
    if not 1 <= term_count <= MAX_TOPIC_TERMS:
        raise InputError(
            f"There are {term_count:,} topics and related words. Give 1 to {MAX_TOPIC_TERMS:,}, "
            "or leave them out to get the model's general topics."
        )
    return topic_terms


def l2_normalize(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: NDArray[np.float32] = vectors / np.maximum(norms, np.finfo(np.float32).tiny)
    return scaled


def _validate_term(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_TOPIC_LENGTH:
        raise CallError(
            f"{value!r:.60} is not a topic. Give names of 1 to 200 characters, such as "
            '["price", "delivery"] or {"delivery": ["shipping", "courier"]}.'
        )
    return value
