"""The embedding, recurrent, attention and gate layers that the papers' networks share.

Shapes: M targets, T tokens, d features.
"""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from regard._networks.base import BuildInputs, Network, WordConfig
from regard._networks.masking import (
    TargetMasks,
    gather_rows,
    masked_softmax,
)
from regard._networks.transformer import Dropout

_UNKNOWN_ID = 1
_RARE_DROPOUT_WHEN_LEARNED = 0.3


class WordEmbedding(nn.Module):
    """Word vectors for the token ids that `regard._training.word_vocabulary` assigns.

    Rows from `seen_word_count` on belong to words that do not occur in training. They keep their
    pretrained values, in float16. Without such rows the vectors are not pretrained: the table is
    then trained regardless of `config.tune_vectors`, and rare words are randomly replaced by the
    unknown token so that its vector is trained too.
    """

    unseen: Tensor

    def __init__(
        self, vectors: NDArray[Any] | None, seen_word_count: int, config: WordConfig
    ) -> None:
        super().__init__()
        if vectors is None:
            raise ValueError("vectors must not be None for a word-level network")
        self.width: int = vectors.shape[1]
        self.pretrained = len(vectors) > seen_word_count
        self.seen = nn.Parameter(
            torch.tensor(vectors[:seen_word_count], dtype=torch.float32),
            requires_grad=config.tune_vectors or not self.pretrained,
        )
        self.register_buffer(
            "unseen", torch.as_tensor(vectors[seen_word_count:], dtype=torch.float16)
        )
        self.dropout = Dropout(config.vector_dropout)
        min_rare_dropout = 0.0 if self.pretrained else _RARE_DROPOUT_WHEN_LEARNED
        self.rare_dropout = max(config.rare_dropout, min_rare_dropout)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the vectors [M, T, width] of `ids` [M, T]."""
        seen_word_count = self.seen.shape[0]
        if self.training and self.rare_dropout:
            # Ids are sorted by descending frequency, and about half of the words occur once.
            is_dropped = torch.rand(ids.shape, device=ids.device) < self.rare_dropout
            ids = ids.masked_fill(is_dropped & (ids > seen_word_count // 2), _UNKNOWN_ID)
        e = functional.embedding(ids.clamp(max=seen_word_count - 1), self.seen)
        if self.pretrained:
            unseen = functional.embedding((ids - seen_word_count).clamp(min=0), self.unseen).float()
            e = torch.where((ids < seen_word_count)[..., None], e, unseen)
        dropped: Tensor = self.dropout(e)
        return dropped


class WordNetwork(Network):
    """The base class of the baselines: it embeds the words and calls `compute_logits`."""

    output: nn.Linear
    """The output layer, which the subclass creates."""

    def __init__(self, config: WordConfig, inputs: BuildInputs) -> None:
        super().__init__()
        self.words = WordEmbedding(inputs.vectors, inputs.seen_word_count, config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        masks = TargetMasks(ids, lengths, owner, start, end)
        return self.compute_logits(self.words(masks.ids), masks)

    def compute_logits(self, e: Tensor, masks: TargetMasks) -> Tensor:
        """Return logits [M, classes] for the word vectors `e` [M, T, d], which have one row per
        target.
        """
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.dropout(features))
        return logits


class BidirectionalRnn(nn.Module):
    """A BiLSTM or BiGRU whose states do not depend on padding.

    Padding follows the words, so the forward direction needs no mask. The backward direction is a
    forward pass over the reversed words. Unlike packed sequences, this keeps the fused CPU kernels
    and exports as plain ONNX LSTM and GRU operators. With several layers, each direction is a
    separate stack.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        layer_count: int = 1,
        cell: type[nn.LSTM | nn.GRU] = nn.LSTM,
    ) -> None:
        super().__init__()
        self.ahead = cell(input_size, hidden_size, layer_count, batch_first=True)
        self.back = cell(input_size, hidden_size, layer_count, batch_first=True)

    def forward(self, x: Tensor, length: Tensor) -> Tensor:
        """Return states [M, T, 2·hidden_size] for `x` [M, T, input_size], valid up to `length`."""
        backward_states = reverse_sequences(self.back(reverse_sequences(x, length))[0], length)
        return torch.cat([self.ahead(x)[0], backward_states], -1)


def reverse_sequences(x: Tensor, length: Tensor) -> Tensor:
    """Reverse the first `length` rows of each sequence in `x` [M, T, d]."""
    return gather_rows(x, length[:, None] - 1 - torch.arange(x.shape[1], device=x.device))


def get_last_states(states: Tensor, length: Tensor) -> Tensor:
    """Return each sequence's state after `length` steps, as [M, d]."""
    return gather_rows(states, length[:, None] - 1)[:, 0]


class AdditiveAttention(nn.Module):
    """α = softmax(u·tanh(W[h_i; q] + b)), where h_i and q have the same width."""

    def __init__(self, width: int, hidden_size: int) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * width, hidden_size)
        self.score = nn.Linear(hidden_size, 1, bias=False)

    def forward(self, h: Tensor, q: Tensor, mask: Tensor) -> Tensor:
        """Return weights [M, T] for the states `h` [M, T, width] and the query `q` [M, width]."""
        # The term for q is the same for every i, so it is computed once. The weight is sliced
        # because ONNX Runtime cannot constant-fold `chunk`.
        width = h.shape[-1]
        w_h, w_q = self.mix.weight[:, :width], self.mix.weight[:, width:]
        mixed = functional.linear(h, w_h) + functional.linear(q, w_q, self.mix.bias)[:, None]
        return masked_softmax(self.score(mixed.tanh())[..., 0], mask)


class MultiHeadAttention(nn.Module):
    """AEN's MHA(k, q), as implemented in its authors' code.

    Keys and queries are projected to heads of ⌊width / heads⌋ features, and the projected keys are
    also the values. All heads share one scorer: tanh([k_i; q_j]·w), or else q_j·W k_i.
    """

    def __init__(
        self,
        width: int,
        head_count: int = 1,
        output_size: int | None = None,
        *,
        bilinear: bool = False,
    ) -> None:
        super().__init__()
        self.head_count, self.head_size, self.bilinear = (
            head_count,
            max(1, width // head_count),
            bilinear,
        )
        self.key = nn.Linear(width, head_count * self.head_size)
        self.query = nn.Linear(width, head_count * self.head_size)
        self.score = nn.Linear(self.head_size, self.head_size if bilinear else 2, bias=False)
        self.output = nn.Linear(head_count * self.head_size, output_size or width)

    def forward(self, k: Tensor, q: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return outputs [M, Q, output_size] and weights [M, heads, Q, K]. `mask` is [M, K]."""
        k, q = self._split_heads(self.key(k)), self._split_heads(self.query(q))
        if self.bilinear:
            scores = q @ self.score(k).transpose(2, 3)
        else:  # [k_i; q_j]·w = k_i·w_k + q_j·w_q, so no pair needs to be concatenated
            w_k, w_q = self.score.weight[0], self.score.weight[1]
            scores = torch.tanh((k * w_k).sum(-1)[:, :, None] + (q * w_q).sum(-1)[..., None])
        weights = masked_softmax(scores, mask[:, None, None])
        return self.output((weights @ k).transpose(1, 2).flatten(2)), weights

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.view(x.shape[0], x.shape[1], self.head_count, self.head_size).transpose(1, 2)


class PooledAttention(nn.Module):
    """Single-head `MultiHeadAttention` for one query, as measured in AEN's Table 3."""

    def __init__(self, width: int, *, bilinear: bool = False) -> None:
        super().__init__()
        self.head = MultiHeadAttention(width, bilinear=bilinear)

    def forward(self, k: Tensor, q: Tensor, mask: Tensor) -> Tensor:
        """Return [M, width] for the keys `k` [M, K, width] and the query `q` [M, width]."""
        rows: Tensor = self.head(k, q[:, None], mask)[0]
        return rows[:, 0]


def apply_gates(layers: nn.ModuleList, parts: Sequence[Tensor], q: Tensor) -> Tensor:
    """Return Σ_k z_k ⊙ s_k, where z is the per-feature softmax over k of layer_k([s_k; q])."""
    scores = [layer(torch.cat([s, q], -1)) for layer, s in zip(layers, parts, strict=True)]
    return (torch.stack(scores, 1).softmax(1) * torch.stack(list(parts), 1)).sum(1)
