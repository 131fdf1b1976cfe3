"""The heads that turn judged spans into opinions: phrases, links, topics and the whole text.

`regard._training.onnx_regard` writes the same computation as ONNX.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from regard._core.types import TEXT_LABELS
from regard._networks.base import (
    Architecture,
    BuildInputs,
    Network,
    NetworkOutputs,
    TrainingSettings,
    validate_config,
)
from regard._networks.transformer import Dropout

MAX_DISTANCE = 24
"""Distances are clipped at this many tokens."""
POINTER_WIDTH = 32
LINK_WIDTH = 64
TEXT_CHANNELS = 6
"""A window scores each of a text's labels this often: twice for each way to pool the windows."""


class OpinionHeads(nn.Module):
    def __init__(self, width: int, views: int, topic_width: int) -> None:
        super().__init__()
        self.phrase_hidden = nn.Linear(width, width // 2)
        self.phrase_score = nn.Linear(width // 2, 1)
        self.bound_query = nn.Linear(width, 2 * POINTER_WIDTH)
        self.bound_key = nn.Linear(width, 2 * POINTER_WIDTH)
        self.bound_distances = nn.Embedding(2 * MAX_DISTANCE + 1, 2)
        self.text_hidden = nn.Linear(2 * width, width // 2)
        self.text_score = nn.Linear(width // 2, TEXT_CHANNELS * len(TEXT_LABELS))
        self.link_key = nn.Linear(width, LINK_WIDTH)
        self.link_query = nn.Linear(views, LINK_WIDTH)
        self.link_gate = nn.Linear(views, LINK_WIDTH)
        self.link_distances = nn.Embedding(2 * MAX_DISTANCE + 1, LINK_WIDTH)
        self.topic = nn.Linear(views, topic_width)
        self.dropout = Dropout(0.1)
        nn.init.zeros_(self.bound_distances.weight)
        nn.init.normal_(self.link_distances.weight, std=0.3)

    def forward(
        self, states: Tensor, lengths: Tensor, owner: Tensor, distance: Tensor, views: Tensor
    ) -> dict[str, Tensor]:
        """`distance` [M, T] and `views` [M, 4d] are the judge's, for targets and phrases alike."""
        states, views = self.dropout(states), self.dropout(views)
        steps = torch.arange(states.shape[1], device=states.device)

        # Whether a word is in a phrase is one question, and where that phrase begins and ends is
        # another. Doubt about the bounds then cannot make a phrase vanish or fall apart.
        inside = self.phrase_score(self.phrase_hidden(states).relu())[..., 0]
        query, key = (
            x(states).unflatten(2, (2, POINTER_WIDTH)).transpose(1, 2)  # [S, 2, T, p]
            for x in (self.bound_query, self.bound_key)
        )
        apart = self.bound_distances(
            (steps - steps[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        )
        bounds = query @ key.transpose(2, 3) * POINTER_WIDTH**-0.5 + apart.permute(2, 0, 1)

        mean = (states * (steps < lengths[:, None])[..., None]).sum(1) / lengths[:, None]
        text = self.text_score(self.text_hidden(torch.cat([states[:, 0], mean], 1)).tanh())

        keys = self.link_key(states).index_select(0, owner) + self.link_query(views)[:, None]
        keys = keys + self.link_distances(
            distance.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE
        )
        links = (keys.tanh() @ self.link_gate(views)[..., None])[..., 0]
        return {
            "inside": inside,  # [S, T]: the logit that a token is in a phrase
            "bounds": bounds,  # [S, 2, T, T]: for each token, its phrase's first and last word
            "text": text,  # [S, channels * labels]
            "links": links,  # [M, T]: the logit that a token is in the span's target or phrase
            "topics": functional.normalize(self.topic(views)),  # [M, topic_width]
        }


VIEW_COUNT = 4
"""The target itself, the whole window, and what stands left and right of the target."""
MASKED_SCORE = -1e4


@dataclass(frozen=True)
class RegardConfig:
    reach: int = 32
    """Distances from the target are clipped at this many tokens."""
    attention: int = 64
    dropout: float = 0.1

    def __post_init__(self) -> None:
        validate_config(self)


class RegardNetwork(Network):
    def __init__(self, config: RegardConfig, materials: BuildInputs) -> None:
        super().__init__()
        assert materials.encoder is not None
        self.config = config
        self.encoder = materials.encoder
        self.encoder.pooler = None
        width, contexts = self.encoder.config.width, VIEW_COUNT - 1
        self.tagger = nn.Linear(width, 3)
        self.distances = nn.Embedding(2 * config.reach + 1, width)
        self.target_key = nn.Linear(width, config.attention)
        self.target_score = nn.Linear(config.attention, 1, bias=False)
        self.context_key = nn.Linear(width, contexts * config.attention)
        self.context_query = nn.Linear(width, contexts * config.attention, bias=False)
        self.context_score = nn.Parameter(torch.empty(contexts, config.attention))
        self.classifier = nn.Linear(VIEW_COUNT * width, materials.class_count)
        self.dropout = nn.Dropout(config.dropout)
        self.opinions = None
        if materials.topic_width:
            self.opinions = OpinionHeads(width, VIEW_COUNT * width, materials.topic_width)
        nn.init.normal_(self.distances.weight, std=0.02)
        nn.init.normal_(self.context_score, std=config.attention**-0.5)

    def forward(
        self, ids: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> Tensor:
        batch = {"ids": ids, "lengths": lengths, "owner": owner, "start": start, "end": end}
        return self.compute_outputs(batch).logits

    def compute_outputs(self, batch: Mapping[str, Tensor]) -> NetworkOutputs:
        lengths, owner = batch["lengths"], batch["owner"]
        states = self.encoder(batch["ids"], lengths)  # [S, T, d]
        distance, views = self._views(states, lengths, owner, batch["start"], batch["end"])
        logits, tags = self.classifier(self.dropout(views)), self.tagger(self.dropout(states))
        if self.opinions is None:
            return NetworkOutputs(logits, tags)
        return NetworkOutputs(logits, tags, self.opinions(states, lengths, owner, distance, views))

    def _views(
        self, states: Tensor, lengths: Tensor, owner: Tensor, start: Tensor, end: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each token's distance from each target [M, T], and the targets' views [M, 4d]."""
        reach = self.config.reach
        steps = torch.arange(states.shape[1], device=states.device)
        before = (steps - start[:, None]).clamp(max=0)  # [M, T]: negative left of the target
        after = (steps - end[:, None] + 1).clamp(min=0)  # [M, T]: positive right of it
        distance = before + after
        h = states.index_select(0, owner) + self.distances(distance.clamp(-reach, reach) + reach)

        scores = self.target_score(self.target_key(h).tanh()).transpose(1, 2)  # [M, 1, T]
        target = _pool(scores, (distance == 0)[:, None], h)  # [M, 1, d]

        keys = (self.context_key(h) + self.context_query(target)).tanh()  # [M, T, 3a]
        scores = (keys.unflatten(2, self.context_score.shape) * self.context_score).sum(3)
        real = steps < lengths[owner, None]
        sides = torch.stack([real, distance < 0, real & (distance > 0)], dim=1)  # [M, 3, T]
        contexts = _pool(scores.transpose(1, 2), sides, h)  # [M, 3, d]

        return distance, torch.cat([target, contexts], 1).flatten(1)


def _pool(scores: Tensor, mask: Tensor, h: Tensor) -> Tensor:
    """Attend over the tokens in `mask`. Neither side is ever empty: it holds [CLS] or [SEP]."""
    return scores.masked_fill(~mask, MASKED_SCORE).softmax(2) @ h


REGARD_ARCHITECTURE = Architecture(
    name="regard",
    summary="A small encoder once a sentence, TAN's attention once a target; finds targets",
    citation="Regard, after TAN (Huang, Chen and Cheng) and AEN (Song et al. 2019)",
    build=RegardNetwork,
    config=RegardConfig(),
    settings=TrainingSettings(
        epochs=4,
        patience=4,
        batch_size=16,
        sort_pool=4,
        optimizer="adamw",
        encoder_rate=1e-4,
        frozen_layers=0,
        weight_decay=0.01,
        warmup=0.1,
        clip=1.0,
        smoothing=0.1,
    ),
    token_unit="subwords",
    encoder="intfloat/e5-small-v2",
    shares_encoder=True,
)
