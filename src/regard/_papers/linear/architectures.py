"""What `--set` can change in these models."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from regard._core.console import log
from regard._core.errors import InputError, Message, Option, require_extra
from regard._core.metrics import IntArray, compute_accuracy, compute_macro_f1
from regard._core.types import Example
from regard._inference.model_store import Manifest
from regard._networks.overrides import create_setting_error, parse_settings
from regard._papers.linear.contexts import MentionContext, Parser, extract_contexts, open_parser
from regard._papers.linear.features import Assets, Linear, write_linear

INDUCED_LEXICON = "induced"
"""Among the lexicons, it stands for one that is induced from the training data."""


@dataclass(frozen=True)
class LinearSettings:
    c: float = 0.0
    """The SVM's C. Zero has it chosen on validation data."""
    parser: str = ""
    """A spaCy pipeline's name or folder. By default, an installed English one."""
    lexicons: str = ""
    """Files or `INDUCED`, with commas between them. By default, that alone."""
    comb: bool = True
    """Whether an SVM reads AdaRNN's root vector and n-grams, or the network answers alone."""
    dimensions: int = 25
    functions: int = 10
    """How many composition functions AdaRNN has."""
    epochs: int = 20
    patience: int = 4
    batch_size: int = 32
    learning_rate: float = 0.05
    weight_decay: float = 1e-4


def split_lexicon_names(lexicons: str) -> list[str]:
    return [x.strip() for x in lexicons.split(",") if x.strip()]


def parse_options(
    name: str, allowed: Sequence[str], overrides: Mapping[str, object]
) -> LinearSettings:
    kinds = get_type_hints(LinearSettings)
    values = parse_settings(name, {key: kinds[key] for key in allowed}, overrides)
    for key, value in values.items():
        if kinds[key] is int and value < 1:
            raise create_setting_error(key, overrides[key], "a whole number from 1")
        if kinds[key] is float and not 0 <= value < math.inf:
            raise create_setting_error(key, overrides[key], "a number from 0")
    return LinearSettings(**values)


class Split(NamedTuple):
    excerpts: list[MentionContext]
    gold: IntArray


@dataclass(frozen=True)
class Task:
    train: Split
    dev: Split
    labels: tuple[str, ...]
    options: LinearSettings
    vectors: Path | None
    seed: int

    def score(self, predicted: ArrayLike) -> float:
        """What C and epochs are chosen by: the mean of accuracy and macro-F1 on `dev`."""
        gold = self.dev.gold
        return (
            compute_accuracy(gold, predicted) + compute_macro_f1(gold, predicted, len(self.labels))
        ) / 2


@dataclass(frozen=True)
class Trained:
    linear: Linear
    assets: Assets
    sources: dict[str, str] = field(default_factory=dict)
    """The names of the lexicons and vectors that it started from."""
    chosen: dict[str, Any] = field(default_factory=dict)
    """What was chosen on validation data."""


_DONG = (
    "Dong, Wei, Tan, Tang, Zhou, Xu. Adaptive Recursive Neural Network for Target-dependent "
    "Twitter Sentiment Classification. ACL 2014"
)
_PARSER = "a spaCy parser, also to predict"
_ADARNN = ("comb", "dimensions", "functions", "epochs", "patience", "batch_size", "learning_rate")


@dataclass(frozen=True)
class LinearArchitecture:
    name: str
    summary: str
    citation: str
    parameter_count: int
    requirements: str
    setting_names: tuple[str, ...]
    """The fields of `Options` that it reads."""
    trainer: str
    """Named, so that scikit-learn is imported only to train."""
    uses_vectors: bool = False

    def resolve_settings(self, overrides: Mapping[str, object]) -> dict[str, Any]:
        """Every setting's value, with files by their names alone."""
        options = parse_options(self.name, self.setting_names, overrides)
        values = {key: getattr(options, key) for key in self.setting_names}
        return {
            key: ",".join(Path(x.strip()).name for x in value.split(","))
            if type(value) is str
            else value
            for key, value in values.items()
        }

    def fit(
        self,
        train: Sequence[Example],
        dev: Sequence[Example] | None,
        labels: Sequence[str],
        *,
        vectors: Path | None,
        seed: int,
        overrides: Mapping[str, object],
    ) -> tuple[Manifest, Callable[[Path], None]]:
        """The trained model's manifest, and what writes its files into a folder.

        Without `dev` nothing is chosen: it takes the C and the epochs that are set.
        """
        if "epochs" in overrides and "epochs" not in self.setting_names:
            log.info(
                Message(
                    t"{self.name} is solved without epochs, so {Option('epochs')} changes nothing."
                )
            )
            overrides = {key: value for key, value in overrides.items() if key != "epochs"}
        if vectors is not None and not self.uses_vectors:
            log.warning(
                Message(
                    t"{self.name} reads no pretrained vectors, "
                    t"so {Option('vectors')} changes nothing."
                )
            )
        options = parse_options(self.name, self.setting_names, overrides)
        require_extra("train", f"Training {self.name}", "sklearn")
        parser = open_parser(options.parser) if "parser" in self.setting_names else None
        splits = _split(train, labels, parser), _split(dev or (), labels, parser)
        if len(set(splits[0].gold)) < 2 or (dev is not None and not len(splits[1].gold)):
            raise InputError(
                f"{self.name} needs two labels to train on and a mention to validate on. "
                "Add labelled examples."
            )
        trained: Trained = resolve_name(f"regard._papers.linear.trainers:{self.trainer}")(
            Task(*splits, tuple(labels), options, vectors, seed)
        )
        sources = ({"parser": parser.name} if parser else {}) | trained.sources
        training = trained.chosen | {
            "started_from": "; ".join(sources.values()),
            "sources": sources,
            "settings": self.resolve_settings(overrides),
            "parameters": trained.linear.weights.size + trained.linear.bias.size,
        }

        def write_files(folder: Path) -> None:
            write_linear(folder, trained.linear, trained.assets)
            if parser:
                parser.save(folder)

        config = {"parser": parser.describe()} if parser else {}
        return Manifest(self.name, "linear", tuple(labels), config, training=training), write_files


def get_linear_architectures() -> dict[str, LinearArchitecture]:
    return {model.name: model for model in _MODELS}


def _split(examples: Sequence[Example], labels: Sequence[str], parser: Parser | None) -> Split:
    known = [[x for x in example.annotations if x.label is not None] for example in examples]
    spans = ([(x.start, x.end) for x in row] for row in known)
    mentions = zip((example.text for example in examples), spans, strict=True)
    gold = np.array([labels.index(x.label) for row in known for x in row], np.int64)
    return Split(list(extract_contexts(mentions, parser)), gold)


_MODELS = (
    LinearArchitecture(
        "feature-svm",
        "SVM on n-grams, lexicons and the parse; its size on Restaurant",
        "Kiritchenko, Zhu, Cherry, Mohammad. NRC-Canada-2014: Detecting Aspects and Sentiment in "
        "Customer Reviews. SemEval 2014",
        359_574,
        _PARSER,
        ("c", "parser", "lexicons"),
        "train_feature_svm",
    ),
    LinearArchitecture(
        "svm-dep",
        "SVM on n-grams and the words tied to the target; its size on Twitter",
        _DONG,
        227_532,
        _PARSER,
        ("c", "parser", "lexicons"),
        "train_svm_dep",
    ),
    LinearArchitecture(
        "adarnn",
        "AdaRNN, or Rec-NN: recursion over the parse; 10 more weights a relation, and an SVM",
        _DONG,
        13_328,
        _PARSER,
        ("c", "parser", *_ADARNN, "weight_decay"),
        "train_adarnn",
    ),
    LinearArchitecture(
        "target-dep",
        "Target-dep+: SVM on word vectors pooled over the target and each side",
        "Vo, Zhang. Target-Dependent Twitter Sentiment Classification with Rich Automatic "
        "Features. IJCAI 2015",
        3 * (30 * 300 + 1),
        "word vectors",
        ("c", "lexicons"),
        "train_target_dep",
        uses_vectors=True,
    ),
)
