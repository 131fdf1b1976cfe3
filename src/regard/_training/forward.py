"""Forward passes over training items: the loss of a batch, and predictions for validation."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from regard._core.metrics import compute_accuracy, compute_macro_f1
from regard._core.types import TEXT_LABELS
from regard._networks.base import Network, NetworkOutputs, TrainingSettings
from regard._text.span_decoding import OUTSIDE
from regard._text.windows import make_batch
from regard._training.items import UNLABELLED, OpinionLabels, TrainingItem

_BATCH_SIZE = 64


class Predictions(NamedTuple):
    logits: NDArray[np.float32]
    """One row for each labelled target, in the items' order."""
    gold: NDArray[np.int64]
    tag_f1: float | None
    """The word-level F1 of target detection, or None if no word is tagged as a target."""

    def compute_score(self) -> float:
        """Return the mean of accuracy, macro-F1 and `tag_f1`, which selects the best epoch."""
        predicted, class_count = self.logits.argmax(1), self.logits.shape[1]
        scores = [
            compute_accuracy(self.gold, predicted),
            compute_macro_f1(self.gold, predicted, class_count),
        ]
        scores += [] if self.tag_f1 is None else [self.tag_f1]
        loss = functional.cross_entropy(torch.tensor(self.logits), torch.tensor(self.gold))
        return float(np.mean(scores)) - 1e-4 * float(loss)  # The loss only breaks ties.


def compute_batch_loss(
    network: Network, items: Sequence[TrainingItem], settings: TrainingSettings
) -> Tensor:
    """Return the cross-entropy with label smoothing (AEN's Eq. 15), plus the other losses."""
    items = flatten_windows(items)
    logits, tags, heads = run_network(network, items)
    zero_bias = (0.0,) * logits.shape[1]
    bias = torch.tensor([item.bias or zero_bias for item in items for _ in item.labels])
    loss = functional.cross_entropy(
        logits + bias.view(logits.shape).to(logits.device),
        _build_label_distributions(items, logits.shape[1], settings.smoothing).to(logits.device),
        reduction="sum",
    ) / max(len(logits), len(items))
    if tags is not None and any(item.tags is not None for item in items):
        gold_tags, weights = (tensor.to(tags.device) for tensor in _pad_gold_tags(items))
        losses = functional.cross_entropy(tags.transpose(1, 2), gold_tags, reduction="none")
        token_count = sum(len(item.window.ids) for item in items)
        loss = loss + settings.tag_weight * (losses * weights).sum() / token_count
    return loss + _compute_opinion_loss(heads, items) if heads else loss


@torch.no_grad()
def predict_items(network: Network, items: Sequence[TrainingItem]) -> Predictions:
    """Predict the labelled targets of `items` in evaluation mode, batched by length."""
    network.eval()
    items = flatten_windows(items)
    order = sorted(range(len(items)), key=lambda index: len(items[index].window.ids))
    rows: dict[int, Tensor] = {}
    correct_weight = tagged_weight = 0.0
    for offset in range(0, len(order), _BATCH_SIZE):
        indices = order[offset : offset + _BATCH_SIZE]
        batch = [items[index] for index in indices]
        logits, tags, _ = run_network(network, batch)
        item_logits = torch.split(logits.cpu(), [len(item.labels) for item in batch])
        rows.update(zip(indices, item_logits, strict=True))
        if tags is not None:
            (gold_tags, weights), predicted_tags = _pad_gold_tags(batch), tags.argmax(2).cpu()
            correct_weight += float(
                (weights * (predicted_tags == gold_tags) * (gold_tags != OUTSIDE)).sum()
            )
            tagged_weight += float(
                (weights * (predicted_tags != OUTSIDE) + weights * (gold_tags != OUTSIDE)).sum()
            )
    scores = torch.cat([rows[index] for index in range(len(items))]).numpy()
    gold = np.array([label for item in items for label in item.labels], dtype=np.int64)
    is_labelled = gold != UNLABELLED
    return Predictions(
        scores[is_labelled],
        gold[is_labelled],
        2 * correct_weight / tagged_weight if tagged_weight else None,
    )


def flatten_windows(items: Sequence[TrainingItem]) -> list[TrainingItem]:
    return [window for item in items for window in (item, *item.other_windows)]


def run_network(network: Network, items: Sequence[TrainingItem]) -> NetworkOutputs:
    device = next(network.parameters()).device
    arrays = make_batch([item.window for item in items])
    return network.compute_outputs(
        {name: torch.from_numpy(x).to(device) for name, x in arrays.items()}
    )


def _build_label_distributions(
    items: Sequence[TrainingItem], class_count: int, smoothing: float
) -> Tensor:
    """Return [M, classes]: each target's smoothed one-hot label."""
    smoothed = ((1 - smoothing) * np.eye(class_count) + smoothing / class_count).tolist()
    smoothed.append([0.0] * class_count)  # For `UNLABELLED`.
    rows = [smoothed[label] for item in items for label in item.labels]
    return torch.tensor(rows).view(-1, class_count)


def _pad_gold_tags(items: Sequence[TrainingItem]) -> tuple[Tensor, Tensor]:
    tags, weights = [], []
    for item in items:
        zeros = np.zeros_like(item.window.ids)
        tags.append(torch.from_numpy(zeros if item.tags is None else item.tags))
        weights.append(torch.from_numpy(zeros if item.tag_weights is None else item.tag_weights))
    return pad_sequence(tags, True), pad_sequence([row.float() for row in weights], True)


_HEAD_LOSS_WEIGHTS = {"inside": 2.0, "bounds": 0.6, "links": 0.5, "topics": 0.25, "text": 0.8}
_TOPIC_LOGIT_SCALE = 15.0
"""The factor on the cosine similarities between topics before the softmax."""
_TEXT_LABEL_SMOOTHING = 0.05


def _compute_opinion_loss(heads: Mapping[str, Tensor], items: Sequence[TrainingItem]) -> Tensor:
    """Return the opinion heads' weighted loss. `items` must come from `flatten_windows`."""
    length, token_count = heads["inside"].shape[1], sum(len(item.window.ids) for item in items)
    losses = {"text": _compute_text_loss(heads["text"], items) / len(items)}
    span_offsets = [0, *accumulate(len(item.labels) for item in items)]
    labels_by_row = {
        row: item.opinions for row, item in enumerate(items) if item.opinions is not None
    }
    if labels_by_row:
        device = heads["inside"].device

        def pad_field(name: str, fill: int = 0) -> list[Tensor]:
            return [
                _pad_last_axis(getattr(labels, name), length, fill).to(device)
                for labels in labels_by_row.values()
            ]

        windows = list(labels_by_row)
        spans = [
            index
            for row in labels_by_row
            for index in range(span_offsets[row], span_offsets[row + 1])
        ]
        inside = torch.stack(pad_field("inside")), torch.stack(pad_field("inside_weights"))
        links = torch.cat(pad_field("links")), torch.cat(pad_field("link_weights"))
        bounds = torch.stack(pad_field("bounds", UNLABELLED)), torch.stack(pad_field("is_word"))
        losses["inside"] = _compute_binary_loss(heads["inside"][windows], *inside) / token_count
        losses["bounds"] = _compute_boundary_loss(heads["bounds"][windows], *bounds) / token_count
        losses["links"] = _compute_binary_loss(heads["links"][spans], *links) / len(items)
        labels_by_offset = [(span_offsets[row], labels) for row, labels in labels_by_row.items()]
        losses["topics"] = _compute_topic_loss(heads["topics"], labels_by_offset) / len(items)
    return torch.stack([_HEAD_LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()


def _pad_last_axis(array: NDArray[np.generic], length: int, fill: int) -> Tensor:
    return functional.pad(torch.from_numpy(array), (0, length - array.shape[-1]), value=fill)


def _compute_binary_loss(logits: Tensor, gold: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, gold, weights, reduction="sum")


def _compute_boundary_loss(scores: Tensor, gold: Tensor, is_word: Tensor) -> Tensor:
    """Each word selects its phrase's first word at or before it, and its last at or after it."""
    positions = torch.arange(scores.shape[2], device=scores.device)
    direction_masks = torch.stack(
        [positions <= positions[:, None], positions >= positions[:, None]]
    )
    scores = scores.masked_fill(~(direction_masks & is_word[:, None, None]), -1e4)
    is_labelled = gold != UNLABELLED
    return functional.cross_entropy(scores[is_labelled], gold[is_labelled], reduction="sum")


def _compute_topic_loss(vectors: Tensor, windows: Sequence[tuple[int, OpinionLabels]]) -> Tensor:
    """Return the cosine distance to the gold vector plus a contrastive loss over the batch's
    topics.
    """
    rows = [
        (offset + target_row, offset + phrase_row, vector, weight)
        for offset, labels in windows
        for target_row, phrase_row, vector, weight in labels.topics
    ]
    if not rows:
        return vectors.new_zeros(())
    targets, phrases, gold, weights = (
        torch.from_numpy(np.array(column)).to(vectors.device) for column in zip(*rows, strict=True)
    )
    predicted = functional.normalize(vectors[targets] + vectors[phrases])
    gold_distribution = (_TOPIC_LOGIT_SCALE * gold @ gold.T).softmax(1)
    contrastive_loss = functional.cross_entropy(
        _TOPIC_LOGIT_SCALE * predicted @ gold.T, gold_distribution, reduction="none"
    )
    return (weights.float() * (0.5 * contrastive_loss + 2 * (1 - (predicted * gold).sum(1)))).sum()


def _compute_text_loss(scores: Tensor, items: Sequence[TrainingItem]) -> Tensor:
    """Return the document label loss, with windows pooled as in the encoder runtime."""
    loss = scores.new_zeros(())
    for row, item in enumerate(items):
        if item.text_label is not None:
            window_scores = scores[row : row + 1 + len(item.other_windows)]
            window_scores = window_scores.view(len(window_scores), 3, -1, len(TEXT_LABELS))
            logits = (
                window_scores[:, 0].mean(0)
                + window_scores[:, 1].amax(0)
                + window_scores[:, 2].amin(0)
            ).mean(0)
            gold = torch.tensor(item.text_label, device=scores.device)
            loss = loss + functional.cross_entropy(
                logits, gold, label_smoothing=_TEXT_LABEL_SMOOTHING
            )
    return loss
