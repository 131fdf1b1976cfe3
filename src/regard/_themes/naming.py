"""Choosing a cluster's name from the vocabulary and from the nouns of its opinions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from regard._themes.classifier import compute_name_similarities
from regard._themes.embedding import embed_texts
from regard._themes.features import OpinionFeatures, ThemeOpinion
from regard._themes.lexical import find_ngrams, get_stems
from regard._themes.vocabulary import load_vocabulary

type Indices = NDArray[np.int64]

# A noun is known to occur in the cluster, so it needs a lower score than a built-in name.
_MIN_NOUN_SCORE = 0.48
_MIN_VOCABULARY_SCORE = 0.58
_VOCABULARY_CANDIDATE_COUNT = 6
_NOUN_CANDIDATE_COUNT = 20
_MIN_NOUN_SYNONYM_SIMILARITY = 0.55
_MIN_NOUN_COVERAGE = 0.12
# An n-gram counts as a noun phrase if this share of its occurrences are in targets.
_MIN_TARGET_SHARE = 0.4
# The share of a noun's occurrences in the file that must be in the cluster.
_MIN_NOUN_PRECISION = 0.4
_MIN_UNASSIGNED_SHARE = 0.4
_MIN_FULL_NAME_COVERAGE = 0.35
_COVERAGE_WEIGHT = 0.1
_SINGLE_NOUN_PENALTY = 0.03
_ABBREVIATION_PENALTY = 0.1
_MAX_ABBREVIATION_LENGTH = 3
_GENERIC_NOUNS = """
    app business company customer experience issue option people place problem product quality time
    work
"""


class ClusterNamer:
    def __init__(
        self, opinions: Sequence[ThemeOpinion], features: OpinionFeatures, subjects: Sequence[str]
    ) -> None:
        self._opinions, self._features = opinions, features
        self._vocabulary = load_vocabulary()
        self._generic_stems = get_stems(" ".join([_GENERIC_NOUNS, *subjects]))
        self._vocabulary_stems = {
            get_stems(term) for terms in self._vocabulary.terms.values() for term in terms
        }
        self._is_clustered = ~features.is_generic & [opinion.is_focus for opinion in opinions]

    def choose_terms(self, members: Indices) -> tuple[str, ...] | None:
        """Return the best name for `members` and its synonyms, or None if no name fits them."""
        mean_similarities = self._features.vocabulary_similarities[members].mean(0)
        nearest = np.argsort(-mean_similarities, kind="stable")[:_VOCABULARY_CANDIDATE_COUNT]
        candidates = [self._vocabulary.terms[self._vocabulary.names[index]] for index in nearest]
        candidates = [
            terms
            for terms in candidates
            if self.score_terms(terms, members) >= _MIN_VOCABULARY_SCORE
        ]
        nouns = self._find_nouns(members)
        embed_texts(list(nouns))  # One batch fills the cache.
        min_count = _MIN_NOUN_COVERAGE * len(members)
        candidates += [(noun,) for noun, count in nouns.items() if count >= min_count]
        if not candidates:
            return None
        best = max(candidates, key=lambda terms: self.score_terms(terms, members))
        if best[0] in nouns:
            similarities = compute_name_similarities(embed_texts(list(nouns)), best)
            synonyms = compress(nouns, similarities >= _MIN_NOUN_SYNONYM_SIMILARITY)
            best = tuple(dict.fromkeys([*best, *synonyms]))
        return best if self.score_terms(best, members) >= _MIN_NOUN_SCORE else None

    def shorten_name(self, terms: tuple[str, ...], members: Indices) -> tuple[str, ...]:
        """Put first a synonym that is part of the name, if `members` bear out only that part.

        Patients who criticize a hospital's "service" do not complain of "customer service".
        """
        match_terms = self._features.clause_index.match_terms
        for term in terms[1:]:
            other_terms = [other for other in terms if other != term]
            if (
                get_stems(term) < get_stems(terms[0])
                and match_terms(other_terms)[members].mean() < _MIN_FULL_NAME_COVERAGE
                and match_terms([term])[members].mean() > 0.5
            ):
                return term, *other_terms
        return terms

    def score_terms(self, terms: tuple[str, ...], members: Indices) -> float:
        """Score how well `members` bear out the name `terms[0]`, by meaning and by their words."""
        similarity = compute_name_similarities(self._features.vectors[members], terms).mean()
        coverage = self._features.clause_index.match_terms(terms)[members].mean()
        score = float(similarity + _COVERAGE_WEIGHT * coverage)
        name = terms[0]
        if name in self._vocabulary.terms or " " in name:
            return score
        return score - (_ABBREVIATION_PENALTY if _is_abbreviation(name) else _SINGLE_NOUN_PENALTY)

    def compute_precision(self, noun: str, members: Indices) -> float:
        """Return the share of the clustered opinions with `noun` that are among `members`."""
        matches = self._features.wording_index.match_terms([noun]) & self._is_clustered
        return int(matches[members].sum()) / max(1, int(matches.sum()))

    def find_targets(self, is_unassigned: NDArray[np.bool_]) -> dict[tuple[str, ...], Indices]:
        """Return the opinions with each recurring target that no theme accounts for, by its terms.

        Clustering misses a target whose complaints differ: "kiosk froze", "kiosk is confusing".
        """
        surface_forms: dict[frozenset[str], Counter[str]] = defaultdict(Counter)
        for index in np.flatnonzero(is_unassigned & self._is_clustered).tolist():
            opinion = self._opinions[index]
            if opinion.is_english and opinion.target in find_ngrams(opinion.target):
                surface_forms[get_stems(opinion.target)][_normalize_case(opinion.target)] += 1
        clusters: dict[tuple[str, ...], Indices] = {}
        for counts in surface_forms.values():
            noun = counts.most_common(1)[0][0]
            if counts.total() > 1 and self._is_specific(noun):
                matches = self._features.wording_index.match_terms([noun]) & self._is_clustered
                if counts.total() >= _MIN_UNASSIGNED_SHARE * matches.sum():
                    clusters[noun,] = np.flatnonzero(matches)
        return clusters

    def _is_specific(self, noun: str) -> bool:
        """Return whether `noun` is neither generic nor already a term of the vocabulary."""
        stems = get_stems(noun)
        return not stems <= self._generic_stems and stems not in self._vocabulary_stems

    def _find_nouns(self, members: Indices) -> dict[str, int]:
        """Return the frequent noun phrases that are specific to `members`, with their counts."""
        counts: Counter[str] = Counter()
        target_counts: Counter[str] = Counter()
        surface_forms: dict[str, Counter[str]] = defaultdict(Counter)
        for opinion in (self._opinions[index] for index in members):
            if not opinion.is_english:
                continue
            target_counts.update(set(find_ngrams(opinion.target.lower())))
            for key, ngram in {
                ngram.lower(): ngram for ngram in find_ngrams(opinion.wording)
            }.items():
                counts[key] += 1
                surface_forms[key][_normalize_case(ngram)] += 1
        return {
            surface_forms[key].most_common(1)[0][0]: count
            for key, count in counts.most_common(_NOUN_CANDIDATE_COUNT)
            if count > 1
            if target_counts[key] >= _MIN_TARGET_SHARE * count
            if self._is_specific(key)
            if self.compute_precision(key, members) >= _MIN_NOUN_PRECISION
        }


def _normalize_case(noun: str) -> str:
    """Remove a capital that may only mark the start of a sentence."""
    return noun.lower() if noun == noun.capitalize() else noun


def _is_abbreviation(noun: str) -> bool:
    return not noun.islower() and len(noun) <= _MAX_ABBREVIATION_LENGTH
