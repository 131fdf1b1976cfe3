"""Agglomerative clustering of unit vectors."""

import numpy as np

from regard._themes.embedding import Vectors


def cluster_vectors(
    vectors: Vectors, min_similarity: float, weights: Vectors | None = None
) -> list[list[int]]:
    """Cluster by average linkage until no two clusters have a mean cosine of `min_similarity`.

    The nearest-neighbour chain algorithm takes quadratic time and memory. `weights` holds the
    multiplicity of each vector. Each returned cluster is a list of row indices.
    """
    similarities = vectors @ vectors.T
    sizes = np.ones(len(vectors), np.float32) if weights is None else weights.copy()
    np.fill_diagonal(similarities, -np.inf)
    active_clusters = {index: [index] for index in range(len(vectors))}
    finished_clusters: list[list[int]] = []
    chain: list[int] = []
    while active_clusters:
        chain = chain or [next(iter(active_clusters))]
        last = chain[-1]
        nearest = int(similarities[last].argmax())
        if similarities[last, nearest] < min_similarity:
            finished_clusters.append(sorted(active_clusters.pop(last)))
        elif len(chain) > 1 and similarities[last, chain[-2]] >= similarities[last, nearest] - 1e-6:
            previous = chain.pop(-2)
            merged = similarities[previous] * sizes[previous] + similarities[last] * sizes[last]
            sizes[previous] += sizes[last]
            similarities[previous] = similarities[:, previous] = merged / sizes[previous]
            active_clusters[previous] += active_clusters.pop(last)
        else:
            chain.append(nearest)
            continue
        similarities[:, chain.pop()] = -np.inf
    return finished_clusters
