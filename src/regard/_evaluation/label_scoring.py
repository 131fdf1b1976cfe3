"""Scoring target classification, document classification and target detection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._core import metrics
from regard._core.errors import InputError
from regard._core.metrics import FloatArray, IntArray
from regard._core.types import MAX_TARGETS, SENTIMENTS, TEXT_LABELS, Example, Extraction
from regard._evaluation.scores import Baseline, Coverage, DetectionScores, Evaluation, Scores
from regard._inference.model import Model
from regard._io.corpora.labels import count_labels
from regard._text.matching import get_sentence_key

_CONFIDENCE_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class _Prediction(NamedTuple):
    """The predicted probabilities and the gold class index of one labelled item."""

    example: Example
    gold: int
    probabilities: list[float]


def score_classification(model: Model, examples: Sequence[Example]) -> Evaluation:
    """Score the labels that `model` predicts for the gold spans of `examples`.

    The examples must use the model's label names.
    """
    labelled_count = count_labels(examples).total()
    unlabelled_count = sum(len(example.annotations) for example in examples) - labelled_count
    return _build_evaluation(
        list(_predict_annotations(model, examples)), model.labels, labelled_count, unlabelled_count
    )


def score_texts(examples: Sequence[Example], extractions: Sequence[Extraction]) -> Evaluation:
    """Score document-level labels. "mixed" is a class only if `examples` use it."""
    labels = TEXT_LABELS if any(example.label == "mixed" for example in examples) else SENTIMENTS
    predictions = [
        _Prediction(
            example,
            labels.index(example.label),
            [extraction.probabilities[label] for label in labels],
        )
        for example, extraction in zip(examples, extractions, strict=True)
        if example.label and extraction.label
    ]
    labelled_count = sum(example.label is not None for example in examples)
    return replace(
        _build_evaluation(predictions, labels, labelled_count, len(examples) - labelled_count),
        unit="texts",
    )


def _build_evaluation(
    predictions: Sequence[_Prediction],
    labels: Sequence[str],
    labelled_count: int,
    unlabelled_count: int,
) -> Evaluation:
    if not predictions:
        raise InputError(
            "There is nothing to score. Give texts in the model's language, with a label or with "
            f"1 to {MAX_TARGETS:,} labelled targets."
        )
    ids_by_key: dict[str, int] = {}
    keys = (get_sentence_key(prediction.example.text) for prediction in predictions)
    sentence_ids = np.array([ids_by_key.setdefault(key, len(ids_by_key)) for key in keys])
    gold = np.array([prediction.gold for prediction in predictions])
    probabilities = np.array([prediction.probabilities for prediction in predictions])
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    class_count = len(labels)
    counts = metrics.compute_confusion_matrix(gold, predicted, class_count)
    return Evaluation(
        file="",
        accuracy=metrics.compute_accuracy(gold, predicted),
        macro_f1=metrics.compute_macro_f1(gold, predicted, class_count),
        accuracy_interval=metrics.compute_bootstrap_interval(
            lambda rows: metrics.compute_accuracy(gold[rows], predicted[rows]), sentence_ids
        ),
        macro_f1_interval=metrics.compute_bootstrap_interval(
            lambda rows: metrics.compute_macro_f1(gold[rows], predicted[rows], class_count),
            sentence_ids,
        ),
        scored=len(predictions),
        unlabelled=unlabelled_count,
        skipped=labelled_count - len(predictions),
        majority=_compute_majority_baseline(gold, labels),
        classes={
            label: compute_scores(
                counts[index, index], int(counts[:, index].sum()), int(counts[index].sum())
            )
            for index, label in enumerate(labels)
        },
        confusion={
            label: dict(zip(labels, row, strict=True))
            for label, row in zip(labels, counts.tolist(), strict=True)
        },
        calibration_error=metrics.compute_calibration_error(confidence, gold == predicted),
        coverage=[
            _compute_coverage(threshold, confidence, gold == predicted)
            for threshold in _CONFIDENCE_THRESHOLDS
        ],
        finding=None,
    )


def compute_scores(correct_count: int, predicted_count: int, gold_count: int) -> Scores:
    """Return precision, recall, F1 and support from the three counts."""
    precision, recall, f1 = metrics.compute_precision_recall_f1(
        correct_count, predicted_count, gold_count
    )
    return Scores(float(precision), float(recall), float(f1), int(gold_count))


def predict_log_probabilities(
    model: Model, examples: Sequence[Example]
) -> tuple[FloatArray, IntArray]:
    """Return the log-probabilities and the gold class index of each labelled mention."""
    predictions = list(_predict_annotations(model, examples))
    probabilities = np.maximum([prediction.probabilities for prediction in predictions], 1e-30)
    return np.log(probabilities), np.array(
        [prediction.gold for prediction in predictions], dtype=np.int64
    )


def _predict_annotations(model: Model, examples: Sequence[Example]) -> Iterator[_Prediction]:
    gold_annotations = [
        [annotation for annotation in example.annotations if annotation.label is not None]
        for example in examples
    ]
    results = model.predict_many(
        [example.text for example in examples],
        [
            [(annotation.start, annotation.end) for annotation in annotations]
            for annotations in gold_annotations
        ],
    )
    for example, annotations, mentions in zip(examples, gold_annotations, results, strict=True):
        for annotation, mention in zip(annotations, mentions, strict=True):
            if mention.status == "ok":
                gold_index = model.labels.index(annotation.label)
                yield _Prediction(example, gold_index, list(mention.probabilities.values()))


def _compute_majority_baseline(gold: IntArray, labels: Sequence[str]) -> Baseline:
    majority_index = int(np.bincount(gold).argmax())
    predicted = np.full_like(gold, majority_index)
    return Baseline(
        labels[majority_index],
        metrics.compute_accuracy(gold, predicted),
        metrics.compute_macro_f1(gold, predicted, len(labels)),
    )


def _compute_coverage(
    min_confidence: float, confidence: FloatArray, correct: NDArray[np.bool_]
) -> Coverage:
    is_covered = confidence >= min_confidence
    return Coverage(
        min_confidence,
        float(is_covered.mean()),
        float(correct[is_covered].mean()) if is_covered.any() else None,
    )


def score_detection(
    model: Model, examples: Sequence[Example], ignored_label: str | None = None
) -> DetectionScores:
    """Return exact-span scores, micro-averaged over `examples`, including those without targets.

    As is usual in end-to-end work on SemEval-14, a "conflict" target counts for detection. For
    detection with classification it is excluded, and so is a prediction with exactly its span.

    Args:
        model: A model that detects targets.
        examples: Examples in which every target is annotated.
        ignored_label: Predictions with this label are excluded, for a corpus that rarely uses it.
    """
    gold_count = unlabelled_count = predicted_count = detected_count = detected_unlabelled_count = (
        correct_count
    ) = 0
    results = model.predict_many([example.text for example in examples])
    for example, mentions in zip(examples, results, strict=True):
        gold = {
            (annotation.start, annotation.end): annotation.label
            for annotation in example.annotations
        }
        predicted = {
            (mention.start, mention.end): mention.label
            for mention in mentions
            if mention.label not in (None, ignored_label)
        }
        detected_spans = [span for span in gold if span in predicted]
        gold_count += len(gold)
        unlabelled_count += sum(label is None for label in gold.values())
        predicted_count += len(predicted)
        detected_count += len(detected_spans)
        detected_unlabelled_count += sum(gold[span] is None for span in detected_spans)
        correct_count += sum(gold[span] == predicted[span] for span in detected_spans)
    return DetectionScores(
        texts=len(examples),
        found=compute_scores(detected_count, predicted_count, gold_count),
        found_and_judged=compute_scores(
            correct_count,
            predicted_count - detected_unlabelled_count,
            gold_count - unlabelled_count,
        ),
    )
