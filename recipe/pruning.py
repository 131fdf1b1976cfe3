"""Structured pruning of a pretrained encoder's layers and feed-forward units.

This is Optimal Brain Surgeon (Hassibi and Stork 1993) applied to units instead of weights: remove
the unit that the others reconstruct best, and refit their weights to compensate.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from regard._networks.base import Network
from regard._training.forward import predict_items
from regard._training.items import TrainingItem

_RIDGE_PENALTY = 0.01
"""Keeps the refitted weights small, which int8 quantization needs."""


def prune_network(source: Network, pruned: Network, items: Sequence[TrainingItem]) -> None:
    """Load the lower layers of `source` into `pruned`, pruned by the activations on `items`."""
    state, pruned_state = source.state_dict(), pruned.state_dict()
    moments = {
        name: _ActivationMoments(state[f"{name}.weight"].shape[1])
        for name, _ in pruned.named_modules()
        if name.endswith(".down")
    }
    hooks = [
        source.get_submodule(name).register_forward_pre_hook(hook) for name, hook in moments.items()
    ]
    predict_items(source, items)
    for hook in hooks:
        hook.remove()

    for name, sums in moments.items():
        weight, mean = state[f"{name}.weight"], sums.total / sums.token_count
        covariance = sums.products / sums.token_count - mean.outer(mean)
        unit_count = pruned_state[f"{name}.weight"].shape[1]
        is_retained, new_weight = _prune_units(weight, covariance, unit_count)
        bias_correction = weight @ mean - new_weight @ mean[is_retained]
        state[f"{name}.bias"] = state[f"{name}.bias"] + bias_correction
        state[f"{name}.weight"] = new_weight
        for suffix in ("up.weight", "up.bias"):
            key = name.removesuffix("down") + suffix
            state[key] = state[key][is_retained]
    pruned.load_state_dict({name: state[name] for name in pruned_state})


class _ActivationMoments:
    """A forward pre-hook that sums a layer's inputs and their outer products over all tokens."""

    def __init__(self, unit_count: int) -> None:
        self.token_count = 0
        self.total = torch.zeros(unit_count)
        self.products = torch.zeros(unit_count, unit_count)

    def __call__(self, _: nn.Module, inputs: tuple[Tensor]) -> None:
        (x,) = inputs
        self.token_count += len(x)
        self.total += x.sum(0)
        self.products.addmm_(x.T, x)


def _prune_units(weight: Tensor, covariance: Tensor, retained_count: int) -> tuple[Tensor, Tensor]:
    """Return a mask of the retained units, and their refitted weights [width, retained_count]."""
    unit_count = len(covariance)
    ridge = _RIDGE_PENALTY * covariance.diagonal().mean() * torch.eye(unit_count)
    inverse = torch.linalg.inv((covariance + ridge).double()).float()
    weight, is_retained = weight.clone(), torch.ones(unit_count, dtype=torch.bool)
    for _ in range(unit_count - retained_count):
        saliency = weight.square().sum(0) / inverse.diagonal()
        unit = int(saliency.masked_fill(~is_retained, torch.inf).argmin())
        row = inverse[unit] / inverse[unit, unit]
        weight.addr_(weight[:, unit].clone(), row, alpha=-1)
        inverse.addr_(inverse[:, unit].clone(), row, alpha=-1)
        is_retained[unit] = False
    return is_retained, weight[:, is_retained]
