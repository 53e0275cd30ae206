"""Frozen linear layers through oneDNN. The default, MKL, leaves AVX-512 unused on AMD's CPUs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class FrozenLinear(nn.Module):
    """A linear layer that learns nothing, under the names of the one that it replaces."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        plain = values.is_cpu and not (values.requires_grad or torch.is_autocast_enabled("cpu"))
        if plain and torch.backends.mkldnn.is_available():
            return F.linear(values.to_mkldnn(), self.weight, self.bias).to_dense()
        return F.linear(values, self.weight, self.bias)


def speed_up(frozen: nn.Module) -> None:
    """Replace every linear layer of a frozen network."""
    for name, layer in list(frozen.named_modules()):
        if isinstance(layer, nn.Linear):
            frozen.set_submodule(name, FrozenLinear(layer))
