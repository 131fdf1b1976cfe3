"""Groupings of opinions across topics, which are tested for changes beside topics and reasons.

A new problem can be split among several topics, or be too small a part of one to change its share.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from regard._inference.topics import l2_normalize
from regard._report.facets import CategoryEncoder, Codes, Facet, FacetValue, remap_codes
from regard._report.reasons import MAX_EMBEDDED_PHRASES, rank_phrases
from regard._report.report_data import ReportData
from regard._report.statistics import MIN_TEXT_COUNT
from regard._text.canonicalization import get_canonical_key
from regard._themes.clustering import cluster_vectors
from regard._themes.embedding import embed_texts
from regard._themes.wording import GAP_MARKER

_MIN_SIMILARITIES = (0.2, 0.3)
"""The levels at which the tree of phrases is cut."""
_MEAN_WEIGHT = 0.5


def build_change_levels(data: ReportData, is_specific: NDArray[np.bool_]) -> tuple[Facet, ...]:
    """Group the English opinions in `is_specific` by their target's noun, and by their phrase."""
    mask = is_specific & (data.label_codes == 0) & (data.non_english_languages == "")
    if data.timeline is None or mask.sum() < MIN_TEXT_COUNT:
        return ()
    nouns = () if data.has_named_targets else (_group_by_noun(data, mask),)
    return *nouns, *_group_by_phrase(data, np.flatnonzero(mask))


def _group_by_noun(data: ReportData, mask: NDArray[np.bool_]) -> Facet:
    """Group by the last word of the target, so that "road toll" and "bridge toll" are "toll"."""
    nouns = CategoryEncoder()
    for code, name in enumerate(data.targets.names):
        is_generic = FacetValue(data.targets, code) in data.generic_values
        noun = "" if is_generic else name.rpartition(" ")[2]
        nouns.add(noun, get_canonical_key(noun))
    codes = remap_codes(data.targets.codes, nouns.get_codes())
    return Facet("cluster", "Subject", nouns.get_names(), np.where(mask, codes, -1))


def _group_by_phrase(data: ReportData, opinion_indices: Codes) -> list[Facet]:
    """Cluster the phrases at each level, and name each cluster by its most central phrase."""
    quotes = ((index, data.quotes[index]) for index in opinion_indices.tolist())
    phrases = {index: quote.phrase_text.lower() for index, quote in quotes if quote.phrase}
    counts = Counter(phrases.values())
    ranked = rank_phrases(counts)[:MAX_EMBEDDED_PHRASES]
    if len(ranked) < 2:
        return []
    vectors = embed_texts([phrase.replace(GAP_MARKER, " ") for phrase in ranked])
    vectors = l2_normalize(vectors - _MEAN_WEIGHT * vectors.mean(0))
    weights = np.array([counts[phrase] for phrase in ranked], dtype=np.float32)
    facets = []
    for min_similarity in _MIN_SIMILARITIES:
        names: list[str] = []
        codes_by_phrase: dict[str, int] = {}
        for rows in cluster_vectors(vectors, min_similarity, weights):
            if weights[rows].sum() >= MIN_TEXT_COUNT:
                codes_by_phrase |= {ranked[row]: len(names) for row in rows}
                centrality = vectors[rows] @ (weights[rows] @ vectors[rows])
                names.append(f"“{ranked[rows[centrality.argmax()]]}”")
        codes = np.full(len(data.label_codes), -1)
        codes[list(phrases)] = [codes_by_phrase.get(phrase, -1) for phrase in phrases.values()]
        facets.append(Facet("cluster", "Subject", names, codes))
    return facets
