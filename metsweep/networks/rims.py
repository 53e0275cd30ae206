"""A light encoder that needs no pretrained network. It reads the rim of a fragment, side by side.

Each side has `LENGTH` places. A place is described by plain measurements of the 8 rows behind it,
which are finest at the outline and reach to the middle of the fragment.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep.arrays import Floats, Pixels
from metsweep.condition import PITCH
from metsweep.networks.encoder import LENGTH, Encoded
from metsweep.networks.inputs import Inputs, at_pitch, inpaint, premultiply, read_strips, to_inputs
from metsweep.networks.layers import SequenceBlock, luma_chroma, mlp
from metsweep.networks.views import all_views
from metsweep.protocol.photometry import FADE_DEPTH
from metsweep.puzzle import Puzzle

FEATURES = 264
_AT_ONCE = 16
_MOST_FADE = 0.5


def to_rims(puzzles: Sequence[Puzzle]) -> Inputs:
    """Inputs whose `features` are (B, N, 4, LENGTH, FEATURES), for `RimEncoder`.

    No network reads their tiles, which are halved so that batches are small.
    """
    restored, fades = zip(*(unfade(at_pitch(each)) for each in puzzles), strict=True)
    inputs = to_inputs(restored)
    features = []
    for tiles, strips, fade in zip(inputs.tiles, inputs.strips, fades, strict=True):
        seen = torch.cat([_of_tiles(each) for each in tiles.split(_AT_ONCE)])
        parts = seen, _of_strips(strips).half(), torch.full_like(seen[..., :1], 8 * fade - 1)
        features.append(torch.cat(parts, dim=3))
    column = inputs.tiles.numpy().reshape(-1, PITCH, 4)
    halved = torch.from_numpy(cv2.resize(column, None, fx=0.5, fy=0.5))
    tiles = halved.view(*inputs.tiles.shape[:2], PITCH // 2, PITCH // 2, 4)
    return inputs._replace(tiles=tiles, features=torch.stack(features))


def unfade(puzzle: Puzzle) -> tuple[Puzzle, float]:
    """Undo the darkening toward the outline that all fragments share, and give its strength.

    On a plain background it is several times the slope by which neighbours can be told.
    """
    fragments = np.array(puzzle.fragments)
    bodies = [_body(each) for each in fragments]
    nearness = [_nearness(each) for each in bodies]
    fade = _fade(np.stack([_profiles(*each) for each in zip(bodies, nearness, strict=True)]))
    for body, near in zip(bodies, nearness, strict=True):
        gain = 1 / (1 - fade * near)
        gains = cv2.merge([gain, gain, gain, np.ones_like(gain)])
        body[:] = cv2.multiply(body, gains, dtype=cv2.CV_8U)
    return replace(puzzle, fragments=fragments), fade


def _body(fragment: Pixels) -> Pixels:
    """A view of the middle of a container, which holds the cell and all that is not transparent."""
    x, y, width, height = cv2.boundingRect(cv2.extractChannel(fragment, 3))
    side = len(fragment)
    margin = max(0, min((side - PITCH) // 2, x, y, side - x - width, side - y - height))
    return fragment[margin : side - margin, margin : side - margin]


def _nearness(body: Pixels) -> Floats:
    """From 1 at the outline toward 0 deep inside."""
    inside = np.pad(body[..., 3] >= 128, 1).view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5)[1:-1, 1:-1]
    return np.asarray(np.exp(np.maximum(depth - 0.5, 0) / np.float32(-FADE_DEPTH * PITCH)))


def _profiles(body: Pixels, nearness: Floats) -> Floats:
    """(4, PITCH, 4, 2): each row's grey level and nearness, in bands from 2 to 24 pixels inward."""
    marked = body.copy()
    marked[..., 0] = 255 * nearness
    strips = read_strips(marked, PITCH)[..., 2:].reshape(4, PITCH, -1, 3)
    return np.asarray(strips[:, :, 2:][..., [1, 0]] / np.array([1, 255], np.float32))


def _fade(profiles: Floats) -> float:
    """The median of the fades that would explain each place, where the plainest count most."""
    levels, nearness = np.moveaxis(profiles[:, :, 16:-16].reshape(-1, 8, 4, 2), 3, 0)
    (outer, *_, inner), (near, *_, far) = levels.mean(axis=1).T, nearness.mean(axis=1).T
    each = (inner - outer) / np.maximum(inner * near - outer * far, 1)
    usable, fade = (inner > 16) & (inner < 250), 0.1
    if not usable.any():
        return 0.0
    for _ in range(2):
        texture = (levels / (1 - fade * nearness)).std(axis=(1, 2)) / (inner + 5)
        weights = usable * (texture + 0.005) ** -2
        fade = np.quantile(each, 0.5, method="inverted_cdf", weights=weights).clip(0, _MOST_FADE)
    return float(fade)


def _of_tiles(tiles: Tensor) -> Tensor:
    """Three ever coarser and deeper looks at (M, H, H, 4) tiles, in the frame of the cell."""
    image = premultiply(tiles)
    half = F.avg_pool2d(image, 2)
    fine, alpha = 255 * luma_chroma(inpaint(half), dim=1), half[:, 3:]
    whole = (alpha > 0.99).float()
    grain = F.avg_pool2d((image[:, 1:2] - F.interpolate(half[:, 1:2], scale_factor=2)).abs(), 2)
    grain = F.avg_pool2d(grain * whole, 4) / (F.avg_pool2d(whole, 4) + 1e-3)

    middle = F.avg_pool2d(fine, 2)
    middle = middle - middle.mean((2, 3), keepdim=True)
    coarse, spread = F.avg_pool2d(middle, 2), middle[:, :1].std((2, 3), keepdim=True) + 1
    blurred = F.interpolate(F.avg_pool2d(fine[:, :1], 4), scale_factor=4, mode="bilinear")

    def colours(level: Tensor) -> list[Tensor]:
        return [torch.asinh(level / 2) / 2, level[:, :1] / spread]

    looks = (
        ([torch.asinh((fine[:, :1] - blurred) / 2) / 1.5], 16),
        ([*colours(middle), 2 * F.avg_pool2d(alpha, 2) - 1.5], 8),
        ([*colours(coarse), torch.log(255 * grain + 0.3) - 0.5], 8),
    )
    return torch.cat([_by_place(torch.cat(maps, dim=1).half(), deep) for maps, deep in looks], 3)


def _by_place(maps: Tensor, columns: int) -> Tensor:
    """The last columns of each view of (M, C, H, H) maps, as (M, 4, LENGTH, ...)."""
    return all_views(maps)[..., -columns:].transpose(2, 3).reshape(len(maps), 4, LENGTH, -1)


def _of_strips(strips: Tensor) -> Tensor:
    """The outline and the colours that follow it, from a puzzle's (N, 4, PITCH, C) strips."""
    found, reach, rgb = strips.float().split([1, 1, strips.shape[3] - 2], dim=3)
    colour = luma_chroma(rgb.unflatten(3, (-1, 3)), dim=4)
    faint = colour - colour[:, :, :, :4].mean((2, 3), keepdim=True)
    edge = _pooled(colour[:, :, :, :4].mean(3), 8)
    unusual = edge - edge.flatten(0, 2).median(0).values
    rows = [
        torch.asinh(faint[..., :2, 0] / 3) / 1.5,
        torch.asinh(_pooled(faint[..., 0], 2) / 3) / 1.5,
        torch.asinh(_pooled(faint[..., ::2, 1:], 4) / 2) / 1.5,
        torch.asinh(reach.diff(dim=2, prepend=reach[:, :, :1])),
        _pooled(reach, 2) / 12,
        torch.asinh(_pooled(reach, 2) / 3) / 1.5,
        _pooled(found, 8),
        (edge - torch.tensor([128, 0, 0])) / torch.tensor([64, 16, 16]),
        torch.asinh(unusual / torch.tensor([16, 3, 3])),
        torch.log(_pooled(faint[..., 0].square().mean(3, keepdim=True), 8) + 0.3) / 2 - 2,
        torch.log(colour[..., 0].std((1, 2, 3)) + 0.5)[:, None, None, None].expand_as(edge[..., :1])
        - 2.5,
        torch.asinh((edge[..., 1:] - edge[..., 1:].mean((1, 2), keepdim=True)) / 2),
    ]
    return torch.cat([each.reshape(len(strips), 4, LENGTH, -1) for each in rows], dim=3)


def _pooled(values: Tensor, rows: int) -> Tensor:
    return torch.unflatten(values, 2, (-1, rows)).mean(3)


class RimEncoder(nn.Module):
    """Encodes each fragment on its own, from the features of `to_rims`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.plain, self.stem = nn.Linear(FEATURES, width), mlp(FEATURES, 2 * width, width)
        self.places = nn.Parameter(0.1 * torch.randn(LENGTH, width))
        self.along = nn.Sequential(SequenceBlock(width), SequenceBlock(width))
        self.summary = nn.Linear(4 * width, width)
        self.norm = nn.LayerNorm(width)
        self.ring = mlp(4 * width, 2 * width, width)

    def forward(self, features: Tensor) -> Encoded:
        device = features.device.type
        mixed = torch.is_autocast_enabled(device)
        features = features.to(torch.get_autocast_dtype(device) if mixed else torch.float32)
        sides = self.plain(features) + self.stem(features)
        sides = self.along(sides + self.places.to(sides.dtype))
        tokens = self.summary(sides.unflatten(3, (4, -1)).mean(4).flatten(3))
        normed = self.norm(tokens)
        ring = torch.cat([normed.roll(-step, dims=2) for step in range(4)], dim=3)
        return Encoded(sides, tokens + self.ring(ring))
