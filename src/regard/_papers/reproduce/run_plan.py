"""Planning runs from `recipes.toml`: their models, corpora, seeds, settings and order."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from regard._core.errors import InputError
from regard._core.types import serialize
from regard._papers.catalog import validate_architecture_name
from regard._papers.linear.architectures import get_linear_architectures
from regard._papers.networks.registry import get_network_architectures
from regard._papers.reproduce.published_results import PUBLISHED_CELLS
from regard._papers.reproduce.standard_corpora import CORPORA
from regard._training.trainable import apply_overrides

_RECIPE_CONFIG = tomllib.loads(Path(__file__).with_name("recipes.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Recipe:
    """One `[[recipe]]` table. The comments in `recipes.toml` describe the fields."""

    models: Sequence[str] = ()
    seeds: int = 1
    retrain: bool = False
    bfloat16: bool = False
    set: Mapping[str, object] = field(default_factory=dict)
    corpus: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    cell: Mapping[str, Mapping[str, Mapping[str, object]]] = field(default_factory=dict)

    def get_overrides(self, model: str, corpus: str) -> dict[str, object]:
        cell_overrides = self.cell.get(model, {}).get(corpus, {})
        return {**self.set, **self.corpus.get(corpus, {}), **cell_overrides}


@dataclass(frozen=True)
class RunSpec:
    """One training run of a model on a corpus."""

    model: str
    corpus: str
    seed: int
    overrides: Mapping[str, object]
    retrain: bool = False
    bfloat16: bool = False

    def __str__(self) -> str:
        return f"{self.model} on {self.corpus}, seed {self.seed}"

    @property
    def uses_vectors(self) -> bool:
        if self.model in get_linear_architectures():
            return get_linear_architectures()[self.model].uses_vectors
        return get_network_architectures()[self.model].token_unit == "words"

    def get_settings(self) -> dict[str, Any]:
        """Return the value of every setting, including the defaults."""
        if self.model in get_linear_architectures():
            return get_linear_architectures()[self.model].resolve_settings(self.overrides)
        architecture = apply_overrides(get_network_architectures()[self.model], self.overrides)
        return asdict(architecture.config) | serialize(architecture.settings)


def load_recipes() -> dict[str, Recipe]:
    return {
        model: Recipe(**fields) for fields in _RECIPE_CONFIG["recipe"] for model in fields["models"]
    }


def plan_runs(
    models: Sequence[str],
    corpora: Sequence[str],
    seeds: Sequence[int],
    overrides: Mapping[str, object],
    *,
    retrain: bool | None = None,
) -> list[RunSpec]:
    """Return the runs for `models`, `corpora` and `seeds`, in execution order.

    An empty sequence selects the papers' defaults. A published model runs only on the corpora that
    a paper reports for it, unless both `models` and `corpora` are given. `overrides` and `retrain`
    take precedence over the recipes.

    Raises:
        InputError: If a model or corpus is unknown.
    """
    for model in models:
        validate_architecture_name(model)
    for corpus in corpora:
        if corpus not in CORPORA:
            raise InputError(f"There is no corpus {corpus!r}. Choose from: {', '.join(CORPORA)}.")
    recipes, published_models, runs = load_recipes(), {model for model, _ in PUBLISHED_CELLS}, []
    for model in dict.fromkeys(models or [name for name in recipes if name in published_models]):
        recipe = recipes.get(model, Recipe())
        should_retrain = recipe.retrain if retrain is None else retrain
        for corpus in dict.fromkeys(corpora or CORPORA):
            if (
                (model, corpus) in PUBLISHED_CELLS
                or (models and corpora)
                or model not in published_models
            ):
                run_overrides = {**recipe.get_overrides(model, corpus), **overrides}
                run_seeds = dict.fromkeys(seeds or range(1, recipe.seeds + 1))
                runs += [
                    RunSpec(model, corpus, seed, run_overrides, should_retrain, recipe.bfloat16)
                    for seed in run_seeds
                ]
    return sorted(runs, key=_get_execution_order)


def _get_execution_order(run: RunSpec) -> tuple[int, ...]:
    first, last = _RECIPE_CONFIG["first"], _RECIPE_CONFIG["last"]
    rank = first.index(run.model) if run.model in first else len(first)
    return run.model in last, run.seed, rank, list(CORPORA).index(run.corpus)
