"""Training a network on a dataset, from scratch or by fine-tuning a saved model."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from regard._core.errors import InputError, Option
from regard._core.types import format_for_fingerprint, serialize
from regard._inference.model import load
from regard._inference.model_store import BUNDLED_DIRECTORY, Manifest, read_manifest
from regard._inference.routing import disable_language_check
from regard._inference.runtime_interface import Resources
from regard._networks.base import TrainingSettings
from regard._networks.regard_network import RegardNetwork
from regard._papers.networks.registry import get_network_architectures
from regard._training.checkpoint import Checkpoint, read_normalization_version
from regard._training.dataset import TrainingDataset
from regard._training.forward import flatten_windows
from regard._training.items import UNLABELLED, TrainingItem, make_items
from regard._training.loop import fit_network
from regard._training.pseudo_labels import OpinionPseudoLabeler, PseudoLabelMerger, RejectedTargets
from regard._training.trainable import (
    TrainableModel,
    apply_overrides,
    build_manifest,
    create_trainable_model,
    load_for_training,
    replace_output_labels,
    write_model_files,
)
from regard._training.validation import Validator

FittedModel = tuple[Manifest, Callable[[Path], None]]
"""A trained model's manifest, and a function that writes its files to a directory."""

_FINE_TUNING_STEPS = 200
_MAX_PROBE_ITEMS = 300


@dataclass(frozen=True)
class RunInputs:
    """The inputs that training from scratch and fine-tuning have in common."""

    data: TrainingDataset
    seed: int
    overrides: Mapping[str, object]
    checkpoint: Path
    threads: int


class _TrainingSet(NamedTuple):
    items: list[TrainingItem]
    dev_opinion_items: Sequence[TrainingItem] = ()
    """The items of the validation texts that have opinions or a document label."""
    opinion_labeler: OpinionPseudoLabeler | None = None
    rejections: RejectedTargets | None = None

    def get_epoch_items(self, seed: int, epoch: int) -> list[TrainingItem]:
        substituted = (
            self.rejections.make_substituted_items(self.items, [seed, epoch])
            if self.rejections
            else []
        )
        return self.items + substituted


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads or previous_threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous_threads)


def train_from_scratch(
    run: RunInputs, name: str, vectors: Path | None, encoder: str | None, *, opinions: bool = False
) -> FittedModel:
    """Train the architecture `name`. `opinions` adds opinion heads and the bundled topics."""
    architecture = apply_overrides(get_network_architectures()[name], run.overrides)
    if architecture.token_unit == "words" and encoder is not None:
        raise InputError(
            t"{name} reads word vectors, not an encoder. Leave out {Option('encoder')}."
        )
    if architecture.token_unit == "subwords" and vectors is not None:
        raise InputError(
            t"{name} has a pretrained encoder, not word vectors. Leave out {Option('vectors')}."
        )
    data = run.data
    texts = [example.text for example in data.train]
    bundled_config = read_manifest(BUNDLED_DIRECTORY).config if opinions else {}
    trainable = create_trainable_model(
        architecture,
        texts,
        len(data.labels),
        vectors=vectors,
        encoder=encoder,
        seed=run.seed,
        normalization_version=read_normalization_version(run.checkpoint),
        topic_width=bundled_config.get("topic_width", 0),
    )
    if opinions:
        trainable = replace(trainable, topics_directory=BUNDLED_DIRECTORY)
        training_set = _build_pseudo_labelled_set(run, trainable, BUNDLED_DIRECTORY)
        manifest, write_files = _fit_model(
            run, trainable, training_set, base_identity=trainable.origin
        )
        config = manifest.config | {"opinions": bundled_config["opinions"]}
        return replace(manifest, finds_targets=True, config=config), write_files
    finds_targets = architecture.shares_encoder and any(example.complete for example in data.train)
    items = make_items(
        data.train,
        trainable.tokenizer,
        data.labels,
        shared=architecture.shares_encoder,
        tagged=finds_targets,
    )
    manifest, write_files = _fit_model(
        run, trainable, _TrainingSet(items), base_identity=trainable.origin
    )
    return replace(manifest, finds_targets=finds_targets), write_files


def fine_tune(run: RunInputs, directory: Path) -> FittedModel:
    """Continue training the model in `directory`."""
    trainable, base_manifest = load_for_training(directory)
    data = run.data
    if isinstance(trainable.network, RegardNetwork):
        has_corrections = any(example.not_targets for example in data.train) or not any(
            example.complete for example in data.train
        )
        if base_manifest.finds_opinions or (base_manifest.finds_targets and has_corrections):
            training_set = _build_pseudo_labelled_set(run, trainable, directory)
        else:
            tokenizer = trainable.tokenizer
            training_set = _TrainingSet(
                make_items(data.train, tokenizer, data.labels, shared=True, tagged=True)
            )
        items = training_set.items
        if data.labels != base_manifest.labels:
            probes = [
                item
                for item in items
                if any(
                    label != UNLABELLED
                    for window in flatten_windows([item])
                    for label in window.labels
                )
            ]
            stride = math.ceil(len(probes) / _MAX_PROBE_ITEMS)
            trainable = replace_output_labels(trainable, probes[::stride], len(data.labels))
        settings = _get_fine_tuning_settings(trainable, len(items))
    else:
        training_set = _TrainingSet(
            make_items(data.train, trainable.tokenizer, data.labels, shared=False)
        )
        settings = trainable.architecture.settings
    architecture = apply_overrides(
        replace(trainable.architecture, settings=settings), run.overrides
    )
    if architecture.config != trainable.architecture.config:
        raise InputError(
            t"A saved model's layers cannot be changed with {Option('settings')}, only how it is "
            t"trained. Train a new one with {Option('arch', architecture.name)}."
        )
    trainable = replace(trainable, architecture=architecture)
    manifest, write_files = _fit_model(
        run, trainable, training_set, base_identity=repr(base_manifest.files)
    )
    finds_targets = any(item.tags is not None for item in training_set.items)
    config = base_manifest.config | manifest.config
    config.pop("borrowed", None)  # The new directory has its own topic files.
    return replace(
        manifest, finds_targets=finds_targets, language=base_manifest.language, config=config
    ), write_files


def _get_fine_tuning_settings(trainable: TrainableModel, window_count: int) -> TrainingSettings:
    """Freeze the lower half of the encoder, lower the rates, and add epochs for small datasets."""
    assert trainable.build_inputs.encoder is not None
    batch_size = 8 if window_count < 2000 else 16
    epochs = min(10, max(3, round(_FINE_TUNING_STEPS * batch_size / window_count)))
    return replace(
        trainable.architecture.settings,
        epochs=epochs,
        patience=epochs,
        batch_size=batch_size,
        learning_rate=3e-4,
        encoder_rate=6e-5,
        frozen_layers=trainable.build_inputs.encoder.config.layers // 2,
    )


def _build_pseudo_labelled_set(
    run: RunInputs, trainable: TrainableModel, directory: Path
) -> _TrainingSet:
    """Complete the data's annotations with the predictions of the model in `directory`."""
    data, model = run.data, disable_language_check(load(directory, threads=run.threads))
    opinion_labeler = (
        OpinionPseudoLabeler(directory, Resources(run.threads)) if model.finds_opinions else None
    )
    merger = PseudoLabelMerger(data, trainable.tokenizer, model, opinion_labeler)
    dev_opinion_items = merger.make_items(
        [example for example in data.dev if example.opinions or example.label]
    )
    return _TrainingSet(
        merger.make_items(data.train), dev_opinion_items, opinion_labeler, merger.rejections
    )


def _fit_model(
    run: RunInputs, trainable: TrainableModel, training_set: _TrainingSet, base_identity: str
) -> FittedModel:
    architecture, data, items = trainable.architecture, run.data, training_set.items
    has_tags = any(item.tags is not None for item in items)
    dev = make_items(
        data.dev,
        trainable.tokenizer,
        data.labels,
        shared=architecture.shares_encoder,
        tagged=has_tags,
    )
    manifest = build_manifest(trainable, data.labels)
    fingerprint_source = format_for_fingerprint(
        [manifest, architecture.settings, run.seed, base_identity, data.compute_digest()]
    )
    history = fit_network(
        trainable.network,
        partial(training_set.get_epoch_items, run.seed),
        Validator(dev, training_set.dev_opinion_items, items, architecture.settings),
        architecture.settings,
        seed=run.seed,
        checkpoint=Checkpoint(
            run.checkpoint,
            hashlib.sha256(fingerprint_source.encode()).hexdigest(),
            manifest.normalization_version,
        ),
    )
    training = {
        "started_from": trainable.origin,
        "settings": serialize(architecture.settings),
        "epochs_run": len(history.scores),
        "best_epoch": history.best_epoch,
    }

    def write_files(directory: Path) -> None:
        write_model_files(trainable, directory)
        if training_set.opinion_labeler is not None:
            training_set.opinion_labeler.add_topics(data.train, directory)

    return replace(manifest, training=training), write_files
