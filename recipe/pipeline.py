"""The stages that build a shipped model: train, export, calibrate, score and write the card."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from recipe.card import render_card
from recipe.config import Recipe
from recipe.data import Datasets
from recipe.export import Export, calibrate_export, copy_model
from recipe.measure import measure_english, measure_multilingual
from recipe.training import continue_training, train_model
from recipe.vocabulary import prune_vocabulary
from regard import __version__, load
from regard._core.errors import InputError
from regard._core.types import serialize
from regard._inference.model_store import read_manifest
from regard._training.trainable import TrainableModel


def build_initial_model(
    recipe: Recipe, datasets: Datasets, work_directory: Path, output_directory: Path
) -> None:
    model, history = train_model(recipe, datasets, work_directory)
    training = {
        "regard_version": __version__,
        "started_from": recipe.encoder,
        "seed": recipe.seed,
        "settings": serialize(recipe.settings),
        "history": asdict(history),
        "corpora": _count_texts(datasets),
    }
    release_model(model, recipe, datasets, training, work_directory, output_directory)


def build_continued_model(
    recipe: Recipe,
    datasets: Datasets,
    start_directory: Path,
    work_directory: Path,
    output_directory: Path,
) -> None:
    """Run the recipe's second stage on the output of `build_initial_model`."""
    training = read_manifest(start_directory).training
    if recipe.continued is None:
        raise InputError("The config has no [continued] table.")
    if "continued" in training:
        raise InputError(
            f"The model in {start_directory} has had continued training already. "
            "Start from the output of `python -m recipe model`."
        )
    model, history = continue_training(recipe.continued, datasets, start_directory, work_directory)
    stage = {
        "seed": recipe.continued.seed,
        "start_share": recipe.continued.start_share,
        "settings": serialize(recipe.continued.settings),
        "history": asdict(history),
        "corpora": _count_texts(datasets),
    }
    training = training | {"continued": stage}
    release_model(model, recipe, datasets, training, work_directory, output_directory)


def release_model(
    model: TrainableModel,
    recipe: Recipe,
    datasets: Datasets,
    training: dict[str, Any],
    work_directory: Path,
    output_directory: Path,
) -> None:
    """Export `model`, calibrate it on validation data, and only then score it on test data."""
    pruned_model = model
    if recipe.vocabulary_size:
        texts = (example.text for dataset in datasets.values() for example in dataset.train)
        pruned_model = prune_vocabulary(model, texts, recipe.letters, recipe.vocabulary_size)
    export = Export(pruned_model, recipe, work_directory / "int8")
    calibrate_export(export, datasets)
    # The reference has the whole vocabulary, or fp32 weights. The card compares the two.
    reference = Export(model, recipe, work_directory / "reference", int8=recipe.is_multilingual)
    measure = measure_multilingual if recipe.is_multilingual else measure_english
    tests = measure(export.load_model(), reference.load_model(export.manifest), datasets)
    manifest = replace(export.manifest, training=training | {"tests": tests})
    export.write_model(output_directory, manifest, render_card(recipe, manifest))


def update_card(recipe: Recipe, datasets: Datasets, model_directory: Path) -> None:
    """Score a released model again. The reference's scores need the checkpoint, and are kept."""
    manifest = read_manifest(model_directory)
    measure = measure_multilingual if recipe.is_multilingual else measure_english
    tests = measure(load(model_directory), None, datasets)
    previous_rows = manifest.training["tests"]["targets"]
    tests["targets"] = {
        name: previous_rows.get(name, {}) | row for name, row in tests["targets"].items()
    }
    manifest = replace(manifest, training=manifest.training | {"tests": tests})
    copy_model(model_directory, model_directory, manifest, render_card(recipe, manifest))


def _count_texts(datasets: Datasets) -> dict[str, Any]:
    return {
        name: {"texts": len(dataset.train), "removed": dict(dataset.removed)}
        for name, dataset in datasets.items()
    }
