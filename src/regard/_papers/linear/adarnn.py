"""AdaRNN, the adaptive recursive network, which the AEN paper calls Rec-NN.

Dong, Wei, Tan, Tang, Zhou and Xu, "Adaptive Recursive Neural Network for Target-dependent Twitter
Sentiment Classification", ACL 2014. The features are those of AdaRNN-comb, whose score both papers
quote: the root vector, unigrams and bigrams.

The merge order, the sizes and β are recalled from the paper, unconfirmed. We join the sentences of
a window into one tree, and words that occur once in training share one vector.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._papers.linear.contexts import MentionContext
from regard._papers.linear.features import (
    FeatureResources,
    FeatureRow,
    FloatingArray,
    extract_ngrams,
)

BETA = 2.0


class TreeBatch(NamedTuple):
    """One or more binary trees, as arrays indexed by node."""

    words: NDArray[np.int64]
    """Each node's row index in the word vectors. It is unused for an internal node."""
    merges: NDArray[np.int64]
    """A row for each merge: its level, node, left child, right child and relation."""
    roots: NDArray[np.int64]


class MergeLevel(NamedTuple):
    """The merges of one tree level, with the activations that backpropagation needs."""

    merges: NDArray[np.int64]
    x: FloatingArray
    p: FloatingArray
    candidates: FloatingArray


def extract_adarnn(context: MentionContext, resources: FeatureResources) -> FeatureRow:
    tree = build_binary_tree(context, resources)
    return FeatureRow(
        extract_ngrams(context.collapsed),
        compute_node_vectors(tree, resources.arrays)[0][tree.roots[0]],
    )


def build_binary_tree(context: MentionContext, resources: FeatureResources) -> TreeBatch:
    """Convert the dependency parse to a binary tree whose merges proceed towards the target."""
    tree = context.tree
    assert tree is not None
    words = [resources.words.get(word, 0) for word in context.collapsed]
    levels, merges = [0] * len(words), []

    def merge_nodes(dependent: int, head: int, relation: str) -> int:
        levels.append(1 + max(levels[dependent], levels[head]))
        node = len(levels) - 1
        merges.append((levels[node], node, dependent, head, resources.relations.get(relation, 0)))
        return node

    def build_subtree(word: int, visited: int) -> int:
        node, head = word, tree.heads[word]
        for dependent in reversed(tree.dependents[word]):
            if dependent != visited:
                node = merge_nodes(build_subtree(dependent, word), node, tree.relations[dependent])
        if head not in (visited, -1):
            node = merge_nodes(node, build_subtree(head, word), tree.relations[word])
        return node

    root = build_subtree(len(context.left), -1)
    rows = np.array(words + [0] * len(merges), np.int64)
    return TreeBatch(rows, np.array(merges, np.int64).reshape(-1, 5), np.array([root]))


def concatenate_trees(trees: Sequence[TreeBatch]) -> TreeBatch:
    """Concatenate `trees`, so that each level of all of them is computed in one step."""
    offsets = np.cumsum([0, *(len(tree.words) for tree in trees[:-1])])
    node_columns = np.array([0, 1, 1, 1, 0])
    return TreeBatch(
        np.concatenate([tree.words for tree in trees]),
        np.concatenate(
            [
                tree.merges + offset * node_columns
                for tree, offset in zip(trees, offsets, strict=True)
            ]
        ),
        np.concatenate([tree.roots + offset for tree, offset in zip(trees, offsets, strict=True)]),
    )


def compute_node_vectors(
    trees: TreeBatch, weights: Mapping[str, FloatingArray]
) -> tuple[FloatingArray, list[MergeLevel]]:
    """Return every node's vector [nodes, d], and the levels from the leaves to the roots."""
    h, levels = weights["vectors"][trees.words], []
    d = h.shape[1]
    for level in range(1, trees.merges[:, 0].max(initial=0) + 1):
        merges = trees.merges[trees.merges[:, 0] == level]
        x = h[merges[:, 2:4]].reshape(-1, 2 * d)  # [x_l; x_r]
        # p = softmax(β·S[x_l; x_r; onehot(relation)]), over the C composition functions
        scores = BETA * (x @ weights["choose"] + weights["choose_by_relation"][merges[:, 4]])
        p = np.exp(scores - scores.max(1, keepdims=True))
        p /= p.sum(1, keepdims=True)
        # node = tanh(Σ_c p_c (W_c[x_l; x_r] + b_c))
        candidates = (x @ weights["compose"] + weights["compose_bias"]).reshape(len(x), -1, d)
        h[merges[:, 1]] = np.tanh((p[:, None] @ candidates)[:, 0])
        levels.append(MergeLevel(merges, x, p, candidates))
    return h, levels
