"""TAN, the Target Attention Network, in its six forms.

Huang, Chen and Cheng, "Target Attention Network for Targeted Sentiment Analysis".

The paper states no layer sizes and no optimiser. The LSTM's and the attentions' sizes are those of
BILSTM-ATT-G, whose attention it shares; the size of a position, the rank, the dropout and Adam with
a running average of the weights are ours. An empty side of the target gives zeros.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from regard._networks import masking as masks
from regard._networks.base import (
    Architecture,
    BuildInputs,
    Network,
    TrainingSettings,
    WordConfig,
    initialize_weights,
)
from regard._networks.layers import AdditiveAttention, Bidirectional, WordVectors

_PARTS = ("sentence", "left", "right")


@dataclass(frozen=True)
class TanConfig(WordConfig):
    target_attention: Literal["fc", "fm", "mean"] = "fm"
    positions: bool = True
    position_size: int = 50
    hidden: int = 150
    """For each direction."""
    attention_size: int = 100
    rank: int = 10
    """k, of the factorization machine."""
    tune_vectors: bool = True
    vector_dropout: float = 0.5
    dropout: float = 0.3


class FactorizationMachine(nn.Module):
    """β = w0 + w·h + Σ_{a<b} ⟨V_a, V_b⟩ h_a h_b, in O(k·d)."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)
        self.factors = nn.Parameter(torch.empty(width, rank))

    def forward(self, h: Tensor) -> Tensor:
        v = self.factors
        pairs = ((h @ v).square() - h.square() @ v.square()).sum(-1, keepdim=True) / 2
        score: Tensor = self.linear(h) + pairs
        return score


class Tan(Network):
    def __init__(self, config: TanConfig, materials: BuildInputs) -> None:
        super().__init__()
        self.words = WordVectors(materials.vectors, materials.seen_word_count, config)
        self.longest = materials.max_length  # L
        inputs, d, size = self.words.width, 2 * config.hidden, config.attention_size
        self.positions = None
        if config.positions:
            self.positions = nn.Embedding(2 * self.longest, config.position_size)
            inputs += 2 * config.position_size
        self.lstm = Bidirectional(inputs, config.hidden)
        self.target_score: nn.Module | None = None
        if config.target_attention == "fm":
            self.target_score = FactorizationMachine(d, config.rank)
        elif config.target_attention == "fc":  # β = w2·tanh(W1 h + b1) + b2
            self.target_score = nn.Sequential(nn.Linear(d, size), nn.Tanh(), nn.Linear(size, 1))
        self.attentions = nn.ModuleDict({part: AdditiveAttention(d, size) for part in _PARTS})
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(3 * d, materials.class_count)
        initialize_weights(self, config.spread)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        return self.attend(masks.TargetMasks(ids, lengths, owner, start, end))[0]

    def attend(
        self, places: masks.TargetMasks, target_weights: Tensor | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits, and the weights [M, T] over the target, the sentence, its left and its right.

        `target_weights` replaces the target attention, to show how the others follow it.
        """
        # 1. v_i = [word vector; P[i - s + L]; P[i - t + L]], for a target of words s to t
        v = self.words(places.ids)
        if self.positions is not None:
            edges = torch.stack([places.start, places.end - 1], -1)[:, None]  # [M, 1, 2]
            rows = (places.positions[..., None] - edges + self.longest).clamp(
                0, 2 * self.longest - 1
            )
            v = torch.cat([v, self.positions(rows).flatten(2)], -1)
        # 2. h = BiLSTM(v)
        h = self.lstm(v, places.length)  # [M, T, d]
        # 3. t_r = Σ softmax(β)_i h_i over the target's words
        weights = {
            "target": self._weigh_target(h, places) if target_weights is None else target_weights
        }
        t_r = masks.weighted_sum(weights["target"], h)  # [M, d]
        # 4. β_i = u·tanh(W[h_i; t_r] + b), over the whole sentence and over each side
        for part, mask in zip(_PARTS, (places.sentence, places.left, places.right), strict=True):
            weights[part] = self.attentions[part](h, t_r, mask)
        s = torch.stack([weights[part] for part in _PARTS], 1) @ h  # [M, 3, d]
        # 5. Logits from [s_whole; s_left; s_right]
        return self.output(self.dropout(s.flatten(1))), weights

    def _weigh_target(self, h: Tensor, places: masks.TargetMasks) -> Tensor:
        if self.target_score is None:
            return masks.compute_uniform_weights(places.target)
        return masks.masked_softmax(self.target_score(h)[..., 0], places.target)


_SUMMARIES: dict[Literal["fc", "fm", "mean"], str] = {
    "fc": "TAN with fully connected target attention",
    "fm": "TAN with a factorization machine as target attention",
    "mean": "TAN without target attention",
}

ARCHITECTURES = tuple(
    Architecture(
        f"tan-{kind}-pe" if positions else f"tan-{kind}",
        f"{summary}, and positions" if positions else summary,
        "Huang, Chen, Cheng. Target Attention Network for Targeted Sentiment Analysis",
        Tan,
        TanConfig(target_attention=kind, positions=positions),
        TrainingSettings(averaging=1.0),
    )
    for kind, summary in _SUMMARIES.items()
    for positions in (False, True)
)
