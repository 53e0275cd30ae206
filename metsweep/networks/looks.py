"""Seams from rims, in two looks at pairs of sides: a cheap one at all, and a close one at a few."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from metsweep.errors import InputError
from metsweep.networks.encoder import LENGTH, Context, Encoded
from metsweep.networks.inputs import Inputs
from metsweep.networks.layers import SequenceBlock, mlp
from metsweep.networks.pose import NEVER
from metsweep.networks.rims import RimEncoder
from metsweep.networks.seams import CURVES, SAMPLES, Seams, distance_factors, side_curves
from metsweep.networks.views import impossible_seams

Curves = tuple[Tensor, Tensor, Tensor]
"""As `side_curves` gives them."""

_LOCAL, _PRODUCTS = 24, 32
_PAIRS_AT_ONCE, _LOOKS_AT_ONCE = 2**18, 2**9


@dataclass(frozen=True)
class RimConfig:
    rim_width: int = 144
    layers: int = 2
    pair_width: int = 96
    pair_layers: int = 3
    looks: float = 2.5
    """How many pairs get the close look, for each side of a puzzle."""

    def __post_init__(self) -> None:
        if self.rim_width % 24 or not 24 <= self.rim_width <= 1536:
            raise InputError(
                f"rim_width {self.rim_width} is not a multiple of 24, from 24 to 1,536"
            )


class RimSeams(nn.Module):
    """The network that seamfit and JigSync share. It takes the inputs of `to_rims`."""

    def __init__(self, config: RimConfig) -> None:
        super().__init__()
        width, self.looks = config.rim_width, config.looks
        self.encoder = RimEncoder(width)
        self.count = nn.Linear(2, width)
        self.context = Context(width, config.layers)
        self.along = nn.Sequential(SequenceBlock(width), SequenceBlock(width), nn.LayerNorm(width))
        self.glance = Glance(width)
        self.close_look = CloseLook(width, config.pair_width, config.pair_layers)

    def forward(self, inputs: Inputs) -> tuple[Seams, Seams, Tensor]:
        """The seams' logits after each look, and each view's token in its puzzle's context."""
        assert inputs.complete is not None
        sides, tokens = self.encoder(inputs.features)
        incomplete = (~inputs.complete).float()
        surplus = incomplete * min(4 * (sides.shape[1] / (inputs.rows * inputs.cols) - 1), 2)
        told = self.count(torch.stack([incomplete, surplus], dim=1))[:, None, None]
        sides, tokens = self.context(Encoded(sides, tokens + told), inputs)
        encoded = Encoded(self.along(sides), tokens)
        first, curves = self.glance(encoded, inputs)
        second = self.close_look(first, encoded.sides.flatten(1, 2), curves, self.looks)
        return first, second, tokens


class Glance(nn.Module):
    """Scores all pairs by a product of their vectors and by the distances between their curves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local, self.whole = nn.Linear(width, _LOCAL), nn.Linear(width, 64)
        self.adjust = nn.Linear(width, 2 * CURVES * SAMPLES // LENGTH)
        self.own = mlp(2 * width, width, CURVES + 3)
        for zeroed in self.adjust.parameters():
            nn.init.zeros_(zeroed)

    def forward(self, encoded: Encoded, inputs: Inputs) -> tuple[Seams, Curves]:
        sides, tokens = (each.flatten(1, 2) for each in encoded)
        own = self.own(torch.cat([tokens, sides.mean(2)], dim=2)).float()
        (bonus, border, bare), trust = 3 * own[..., :3].movedim(2, 0), own[..., 3:].mT / 2 + 0.1
        local, whole, changes = self.local(sides) / 4, self.whole(tokens) / 2, self.adjust(sides)
        with torch.autocast(tokens.device.type, enabled=False):
            curves = side_curves(changes, inputs.strips)
            left = torch.cat([local.flatten(2), whole], dim=2).float()
            right = torch.cat([_mate(local.flip(2)).flatten(2), _mate(whole)], dim=2).float()
            near, far = distance_factors(*curves, parts=1)
            batch, count = bonus.shape
            blocks, step = [], max(1, _PAIRS_AT_ONCE // (batch * count))
            for rows in (slice(start, start + step) for start in range(0, count, step)):
                apart = (near[:, :, rows] @ far.mT).clamp(min=0).add(0.2).log() - 4
                unlike = (apart * trust[:, :, rows, None]).sum(1)
                blocks.append(left[:, rows] @ right.mT / 2 - unlike + bonus[:, rows, None])
            pairs = torch.cat(blocks, dim=1)
        pairs = (pairs + pairs.mT).masked_fill(impossible_seams(count // 4, inputs.upright), NEVER)
        assert inputs.complete is not None
        return Seams(pairs, border, bare.masked_fill(inputs.complete[:, None], NEVER)), curves


def _mate(vectors: Tensor) -> Tensor:
    """A third of the numbers change sign, as a bulge on one side is a hollow opposite."""
    opposite = vectors.shape[-1] // 3
    return torch.cat([-vectors[..., :opposite], vectors[..., opposite:]], dim=-1)


class CloseLook(nn.Module):
    """Corrects the logits of a puzzle's likeliest pairs, by reading their two sides together."""

    def __init__(self, side_width: int, width: int, layers: int) -> None:
        super().__init__()
        self.project = nn.Linear(side_width, 2 * (width + _PRODUCTS))
        self.join = nn.Linear(_PRODUCTS + 4 * CURVES, width)
        blocks = (SequenceBlock(width) for _ in range(layers))
        self.along = nn.Sequential(*blocks, nn.LayerNorm(width))
        self.judge = mlp(width + 3, width, 1)

    def forward(self, seams: Seams, sides: Tensor, curves: Curves, looks: float) -> Seams:
        """It looks at `looks` times as many pairs as there are sides."""
        batch, count = seams.border.shape
        logits = seams.joined().detach()
        chances = logits.log_softmax(2)[..., :count]
        # The side with the higher border logit comes first, whatever the order of delivery.
        later = seams.border[:, :, None] <= seams.border[:, None]
        promise = (chances + chances.mT).masked_fill(later, 4 * NEVER).flatten(1)
        best, chosen = promise.topk(min(int(looks * count), count**2), dim=1)
        puzzle, rank = torch.nonzero(best > NEVER, as_tuple=True)
        a, b = chosen[puzzle, rank] // count, chosen[puzzle, rank] % count
        standing = [chances[puzzle, a, b], chances[puzzle, b, a], logits[puzzle, a, b] / 2]
        standings = torch.stack(standing, dim=1).clamp(-12, 12) / 4

        near, far = self.project(sides.flatten(0, 1)).chunk(2, dim=2)
        ours, theirs = (each.reshape(batch * count, LENGTH, -1) for each in curves[:2])
        step = len(a) + 1 if self.training or sides.is_cuda else _LOOKS_AT_ONCE
        parts = (each.split(step) for each in (puzzle * count + a, puzzle * count + b, standings))
        far, changes = far.flip(1), []
        for first, second, so_far in zip(*parts, strict=True):
            gap = ours.index_select(0, first) - theirs.index_select(0, second)
            read = self._read(near.index_select(0, first), far.index_select(0, second), gap)
            changes.append(2 * self.judge(torch.cat([read, so_far], dim=1))[:, 0].float())
        change = torch.zeros_like(seams.pairs).index_put((puzzle, a, b), torch.cat(changes))
        return seams._replace(pairs=seams.pairs + change + change.mT)

    def _read(self, near: Tensor, far: Tensor, gap: Tensor) -> Tensor:
        widths = [_PRODUCTS, near.shape[2] - _PRODUCTS]
        (near_factor, near), (far_factor, far) = near.split(widths, 2), far.split(widths, 2)
        size = torch.log1p(gap.abs()).to(near.dtype)
        seen = torch.cat([near_factor * far_factor, size * gap.sign().to(near.dtype), size], dim=2)
        read: Tensor = self.along(near + far + self.join(seen)).mean(1)
        return read
