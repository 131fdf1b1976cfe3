"""AEN, the Attentional Encoder Network, with GloVe or BERT, and its ablations.

Song, Wang, Jiang, Liu and Rao, "Attentional Encoder Network for Targeted Sentiment
Classification", 2019. The steps are numbered in the paper's order, from the embeddings on.

Attention follows the authors' code, which Table 3's sizes need: projected keys and queries, and
8 heads of ⌊d/8⌋ features. Where the code leaves the paper, we follow the paper: ELU in PCT, the
mean of h^tsc over the target's m rows, label smoothing (Eq. 15) and an L2 term. Padding is masked
everywhere. The paper describes "w/o MHA" in a line; we drop step 2 and keep step 4. With
word vectors we add dropout on them, chosen on validation data, and average the weights.

AEN sees the target's words and not its place, so two mentions in a sentence get one answer. Its
scores lie in [-1, 1] and every query ranks the keys alike: its weights explain little.
"""

from dataclasses import dataclass, replace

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
    validate_config,
)
from regard._networks.layers import Bidirectional, MultiHeadAttention, WordVectors
from regard._networks.transformer import Dropout

CITATION = (
    "Song, Wang, Jiang, Liu, Rao. Attentional Encoder Network for Targeted Sentiment "
    "Classification. 2019"
)


@dataclass(frozen=True)
class GloveConfig(WordConfig):
    hidden: int = 300
    heads: int = 8
    vector_dropout: float = 0.3
    dropout: float = 0.1
    """After each attention and each PCT."""
    mha: bool = True
    pct: bool = True
    bilstm: bool = False
    """Two BiLSTMs in place of steps 2 and 3."""


@dataclass(frozen=True)
class BertConfig:
    hidden: int = 300
    heads: int = 8
    dropout: float = 0.1
    """After BERT, each attention and each PCT."""

    def __post_init__(self) -> None:
        validate_config(self)


class AttentionalEncoder(nn.Module):
    """Steps 2 to 5: from the embeddings of the context and the target to logits."""

    def __init__(self, config: GloveConfig, width: int, classes: int) -> None:
        super().__init__()
        self.config = config
        d = config.hidden
        if config.bilstm:
            self.context_lstm, self.target_lstm = Bidirectional(width, d), Bidirectional(width, d)
            width = 2 * d
        if config.mha and not config.bilstm:
            self.intra = MultiHeadAttention(width, config.heads, d)
            self.inter = MultiHeadAttention(width, config.heads, d)
            width = d
        if config.pct and not config.bilstm:
            self.context_pct, self.target_pct = _build_pct(width, d), _build_pct(width, d)
            width = d
        self.specific = MultiHeadAttention(width, config.heads)
        self.output = nn.Linear(3 * width, classes)
        self.dropout = Dropout(config.dropout)

    def forward(
        self, c: Tensor, context: Tensor, t: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits and step 4's weights, for e^c [M, n, width] and e^t [M, m, width] with masks."""
        config, drop = self.config, self.dropout
        if config.bilstm:
            c, t = self.context_lstm(c, context.sum(1)), self.target_lstm(t, target.sum(1))
        if config.mha and not config.bilstm:
            # 2. t = MHA(e^c, e^t) and c = MHA(e^c, e^c)
            t = drop(self.inter(c, t, context)[0])  # [M, m, d]
            c = drop(self.intra(c, c, context)[0])  # [M, n, d]
        if config.pct and not config.bilstm:
            # 3. h^c = PCT(c) and h^t = PCT(t)
            c, t = drop(self.context_pct(c)), drop(self.target_pct(t))
        # 4. h^tsc = MHA(h^c, h^t), Eq. 10
        tsc, weights = self.specific(c, t, context)  # [M, m, d], [M, heads, m, n]
        # 5. The three means, joined
        pooled = [
            masks.masked_mean(c, context),
            masks.masked_mean(t, target),
            masks.masked_mean(drop(tsc), target),
        ]
        return self.output(torch.cat(pooled, -1)), masks.masked_mean(weights.mean(1), target)


def _build_pct(width: int, d: int) -> nn.Module:
    """PCT(h) = ELU(h W1 + b1) W2 + b2. A convolution of kernel 1 is a linear layer."""
    return nn.Sequential(nn.Linear(width, d), nn.ELU(), nn.Linear(d, d))


class AenGlove(Network):
    def __init__(self, config: GloveConfig, materials: BuildInputs) -> None:
        super().__init__()
        self.words = WordVectors(materials.vectors, materials.seen_word_count, config)
        self.body = AttentionalEncoder(config, self.words.width, materials.class_count)
        initialize_weights(self, config.spread)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        return self.attend(masks.TargetMasks(ids, lengths, owner, start, end))[0]

    def attend(self, places: masks.TargetMasks) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits, and step 4's weights [M, T], averaged over heads and the target's words."""
        e = self.words(places.ids)  # 1. [M, n, width]
        logits, weights = self.body(e, places.sentence, *masks.compact_rows(e, places.target))
        return logits, {"sentence": weights}


class AenBert(Network):
    """BERT's pooler goes unused. It stays because the paper's size counts it."""

    def __init__(self, config: BertConfig, materials: BuildInputs) -> None:
        super().__init__()
        assert materials.encoder is not None
        self.encoder = materials.encoder
        body = GloveConfig(hidden=config.hidden, heads=config.heads, dropout=config.dropout)
        self.body = AttentionalEncoder(body, self.encoder.config.width, materials.class_count)
        self.dropout = Dropout(config.dropout)
        initialize_weights(self)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        return self.attend(masks.TargetMasks(ids, lengths, owner, start, end))[0]

    def attend(self, places: masks.TargetMasks) -> tuple[Tensor, dict[str, Tensor]]:
        """Logits, and step 4's weights [M, T], averaged over heads and the target's tokens."""
        # 1. BERT reads `[CLS] context [SEP]`, and then `[CLS] target [SEP]`.
        ends = (places.positions == 0) | (places.positions == places.length[:, None] - 1)
        target_ids, target = masks.compact_rows(places.ids[..., None], places.target | ends)
        c = self.dropout(self.encoder(places.ids, places.length))  # [M, n, 768]
        t = self.dropout(self.encoder(target_ids[..., 0], target.sum(1)))  # [M, m, 768]
        logits, weights = self.body(c, places.sentence, t, target)
        return logits, {"sentence": weights}


# The decay equals 1e-5·Σθ² in the loss.
_SETTINGS = TrainingSettings(smoothing=0.2, weight_decay=2e-5, averaging=1.0)
_CONFIG = GloveConfig()
_GLOVE = Architecture(
    "aen-glove",
    "AEN: attention over word vectors, no recurrence",
    CITATION,
    AenGlove,
    _CONFIG,
    _SETTINGS,
)

_OTHER_VARIANTS = (
    _GLOVE,
    replace(
        _GLOVE,
        name="aen-no-pct",
        summary="AEN without its point-wise convolutions",
        config=replace(_CONFIG, pct=False),
    ),
    replace(
        _GLOVE,
        name="aen-no-mha",
        summary="AEN without intra- and inter-attention",
        config=replace(_CONFIG, mha=False),
    ),
    replace(
        _GLOVE,
        name="aen-no-lsr",
        summary="AEN without label smoothing",
        settings=replace(_SETTINGS, smoothing=0.0),
    ),
    replace(
        _GLOVE,
        name="aen-bilstm",
        summary="AEN with BiLSTMs as its encoder",
        config=replace(_CONFIG, bilstm=True),
    ),
    Architecture(
        "aen-bert",
        "AEN over a fine-tuned BERT",
        CITATION,
        AenBert,
        BertConfig(),
        TrainingSettings(
            epochs=5,
            patience=2,
            batch_size=16,
            learning_rate=2e-5,
            smoothing=0.2,
            weight_decay=2e-5,
        ),
        token_unit="subwords",
        encoder="google-bert/bert-base-uncased",
    ),
)


@dataclass(frozen=True)
class BertSpcConfig:
    dropout: float = 0.1

    def __post_init__(self) -> None:
        validate_config(self)


class BertSpc(Network):
    def __init__(self, config: BertSpcConfig, materials: BuildInputs) -> None:
        super().__init__()
        assert materials.encoder is not None
        self.encoder = materials.encoder
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(self.encoder.config.width, materials.class_count)
        initialize_weights(self)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        places = masks.TargetMasks(ids, lengths, owner, start, end)
        length = places.length[:, None]
        # `[CLS] sentence [SEP] target [SEP]`: the window, then its target and last token again.
        kept = torch.cat([places.sentence, places.target | (places.positions == length - 1)], 1)
        pair, mask = masks.compact_rows(places.ids.repeat(1, 2)[..., None], kept)
        second = torch.arange(mask.shape[1], device=ids.device) >= length
        segments = second.long().clamp(max=self.encoder.config.segments - 1)  # RoBERTa has one
        states = self.encoder(pair[..., 0], mask.sum(1), segments)  # [M, n + m + 1, 768]
        assert self.encoder.pooler is not None
        logits: Tensor = self.output(self.dropout(self.encoder.pooler(states[:, 0]).tanh()))
        return logits


_BERT_SPC_VARIANTS = (
    Architecture(
        "bert-spc",
        "BERT fine-tuned on the pair of sentence and target",
        CITATION,
        BertSpc,
        BertSpcConfig(),
        TrainingSettings(epochs=5, patience=2, batch_size=16, learning_rate=2e-5),
        token_unit="subwords",
        encoder="google-bert/bert-base-uncased",
    ),
)

ARCHITECTURES = (*_OTHER_VARIANTS, *_BERT_SPC_VARIANTS)
