"""Laying fragments out as a solution says."""

import cv2
import numpy as np

from metsweep.arrays import Pixels
from metsweep.puzzle import LEFT_OUT, Puzzle, Solution
from metsweep.turns import turn_image


def assemble(puzzle: Puzzle, solution: Solution) -> Pixels:
    """The RGBA picture, with a margin of (S - P) / 2 all round for what sticks out of the grid.

    Alphas add up and colours are averaged by alpha, so mating outlines leave no line.
    """
    side, pitch = puzzle.fragments.shape[1], puzzle.pitch
    size = (puzzle.rows - 1) * pitch + side, (puzzle.cols - 1) * pitch + side
    sums = np.zeros((*size, 4), np.float32)
    for fragment, cell, turn in zip(puzzle.fragments, solution.cells, solution.turns, strict=True):
        if cell == LEFT_OUT:
            continue
        upright = turn_image(fragment, turn)
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(upright[..., 3]))
        part = upright[y : y + height, x : x + width].astype(np.float32)
        part[..., :3] *= part[..., 3:]
        top, left = np.multiply(divmod(cell, puzzle.cols), pitch) + np.array([y, x])
        sums[top : top + height, left : left + width] += part
    sums[..., :3] /= np.maximum(sums[..., 3:], 1)
    return np.rint(sums, out=sums).clip(max=255, out=sums).astype(np.uint8)
