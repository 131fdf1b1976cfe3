"""The three figures of the TAN paper, drawn from the run records."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regard._core.files import atomic_write
from regard._papers.reproduce.published_results import (
    ATTENTION_CORPUS,
    CONTRAST_SENTENCE,
    CONTRAST_TARGETS,
    SHIFT_SENTENCE,
    SHIFT_TARGET,
    SHIFT_WEIGHTS,
)
from regard._papers.reproduce.result_tables import LENGTH_CORPUS, LENGTH_MODELS
from regard._papers.reproduce.run_records import TARGET_LENGTH_BINS, Cells


def draw_figure(name: str, cells: Cells, path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    {
        "length": _draw_accuracy_by_length,
        "shift": _draw_attention_shift,
        "positions": _draw_position_effect,
    }[name](figure, cells)
    with atomic_write(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=110, metadata={"Software": None})


def _draw_accuracy_by_length(figure: Figure, cells: Cells) -> None:
    axes = figure.subplots()
    for model, marker, x_offset in zip(LENGTH_MODELS, "os", (-0.05, 0.05), strict=True):
        cell = cells[model, LENGTH_CORPUS]
        values = np.array(
            [cell.bootstrap_accuracy(length_range) for length_range in TARGET_LENGTH_BINS.values()]
        )
        x_positions = np.arange(len(TARGET_LENGTH_BINS)) + x_offset
        (line,) = axes.plot(x_positions, values[:, 0], marker=marker, label=model)
        low, high = np.percentile(values[:, 1:], [2.5, 97.5], 1)
        axes.vlines(x_positions, low, high, color=line.get_color())
    labels = [
        f"{name}\n{cell.get_length_mask(length_range).sum():.0f} targets"
        for name, length_range in TARGET_LENGTH_BINS.items()
    ]
    axes.set_xticks(range(len(TARGET_LENGTH_BINS)), labels)
    axes.set(xlabel="Words in the target", ylabel="Accuracy (%), with 95% interval")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)


def _draw_attention_shift(figure: Figure, cells: Cells) -> None:
    first, second = SHIFT_TARGET.split()
    row_labels = [f"{first} {weight:.0%}, {second} {1 - weight:.0%}" for weight in SHIFT_WEIGHTS]
    weights = cells["tan-fm", ATTENTION_CORPUS].first_run.attention["shift"]
    axes = figure.subplots()
    _draw_heat_map(axes, weights, row_labels, SHIFT_SENTENCE)
    axes.set(title="tan-fm", ylabel="Target attention")


def _draw_position_effect(figure: Figure, cells: Cells) -> None:
    for axes, model in zip(figure.subplots(2, sharex=True), ("tan-fm", "tan-fm-pe"), strict=True):
        weights = cells[model, ATTENTION_CORPUS].first_run.attention["contrast"]
        _draw_heat_map(axes, weights, list(CONTRAST_TARGETS), CONTRAST_SENTENCE)
        axes.set(title=model, ylabel="Target")


def _draw_heat_map(
    axes: Axes, weights: list[list[float]], row_labels: list[str], sentence: str
) -> None:
    """Draw `weights` as a heat map, with each value printed in per cent."""
    matrix = np.array(weights)
    axes.imshow(matrix, cmap="Blues", vmin=0, aspect="auto")
    axes.set_xticks(range(matrix.shape[1]), sentence.split(), rotation=45, ha="right")
    axes.set_yticks(range(len(row_labels)), row_labels)
    for (y, x), weight in np.ndenumerate(matrix):
        colour = "white" if weight > 0.6 * matrix.max() else "black"
        axes.text(x, y, f"{100 * weight:.0f}", ha="center", va="center", color=colour, size=8)
