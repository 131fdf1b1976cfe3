"""Finding the opinions to which a user's correction may apply as well."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from regard._server.opinion_store import Correction, StoredOpinion
from regard._themes.embedding import embed_texts
from regard._themes.lexical import get_stems

MAX_SUGGESTIONS = 200

_MAX_EXAMPLES = 200
# Only this many candidates are embedded, which bounds the time for a large file.
_MAX_CANDIDATES = 600
_MIN_SIMILARITY = 0.5
_OTHER_LABEL_PENALTY = 0.15
_MIN_SELECTED_TOPIC_SIMILARITY = 0.7
# Embeddings are close for opposite sentiments, so a label needs nearly the same wording.
_MIN_SELECTED_LABEL_SIMILARITY = 0.8


class Suggestion(NamedTuple):
    opinion: StoredOpinion
    is_selected: bool
    """Whether it is similar enough to be selected by default."""


def find_similar_opinions(
    examples: Sequence[StoredOpinion], opinions: Iterable[StoredOpinion], correction: Correction
) -> list[Suggestion]:
    """Return those of `opinions` that resemble one of the corrected `examples`, closest first."""
    examples = examples[:_MAX_EXAMPLES]
    stems = frozenset[str]().union(*(get_stems(example.wording) for example in examples))
    topics = {example.original_topic for example in examples}
    labels = {example.original_label for example in examples}

    def compute_overlap(opinion: StoredOpinion) -> float:
        opinion_stems = get_stems(opinion.wording)
        return len(opinion_stems & stems) / max(1, len(opinion_stems))

    candidates = heapq.nlargest(
        _MAX_CANDIDATES,
        (
            opinion
            for opinion in opinions
            if correction.label is None or opinion.label in labels
            # The encoder reads only English, so it rates unrelated foreign wordings as similar.
            if opinion.is_english or compute_overlap(opinion) >= 0.5
        ),
        key=lambda opinion: (compute_overlap(opinion), opinion.topic in topics),
    )
    if not examples or not candidates:
        return []
    candidate_vectors, example_vectors = (
        embed_texts([opinion.wording for opinion in group]) for group in (candidates, examples)
    )
    similarities = np.einsum("cd,ed->ce", candidate_vectors, example_vectors).max(1)
    similarities -= [_OTHER_LABEL_PENALTY * (opinion.label not in labels) for opinion in candidates]
    min_selected_similarity = (
        _MIN_SELECTED_LABEL_SIMILARITY if correction.label else _MIN_SELECTED_TOPIC_SIMILARITY
    )
    return [
        Suggestion(candidates[index], bool(similarities[index] >= min_selected_similarity))
        for index in np.argsort(-similarities, kind="stable")[:MAX_SUGGESTIONS].tolist()
        if similarities[index] >= _MIN_SIMILARITY
    ]
