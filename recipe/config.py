"""A model's recipe, as read from its TOML file. Unknown keys are errors."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from regard._networks.base import TrainingSettings
from regard._training.items import AnnotationConvention

RECIPE_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Corpus:
    name: str
    credit: str
    licence: str
    passes: float = 0.0
    """How many times the initial training samples each text."""
    first_epoch: int = 0
    """`passes` are spread over the epochs from this 0-based one on."""
    continued_passes: float = 0.0
    """How many times the continued training samples each text."""
    train: tuple[str, ...] = ()
    """File patterns in the data directory, or file names in `recipe/labels` for our own labels."""
    dev: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    reader: str = "corpus"
    """Either "ours" or a format of `recipe.readers.read_files`."""
    dev_share: float = 0.0
    """The share of the training texts to move to the validation split."""
    test_share: float = 0.0
    """The share of the training texts to move to the test split."""
    tag_weight: float = 0.0
    """The weight of its tokens in the target tagger's loss."""
    names_only: bool = False
    """Whether it annotates some names and leaves the others unannotated."""
    neutral_bias: float = 0.0
    """Added to the neutral logit in the loss. Without it, a corpus that omits neutral targets
    would teach that its domain has none."""
    join_share: float = 0.0
    """The share of its short texts that are joined in pairs, to simulate longer texts."""
    opinions: AnnotationConvention | None = None
    """Its annotation convention, if it trains the opinion heads."""
    role: Literal["", "headline", "opinions"] = ""
    """What its validation split calibrates: the target classifier, or every head."""


@dataclass(frozen=True)
class ContinuedTraining:
    """A second stage, which adds new corpora and replays a part of the others."""

    seed: int
    start_share: float
    """The share of the starting weights in their weighted mean with the trained weights."""
    settings: TrainingSettings


@dataclass(frozen=True)
class Recipe:
    encoder: str
    layers: int
    inner: int
    """The encoder is pruned to `layers` layers, with this many feed-forward units in each."""
    settings: TrainingSettings
    """An epoch is an equal slice of each corpus's passes, followed by a validation."""
    topic_encoder: str
    languages: tuple[str, ...]
    seed: int
    corpora: tuple[Corpus, ...]
    output: str
    """The model's directory, relative to the repository."""
    card: str
    """The card's template."""
    held_out: tuple[str, ...] = ()
    """Files of further texts that training must not see."""
    held_out_by: str | None = None
    """Another recipe, whose validation and test texts training must not see either."""
    vocabulary_size: int | None = None
    """If set, the encoder's vocabulary is pruned to this many pieces."""
    letters: str = ""
    """A regex character class. Retained pieces that no training text uses must match it."""
    continued: ContinuedTraining | None = None

    @property
    def is_multilingual(self) -> bool:
        return len(self.languages) > 1


def read_recipe(path: Path) -> Recipe:
    fields = tomllib.loads(path.read_text(encoding="utf-8"))
    conventions = {
        name: AnnotationConvention(**table) for name, table in fields.pop("conventions").items()
    }

    def parse_corpus(name: str, table: dict[str, Any]) -> Corpus:
        convention = table.pop("opinions", None)
        return Corpus(
            name, **_convert_lists(table), opinions=convention and conventions[convention]
        )

    fields["corpora"] = tuple(parse_corpus(*item) for item in fields["corpora"].items())
    fields["settings"] = TrainingSettings(**fields["settings"])
    if stage := fields.get("continued"):
        settings = replace(fields["settings"], **stage.pop("settings"))
        fields["continued"] = ContinuedTraining(settings=settings, **stage)
    return Recipe(**_convert_lists(fields))


def _convert_lists(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
