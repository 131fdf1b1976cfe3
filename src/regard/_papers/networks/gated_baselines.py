"""GRNN: gates that mix the pooled states left of, within and right of the target.

Zhang, Zhang and Vo, "Gated Neural Networks for Targeted Sentiment Analysis", AAAI 2016. This is
the fullest model of the authors' code, SUTDNLP/NNTargetedSentiment. The original recipe is that
code's default; whether the paper's runs used it is unconfirmed. Words beyond either end are zeros.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from regard._networks import masking as masks
from regard._networks.base import (
    Architecture,
    BuildInputs,
    TrainingSettings,
    WordConfig,
    initialize_weights,
)
from regard._networks.layers import AdditiveAttention, Bidirectional, WordNetwork, apply_gates
from regard._papers.networks.presets import BASELINE_SETTINGS, create_original_variant


@dataclass(frozen=True)
class GrnnConfig(WordConfig):
    PAPER_DIMENSIONS: ClassVar[int] = 200

    hidden: int = 100


class Grnn(WordNetwork):
    def __init__(self, config: GrnnConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        h = config.hidden
        self.gru = Bidirectional(3 * self.words.width, h, cell=nn.GRU)
        self.mix = nn.Linear(2 * h, h)
        self.parts = nn.ModuleList(nn.Linear(5 * h, h) for _ in "ltr")
        self.resets = nn.ModuleList(nn.Linear(2 * h, h, bias=False) for _ in "lr")  # A_k
        self.both = nn.Linear(2 * h, h, bias=False)  # W
        self.gates = nn.ModuleList(nn.Linear(2 * h, h, bias=False) for _ in "lrm")  # B_k
        self.output = nn.Linear(16 * h, materials.class_count, bias=False)  # W_o
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        e = e * places.sentence[..., None].float()
        edge = torch.zeros_like(e[:, :1])
        before, after = torch.cat([edge, e[:, :-1]], 1), torch.cat([e[:, 1:], edge], 1)
        g = self.mix(self.gru(torch.cat([before, e, after], -1), places.length)).tanh()  # [M, T, h]
        p_l, p_t, p_r = (
            _pool_states(g, mask) for mask in (places.left, places.target, places.right)
        )
        h_l, h_t, h_r = (f(p).tanh() for f, p in zip(self.parts, (p_l, p_t, p_r), strict=True))
        reset = [  # r_k ⊙ h_k with r_k = σ(A_k[h_k; h_t])
            a(torch.cat([h, h_t], -1)).sigmoid() * h
            for a, h in zip(self.resets, (h_l, h_r), strict=True)
        ]
        h_m = self.both(torch.cat(reset, -1)).tanh()
        gated = apply_gates(self.gates, [h_l, h_r, h_m], h_t)  # Σ z_k ⊙ h_k
        return self.classify(torch.cat([p_t, p_l, p_r, gated], -1))


def _pool_states(g: Tensor, mask: Tensor) -> Tensor:
    """[mean; max; min; √Σg²; product] of the marked rows of g [M, T, h], which lie in [-1, 1]."""
    outside = ~mask[..., None]
    pooled = [
        masks.masked_mean(g, mask),
        g.masked_fill(outside, -1).amax(1),
        g.masked_fill(outside, 1).amin(1),
        g.masked_fill(outside, 0).square().sum(1).clamp(min=1e-12).sqrt(),
        g.masked_fill(outside, 1).prod(1),
    ]
    return torch.cat(pooled, -1) * (mask.sum(1, keepdim=True) > 0).float()


_GRNN = Architecture(
    "grnn",
    "GRNN: a BiGRU, pooled on three sides of the target and mixed by gates",
    "Zhang, Zhang, Vo. Gated Neural Networks for Targeted Sentiment Analysis. AAAI 2016",
    Grnn,
    GrnnConfig(),
    BASELINE_SETTINGS,
)
_ADAGRAD = TrainingSettings(
    optimizer="adagrad", learning_rate=0.01, batch_size=1, weight_decay=1e-8
)

_GRNN_VARIANTS = (_GRNN, create_original_variant(_GRNN, _ADAGRAD, GrnnConfig()))


@dataclass(frozen=True)
class BilstmAttGConfig(WordConfig):
    PAPER_DIMENSIONS: ClassVar[int] = 200

    hidden: int = 150
    """For each direction."""
    attention_size: int = 100
    vector_dropout: float = 0.5
    rare_dropout: float = 0.1


class BilstmAttG(WordNetwork):
    def __init__(self, config: BilstmAttGConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d = 2 * config.hidden
        self.ends = nn.Parameter(torch.empty(2, self.words.width))
        self.lstm = Bidirectional(self.words.width, config.hidden)
        self.attentions = nn.ModuleList(AdditiveAttention(d, config.attention_size) for _ in "alr")
        self.gates = nn.ModuleList(nn.Linear(2 * d, d) for _ in "alr")
        self.output = nn.Linear(d, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        # The sentence stands between learned start and end vectors, at steps -1 and n.
        steps = torch.arange(-1, e.shape[1] + 1, device=e.device)  # [T + 2]
        n, start, end = places.length[:, None], places.start[:, None], places.end[:, None]
        x = torch.cat([self.ends[0].expand_as(e[:, :1]), e, e[:, :1]], 1)
        h = self.lstm(torch.where((steps >= n)[..., None], self.ends[1], x), places.length + 2)
        q = masks.masked_mean(h, (steps >= start) & (steps < end))  # [M, d]
        left, right = steps < start, (steps >= end) & (steps <= n)
        context = (left | right) & (steps >= 0) & (steps < n)
        s = [
            masks.weighted_sum(attention(h, q, mask), h)
            for attention, mask in zip(self.attentions, (context, left, right), strict=True)
        ]
        return self.classify(apply_gates(self.gates, s, q)).tanh()


_BILSTM_ATT_G = Architecture(
    "bilstm-att-g",
    "BILSTM-ATT-G: three attentions over BiLSTM states, mixed by gates",
    "Liu, Zhang. Attention Modeling for Targeted Sentiment. EACL 2017",
    BilstmAttG,
    BilstmAttGConfig(),
    BASELINE_SETTINGS,
)
_SGD = TrainingSettings(optimizer="sgd", learning_rate=0.01, momentum=0.9)

_OTHER_VARIANTS = (_BILSTM_ATT_G, create_original_variant(_BILSTM_ATT_G, _SGD, BilstmAttGConfig()))

ARCHITECTURES = (*_GRNN_VARIANTS, *_OTHER_VARIANTS)
