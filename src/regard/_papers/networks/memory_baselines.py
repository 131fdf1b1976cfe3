"""MemNet, the deep memory network: several hops of attention over the context's word vectors.

Tang, Qin and Liu, "Aspect Level Sentiment Classification with Deep Memory Network", EMNLP 2016.
The original optimiser and initialisation are recalled from the paper, unconfirmed. Its best runs
had 7 and 9 hops, chosen on the test set; choose `hops` on validation data.
"""

from dataclasses import dataclass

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
from regard._networks.layers import Bidirectional, PooledAttention, WordNetwork
from regard._papers.networks.presets import (
    BASELINE_SETTINGS,
    create_original_variant,
    create_table3_variant,
)


@dataclass(frozen=True)
class MemNetConfig(WordConfig):
    hops: int = 3
    """They share their weights."""


class MemNet(WordNetwork):
    def __init__(self, config: MemNetConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, self.hops = self.words.width, config.hops
        self.score = nn.Linear(2 * d, 1)
        self.carry = nn.Linear(d, d)
        self.output = nn.Linear(d, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        memory = (1 - places.compute_distances().abs())[..., None] * e  # m_i, [M, T, d]
        x = masks.masked_mean(e, places.target)  # x_0 = v
        for _ in range(self.hops):
            scores = self.score(masks.append_vector(memory, x)).tanh()[
                ..., 0
            ]  # tanh(wᵀ[m_i; x] + b)
            x = masks.weighted_sum(
                masks.masked_softmax(scores, places.context), memory
            ) + self.carry(x)
        return self.classify(x)


class MemNetTable3(WordNetwork):
    """A projected attention, and no weighting by distance."""

    def __init__(self, config: MemNetConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, self.hops = self.words.width, config.hops
        self.attention = PooledAttention(d)
        self.carry = nn.Linear(d, d)
        self.output = nn.Linear(d, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        x = masks.masked_mean(e, places.target)
        for _ in range(self.hops):
            x = self.carry(x)
            x = x + self.attention(e, x, places.context)
        return self.classify(x)


_MEMNET = Architecture(
    "memnet",
    "MemNet: hops of attention over word vectors, weighted by distance",
    "Tang, Qin, Liu. Aspect Level Sentiment Classification with Deep Memory Network. EMNLP 2016",
    MemNet,
    MemNetConfig(),
    BASELINE_SETTINGS,
)

_MEMNET_VARIANTS = (
    _MEMNET,
    create_original_variant(
        _MEMNET, TrainingSettings(optimizer="sgd", learning_rate=0.01), MemNetConfig(spread=0.01)
    ),
    create_table3_variant(_MEMNET, MemNetTable3),
)


@dataclass(frozen=True)
class RamConfig(WordConfig):
    hidden: int = 300
    layers: int = 2
    hops: int = 3


class Ram(WordNetwork):
    def __init__(self, config: RamConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, h = self.words.width, config.hidden
        self.lstm = Bidirectional(d, h, config.layers)
        self.scores = nn.ModuleList(nn.Linear(2 * h + 1 + h + d, 1) for _ in range(config.hops))
        self.gru = nn.GRU(2 * h + 1, h)
        self.output = nn.Linear(h, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        v, h = masks.masked_mean(e, places.target), self.lstm(e, places.length)
        distance = places.compute_distances()[..., None]
        memory = torch.cat([(1 - distance.abs()) * h, distance], -1)  # m_i, [M, T, 2h + 1]
        x = e.new_zeros(e.shape[0], self.gru.hidden_size)
        for score in self.scores:
            scores = score(masks.append_vector(memory, torch.cat([x, v], -1)))[
                ..., 0
            ]  # w_kᵀ[m_i; x; v]
            x = _run_gru_step(
                self.gru,
                masks.weighted_sum(masks.masked_softmax(scores, places.sentence), memory),
                x,
            )
        return self.classify(x)


class RamTable3(WordNetwork):
    """One BiLSTM layer, another for the target, one projected attention, and no distances."""

    def __init__(self, config: RamConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, h, self.hops = self.words.width, config.hidden, config.hops
        self.sentence_lstm, self.target_lstm = Bidirectional(d, h), Bidirectional(d, h)
        self.attention = PooledAttention(2 * h)
        self.gru = nn.GRU(2 * h, 2 * h)
        self.output = nn.Linear(2 * h, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        words, target = masks.compact_rows(e, places.target)
        memory = self.sentence_lstm(e, places.length)
        x = masks.masked_mean(self.target_lstm(words, target.sum(1)), target)
        for _ in range(self.hops):
            x = _run_gru_step(self.gru, self.attention(memory, x, places.sentence), x)
        return self.classify(x)


def _run_gru_step(gru: nn.GRU, gathered: Tensor, x: Tensor) -> Tensor:
    """One step of a GRU. ONNX has no operator for a lone cell."""
    states: Tensor = gru(gathered[None], x[None])[0]
    return states[0]


_RAM = Architecture(
    "ram",
    "RAM: a GRU gathers hops of attention over BiLSTM states",
    "Chen, Sun, Bing, Yang. Recurrent Attention Network on Memory for Aspect Sentiment Analysis. "
    "EMNLP 2017",
    Ram,
    RamConfig(),
    BASELINE_SETTINGS,
)

_OTHER_VARIANTS = (_RAM, create_table3_variant(_RAM, RamTable3))

ARCHITECTURES = (*_MEMNET_VARIANTS, *_OTHER_VARIANTS)
