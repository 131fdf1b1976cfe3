"""Optimizations for training on a CPU. They do not change the saved network."""

import torch
from torch import Tensor, nn

from regard._training.loop import enable_bfloat16, supports_bfloat16

_MASK_SIZE = 2**23


class _SlicedDropout(nn.Module):
    """Dropout with a random slice of one precomputed mask, which shortens a step by a tenth."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.mask = mask

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        start = int(torch.randint(len(self.mask) - x.numel(), ()))
        return x * self.mask[start : start + x.numel()].to(x.device).view(x.shape)


def apply_cpu_speedups(network: nn.Module, dropout: float) -> None:
    mask = nn.functional.dropout(torch.ones(_MASK_SIZE), dropout)
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Dropout):
            network.set_submodule(name, _SlicedDropout(mask))
    if supports_bfloat16():
        enable_bfloat16(network)
