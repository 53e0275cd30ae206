"""Puzzles as the networks take them: at pitch 128, each fragment as a tile and four strips."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from metsweep.arrays import Pixels
from metsweep.condition import PITCH, container_side
from metsweep.networks.strips import CHANNELS, read_strips
from metsweep.networks.views import partners
from metsweep.puzzle import Puzzle, Truth


class Inputs(NamedTuple):
    """B puzzles of one grid."""

    tiles: Tensor
    """(B, N, 128, 128, 4) uint8: the nominal cells."""
    strips: Tensor
    """(B, N, 4, 128, CHANNELS): see `read_strips`."""
    upright: Tensor
    """(B,) bool: no fragment of the puzzle is turned."""
    rows: int
    cols: int
    features: Tensor | None = None
    """(B, N, 4, TOKENS, WIDTH): the pretrained encoder's, once they are known."""

    def to(self, device: torch.device) -> "Inputs":
        tiles, strips, upright = (each.to(device, non_blocking=True) for each in self[:3])
        return self._replace(tiles=tiles, strips=strips, upright=upright)


class Examples(NamedTuple):
    """Inputs with their answers."""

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
    """Puzzles of one grid, at any pitch."""
    shape = len(puzzles), len(puzzles[0])
    tiles = np.empty((*shape, PITCH, PITCH, 4), np.uint8)
    strips = np.empty((*shape, 4, PITCH, CHANNELS), np.float16)
    for b, i in np.ndindex(shape):
        fragment = _at_pitch(puzzles[b].fragments[i], puzzles[b].pitch)
        tiles[b, i], strips[b, i] = _tile(fragment), read_strips(fragment, PITCH)
    upright = torch.tensor([not puzzle.rotated for puzzle in puzzles])
    grid = puzzles[0].rows, puzzles[0].cols
    return Inputs(torch.from_numpy(tiles), torch.from_numpy(strips), upright, *grid)


def at_pitch(puzzle: Puzzle) -> Puzzle:
    """The same puzzle at pitch 128."""
    if puzzle.pitch == PITCH:
        return puzzle
    fragments = np.stack([_at_pitch(each, puzzle.pitch) for each in puzzle.fragments])
    return replace(puzzle, fragments=fragments, pitch=PITCH)


def to_tiles(puzzle: Puzzle) -> Pixels:
    """(N, 128, 128, 4): the nominal cells alone."""
    return np.stack([_tile(_at_pitch(each, puzzle.pitch)) for each in puzzle.fragments])


def to_examples(pairs: Sequence[tuple[Puzzle, Truth]]) -> Examples:
    """Puzzles of one grid with their answers."""
    answers = [
        (truth.cells, truth.turns, partners(truth.cells, truth.turns, truth.rows, truth.cols))
        for _, truth in pairs
    ]
    cells, turns, sides = (torch.from_numpy(np.stack(each)) for each in zip(*answers, strict=True))
    return Examples(to_inputs([puzzle for puzzle, _ in pairs]), cells, turns, sides)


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
