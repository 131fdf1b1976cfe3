"""Training a pruned pretrained encoder with all of Regard's heads, and continuing that training."""

import hashlib
import random
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_model, save_model

from recipe.config import ContinuedTraining, Recipe
from recipe.data import Datasets
from recipe.mix import Mix
from recipe.pruning import prune_network
from recipe.speedups import apply_cpu_speedups
from recipe.topic_files import write_topic_files
from regard._core.files import atomic_write
from regard._core.types import SENTIMENTS, format_for_fingerprint
from regard._inference.topics import TopicEncoder
from regard._networks.base import BuildInputs, TrainingSettings
from regard._networks.transformer import Encoder, load_encoder
from regard._papers.networks.registry import get_network_architectures
from regard._training.checkpoint import Checkpoint
from regard._training.forward import predict_items
from regard._training.items import TopicVectors, TrainingItem
from regard._training.loop import TrainingHistory, fit_network
from regard._training.trainable import TrainableModel, load_for_training

_PRUNING_SAMPLE_SIZE = 40
"""The number of texts from each corpus whose activations select the units to prune."""
_VALIDATION_SAMPLE_SIZE = 60
"""The number of texts from each validation split with a role that are scored after each epoch."""


def create_pruned_model(recipe: Recipe, datasets: Datasets, work_directory: Path) -> TrainableModel:
    """Return the pretrained encoder, pruned to the recipe's shape, with untrained heads."""
    topics_directory = work_directory / "topics"
    write_topic_files(recipe.topic_encoder, topics_directory)
    topic_width = TopicEncoder(topics_directory).embed_texts(["a"]).shape[1]
    encoder, tokenizer = load_encoder(recipe.encoder)
    architecture = replace(get_network_architectures()["regard"], settings=recipe.settings)
    torch.manual_seed(recipe.seed)
    full_inputs = BuildInputs(len(SENTIMENTS), encoder=encoder, topic_width=topic_width)
    pruned_config = replace(encoder.config, layers=recipe.layers, inner=recipe.inner)
    inputs = replace(full_inputs, encoder=Encoder(pruned_config))
    full_network = architecture.build(architecture.config, full_inputs)
    network = architecture.build(architecture.config, inputs)
    model = TrainableModel(
        architecture, inputs, network, tokenizer, recipe.encoder, topics_directory
    )
    # Checkpoints omit frozen weights, and pruning may retain other units on other hardware.
    path = work_directory / f"pruned-{_hash_initial_settings(recipe)[:16]}.safetensors"
    if path.exists():
        load_model(network, path)
        return model
    mix, rng = create_mix(model, recipe.seed), random.Random(recipe.seed)
    items: list[TrainingItem] = []
    for dataset in datasets.values():
        if dataset.train and dataset.corpus.passes and not dataset.corpus.first_epoch:
            examples = rng.choices(dataset.train, k=_PRUNING_SAMPLE_SIZE)
            items += mix.create_items(dataset.corpus, examples)
    prune_network(full_network, network, items)
    with atomic_write(path) as temporary_path:
        save_model(network, str(temporary_path))
    return model


def train_model(
    recipe: Recipe, datasets: Datasets, work_directory: Path
) -> tuple[TrainableModel, TrainingHistory]:
    """Train a new model. A matching checkpoint in `work_directory` is resumed."""
    model = create_pruned_model(recipe, datasets, work_directory)
    checkpoint = Checkpoint(work_directory / "initial.checkpoint", _hash_initial_settings(recipe))
    return model, _fit_model(model, datasets, recipe.settings, recipe.seed, checkpoint)


def continue_training(
    stage: ContinuedTraining, datasets: Datasets, start_directory: Path, work_directory: Path
) -> tuple[TrainableModel, TrainingHistory]:
    """Train the model in `start_directory` further, and average it with its starting weights."""
    model, manifest = load_for_training(start_directory)
    start_weights = {name: tensor.clone() for name, tensor in model.network.state_dict().items()}
    datasets = {
        name: replace(
            dataset,
            corpus=replace(dataset.corpus, passes=dataset.corpus.continued_passes, first_epoch=0),
        )
        for name, dataset in datasets.items()
    }
    passes = {name: dataset.corpus.passes for name, dataset in datasets.items()}
    fingerprint = _hash_values(manifest.files["encoder.onnx"], stage.seed, stage.settings, passes)
    checkpoint = Checkpoint(work_directory / "continued.checkpoint", fingerprint)
    history = _fit_model(model, datasets, stage.settings, stage.seed, checkpoint)
    for name, tensor in model.network.state_dict().items():
        tensor.lerp_(start_weights[name], stage.start_share)
    return model, history


def create_mix(model: TrainableModel, seed: int) -> Mix:
    assert model.topics_directory is not None
    return Mix(seed, model.tokenizer, TopicVectors(TopicEncoder(model.topics_directory)))


def _fit_model(
    model: TrainableModel,
    datasets: Datasets,
    settings: TrainingSettings,
    seed: int,
    checkpoint: Checkpoint,
) -> TrainingHistory:
    assert model.build_inputs.encoder is not None
    torch.manual_seed(seed)
    apply_cpu_speedups(model.network, model.build_inputs.encoder.config.dropout)
    mix = create_mix(model, seed)
    validation_items: list[TrainingItem] = []
    for dataset in datasets.values():
        if dataset.corpus.role:
            step = len(dataset.dev) // _VALIDATION_SAMPLE_SIZE + 1
            validation_items += mix.create_items(dataset.corpus, dataset.dev[::step])
    return fit_network(
        model.network,
        lambda epoch: mix.create_epoch_items(datasets, epoch, settings.epochs),
        lambda network: predict_items(network, validation_items).compute_score(),
        settings,
        seed=seed,
        checkpoint=checkpoint,
        # The learning rate decays to zero, and the sample is too small to rank the late epochs.
        keep_last=True,
    )


def _hash_initial_settings(recipe: Recipe) -> str:
    return _hash_values(recipe.encoder, recipe.layers, recipe.inner, recipe.seed, recipe.settings)


def _hash_values(*values: object) -> str:
    return hashlib.sha256(format_for_fingerprint(list(values)).encode()).hexdigest()
