"""Puzzles in the form that the networks take, which is always at a pitch of 128 pixels.

Each fragment becomes a *tile*, the square of its nominal cell, and four *strips*, which record
its outline and the colours behind it along each side.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from metsweep.arrays import Floats, Ints, Pixels, compiled
from metsweep.condition import PITCH, container_side
from metsweep.networks.views import partners
from metsweep.puzzle import Puzzle, Truth
from metsweep.turns import turn_image

DEPTHS = np.array([0, 1, 2, 4, 8, 14, 24])
"""The limits of the bands over which colour is averaged, in pixels from the outline."""
CHANNELS = 2 + 3 * (len(DEPTHS) - 1)
_OPAQUE = 128


class Inputs(NamedTuple):
    """What a network is given for B puzzles of one grid."""

    tiles: Tensor
    """(B, N, 128, 128, 4) uint8: the nominal cells."""
    strips: Tensor
    """(B, N, 4, 128, CHANNELS): see `read_strips`."""
    upright: Tensor
    """(B,) bool: no fragment of the puzzle is turned."""
    rows: int
    cols: int
    features: Tensor | None = None
    """(B, N, 4, 21, WIDTH): the backbone's features, once they have been computed."""
    complete: Tensor | None = None
    """(B,) bool: the puzzle is known to have all its fragments, and no others."""
    rims: "Inputs | None" = None
    """The same puzzles as `rims.to_rims` reads them, for a network that takes both."""

    def of(self, fragments: Ints) -> "Inputs":
        """Only these fragments of each puzzle."""
        features = None if self.features is None else self.features[:, fragments]
        tiles, strips = self.tiles[:, fragments], self.strips[:, fragments]
        rims = self.rims and self.rims.of(fragments)
        return self._replace(tiles=tiles, strips=strips, features=features, rims=rims)

    def to(self, device: torch.device) -> "Inputs":
        tiles, strips, upright = (each.to(device, non_blocking=True) for each in self[:3])
        further: list[Any] = [None if each is None else each.to(device) for each in self[5:]]
        return Inputs(tiles, strips, upright, self.rows, self.cols, *further)


class Examples(NamedTuple):
    """Inputs with their truths, for training."""

    inputs: Inputs
    cells: Tensor
    turns: Tensor
    partners: Tensor
    """(B, 4 N): see `views.partners`."""
    extra: Tensor | None = None
    """Whatever else a learner works out once for a batch."""

    def to(self, device: torch.device) -> "Examples":
        cells, turns, sides = (each.to(device, non_blocking=True) for each in self[1:4])
        return Examples(self.inputs.to(device), cells, turns, sides)


def to_inputs(puzzles: Sequence[Puzzle]) -> Inputs:
    """The tiles and strips of puzzles of one grid, which may have any pitch."""
    shape = len(puzzles), len(puzzles[0])
    tiles = np.empty((*shape, PITCH, PITCH, 4), np.uint8)
    strips = np.empty((*shape, 4, PITCH, CHANNELS), np.float16)
    for b, i in np.ndindex(shape):
        fragment = _at_pitch(puzzles[b].fragments[i], puzzles[b].pitch)
        tiles[b, i], strips[b, i] = _tile(fragment), read_strips(fragment, PITCH)
    upright = torch.tensor([not puzzle.rotated for puzzle in puzzles])
    grid = puzzles[0].rows, puzzles[0].cols
    complete = torch.tensor([bool(puzzle.complete) for puzzle in puzzles])
    return Inputs(torch.from_numpy(tiles), torch.from_numpy(strips), upright, *grid, None, complete)


def at_pitch(puzzle: Puzzle) -> Puzzle:
    """The same puzzle at pitch 128."""
    if puzzle.pitch == PITCH:
        return puzzle
    fragments = np.stack([_at_pitch(each, puzzle.pitch) for each in puzzle.fragments])
    return replace(puzzle, fragments=fragments, pitch=PITCH)


def to_tiles(puzzle: Puzzle) -> Pixels:
    """The tiles of a puzzle, (N, 128, 128, 4), without its strips."""
    return np.stack([_tile(_at_pitch(each, puzzle.pitch)) for each in puzzle.fragments])


def to_examples(
    pairs: Sequence[tuple[Puzzle, Truth]], read: Callable[[Sequence[Puzzle]], Inputs] = to_inputs
) -> Examples:
    """A training batch, from puzzles of one grid and their truths."""
    truths = [
        (truth.cells, truth.turns, partners(truth.cells, truth.turns, truth.rows, truth.cols))
        for _, truth in pairs
    ]
    cells, turns, sides = (torch.from_numpy(np.stack(each)) for each in zip(*truths, strict=True))
    return Examples(read([puzzle for puzzle, _ in pairs]), cells, turns, sides)


def _tile(fragment: Pixels) -> Pixels:
    margin = (len(fragment) - PITCH) // 2
    return fragment[margin : margin + PITCH, margin : margin + PITCH]


def _at_pitch(fragment: Pixels, pitch: int) -> Pixels:
    """Resample a container about its centre."""
    if pitch == PITCH:
        return fragment
    side = container_side(PITCH)
    span = side * pitch / PITCH
    pad = max(0, int(np.ceil((span - len(fragment)) / 2)))
    padded = np.pad(fragment, ((pad, pad), (pad, pad), (0, 0)))
    start = (len(padded) - span) / 2
    box = start, start, start + span, start + span
    # Pillow weighs colour by alpha when it resamples RGBA.
    return np.asarray(Image.fromarray(padded).resize((side, side), Image.Resampling.BICUBIC, box))


def read_strips(fragment: Pixels, pitch: int) -> Floats:
    """(4, P, CHANNELS): for each view and each row of its cell, what lies at the right end.

    The channels are 1 if the row meets the fragment, how far the fragment reaches beyond its
    cell, and the RGB of each band. A row that misses the fragment repeats the nearest that hits.
    """
    pixels = np.ascontiguousarray(fragment).reshape(-1, 4)
    pixels.flags.writeable = False  # Or numba compiles again for arrays that are read-only.
    strips = np.zeros((4, pitch, CHANNELS), np.float32)
    _scan(pixels, _walks(len(fragment), pitch), len(fragment), DEPTHS, strips)
    return strips


@cache
def _walks(side: int, pitch: int) -> Ints:
    """How to walk each view of a flattened container, without turning its pixels.

    For each view this gives three indices: the right end of the cell's first row, that of the
    next row, and the pixel to the left of the first.
    """
    margin, index = (side - pitch) // 2, np.arange(side * side).reshape(side, side)
    points = [margin, margin + 1, margin], [-1, -1, -2]
    return np.array([turn_image(index, view)[points] for view in range(4)])


@compiled
def _scan(pixels: Pixels, walks: Ints, side: int, depths: Ints, strips: Floats) -> None:
    """Fill `strips`: walk each row inwards to the outline, and average the bands behind it."""
    pitch = strips.shape[1]
    for view in range(4):
        down, inward = walks[view, 1] - walks[view, 0], walks[view, 2] - walks[view, 0]
        for row in range(pitch):
            start, step, out = walks[view, 0] + row * down, 0, strips[view, row]
            while step < side and pixels[start + step * inward, 3] < _OPAQUE:
                step += 1
            if step == side:
                continue
            cover = np.int64(pixels[start + step * inward, 3])
            cover += pixels[start + (step - 1) * inward, 3] if step else 0
            out[0], out[1] = 1, (side - pitch) // 2 - step - 1 + cover / 255
            for band in range(len(depths) - 1):
                found, at = 0, 2 + 3 * band
                for depth in range(step + depths[band], min(step + depths[band + 1], side)):
                    if pixels[start + depth * inward, 3] >= _OPAQUE:
                        found += 1
                        for c in range(3):
                            out[at + c] += pixels[start + depth * inward, c]
                for c in range(3):
                    out[at + c] = out[at + c] / found if found else out[at + c - 3]
        for row in range(pitch):
            for away in range(2 * pitch if strips[view, row, 0] == 0 else 0):
                near = row + (away // 2 if away % 2 else -(away // 2))
                if 0 <= near < pitch and strips[view, near, 0]:
                    for c in range(1, strips.shape[2]):
                        strips[view, row, c] = strips[view, near, c]
                    break


def premultiply(rgba: Tensor) -> Tensor:
    """Images (M, H, W, 4) in uint8 to (M, 4, H, W) in [0, 1], with colour multiplied by alpha."""
    image = rgba.permute(0, 3, 1, 2).float() / 255
    return torch.cat([image[:, :3] * image[:, 3:], image[:, 3:]], dim=1)


def inpaint(image: Tensor) -> Tensor:
    """Fill voids with the colour around them, by pull-push over ever smaller copies.

    It takes (M, 4, H, H) from `premultiply` and gives (M, 3, H, H). Opaque pixels are unchanged.
    """
    colour, alpha = image[:, :3], image[:, 3:]
    size = image.shape[-1]
    if size == 1:
        return colour / alpha.clamp(min=1e-6)
    half = F.adaptive_avg_pool2d(image, (size + 1) // 2)
    half = half / half[:, 3:].clamp(min=0.25)
    behind = F.interpolate(inpaint(half), size, mode="bilinear")
    return colour + (1 - alpha) * behind
