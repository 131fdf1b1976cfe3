"""The scores on the model cards. No earlier stage reads a test split's labels."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from recipe.config import RECIPE_DIRECTORY
from recipe.data import Datasets
from recipe.scores import (
    extract_opinions,
    predict_topics,
    score_complaints,
    score_nhs_topics,
    score_text_labels,
)
from regard import Extraction, Model
from regard._core.console import log
from regard._core.types import Example
from regard._evaluation.evaluator import score_model
from regard._evaluation.label_scoring import score_detection
from regard._evaluation.opinion_scoring import score_opinions

_OPINION_CORPORA = ("ASTE 14res", "ASTE 14lap")
"""Only their opinions are scored, since their targets are Restaurant's and Laptop's."""
_POOL = "Our labels for the pool"
_VALIDATION = "Our validation texts"


def measure_english(model: Model, fp32_model: Model | None, datasets: Datasets) -> dict[str, Any]:
    """Score `model`. `fp32_model` is the same network before quantization."""
    targets = {}
    for name, dataset in datasets.items():
        if dataset.test and dataset.corpus.reader == "corpus" and name not in _OPINION_CORPORA:
            targets[name] = _score_targets(model, dataset.test)
            if fp32_model and dataset.corpus.role:
                fp32_scores = _score_targets(fp32_model, _skip_detection(dataset.test))
                targets[name]["fp32_accuracy"] = fp32_scores["accuracy"]
            log.info("%s: %.1f", name, 100 * targets[name]["accuracy"])
    splits = {name: datasets[name].test for name in (*_OPINION_CORPORA, "Complaints", "DynaSent")}
    splits["NHS"] = [example for example in datasets["NHS"].test if example.label]
    splits[_VALIDATION] = datasets["Our labels"].dev
    results = {name: extract_opinions(model, examples) for name, examples in splits.items()}
    topic_pairs = predict_topics(model, splits[_VALIDATION], use_custom_topics=False)
    scores = {
        "targets": targets,
        "opinions": {
            name: get_opinion_scores(splits[name], results[name])
            for name in (_VALIDATION, *_OPINION_CORPORA)
        },
        "complaints": {
            name: score_complaints(splits[name], results[name])
            for name in ("Complaints", _VALIDATION)
        },
        "texts": {
            name: score_text_labels(splits[name], results[name]) for name in ("NHS", "DynaSent")
        },
        "nhs_refused": _compute_refused_share(results["NHS"]),
        "nhs_topics": score_nhs_topics(model, datasets["NHS"].test),
        "general_topics": fmean(expected == predicted for expected, predicted in topic_pairs),
        "hard_cases": score_hard_cases(model),
        "pool": _score_pool_kinds(model, datasets[_POOL].dev),
    }
    return _round_floats(scores)


def measure_multilingual(
    model: Model, unpruned_model: Model | None, datasets: Datasets
) -> dict[str, Any]:
    """Score `model`. `unpruned_model` is the same network with the encoder's whole vocabulary."""
    scores: dict[str, dict[str, Any]] = {"targets": {}, "texts": {}, "ours": {}}
    for name, dataset in datasets.items():
        if not dataset.test:
            continue
        if dataset.corpus.reader == "corpus":
            examples = _skip_detection(dataset.test)
            row = scores["targets"][name] = _score_targets(model, examples)
            detection = score_detection(model, dataset.test, ignored_label="neutral")
            row["found_and_judged_f1"] = detection.found_and_judged.f1
            if unpruned_model:
                row["uncut_accuracy"] = _score_targets(unpruned_model, examples)["accuracy"]
        elif dataset.corpus.reader == "ours":
            for language, examples in sorted(_group_by_location_prefix(dataset.test).items()):
                results = extract_opinions(model, examples)
                scores["ours"][language] = get_opinion_scores(examples, results) | {
                    "texts": len(examples),
                    "complaints": score_complaints(examples, results)["mean"],
                }
        else:
            examples = [example for example in dataset.test if example.label]
            results = extract_opinions(model, examples)
            scores["texts"][name] = score_text_labels(examples, results) | {
                "refused": _compute_refused_share(results)
            }
    return _round_floats(scores)


def measure_validation(model: Model, datasets: Datasets) -> dict[str, Any]:
    """Score `model` on the validation splits with a role, to compare it with other candidates."""
    scores: dict[str, Any] = {"accuracy": {}, "complaints": {}, "triplets_overlapping": {}}
    for name, dataset in datasets.items():
        if dataset.corpus.role:
            target_scores = _score_targets(model, _skip_detection(dataset.dev))
            scores["accuracy"][name] = target_scores["accuracy"]
        if dataset.corpus.role == "opinions":
            results = extract_opinions(model, dataset.dev)
            scores["complaints"][name] = score_complaints(dataset.dev, results)
            opinion_scores = get_opinion_scores(dataset.dev, results)
            scores["triplets_overlapping"][name] = opinion_scores["triplets_overlapping"]
    scores["mean_accuracy"] = fmean(scores["accuracy"].values())
    if _POOL in datasets:
        rows = _score_pool_kinds(model, datasets[_POOL].dev)
        scores["pool_accuracy"] = {kind: row["accuracy"] for kind, row in rows.items()}
    return _round_floats(scores)


def get_opinion_scores(
    examples: Sequence[Example], results: Sequence[Extraction]
) -> dict[str, Any]:
    """Return the fields of `score_opinions`, with only the F1 of each precision and recall."""
    fields = asdict(score_opinions(examples, results))
    return {
        name: value["f1"] if isinstance(value, dict) else value for name, value in fields.items()
    }


def _score_targets(model: Model, examples: list[Example]) -> dict[str, Any]:
    result = score_model(model, [replace(example, opinions=(), label=None) for example in examples])
    row: dict[str, Any] = {
        "mentions": result.scored,
        "accuracy": result.accuracy,
        "macro_f1": result.macro_f1,
        "calibration_error": result.calibration_error,
        "coverage": {
            level.min_confidence: [level.coverage, level.accuracy] for level in result.coverage
        },
    }
    if result.finding:
        row["found_f1"] = result.finding.found.f1
        row["found_and_judged_f1"] = result.finding.found_and_judged.f1
    return row


def _score_pool_kinds(model: Model, examples: Sequence[Example]) -> dict[str, Any]:
    """Score the given targets of the headlines, the comparisons and the other pool texts."""
    remaining = _group_by_location_prefix(_skip_detection(examples))
    groups = {kind: remaining.pop(kind) for kind in ("headline", "comparison")}
    groups["other"] = [example for group in remaining.values() for example in group]
    return {
        kind: {"texts": len(group)} | _score_targets(model, group) for kind, group in groups.items()
    }


def score_hard_cases(model: Model) -> dict[str, int]:
    path, is_correct = RECIPE_DIRECTORY.parent / "tests/hard_cases.jsonl", []
    for row in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        targets = [target for target in row["expected"] if target.get("label")]
        mentions = model.predict(
            row["text"], [(target["start"], target["end"]) for target in targets]
        )
        is_correct += [
            target["label"] == mention.label
            for target, mention in zip(targets, mentions, strict=True)
        ]
    return {"correct": sum(is_correct), "labels": len(is_correct)}


def _skip_detection(examples: Sequence[Example]) -> list[Example]:
    """Mark `examples` as incompletely annotated, so that only their given targets are scored."""
    return [replace(example, complete=False) for example in examples]


def _group_by_location_prefix(examples: Sequence[Example]) -> dict[str, list[Example]]:
    """Group our examples by the language or kind that `read_label_files` puts first."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.location.partition("/")[0]].append(example)
    return groups


def _compute_refused_share(results: Sequence[Extraction]) -> float:
    return fmean(result.status == "unsupported_language" for result in results)


def _round_floats(scores: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(scores), parse_float=lambda text: round(float(text), 6)))
