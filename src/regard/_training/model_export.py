"""The last step of training: validate the exported files, calibrate them and save the model."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from regard._core import metrics
from regard._core.errors import InputError
from regard._core.types import Example
from regard._evaluation.evaluator import extract_examples
from regard._evaluation.label_scoring import predict_log_probabilities
from regard._evaluation.opinion_scoring import score_opinions
from regard._inference.model import Model, load
from regard._inference.model_store import Manifest, read_manifest, save_model
from regard._inference.routing import disable_language_check
from regard._io.corpora.labels import add_phrases_as_targets, count_labels, map_to_model_labels
from regard._training.dataset import TrainingDataset
from regard._version import __version__


def export_model(
    manifest: Manifest,
    write_files: Callable[[Path], None],
    data: TrainingDataset,
    directory: Path,
    *,
    seed: int,
    base_directory: Path | None,
    threads: int | None,
) -> None:
    """Score the exported model on `data.dev`, fit its temperature and save it in `directory`.

    `base_directory` is the model that was fine-tuned, if any. Its scores are recorded for
    comparison.
    """
    with tempfile.TemporaryDirectory(prefix="regard-") as temporary_directory:
        staging_directory = Path(temporary_directory) / "model"
        save_model(staging_directory, manifest, write_files, card="")
        base_model, model = (
            None
            if base_directory is None
            else disable_language_check(load(base_directory, threads=threads)),
            disable_language_check(load(staging_directory, threads=threads)),
        )
        dev_examples = add_phrases_as_targets(data.dev)
        logits, gold = predict_log_probabilities(model, dev_examples)
        validation: dict[str, Any] = {"mentions": len(gold)}
        if len(gold):
            majority_labels = np.full_like(gold, np.bincount(gold).argmax())
            validation |= {
                "majority": _score_labels(gold, majority_labels, len(data.labels)),
                "before": base_model and _score_base_model(base_model, dev_examples),
                "after": _score_labels(gold, logits.argmax(1), len(data.labels)),
            }
            temperature = manifest.temperature * metrics.fit_temperature(logits, gold)
        else:
            temperature = (
                read_manifest(base_directory) if base_directory else manifest
            ).temperature
        if after := _score_opinion_heads(model, data.dev):
            before = _score_opinion_heads(base_model, data.dev) if base_model else {}
            validation["opinions"] = {
                name: [before.get(name), score] for name, score in after.items()
            }
        training = {
            "regard_version": __version__,
            "files": data.files,
            "mentions": dict(sorted(count_labels(add_phrases_as_targets(data.train)).items())),
            "seed": seed,
            "validation": validation,
        }
        manifest = replace(manifest, temperature=temperature, training=manifest.training | training)

        def copy_files(destination: Path) -> None:
            for name in read_manifest(staging_directory).files:
                shutil.copyfile(staging_directory / name, destination / name)

        save_model(directory, manifest, copy_files, _format_model_card(manifest))


def _score_base_model(model: Model, examples: Sequence[Example]) -> dict[str, float] | None:
    """Return the scores of `model`, or None if the labels of `examples` cannot be mapped to its
    own.
    """
    try:
        logits, gold = predict_log_probabilities(model, map_to_model_labels(model.labels, examples))
    except InputError:
        return None
    return _score_labels(gold, logits.argmax(1), len(model.labels))


def _score_opinion_heads(model: Model, examples: Sequence[Example]) -> dict[str, float]:
    """Score phrases and topics by recall, because a corpus need not annotate all of them."""
    examples = [example for example in examples if example.opinions or example.label]
    if not examples:
        return {}
    result = score_opinions(examples, extract_examples(model, examples))
    phrases, topics = result.phrases_overlapping, result.topics
    scores = {
        "phrases found": phrases.recall if phrases else None,
        "topics found": topics.recall if topics else None,
        "whole texts right": result.text_accuracy,
    }
    return {name: score for name, score in scores.items() if score is not None}


def _score_labels(gold: Any, predicted: Any, class_count: int) -> dict[str, float]:
    return {
        "accuracy": metrics.compute_accuracy(gold, predicted),
        "macro_f1": metrics.compute_macro_f1(gold, predicted, class_count),
    }


def _format_model_card(manifest: Manifest) -> str:
    training = manifest.training
    capabilities = (
        "It finds targets, or takes them." if manifest.finds_targets else "It needs targets."
    )
    capabilities += (
        " It gives phrases, topics and whole-text labels." if manifest.finds_opinions else ""
    )
    facts = {
        "Architecture": f"`{manifest.architecture}`",
        "Labels": ", ".join(map(_format_inline_code, manifest.labels)),
        "Started from": training.get("started_from"),
        "Training files": ", ".join(map(_format_inline_code, training["files"])),
        "Training mentions": ", ".join(
            f"{count:,} {_format_inline_code(label)}"
            for label, count in training["mentions"].items()
        )
        or None,
        "Seed": training["seed"],
        "Chosen epoch": training.get("best_epoch"),
        "Regard version": training["regard_version"],
    }
    lines = [
        "# A Regard model",
        "",
        f"It tells how a text regards each thing that it mentions. {capabilities}",
        "Load it with `regard.load(FOLDER)`, or give the folder to a command's `--model`.",
        "",
        *(f"- {name}: {value}" for name, value in facts.items() if value is not None),
        "",
        "## Validation",
        "",
        "```",
        format_validation_table(manifest),
        "```",
        "",
        "These sentences were not trained on, but they chose the epoch and set the confidence, so",
        "the scores are a little hopeful. For a fair figure, run `regard evaluate` on other data.",
        "",
        "The model carries the terms of its training data and of what it started from.",
        "`manifest.json` holds every setting.",
    ]
    return "\n".join(lines) + "\n"


def format_validation_table(manifest: Manifest) -> str:
    """Format the validation scores, including those before training for a fine-tuned model."""
    scores, lines = manifest.training["validation"], []
    row_names = {"majority": "commonest label", "before": "before training", "after": "this model"}
    if scores["mentions"]:
        heading = f"On {scores['mentions']:,} held-out mentions"
        lines.append(f"{heading:<32}accuracy  macro-F1")
        for key, name in row_names.items():
            if row := scores.get(key):
                lines.append(f"  {name:<30}{row['accuracy']:>8.1%}{row['macro_f1']:>10.1%}")
    if opinions := scores.get("opinions"):
        lines.append(f"{'On held-out opinions':<32}  before     after")
        for name, (before, after) in opinions.items():
            before_text = "-" if before is None else f"{before:.1%}"
            lines.append(f"  {name:<30}{before_text:>8}{after:>10.1%}")
    return "\n".join(lines) or "Nothing was held out."


def _format_inline_code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
