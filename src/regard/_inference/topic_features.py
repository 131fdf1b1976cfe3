"""The vectors from which a codebook classifies opinions."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from regard._core.types import Span
from regard._inference.runtime_interface import Resources
from regard._inference.topics import SpanRequest, TopicEncoder, TopicInput, l2_normalize
from regard._text.segmentation import split_sentences

# The weights of the topic encoder's three pooled vectors, beside a weight of 1 for the topic head.
_WORDS_WEIGHT = 0.45
_CLAUSE_WEIGHT = 0.35
_TEXT_WEIGHT = 0.2
_NON_ENGLISH_SCALE = 0.4
"""Scales those weights for other languages, on which the topic encoder was not trained."""
_PHRASE_WEIGHT = 0.55
"""The phrase's share of the topic head's vector."""

_CLAUSE_BOUNDARY = regex.compile(
    r"[,;:](?=\s)|\s[-–—]{1,3}\s|\b(?:and|but|however|although|though|whereas|except)\b",
    regex.IGNORECASE,
)


class TextFeatures(NamedTuple):
    """One entry for each opinion of a text, or one for the whole text if it has no opinion."""

    vectors: NDArray[np.float32]
    spans: list[list[Span]]
    """The spans of the target and the phrase."""
    clauses: list[Span]


def compute_features(
    encoder: TopicEncoder, inputs: Sequence[TopicInput], resources: Resources
) -> list[TextFeatures]:
    """Run the topic encoder once on each sentence, and pool its states for each opinion."""
    all_spans, all_clauses, requests = [], [], []
    for text, _, opinions in inputs:
        whole_text = 0, len(text)
        sentences = split_sentences(text) or [whole_text]
        spans = [opinion.spans for opinion in opinions] or [[whole_text]]
        clauses = find_clauses(text, sentences, spans) if opinions else [whole_text]
        all_spans.append(spans)
        all_clauses.append(clauses)
        span_groups = [[whole_text], *spans, *([clause] for clause in clauses)]
        requests.append(SpanRequest(text, [start for start, _ in sentences], span_groups))
    pooled = encoder.embed_spans(requests, resources.map)
    vectors = map(_combine_vectors, inputs, pooled, strict=True)
    return list(map(TextFeatures, vectors, all_spans, all_clauses, strict=True))


def find_clauses(
    text: str, sentences: Sequence[Span], opinion_spans: Sequence[Sequence[Span]]
) -> list[Span]:
    """Extend each opinion to the nearest clause boundaries in the sentence of its last span."""
    boundaries = [match.span() for match in _CLAUSE_BOUNDARY.finditer(text)]
    clauses = []
    for spans in opinion_spans:
        anchor = spans[-1]
        index = max(0, bisect_right(sentences, anchor[0], key=lambda span: span[0]) - 1)
        sentence_start, sentence_end = sentences[index]
        local_spans = [
            anchor,
            *(span for span in spans if sentence_start <= span[0] < sentence_end),
        ]
        start, end = min(span[0] for span in local_spans), max(span[1] for span in local_spans)
        before = bisect_right(boundaries, start, key=lambda span: span[1])
        after = bisect_right(boundaries, end - 1, key=lambda span: span[0])
        clause_start = max(sentence_start, boundaries[before - 1][1] if before else 0)
        clause_end = min(
            sentence_end, boundaries[after][0] if after < len(boundaries) else len(text)
        )
        clauses.append((min(start, clause_start), max(end, clause_end)))
    return clauses


def _combine_vectors(topic_input: TopicInput, pooled: NDArray[np.float32]) -> NDArray[np.float32]:
    text_vector = pooled[:1]
    if not topic_input.opinions:
        return text_vector
    word_vectors, clause_vectors = np.split(pooled[1:], 2)
    context = (
        _WORDS_WEIGHT * word_vectors + _CLAUSE_WEIGHT * clause_vectors + _TEXT_WEIGHT * text_vector
    )
    if topic_input.language not in (None, "en"):
        context *= _NON_ENGLISH_SCALE
    head_vectors = [opinion.mix_vectors(_PHRASE_WEIGHT) for opinion in topic_input.opinions]
    return l2_normalize(np.array(head_vectors) + context)
