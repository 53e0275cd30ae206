"""Puzzles that somebody else has cut, as every reader hands them over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from metsweep.arrays import Pixels
from metsweep.errors import InputError
from metsweep.puzzle import Truth


@dataclass(frozen=True, eq=False)
class Given:
    """`fragments` is (N, S, S, 3 or 4). `file` is its origin, and `kind` names its condition."""

    file: str
    kind: str
    fragments: Pixels
    truth: Truth
    rotated: bool = False


@dataclass(frozen=True)
class Benchmark:
    """`puzzles` can be read once. `files` are all that decide them, and `side` is the first's S."""

    name: str
    split: str
    files: Sequence[Path]
    side: int
    count: int
    puzzles: Iterable[Given]


def upright_truth(cells: ArrayLike, side: int, where: str) -> Truth:
    """The answer to an upright puzzle of `side` x `side`, if `cells` uses each cell once."""
    if not np.array_equal(np.sort(cells), np.arange(side**2)):
        raise InputError(
            f"{where} does not use each cell from 0 to {side**2 - 1} once: fetch the file again"
        )
    return Truth(cells, np.zeros(side**2), side, side)
