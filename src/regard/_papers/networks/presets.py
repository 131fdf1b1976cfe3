"""How the baselines are trained, and the presets that are named after them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from regard._networks.base import Architecture, BuildInputs, Network, TrainingSettings

BASELINE_SETTINGS = TrainingSettings(weight_decay=2e-5, averaging=1.0)
"""One recipe for every baseline, so that their scores compare: Adam at 1e-3."""


def create_original_variant(
    base: Architecture, settings: TrainingSettings, config: Any
) -> Architecture:
    """A baseline as its own paper trained it, with our defaults for what the paper leaves open.

    Those optimisers need many more epochs than Adam.
    """
    return replace(
        base,
        name=f"{base.name}-original",
        summary=f"{base.name} with its paper's optimiser",
        config=config,
        settings=replace(settings, epochs=100, patience=20),
    )


def create_table3_variant(
    base: Architecture, build: Callable[[Any, BuildInputs], Network]
) -> Architecture:
    """A baseline as AEN's Table 3 measured it: ABSA-PyTorch's version of December 2018."""
    summary = f"{base.name} in the shape that AEN's Table 3 measured"
    return replace(base, name=f"{base.name}-table3", summary=summary, build=build)
