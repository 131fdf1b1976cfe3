"""Assigning opinions to the themes that were discovered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._core.types import OTHER_TOPIC
from regard._inference.topics import OVERALL_TOPIC, l2_normalize
from regard._themes.embedding import Vectors, embed_texts
from regard._themes.features import OpinionFeatures, ThemeOpinion, compute_features
from regard._themes.vocabulary import load_vocabulary

NO_THEME = -1

# An opinion fits a theme if it reaches both cosines of a pair: (centroid, name).
_MIN_SIMILARITIES = ((0.42, 0.57), (0.62, 0.42))
_MIN_SIMILARITIES_WITH_TERM = (0.38, 0.38)
# An English topic vector is closer to every name than its sum with the wording's embedding is.
_TOPIC_VECTOR_PENALTY = 0.05
# A topic vector can miss a specific noun, so an opinion that has only that needs less with a term.
_MIN_TOPIC_VECTOR_SIMILARITY = 0.25
# The maximum over several terms is higher by chance.
_SYNONYM_PENALTY = 0.05
_WORDING_MATCH_BONUS = 0.1
# The phrase outweighs the target: "the driver cancelled" is about cancellations.
_PHRASE_MATCH_BONUS = 0.3


class Theme(NamedTuple):
    name: str
    terms: tuple[str, ...]
    """The name and its synonyms."""
    centroid: Vectors
    requires_term: bool
    """Whether an opinion must contain one of `terms`."""


@dataclass(frozen=True)
class ThemeClassifier:
    themes: Sequence[Theme]
    subjects: Sequence[str]
    offset: Vectors
    """Subtracted from each vector before it is compared with the centroids."""

    def classify_opinions(self, opinions: Sequence[ThemeOpinion]) -> list[str]:
        """Return a theme's name, `OVERALL_TOPIC` or `OTHER_TOPIC` for each of `opinions`."""
        if not opinions:
            return []
        features = compute_features(opinions, self.subjects)
        names = [*(theme.name for theme in self.themes), OTHER_TOPIC]
        indices = self.assign_themes(features).tolist()
        return [
            OVERALL_TOPIC if is_generic else names[index]
            for index, is_generic in zip(indices, features.is_generic, strict=True)
        ]

    def assign_themes(self, features: OpinionFeatures) -> NDArray[np.int64]:
        """Return each opinion's index in `themes`, or `NO_THEME` if it fits none."""
        centered = l2_normalize(features.vectors - self.offset)
        indices = np.full(len(centered), NO_THEME)
        best_scores = np.zeros(len(centered))
        for index, theme in enumerate(self.themes):
            to_centroid = centered @ theme.centroid
            to_name = compute_name_similarities(features.vectors, theme.terms)
            to_name -= _SYNONYM_PENALTY * (len(theme.terms) > 1)
            to_name -= _TOPIC_VECTOR_PENALTY * features.lacks_wording
            similarities = np.column_stack([to_centroid, to_name])
            fits = features.clause_index.match_terms(theme.terms)
            fits &= (similarities >= _MIN_SIMILARITIES_WITH_TERM).all(1)
            for minimums in () if theme.requires_term else _MIN_SIMILARITIES:
                fits |= (similarities >= minimums).all(1)
            is_in_wording = features.wording_index.match_terms(theme.terms)
            fits |= (
                is_in_wording & features.lacks_wording & (to_name >= _MIN_TOPIC_VECTOR_SIMILARITY)
            )
            scores = to_centroid + to_name + _WORDING_MATCH_BONUS * is_in_wording
            scores += _PHRASE_MATCH_BONUS * features.phrase_index.match_terms(theme.terms)
            if theme.name in load_vocabulary().problem_names:
                fits &= ~features.is_praise
            is_better = fits & ~features.is_generic & (scores > best_scores)
            indices[is_better], best_scores[is_better] = index, scores[is_better]
        return indices


def compute_name_similarities(vectors: Vectors, terms: Sequence[str]) -> Vectors:
    """Return the highest cosine of each of `vectors` with one of `terms`."""
    similarities: Vectors = (vectors @ embed_texts(terms).T).max(1)
    return similarities
