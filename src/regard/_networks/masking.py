"""Masks that locate each target in its window, and tensor operations that respect a mask.

Shapes: M targets, T tokens, d features. A mask is [M, T]. An all-false mask gives zeros.
"""

import torch
from torch import Tensor


class TargetMasks:
    """A batch expanded to one row per target, with masks of the target and its context."""

    def __init__(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> None:
        # `index_select` exports as Gather, and indexing as the slower GatherND.
        self.ids, self.length = ids.index_select(0, owner), lengths.index_select(0, owner)
        self.start, self.end = start, end
        self.positions = torch.arange(ids.shape[1], device=ids.device)[None]  # [1, T]
        self.sentence = self.positions < self.length[:, None]
        self.left = self.positions < start[:, None]
        self.right = self.sentence & (self.positions >= end[:, None])
        self.context = self.left | self.right
        self.target = self.sentence & ~self.context

    def compute_distances(self) -> Tensor:
        """Return each token's signed distance from the target, divided by the length, as [M, T]."""
        before = (self.positions - self.start[:, None]).clamp(max=0)
        after = (self.positions - self.end[:, None] + 1).clamp(min=0)
        return (before + after).float() / self.length[:, None].float()


def compact_rows(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Move the rows of `x` [M, T, d] that `mask` selects to the front, with their new mask."""
    counts = mask.long().cumsum(1)
    size = counts[:, -1:]
    max_size = size.max().item()
    if torch.compiler.is_exporting():
        # No target is empty.
        torch._check(max_size >= 1)  # type: ignore[no-untyped-call, unused-ignore]
    positions = torch.arange(max_size, device=x.device)[None]
    # The index of the k-th selected row is the number of rows with a cumulative count <= k.
    return gather_rows(x, (counts[:, None] <= positions[..., None]).sum(-1)), positions < size


def gather_rows(x: Tensor, index: Tensor) -> Tensor:
    """Return the rows `index` [M, K] of `x` [M, T, d] as [M, K, d], clamping each index."""
    index = index.clamp(min=0).clamp(max=x.shape[1] - 1)
    offsets = torch.arange(x.shape[0], device=x.device)[:, None] * x.shape[1]
    gathered = x.flatten(0, 1).index_select(0, (index + offsets).flatten())
    return gathered.view(index.shape[0], index.shape[1], x.shape[2])


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax over the last axis, with zeros where `mask` is false."""
    return scores.masked_fill(~mask, -1e30).softmax(-1) * mask.float()


def weighted_sum(weights: Tensor, x: Tensor) -> Tensor:
    """Return Σ_i weights_i x_i as [M, d], for `weights` [M, T] and `x` [M, T, d]."""
    return (weights[..., None] * x).sum(1)


def compute_uniform_weights(mask: Tensor) -> Tensor:
    """Return equal weights that sum to one over the positions that `mask` selects."""
    return mask.float() / mask.float().sum(1, keepdim=True).clamp(min=1)


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    return weighted_sum(compute_uniform_weights(mask), x)


def append_vector(x: Tensor, v: Tensor) -> Tensor:
    """Return [x_i; v] for every row i of `x` [M, T, d], with `v` [M, e]."""
    return torch.cat([x, v[:, None].expand(-1, x.shape[1], -1)], -1)
