"""The validation score that selects the best epoch when training on a user's data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from regard._networks.base import Network, TrainingSettings
from regard._training.forward import compute_batch_loss, flatten_windows, predict_items, run_network
from regard._training.items import TrainingItem
from regard._training.pseudo_labels import ACCEPTED_TARGET_WEIGHT, REJECTED_TARGET_WEIGHT

_BATCH_SIZE = 16


@dataclass(frozen=True)
class Validator:
    """Scores a network from 0 to 1.

    If the training data rejects targets, the score is the mean probability of the gold tags of
    rejected and accepted targets in that data. Otherwise a few validation labels could select an
    epoch before the rejections are learned. Without rejections, it is the mean of the mention score
    and the opinion score.
    """

    mention_items: Sequence[TrainingItem]
    """The validation items with labelled targets."""
    opinion_items: Sequence[TrainingItem]
    """The validation items with opinions or a document label."""
    train_items: Sequence[TrainingItem]
    """The training items, which are scored only if they contain rejected targets."""
    settings: TrainingSettings

    @torch.no_grad()
    def __call__(self, network: Network) -> float:
        network.eval()
        windows = flatten_windows(self.train_items)
        if any(_find_weighted_tokens(window, REJECTED_TARGET_WEIGHT) for window in windows):
            groups = (
                _get_gold_tag_probabilities(network, windows, weight)
                for weight in (REJECTED_TARGET_WEIGHT, ACCEPTED_TARGET_WEIGHT)
            )
            return fmean(fmean(probabilities) for probabilities in groups if probabilities)
        scores = []
        if any(item.labels for item in self.mention_items):
            scores.append(predict_items(network, self.mention_items).compute_score())
        if self.opinion_items:
            losses = (
                compute_batch_loss(network, batch, self.settings)
                for batch in _batch_by_length(self.opinion_items)
            )
            scores.append(math.exp(-fmean(map(float, losses))))
        return fmean(scores or [0.0])


def _batch_by_length(items: Sequence[TrainingItem]) -> list[Sequence[TrainingItem]]:
    ordered = sorted(items, key=lambda item: len(item.window.ids))
    return [
        ordered[offset : offset + _BATCH_SIZE] for offset in range(0, len(ordered), _BATCH_SIZE)
    ]


def _find_weighted_tokens(item: TrainingItem, weight: float) -> list[int]:
    return [] if item.tag_weights is None else list(np.flatnonzero(item.tag_weights == weight))


def _get_gold_tag_probabilities(
    network: Network, windows: Sequence[TrainingItem], weight: float
) -> list[float]:
    """Return the probability of the gold tag for each word whose tag weight equals `weight`."""
    probabilities = []
    for batch in _batch_by_length(
        [window for window in windows if _find_weighted_tokens(window, weight)]
    ):
        logits = run_network(network, batch).tags
        assert logits is not None
        for item, tags in zip(batch, logits.softmax(2).cpu().numpy(), strict=True):
            assert item.tags is not None
            probabilities += [
                float(tags[index, item.tags[index]])
                for index in _find_weighted_tokens(item, weight)
            ]
    return probabilities
