"""The interface between an architecture and the code that trains and exports it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from regard._core.errors import InputError
from regard._core.types import stored_as
from regard._networks.transformer import Encoder


class NetworkOutputs(NamedTuple):
    logits: Tensor
    """[M, classes]: one row for each target."""
    tags: Tensor | None = None
    """[S, T, 3]: logits of outside, begin and inside, from a network that finds targets."""
    heads: Mapping[str, Tensor] = MappingProxyType({})
    """The outputs of any further heads, by name."""


class Network(nn.Module):
    """A classifier of targets.

    A subclass defines `forward(ids, lengths, owner, start, end)`, which takes the arrays of
    `regard._text.windows.make_batch` and returns logits [M, classes]. Padding must change nothing.
    """

    def compute_outputs(self, batch: Mapping[str, Tensor]) -> NetworkOutputs:
        return NetworkOutputs(self(**batch))


@stored_as(
    "Settings",
    "epochs patience batch_size sort_pool optimizer learning_rate encoder_rate layer_decay "
    "frozen_layers momentum weight_decay warmup clip smoothing averaging tag_weight",
)
@dataclass(frozen=True)
class TrainingSettings:
    """How a network is trained."""

    epochs: int = 20
    patience: int = 5
    """Stop after this many epochs without a better validation score."""
    batch_size: int = 32
    """Targets in a batch; windows, for a network whose targets share an encoder pass."""
    sort_pool: int = 16
    """Batches are cut from shuffled pools of this many, each pool sorted by length."""
    optimizer: str = "adam"
    """One of adam, adamw, adagrad and sgd."""
    learning_rate: float = 1e-3
    encoder_rate: float = 2e-5
    """The rate for the top layer of a pretrained encoder."""
    layer_decay: float = 1.0
    """Each encoder layer learns at this share of the rate of the one above it."""
    frozen_layers: int | None = None
    """Freeze an encoder's embeddings and this many of its lowest layers. None freezes nothing."""
    momentum: float = 0.0
    weight_decay: float = 0.0
    """The optimiser's own. With adam, 2λ here equals adding λ·Σθ² to the loss."""
    warmup: float | None = None
    """The share of steps over which the rate rises, to then fall to zero. None holds it level."""
    clip: float = 5.0
    """The largest norm of the gradient."""
    smoothing: float = 0.0
    """Label smoothing, AEN's ε."""
    averaging: float = 0.0
    """Keep a running average of the weights over about this many epochs, and score that."""
    tag_weight: float = 1.0
    """The weight of the finder's loss beside the sentiment loss."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            counts = name in ("epochs", "patience", "batch_size", "sort_pool")
            is_share = name in ("momentum", "warmup", "smoothing")
            least, bound = int(counts), 1 if is_share else math.inf
            if isinstance(value, int | float) and not least <= value < bound:
                wanted = f"at least {least}" + (" and below 1" if is_share else "")
                raise InputError(f"The setting {name} cannot be {value!r}. Make it {wanted}.")


@dataclass(frozen=True)
class WordConfig:
    """The base of the config of a network that reads word vectors."""

    PAPER_DIMENSIONS: ClassVar[int] = 300
    """The size of the paper's word vectors, at which parameters are counted."""

    tune_vectors: bool = False
    """Whether pretrained vectors are trained further. Others always are."""
    vector_dropout: float = 0.0
    rare_dropout: float = 0.0
    """The chance that a rare training word is read as unknown."""
    dropout: float = 0.0
    """Before the output layer, unless the network says otherwise."""
    spread: float = 0.0
    """Weights start from U(±spread). Zero means Glorot's initialisation."""

    def __post_init__(self) -> None:
        validate_config(self)


def validate_config(config: object) -> None:
    """Refuse a size below one, a share outside [0, 1), or a word that is not among the choices."""
    for name, kind in get_type_hints(type(config)).items():
        value = getattr(config, name)
        if kind is int and value < 1:
            wanted = "at least 1"
        elif kind is float and not 0 <= value < 1:
            wanted = "at least 0 and below 1"
        elif get_origin(kind) is Literal and value not in get_args(kind):
            wanted = f"one of {', '.join(get_args(kind))}"
        else:
            continue
        raise InputError(f"The setting {name} cannot be {value!r}. Make it {wanted}.")


def initialize_weights(network: nn.Module, spread: float = 0.0) -> None:
    """Draw a network's weights, but for those of its `words` or its `encoder`."""
    for name, weight in network.named_parameters():
        if name.startswith(("words.", "encoder.")):
            continue
        if spread:
            nn.init.uniform_(weight, -spread, spread)
        elif weight.dim() > 1:
            nn.init.xavier_uniform_(weight)
        else:
            nn.init.zeros_(weight)


@dataclass(frozen=True)
class BuildInputs:
    """What a network is built from, besides its config."""

    class_count: int
    max_length: int = 100
    """The most tokens in a training window."""
    vectors: NDArray[np.floating[Any]] | None = None
    """For networks that read words: one starting row for each token id."""
    seen_word_count: int = 0
    """Ids below this occur in training. Only their vectors can be trained."""
    encoder: Encoder | None = None
    """For networks that read subwords."""
    topic_width: int = 0
    """The size of a topic's vector, for a network that is to find opinions."""


@dataclass(frozen=True)
class Architecture:
    """A name that `--arch` accepts. An ablation is another config for the same `build`."""

    name: str
    summary: str
    citation: str
    build: Callable[[Any, BuildInputs], Network]
    config: Any
    """A frozen dataclass of JSON values."""
    settings: TrainingSettings
    token_unit: Literal["words", "subwords"] = "words"
    encoder: str | None = None
    """The pretrained encoder that a network of subwords starts from by default."""
    shares_encoder: bool = False
    """Whether a window is encoded once for all its targets, and targets can be found."""
