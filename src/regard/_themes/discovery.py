"""Discovering the themes of a sample of opinions.

The opinions with the focus label are clustered and each cluster is named. All opinions are then
assigned anew, each to a theme whose name fits it, and near-duplicate themes are merged.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from regard._inference.topics import l2_normalize
from regard._themes.classifier import Theme, ThemeClassifier, compute_name_similarities
from regard._themes.clustering import cluster_vectors
from regard._themes.embedding import Vectors, embed_texts
from regard._themes.features import ThemeOpinion, compute_features
from regard._themes.lexical import get_stems
from regard._themes.naming import ClusterNamer, Indices
from regard._themes.vocabulary import load_vocabulary

type _Clusters = dict[tuple[str, ...], Indices]
"""The members of each theme, by its terms."""

_MIN_CLUSTER_SIMILARITY = 0.33
_MEAN_WEIGHT = 0.5
_MIN_SEED_SIMILARITY = 0.62
# Two themes are merged at this cosine of their centroids, or at the lower one if their names are
# related: one contains the other, they share a synonym, or a noun's embedding is near the other.
_MIN_DUPLICATE_SIMILARITY = 0.75
_MIN_RELATED_SIMILARITY = 0.55
_MIN_SYNONYM_SIMILARITY = 0.62
_MIN_SHARED_SIMILARITY = 0.55
# A narrower name, such as "cold food" beside "food", is kept if it has this share of both themes.
_MIN_NARROWER_SHARE = 0.7
_MIN_JOINT_NAME_SHARE = 0.15
_MIN_NOUN_COVERAGE = 0.5
_MIN_NOUN_PRECISION = 0.55
_MIN_SUBJECT_COUNT = 4
_MIN_SUBJECT_SHARE = 0.2
_MAX_SUBJECTS = 20


def discover_themes(opinions: Sequence[ThemeOpinion]) -> ThemeClassifier:
    """Return a classifier for the themes of `opinions`, of which there must be at least one."""
    return _ThemeDiscovery(opinions).discover()


def _find_subjects(opinions: Sequence[ThemeOpinion]) -> list[str]:
    """Return the targets that stand for the whole firm or product, by their overall opinions."""
    targeted = [opinion for opinion in opinions if opinion.target and opinion.is_english]
    counts = Counter(opinion.target.lower() for opinion in targeted)
    overall_counts = Counter(opinion.target.lower() for opinion in targeted if opinion.is_overall)
    return [
        target
        for rank, (target, count) in enumerate(overall_counts.most_common(_MAX_SUBJECTS))
        if count >= _MIN_SUBJECT_COUNT
        if rank == 0 or count >= _MIN_SUBJECT_SHARE * counts[target]
    ]


class _ThemeDiscovery:
    def __init__(self, opinions: Sequence[ThemeOpinion]) -> None:
        self._subjects = _find_subjects(opinions)
        self._features = compute_features(opinions, self._subjects)
        self._namer = ClusterNamer(opinions, self._features, self._subjects)
        self._vocabulary = load_vocabulary()
        self._text_indices = np.array([opinion.text_index for opinion in opinions])
        self._is_focus = ~self._features.is_generic & [opinion.is_focus for opinion in opinions]
        self._literal_names: set[str] = set()
        """The names of the themes that take only opinions with one of their terms."""
        vectors = self._features.vectors
        # The mean of a small file is mostly its largest theme, so it is shrunk towards zero.
        mean = vectors[self._is_focus].sum(0) / (self._is_focus.sum() + 20)
        self._offset = (_MEAN_WEIGHT * mean).astype(np.float32)
        self._centered = l2_normalize(vectors - self._offset)
        text_count = len(np.unique(self._text_indices))
        self._min_text_count = min(4, 1 + text_count // 100)

    def discover(self) -> ThemeClassifier:
        clusters = self._reassign_opinions(self._seed_clusters() | self._cluster_opinions())
        clusters = self._drop_scattered_nouns(clusters)
        is_unassigned = np.ones(len(self._centered), dtype=bool)
        for members in clusters.values():
            is_unassigned[members] = False
        clusters |= self._drop_small_clusters(self._namer.find_targets(is_unassigned))
        clusters = self._drop_scattered_nouns(self._reassign_opinions(clusters))
        for _ in range(2):
            clusters = self._reassign_opinions(self._merge_duplicates(clusters))
        return self._create_classifier(
            {
                self._namer.shorten_name(terms, self._select_focus(members)): members
                for terms, members in clusters.items()
            }
        )

    def _seed_clusters(self) -> _Clusters:
        """Group the opinions of any label that are very close to a name of the vocabulary."""
        similarities = self._features.vocabulary_similarities
        is_close = (similarities.max(1) >= _MIN_SEED_SIMILARITY) & ~self._features.is_generic
        nearest = similarities.argmax(1)
        return self._drop_small_clusters(
            {
                terms: np.flatnonzero(is_close & (nearest == index))
                for index, terms in enumerate(self._vocabulary.terms.values())
            }
        )

    def _cluster_opinions(self) -> _Clusters:
        indices = np.flatnonzero(self._is_focus)
        clusters: _Clusters = {}
        for rows in cluster_vectors(self._centered[indices], _MIN_CLUSTER_SIMILARITY):
            members = indices[rows]
            if self._count_texts(members) < self._min_text_count - 1:
                continue
            if terms := self._namer.choose_terms(members):
                clusters[terms] = np.union1d(clusters.get(terms, members), members)
        return clusters

    def _reassign_opinions(self, clusters: _Clusters) -> _Clusters:
        assignments = self._create_classifier(clusters).assign_themes(self._features)
        return self._drop_small_clusters(
            {
                terms: self._check_noun(terms, np.flatnonzero(assignments == index))
                for index, terms in enumerate(clusters)
            }
        )

    def _check_noun(self, terms: tuple[str, ...], members: Indices) -> Indices:
        """Limit a theme to the opinions with its noun, if too few of `members` contain that.

        Otherwise "return flight" would name all complaints about flights.
        """
        if not len(members) or any(term in self._vocabulary.terms for term in terms):
            return members
        has_term = self._features.clause_index.match_terms(terms)
        if has_term[self._select_focus(members)].mean() >= _MIN_NOUN_COVERAGE:
            return members
        self._literal_names.add(terms[0])
        return members[has_term[members]]

    def _drop_scattered_nouns(self, clusters: _Clusters) -> _Clusters:
        """Drop each theme whose noun mostly occurs in others, as "ride" does in taxi reviews."""
        return {
            terms: members
            for terms, members in clusters.items()
            if terms[0] in self._vocabulary.terms
            or self._namer.compute_precision(terms[0], members) >= _MIN_NOUN_PRECISION
        }

    def _merge_duplicates(self, clusters: _Clusters) -> _Clusters:
        """Merge pairs of near-duplicate themes, the most similar pair first."""
        keys = list(clusters)
        centroids = [self._compute_centroid(terms, members) for terms, members in clusters.items()]
        pairs = sorted(
            (-similarity, first, second)
            for first, second in combinations(range(len(keys)), 2)
            if (similarity := float(centroids[first] @ centroids[second]))
            >= _MIN_RELATED_SIMILARITY
        )
        merged = dict(enumerate(clusters.items()))
        for negated_similarity, first, second in pairs:
            if first not in merged or second not in merged:
                continue
            is_related = self._are_related(keys[first], keys[second])
            if not is_related and -negated_similarity < _MIN_DUPLICATE_SIMILARITY:
                continue
            members = np.union1d(merged[first][1], merged[second][1])
            scores = {
                index: self._score_merged_name(merged[index], keys[other], members)
                for index, other in ((first, second), (second, first))
            }
            dropped, retained = sorted(scores, key=scores.__getitem__)
            terms, (dropped_terms, dropped_members) = merged[retained][0], merged[dropped]
            if not is_related and not self._is_name_shared(terms, dropped_members):
                continue
            del merged[dropped]
            # An unrelated name is no synonym: its opinions stay only if they fit the other name.
            if is_related:
                dropped_share = len(self._select_focus(dropped_members)) / len(
                    self._select_focus(members)
                )
                terms = self._join_terms(terms, dropped_terms, dropped_share)
            merged[retained] = terms, members
        return dict(merged.values())

    def _join_terms(
        self, terms: tuple[str, ...], dropped_terms: tuple[str, ...], dropped_share: float
    ) -> tuple[str, ...]:
        """Return the terms of a merged theme, with a name such as "speed and waiting" if needed.

        Two built-in names that share a synonym overlap, but neither is true of all of the other.
        """
        names = terms[0], dropped_terms[0]
        joined = tuple(dict.fromkeys(terms + dropped_terms))
        if dropped_share < _MIN_JOINT_NAME_SHARE or not self._vocabulary.share_synonym(*names):
            return joined
        return " and ".join(name.split()[0] for name in names), *joined

    def _score_merged_name(
        self, cluster: tuple[tuple[str, ...], Indices], other_terms: tuple[str, ...], union: Indices
    ) -> tuple[bool, float]:
        terms, members = cluster
        is_narrower = get_stems(other_terms[0]) < get_stems(terms[0])
        is_eligible = not is_narrower or len(members) >= _MIN_NARROWER_SHARE * len(union)
        return is_eligible, self._namer.score_terms(terms, self._select_focus(union))

    def _is_name_shared(self, terms: tuple[str, ...], members: Indices) -> bool:
        """Return whether `terms` fit most of `members`, which belong to another theme."""
        vectors = self._features.vectors[self._select_focus(members)]
        return bool(np.median(compute_name_similarities(vectors, terms)) >= _MIN_SHARED_SIMILARITY)

    def _are_related(self, first: tuple[str, ...], second: tuple[str, ...]) -> bool:
        first_stems, second_stems = get_stems(first[0]), get_stems(second[0])
        if first_stems <= second_stems or second_stems <= first_stems or {*first} & {*second}:
            return True
        if first[0] in self._vocabulary.terms and second[0] in self._vocabulary.terms:
            return False
        similarity = compute_name_similarities(embed_texts(first), second).max()
        return bool(similarity >= _MIN_SYNONYM_SIMILARITY)

    def _create_classifier(self, clusters: _Clusters) -> ThemeClassifier:
        themes = [
            Theme(
                terms[0],
                terms,
                self._compute_centroid(terms, members),
                requires_term=terms[0] in self._literal_names,
            )
            for terms, members in clusters.items()
        ]
        return ThemeClassifier(themes, self._subjects, self._offset)

    def _compute_centroid(self, terms: tuple[str, ...], members: Indices) -> Vectors:
        """Average `members` without the quarter that fits `terms` least."""
        members = self._select_focus(members)
        similarities = compute_name_similarities(self._features.vectors[members], terms)
        ranked = members[np.argsort(similarities, kind="stable")]
        return l2_normalize(self._centered[ranked[len(ranked) // 4 :]].mean(0))

    def _select_focus(self, members: Indices) -> Indices:
        """Return those of `members` with the focus label, or all if there are too few."""
        focus_members = members[self._is_focus[members]]
        return focus_members if len(focus_members) >= self._min_text_count else members

    def _drop_small_clusters(self, clusters: _Clusters) -> _Clusters:
        return {
            terms: members
            for terms, members in clusters.items()
            if self._count_texts(members) >= self._min_text_count
        }

    def _count_texts(self, members: Indices) -> int:
        return len(set(self._text_indices[members].tolist()))
