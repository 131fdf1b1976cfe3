"""TD-LSTM and TC-LSTM: two LSTMs that read towards the target from both ends.

Tang, Qin, Feng and Liu, "Effective LSTMs for Target-Dependent Sentiment Classification",
COLING 2016. The original optimiser and initialisation are recalled from the paper, unconfirmed.
"""

from dataclasses import dataclass, replace
from functools import partial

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
from regard._networks.layers import (
    Bidirectional,
    MultiHeadAttention,
    PooledAttention,
    WordNetwork,
    get_last_states,
    reverse_sequences,
)
from regard._papers.networks.presets import (
    BASELINE_SETTINGS,
    create_original_variant,
    create_table3_variant,
)

_TD_LSTM_CITATION = (
    "Tang, Qin, Feng, Liu. Effective LSTMs for Target-Dependent Sentiment Classification. "
    "COLING 2016"
)


@dataclass(frozen=True)
class TdLstmConfig(WordConfig):
    hidden: int = 300
    connected: bool = False
    """TC-LSTM: every input carries the mean target vector."""


class TdLstm(WordNetwork):
    def __init__(self, config: TdLstmConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        self.connected = config.connected
        inputs = self.words.width * (2 if config.connected else 1)
        self.left = nn.LSTM(inputs, config.hidden, batch_first=True)
        self.right = nn.LSTM(inputs, config.hidden, batch_first=True)
        self.output = nn.Linear(2 * config.hidden, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        n, start, end = places.length, places.start, places.end
        if self.connected:
            e = masks.append_vector(e, masks.masked_mean(e, places.target))  # [e_i; v]
        left = get_last_states(self.left(e)[0], end)  # reads e_1 .. e_t
        right = get_last_states(
            self.right(reverse_sequences(e, n))[0], n - start
        )  # reads e_n .. e_s
        return self.classify(torch.cat([left, right], -1))


_TD_LSTMS = (
    Architecture(
        "td-lstm",
        "TD-LSTM: two LSTMs that meet at the target",
        _TD_LSTM_CITATION,
        TdLstm,
        TdLstmConfig(),
        BASELINE_SETTINGS,
    ),
    Architecture(
        "tc-lstm",
        "TC-LSTM: TD-LSTM with the target's vector in every input",
        _TD_LSTM_CITATION,
        TdLstm,
        TdLstmConfig(connected=True),
        BASELINE_SETTINGS,
    ),
)
_SGD = TrainingSettings(optimizer="sgd", learning_rate=0.01)

_TD_VARIANTS = (
    *_TD_LSTMS,
    *(create_original_variant(x, _SGD, replace(x.config, spread=0.003)) for x in _TD_LSTMS),
)


@dataclass(frozen=True)
class AtaeLstmConfig(WordConfig):
    hidden: int = 300


class AtaeLstm(WordNetwork):
    def __init__(self, config: AtaeLstmConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, h = self.words.width, config.hidden
        self.lstm = nn.LSTM(2 * d, h, batch_first=True)
        self.w_h, self.w_p, self.w_x = (nn.Linear(h, h, bias=False) for _ in range(3))
        self.w_v = nn.Linear(d, d, bias=False)  # The same for every word, so it cancels.
        self.score = nn.Linear(h + d, 1, bias=False)
        self.output = nn.Linear(h, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        v = masks.masked_mean(e, places.target)  # [M, d]
        h = self.lstm(masks.append_vector(e, v))[0]  # H = LSTM([e_i; v]), [M, T, h]
        scores = self.score(masks.append_vector(self.w_h(h), self.w_v(v)).tanh())[..., 0]
        r = masks.weighted_sum(masks.masked_softmax(scores, places.sentence), h)  # [M, h]
        return self.classify(torch.tanh(self.w_p(r) + self.w_x(get_last_states(h, places.length))))


class AtaeLstmTable3(WordNetwork):
    """A learned query attends over [h_i; v]. The attention's output layer is counted but unused."""

    def __init__(self, config: AtaeLstmConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d, h = self.words.width, config.hidden
        self.lstm = nn.LSTM(2 * d, h, batch_first=True)
        self.attention = MultiHeadAttention(h + d, bilinear=True)
        self.query = nn.Parameter(torch.empty(1, h + d))
        self.output = nn.Linear(h, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        v = masks.masked_mean(e, places.target)
        h = self.lstm(masks.append_vector(e, v))[0]
        query = self.query.expand(e.shape[0], 1, -1)
        _, weights = self.attention(masks.append_vector(h, v), query, places.sentence)
        return self.classify(masks.weighted_sum(weights[:, 0, 0], h))


_ATAE_LSTM = Architecture(
    "atae-lstm",
    "ATAE-LSTM: an LSTM and an attention that both see the target's vector",
    "Wang, Huang, Zhu, Zhao. Attention-based LSTM for Aspect-level Sentiment Classification. "
    "EMNLP 2016",
    AtaeLstm,
    AtaeLstmConfig(),
    BASELINE_SETTINGS,
)

_ATAE_VARIANTS = (
    _ATAE_LSTM,
    create_original_variant(
        _ATAE_LSTM,
        TrainingSettings(optimizer="adagrad", learning_rate=0.01, batch_size=25, weight_decay=1e-3),
        AtaeLstmConfig(tune_vectors=True, spread=0.01),
    ),
    create_table3_variant(_ATAE_LSTM, AtaeLstmTable3),
)


@dataclass(frozen=True)
class AbLstmConfig(WordConfig):
    hidden: int = 300
    """For each direction."""
    bilinear: bool = True


class AbLstm(WordNetwork):
    def __init__(self, config: AbLstmConfig, materials: BuildInputs) -> None:
        super().__init__(config, materials.vectors, materials.seen_word_count)
        d = 2 * config.hidden
        self.lstm = Bidirectional(self.words.width, config.hidden)
        self.w = nn.Linear(d, d, bias=False) if config.bilinear else nn.Identity()
        self.output = nn.Linear(d, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        h = self.lstm(e, places.length)  # [M, T, d]
        scores = (h * self.w(masks.masked_mean(h, places.target))[:, None]).sum(-1)  # h_iᵀ W q
        return self.classify(masks.weighted_sum(masks.masked_softmax(scores, places.sentence), h))


_AB_LSTM = Architecture(
    "ab-lstm",
    "AB-LSTM: bilinear attention over BiLSTM states",
    "Yang, Tu, Wang, Xu, Chen. Attention Based LSTM for Target Dependent Sentiment "
    "Classification. AAAI 2017",
    AbLstm,
    AbLstmConfig(),
    BASELINE_SETTINGS,
)

_AB_VARIANTS = (
    _AB_LSTM,
    replace(
        _AB_LSTM,
        name="ab-lstm-dot",
        summary="AB-LSTM with dot-product attention",
        config=AbLstmConfig(bilinear=False),
    ),
)


@dataclass(frozen=True)
class IanConfig(WordConfig):
    hidden: int = 300


class Interaction(nn.Module):
    """Σ α_i x_i with α = softmax(tanh(x_iᵀ W q + b))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.w = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.empty(1))

    def forward(self, x: Tensor, q: Tensor, mask: Tensor) -> Tensor:
        scores = torch.tanh((x * self.w(q)[:, None]).sum(-1) + self.bias)  # [M, T]
        return masks.weighted_sum(masks.masked_softmax(scores, mask), x)


class Ian(WordNetwork):
    def __init__(
        self, config: IanConfig, materials: BuildInputs, *, projected: bool = False
    ) -> None:
        """`projected` gives Table 3's shape: projected bilinear attentions, and no last tanh."""
        super().__init__(config, materials.vectors, materials.seen_word_count)
        h, self.projected = config.hidden, projected
        self.sentence_lstm = nn.LSTM(self.words.width, h, batch_first=True)
        self.target_lstm = nn.LSTM(self.words.width, h, batch_first=True)
        self.sentence_attention, self.target_attention = (
            PooledAttention(h, bilinear=True) if projected else Interaction(h) for _ in range(2)
        )
        self.output = nn.Linear(2 * h, materials.class_count)
        initialize_weights(self, config.spread)

    def judge(self, e: Tensor, places: masks.TargetMasks) -> Tensor:
        words, target = masks.compact_rows(e, places.target)
        c, t = self.sentence_lstm(e)[0], self.target_lstm(words)[0]  # [M, n, h], [M, m, h]
        c_r = self.sentence_attention(c, masks.masked_mean(t, target), places.sentence)
        t_r = self.target_attention(t, masks.masked_mean(c, places.sentence), target)
        logits = self.classify(torch.cat([t_r, c_r], -1))
        return logits if self.projected else logits.tanh()


_IAN = Architecture(
    "ian",
    "IAN: LSTMs over the sentence and the target, which attend to each other",
    "Ma, Li, Zhang, Wang. Interactive Attention Networks for Aspect-Level Sentiment "
    "Classification. IJCAI 2017",
    Ian,
    IanConfig(),
    BASELINE_SETTINGS,
)

_OTHER_VARIANTS = (
    _IAN,
    create_original_variant(
        _IAN,
        TrainingSettings(optimizer="sgd", learning_rate=0.01, momentum=0.9, weight_decay=1e-5),
        IanConfig(dropout=0.5, spread=0.1),
    ),
    create_table3_variant(_IAN, partial(Ian, projected=True)),
)

ARCHITECTURES = (*_TD_VARIANTS, *_ATAE_VARIANTS, *_AB_VARIANTS, *_OTHER_VARIANTS)
