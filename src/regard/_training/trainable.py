"""A network together with its tokenizer: creating it, saving it and loading it for training."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
import torch
from torch import nn

from regard._core.errors import InputError, Option
from regard._core.types import deserialize, serialize
from regard._inference.model_store import (
    BUNDLED_DIRECTORY,
    Manifest,
    create_damaged_model_error,
    find_multilingual_directory,
    get_topics_directory,
    read_manifest,
)
from regard._inference.topics import TOPIC_FILES
from regard._networks.base import Architecture, BuildInputs, Network
from regard._networks.overrides import parse_settings
from regard._networks.regard_network import RegardNetwork
from regard._networks.transformer import Encoder, EncoderConfig, load_encoder
from regard._papers.networks.registry import get_network_architectures
from regard._text.normalization import NORMALIZATION_V1
from regard._text.tokenization import Tokenizer
from regard._text.windows import MAX_WINDOW_TOKENS
from regard._training.forward import predict_items
from regard._training.items import TrainingItem
from regard._training.onnx_regard import read_regard_weights, write_regard_graphs
from regard._training.onnx_traced import read_traced_weights, write_traced_graph
from regard._training.word_vocabulary import build_vocabulary


@dataclass(frozen=True)
class TrainableModel:
    """A network with everything that is required to tokenize its input, save it and rebuild it."""

    architecture: Architecture
    build_inputs: BuildInputs
    network: Network
    tokenizer: Tokenizer
    origin: str
    """The name of the word vectors, encoder or model that the network was initialized from."""
    topics_directory: Path | None = None
    """The directory of the topic encoder and general topics, for a network with opinion heads."""


def build_manifest(trainable: TrainableModel, labels: tuple[str, ...]) -> Manifest:
    inputs = trainable.build_inputs
    config: dict[str, Any] = {
        "network": asdict(trainable.architecture.config),
        "longest": inputs.max_length,
        "seen": inputs.seen_word_count,
    }
    if inputs.vectors is not None:
        config["vectors"] = list(inputs.vectors.shape)
    if inputs.encoder is not None:
        config["encoder"] = serialize(inputs.encoder.config)
    if inputs.topic_width:
        config["topic_width"] = inputs.topic_width
    if trainable.tokenizer.normalization_version != NORMALIZATION_V1:
        config["reading"] = trainable.tokenizer.normalization_version
    runtime = "encoder" if isinstance(trainable.network, RegardNetwork) else "network"
    return Manifest(trainable.architecture.name, runtime, labels, config)


def write_model_files(trainable: TrainableModel, directory: Path, *, int8: bool = True) -> None:
    """Write the model's files. `int8` applies only to the `regard` architecture."""
    trainable.tokenizer.save(directory)
    if isinstance(trainable.network, RegardNetwork):
        write_regard_graphs(trainable.network, directory, int8=int8)
    else:
        write_traced_graph(trainable.network, directory)
    if trainable.topics_directory is not None:
        for name in TOPIC_FILES:
            shutil.copyfile(trainable.topics_directory / name, directory / name)


def load_for_training(directory: Path) -> tuple[TrainableModel, Manifest]:
    """Load the model in `directory` as a torch network, and return it with its manifest.

    Raises:
        InputError: The model is a linear model, which cannot be fine-tuned.
        ModelError: The manifest does not match the weights.
    """
    manifest = read_manifest(directory)
    if manifest.runtime not in ("encoder", "network"):
        raise InputError(
            t"The model at {directory} is a {manifest.architecture}, which cannot be "
            t"fine-tuned. Retrain it on all your data with {Option('arch', manifest.architecture)}."
        )
    config = manifest.config
    try:
        base_architecture = get_network_architectures()[manifest.architecture]
        architecture = replace(
            base_architecture, config=replace(base_architecture.config, **config["network"])
        )
        inputs = BuildInputs(
            len(manifest.labels),
            config["longest"],
            np.zeros(config["vectors"], np.float16) if "vectors" in config else None,
            config["seen"],
            Encoder(deserialize(EncoderConfig, config["encoder"])) if "encoder" in config else None,
            config.get("topic_width", 0),
        )
        network = architecture.build(architecture.config, inputs)
        if isinstance(network, RegardNetwork):
            network.load_state_dict(
                read_regard_weights(directory, opinions=network.opinions is not None)
            )
        else:
            network.load_state_dict(read_traced_weights(directory))
    except (KeyError, TypeError, RuntimeError) as error:
        raise create_damaged_model_error(
            directory, f"its manifest does not describe its weights ({error!r:.200})"
        ) from error
    display_names = {
        BUNDLED_DIRECTORY: "the bundled model",
        find_multilingual_directory(): "the multilingual model",
    }
    origin = display_names.get(directory, f"the model {directory.resolve().name}")
    tokenizer = Tokenizer.load(directory, manifest.normalization_version)
    topics_directory = get_topics_directory(directory, manifest) if inputs.topic_width else None
    return TrainableModel(
        architecture, inputs, network, tokenizer, origin, topics_directory
    ), manifest


def apply_overrides(architecture: Architecture, overrides: Mapping[str, object]) -> Architecture:
    """Return `architecture` with `overrides` applied to its config and settings. Strings are
    parsed.
    """
    parts: dict[str, Any] = {"settings": architecture.settings, "config": architecture.config}
    types_by_part = {part: get_type_hints(type(value)) for part, value in parts.items()}
    values = parse_settings(
        architecture.name, types_by_part["config"] | types_by_part["settings"], overrides
    )
    for part, field_types in types_by_part.items():
        parts[part] = replace(
            parts[part], **{name: values.pop(name) for name in field_types if name in values}
        )
    return replace(architecture, **parts)


def create_trainable_model(
    architecture: Architecture,
    texts: Sequence[str],
    class_count: int,
    *,
    vectors: Path | None,
    encoder: str | None,
    seed: int,
    normalization_version: int,
    vocabulary_texts: Iterable[str] | None = None,
    topic_width: int = 0,
) -> TrainableModel:
    """Build a new network for the training `texts`. `build_vocabulary` documents the keywords."""
    if architecture.token_unit == "words":
        vocabulary = build_vocabulary(
            texts,
            vectors,
            seed=seed,
            normalization_version=normalization_version,
            vocabulary_texts=vocabulary_texts,
        )
        tokenizer, origin = vocabulary.tokenizer, vocabulary.source
        max_length = min(MAX_WINDOW_TOKENS, max(len(tokenizer.encode(text)) for text in texts))
        inputs = BuildInputs(
            class_count, max_length, vocabulary.vectors, vocabulary.seen_word_count
        )
    else:
        encoder_name = encoder or architecture.encoder or ""
        pretrained, tokenizer = load_encoder(encoder_name)
        tokenizer.normalization_version = normalization_version
        origin = Path(encoder_name).resolve().name if Path(encoder_name).is_dir() else encoder_name
        inputs = BuildInputs(class_count, encoder=pretrained, topic_width=topic_width)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = architecture.build(architecture.config, inputs)
    return TrainableModel(architecture, inputs, network, tokenizer, origin)


def replace_output_labels(
    trainable: TrainableModel, items: Sequence[TrainingItem], class_count: int
) -> TrainableModel:
    """Replace the classifier of a trained `regard` network with one for `class_count` new labels.

    Each new label's weights start as a mixture of the old labels' weights, in the proportions that
    the network predicts for that label's `items`. A label "good" thus starts close to "positive"
    without an explicit mapping.
    """
    network = trainable.network
    assert isinstance(network, RegardNetwork)
    predictions = predict_items(network, items)
    probabilities = torch.from_numpy(predictions.logits).softmax(1)
    one_hot_labels = torch.from_numpy(np.eye(class_count, dtype=np.float32)[predictions.gold])
    mixture = one_hot_labels.T @ probabilities / one_hot_labels.sum(0).clamp(min=1)[:, None]
    weight, bias = (mixture @ parameter.detach() for parameter in network.classifier.parameters())
    network.classifier.weight, network.classifier.bias = nn.Parameter(weight), nn.Parameter(bias)
    network.classifier.out_features = class_count
    return replace(trainable, build_inputs=replace(trainable.build_inputs, class_count=class_count))
