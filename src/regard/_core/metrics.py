"""Classification and calibration metrics. Classes are 0-based indices."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

type IntArray = NDArray[np.int64]
type FloatArray = NDArray[np.float64]

_TEMPERATURE_RANGE = (0.05, 20.0)


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    high: float


def compute_accuracy(gold: ArrayLike, predicted: ArrayLike) -> float:
    """Return the fraction of `predicted` that equals `gold`, or 0 for empty input."""
    correct = np.asarray(gold) == np.asarray(predicted)
    return float(correct.mean()) if correct.size else 0.0


def compute_confusion_matrix(gold: ArrayLike, predicted: ArrayLike, class_count: int) -> IntArray:
    """Return counts with a row for each gold class and a column for each predicted class."""
    cells = np.asarray(gold, np.int64) * class_count + np.asarray(predicted, np.int64)
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)


def compute_precision_recall_f1(
    correct_count: ArrayLike, predicted_count: ArrayLike, gold_count: ArrayLike
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return precision, recall and F1 from counts. A score with a zero denominator is 0."""
    true_positives = np.asarray(correct_count, np.float64)
    return (
        true_positives / np.maximum(predicted_count, 1),
        true_positives / np.maximum(gold_count, 1),
        2 * true_positives / np.maximum(np.add(predicted_count, gold_count), 1),
    )


def compute_macro_f1(gold: ArrayLike, predicted: ArrayLike, class_count: int) -> float:
    """Return the mean F1 of the classes that occur in `gold` or `predicted`, like scikit-learn."""
    confusion = compute_confusion_matrix(gold, predicted, class_count)
    predicted_counts, gold_counts = confusion.sum(axis=0), confusion.sum(axis=1)
    _, _, f1 = compute_precision_recall_f1(confusion.diagonal(), predicted_counts, gold_counts)
    return float(f1.sum() / max(int(np.count_nonzero(predicted_counts + gold_counts)), 1))


def compute_calibration_error(
    confidence: ArrayLike, correct: ArrayLike, bin_count: int = 15
) -> float:
    """Return the expected calibration error over equal-width bins (Guo et al. 2017, eq. 3)."""
    confidences = np.asarray(confidence, np.float64)
    bin_indices = np.clip(np.ceil(confidences * bin_count).astype(np.int64) - 1, 0, bin_count - 1)
    gaps = np.bincount(bin_indices, weights=confidences - np.asarray(correct, np.float64))
    return float(np.abs(gaps).sum() / max(len(confidences), 1))


def softmax(logits: ArrayLike, temperature: float = 1.0) -> FloatArray:
    """Return the softmax of `logits / temperature` over the last axis."""
    scaled = np.asarray(logits, np.float64) / temperature
    exponentials = np.exp(scaled - scaled.max(axis=-1, keepdims=True))
    probabilities: FloatArray = exponentials / exponentials.sum(axis=-1, keepdims=True)
    return probabilities


def fit_temperature(logits: ArrayLike, gold: ArrayLike) -> float:
    """Return the softmax temperature that maximizes the likelihood of `gold`.

    As in Platt scaling, each of the n labels is smoothed to (n + 1) / (n + 2). Otherwise a small
    validation set without errors would drive the temperature to 0, and every confidence to 1.
    """
    scores = np.asarray(logits, np.float64)
    if not scores.size:
        return 1.0
    sample_count, class_count = scores.shape
    smoothed_labels = np.full(scores.shape, 1 / (sample_count + 2) / (class_count - 1))
    smoothed_labels[np.arange(sample_count), np.asarray(gold, np.int64)] = (sample_count + 1) / (
        sample_count + 2
    )
    low, high = _TEMPERATURE_RANGE
    for _ in range(40):  # The loss is convex in 1 / temperature, so its slope changes sign once.
        middle = (low * high) ** 0.5
        is_overconfident = ((softmax(scores, middle) - smoothed_labels) * scores).sum() > 0
        low, high = (middle, high) if is_overconfident else (low, middle)
    return float(middle)


def compute_bootstrap_interval(
    statistic: Callable[[IntArray], float], groups: ArrayLike, *, samples: int = 1000, seed: int = 0
) -> Interval:
    """Return the 95% percentile interval of `statistic` under a cluster bootstrap.

    Args:
        statistic: Computes the value from the row indices of one resample.
        groups: Each row's cluster, such as its sentence. Pass `np.arange(n)` for independent rows.
        samples: The number of resamples.
        seed: The seed of the random generator.
    """
    group_ids, group_indices = np.unique(np.asarray(groups), return_inverse=True)
    row_indices = np.arange(len(group_indices))
    generator = np.random.default_rng(seed)
    values = []
    for _ in range(samples):
        draw_counts = np.bincount(
            generator.integers(len(group_ids), size=len(group_ids)), minlength=len(group_ids)
        )
        values.append(statistic(np.repeat(row_indices, draw_counts[group_indices])))
    low, high = np.percentile(values, [2.5, 97.5])
    return Interval(float(low), float(high))
