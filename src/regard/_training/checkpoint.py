"""Checkpoints: the training state in one safetensors file, so that an interrupted run resumes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from regard._core.console import log
from regard._core.errors import OutputError
from regard._core.files import atomic_write
from regard._text.normalization import NORMALIZATION_V1, NORMALIZATION_V2

_FORMAT_VERSION = 1


@dataclass
class TrainingState:
    """The progress of a run. Each dict maps the names of the trainable weights to tensors."""

    weights: dict[str, Tensor]
    average: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    """The validation score after each finished epoch."""
    step: int = 0
    """The number of completed steps in the current epoch."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str
    """Identifies the data and settings. A checkpoint with another fingerprint is not restored."""
    normalization_version: int = NORMALIZATION_V1

    def save(self, state: TrainingState, optimizer: torch.optim.Optimizer) -> None:
        groups = {"weights": state.weights, "average": state.average, "best": state.best}
        groups |= {
            str(index): optimizer_state
            for index, optimizer_state in optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, group_tensors in groups.items()
            for name, tensor in group_tensors.items()
            if tensor is not None
        }
        progress = {"scores": state.scores, "step": state.step, "seconds": state.seconds}
        metadata = {
            "version": _FORMAT_VERSION,
            "fingerprint": self.fingerprint,
            "reading": self.normalization_version,
        }
        metadata |= progress
        with atomic_write(self.path) as temporary_path:
            try:
                save_file(tensors, temporary_path, {"regard": json.dumps(metadata)})
            except SafetensorError as error:
                raise OutputError(
                    f"Cannot write the checkpoint {self.path}: {error}. "
                    "Free some space and run the same command again."
                ) from error

    def restore(self, state: TrainingState, optimizer: torch.optim.Optimizer) -> bool:
        """Load the checkpoint into `state` and `optimizer`. Return False if it is absent or
        unusable.
        """
        if not self.path.exists():
            return False
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.path, "pt") as file:
                metadata = json.loads(file.metadata()["regard"])
                if (metadata["version"], metadata["fingerprint"]) != (
                    _FORMAT_VERSION,
                    self.fingerprint,
                ):
                    log.warning("%s is from other data or settings. Starting afresh.", self.path)
                    return False
                for key in file.keys():  # noqa: SIM118 (it is not a dict)
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            log.warning("%s is damaged (%s). Starting afresh.", self.path, error)
            return False
        copy_weights(groups.pop("weights"), state.weights)
        copy_weights(groups.pop("average", {}), state.average)
        state.best = groups.pop("best", {})
        state.scores, state.step, state.seconds = (
            metadata["scores"],
            metadata["step"],
            metadata["seconds"],
        )
        optimizer_state = {int(index): group_tensors for index, group_tensors in groups.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        return True


def read_normalization_version(path: Path) -> int:
    """Return the text normalization version of the checkpoint at `path`, or else the latest one."""
    try:
        with safe_open(path, "pt") as file:
            return int(json.loads(file.metadata()["regard"]).get("reading", NORMALIZATION_V1))
    except OSError, SafetensorError, KeyError, TypeError, ValueError:
        return NORMALIZATION_V2


@torch.no_grad()
def copy_weights(source: dict[str, Tensor], destination: dict[str, Tensor]) -> None:
    for name, tensor in source.items():
        destination[name].copy_(tensor)
