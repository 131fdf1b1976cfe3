"""Exporting trained weights, and calibrating temperatures and thresholds on validation data."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from recipe.config import Recipe
from recipe.data import Datasets
from recipe.scores import extract_opinions, predict_topics, score_complaints
from regard import Model, load
from regard._core.console import log
from regard._core.metrics import fit_temperature
from regard._core.types import OTHER_TOPIC, SENTIMENTS, TEXT_LABELS, Example
from regard._evaluation.label_scoring import predict_log_probabilities, score_detection
from regard._evaluation.opinion_scoring import score_opinions
from regard._inference.model_store import BUNDLED_DIRECTORY, Manifest, read_manifest, save_model
from regard._inference.topics import TOPIC_FILES
from regard._training.trainable import TrainableModel, build_manifest, write_model_files

_INITIAL_OPINION_SETTINGS = {
    "phrase": 0.5,
    "link": 0.0,
    "text_temperature": 1.0,
    "general": 0.0,
    "given": 0.0,
}
_OTHER_TOPIC_SHARE = 0.02
"""The intended share of opinions that match no general topic and get `OTHER_TOPIC`."""


def copy_model(source: Path, destination: Path, manifest: Manifest, card: str) -> None:
    """Write the model files of `source` to `destination`, with `manifest` and `card`."""

    def copy_files(staging_directory: Path) -> None:
        for name in read_manifest(source).files:
            shutil.copyfile(source / name, staging_directory / name)

    save_model(destination, manifest, copy_files, card)


class Export:
    """A network's ONNX files, which can be loaded with any manifest."""

    def __init__(
        self,
        trained_model: TrainableModel,
        recipe: Recipe,
        work_directory: Path,
        *,
        int8: bool = True,
    ) -> None:
        manifest = build_manifest(trained_model, SENTIMENTS)
        config = manifest.config | {"threshold": 0.5, "opinions": _INITIAL_OPINION_SETTINGS}
        language = recipe.languages[0] if len(recipe.languages) == 1 else None
        if recipe.is_multilingual:
            # Its package depends on Regard, which already ships the same topic encoder.
            checksums = read_manifest(BUNDLED_DIRECTORY).files
            borrowed = {name: checksums[name] for name in TOPIC_FILES}
            config |= {"languages": recipe.languages, "borrowed": borrowed}
            trained_model = replace(trained_model, topics_directory=None)
        self.manifest = replace(manifest, finds_targets=True, language=language, config=config)
        self._file_directory = work_directory / "export"
        self._trial_directory = work_directory / "trial"
        write_graphs = partial(write_model_files, trained_model, int8=int8)
        save_model(self._file_directory, self.manifest, write_graphs, card="")

    def write_model(self, output_directory: Path, manifest: Manifest, card: str = "") -> None:
        copy_model(self._file_directory, output_directory, manifest, card)

    def load_model(self, manifest: Manifest | None = None) -> Model:
        self.write_model(self._trial_directory, manifest or self.manifest)
        return load(self._trial_directory)

    def set_setting(self, name: str, value: float) -> None:
        self.manifest = self._replace_setting(name, value)
        log.info("Set %s = %s", name, value)

    def tune_setting(
        self, name: str, values: Iterable[float], compute_score: Callable[[Model], float]
    ) -> None:
        """Set `name` to the element of `values` with the highest score."""
        scores = {
            value: compute_score(self.load_model(self._replace_setting(name, value)))
            for value in values
        }
        log.info("%s: %s", name, {value: round(100 * score, 1) for value, score in scores.items()})
        self.set_setting(name, max(scores, key=scores.__getitem__))

    def _replace_setting(self, name: str, value: float) -> Manifest:
        config, changes = self.manifest.config, dict[str, Any]({name: value})
        if name in _INITIAL_OPINION_SETTINGS:
            changes = {"opinions": config["opinions"] | changes}
        return replace(self.manifest, config=config | changes)


def calibrate_export(export: Export, datasets: Datasets) -> None:
    """Set every temperature and threshold, from validation splits alone."""
    label_examples, opinion_examples, detection_splits, link_splits = [], [], [], []
    for dataset in datasets.values():
        corpus = dataset.corpus
        if corpus.role:
            label_examples += dataset.dev
        if corpus.role == "opinions":
            opinion_examples += dataset.dev
        if corpus.tag_weight >= 1 and dataset.dev:
            detection_splits.append(dataset.dev)
        if corpus.opinions and corpus.opinions.links > 1:
            link_splits.append(dataset.dev)

    temperature = fit_temperature(*predict_log_probabilities(export.load_model(), label_examples))
    export.manifest = replace(export.manifest, temperature=round(temperature, 3))
    tune = export.tune_setting
    tune("threshold", (0.35, 0.45, 0.55, 0.65), partial(_score_detection, detection_splits))
    tune("phrase", (0.4, 0.5, 0.6, 0.7), partial(_score_phrases, opinion_examples))
    tune("link", (-0.8, -0.3, 0.2), partial(_score_links, [opinion_examples, *link_splits]))
    text_temperature = _fit_text_temperature(opinion_examples, export.load_model())
    export.set_setting("text_temperature", round(text_temperature, 3))
    tune("general", (0.4, 0.45, 0.5, 0.55), partial(_score_other_share, opinion_examples[::2]))
    tune("given", (0.25, 0.3, 0.35, 0.4), partial(_score_custom_topics, opinion_examples))


def _fit_text_temperature(examples: list[Example], model: Model) -> float:
    probabilities, labels = [], []
    for example, result in zip(examples, extract_opinions(model, examples), strict=True):
        if result.label:
            probabilities.append(list(result.probabilities.values()))
            labels.append(TEXT_LABELS.index(example.label or ""))
    return fit_temperature(np.log(probabilities), labels)


def _score_detection(splits: list[list[Example]], model: Model) -> float:
    return fmean(score_detection(model, examples).found_and_judged.f1 for examples in splits)


def _score_phrases(examples: list[Example], model: Model) -> float:
    results = extract_opinions(model, examples)
    phrases = score_opinions(examples, results).phrases_overlapping
    return fmean([phrases.f1 if phrases else 0.0, score_complaints(examples, results)["mean"]])


def _score_links(splits: list[list[Example]], model: Model) -> float:
    scores = (score_opinions(split, extract_opinions(model, split)).links for split in splits)
    return fmean(score.f1 if score else 0.0 for score in scores)


def _score_other_share(examples: list[Example], model: Model) -> float:
    results = extract_opinions(model, examples)
    topics = [opinion.topic for result in results for opinion in result.opinions]
    return -abs(topics.count(OTHER_TOPIC) / max(1, len(topics)) - _OTHER_TOPIC_SHARE)


def _score_custom_topics(examples: list[Example], model: Model) -> float:
    """Return accuracy, weighted as if four in five opinions had one of the user's topics."""
    is_correct: dict[bool, list[bool]] = {True: [], False: []}
    for expected, predicted in predict_topics(model, examples, use_custom_topics=True):
        is_correct[expected != OTHER_TOPIC].append(predicted == expected)
    return 0.8 * fmean(is_correct[True] or [0]) + 0.2 * fmean(is_correct[False] or [0])
