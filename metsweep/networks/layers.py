"""Small layers that the networks share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a GELU between each two."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.GELU(), nn.Linear(before, after)]
    return nn.Sequential(*layers[1:])


def large_matrices(model: nn.Module) -> list[nn.Parameter]:
    """The trained matrices and convolutions that are wide both ways, which Muon suits."""
    matrices = (each for each in model.parameters() if each.requires_grad and each.ndim > 1)
    return [each for each in matrices if min(len(each), each[0].numel()) >= 48]


def luma_chroma(rgb: Tensor, dim: int) -> Tensor:
    """Luma and two colour differences. A change of offset moves only the first."""
    red, green, blue = rgb.unbind(dim)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return torch.stack([luma, red - luma, blue - luma], dim)


def grid_code(rows: int, cols: int, device: torch.device) -> Tensor:
    """Four numbers that tell a network the grid, and stay bounded for any."""
    code = torch.tensor([3 / rows, 3 / cols, 3 / (rows * cols) ** 0.5, 9 / (rows * cols)])
    return code.to(device, non_blocking=True)


class ImageBlock(nn.Module):
    """A residual block of two 3 x 3 convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.BatchNorm2d(width)
        nn.init.constant_(last.weight, 0.2)
        self.body = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            last,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.body(x), inplace=True)


class SequenceBlock(nn.Module):
    """A residual block over (..., length, width), in which each place sees its two neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Conv2d(width, width, (1, 3), padding=(0, 1))
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        # As an image one pixel high, the sequence is already laid out with its channels last.
        image = self.norm(x).reshape(-1, 1, *x.shape[-2:]).permute(0, 3, 1, 2)
        mixed = self.mix(image).permute(0, 2, 3, 1).reshape(x.shape)
        result: Tensor = x + self.out(F.gelu(mixed))
        return result
