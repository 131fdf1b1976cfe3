"""Clustering similar phrases: "keeps crashing" and "crashes on launch" are one reason."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from regard._themes.clustering import cluster_vectors
from regard._themes.embedding import embed_texts
from regard._themes.features import damp_subjects
from regard._themes.lexical import StemIndex, get_stems
from regard._themes.wording import GAP_MARKER

MAX_EMBEDDED_PHRASES = 3500
"""The number of phrases to embed for a report. Rarer phrases are assigned by shared stems."""

_MAX_EMBEDDED_PER_TOPIC = 1500
_MAX_REASONS = 30
_MIN_COSINE_SIMILARITY = 0.45
_WORD = re.compile(r"\w{3,}")
_STEM_LENGTH = 5


class Reason(NamedTuple):
    name: str
    phrases: list[str]


def rank_phrases(phrase_counts: Counter[str]) -> list[str]:
    """Sort the phrases by descending count.

    Ties are broken by a checksum. In file order, a limit would drop more of the later phrases, and
    their decline would be reported as a change.
    """
    return sorted(
        phrase_counts,
        key=lambda phrase: (-phrase_counts[phrase], zlib.crc32(ascii(phrase).encode())),
    )


def find_reasons(
    phrase_counts: Counter[str], max_embedded: int, subjects: Sequence[str] = ()
) -> list[Reason]:
    """Cluster the phrases, and return the `_MAX_REASONS` most frequent clusters.

    Args:
        phrase_counts: The number of occurrences of each phrase.
        max_embedded: How many of the most frequent phrases are clustered by their embeddings.
        subjects: Targets that occur in many phrases. They are down-weighted, so that "claim denied"
            and "claim takes months" are not clustered together.
    """
    ranked_phrases, max_embedded = (
        rank_phrases(phrase_counts),
        min(max_embedded, _MAX_EMBEDDED_PER_TOPIC),
    )
    embedded_phrases, remaining_phrases = (
        ranked_phrases[:max_embedded],
        ranked_phrases[max_embedded:],
    )
    wordings = [phrase.replace(GAP_MARKER, " ") for phrase in embedded_phrases]
    vectors = damp_subjects(
        embed_texts(wordings), StemIndex(list(map(get_stems, wordings))), subjects
    )
    weights = np.array([phrase_counts[phrase] for phrase in embedded_phrases], dtype=np.float32)
    # Prefer frequent, contiguous phrases of about 20 characters as names.
    name_scores = 0.03 * np.log(weights) - [
        0.1 * ("…" in phrase) + 0.003 * abs(len(phrase) - 20) for phrase in embedded_phrases
    ]
    clusters = sorted(
        cluster_vectors(vectors, _MIN_COSINE_SIMILARITY, weights),
        key=lambda cluster: -weights[cluster].sum(),
    )
    reasons = []
    for members in clusters[:_MAX_REASONS]:
        centroid = np.average(vectors[members], 0, weights[members])
        name = embedded_phrases[
            members[np.argmax(vectors[members] @ centroid + name_scores[members])]
        ]
        reasons.append(Reason(name, [embedded_phrases[index] for index in members]))
    reasons_by_stems = {
        _get_prefixes(phrase): reason for reason in reversed(reasons) for phrase in reason.phrases
    }
    for phrase in remaining_phrases:
        if reason := _find_reason_by_stems(phrase, reasons_by_stems):
            reason.phrases.append(phrase)
    return reasons


def find_reasons_by_words(phrase_counts: Counter[str]) -> list[Reason]:
    """Cluster phrases by shared stems, for a language that the encoder does not support."""
    reasons_by_stems: dict[tuple[str, ...], Reason] = {}
    for phrase in sorted(phrase_counts, key=lambda phrase: (-phrase_counts[phrase], len(phrase))):
        if reason := _find_reason_by_stems(phrase, reasons_by_stems):
            reason.phrases.append(phrase)
        else:
            reasons_by_stems[_get_prefixes(phrase) or (phrase,)] = Reason(phrase, [phrase])
    reasons = sorted(
        reasons_by_stems.values(),
        key=lambda reason: -sum(phrase_counts[phrase] for phrase in reason.phrases),
    )
    return reasons[:_MAX_REASONS]


def _find_reason_by_stems(
    phrase: str, reasons_by_stems: dict[tuple[str, ...], Reason]
) -> Reason | None:
    """Return a reason with a phrase whose stems are all, three or two of the stems of `phrase`."""
    stems = _get_prefixes(phrase)
    keys = (stems, *combinations(stems[:8], 3), *combinations(stems[:8], 2))
    return next((reasons_by_stems[key] for key in keys if key and key in reasons_by_stems), None)


def _get_prefixes(phrase: str) -> tuple[str, ...]:
    return tuple(sorted({word[:_STEM_LENGTH] for word in _WORD.findall(phrase)}))
