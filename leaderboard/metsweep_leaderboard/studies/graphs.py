"""Simulated measurements of upright puzzles, with the errors that the paper found in its model."""

import math

import numpy as np
from numpy.random import Generator

from jigsync_ref.vocabulary import NEAR, TIERED
from metsweep import Truth
from metsweep.arrays import Floats, Ints
from metsweep.turns import SIDES

NEAR_ACCURACY, REPORTED_ADJACENT = 0.319, 2 / 3
_BESIDE = TIERED.position(SIDES)
_APART = np.setdiff1d(np.arange(len(NEAR)), _BESIDE)


def simulate(truth: Truth, far_accuracy: float, rng: Generator) -> Floats:
    """(N, N, 192) probabilities, each sure of one class, right or wrong.

    A wrong pair that is side by side gets any other exact offset. Any other wrong pair is said to
    be side by side, in any direction, two times in three, and else gets another exact offset.
    The draws do not depend on `far_accuracy`, so one seed gives paired graphs.
    """
    true = TIERED.classes(truth.cells, truth.turns, truth.cols) // 4
    beside = np.isin(true, _BESIDE)
    luck, kind = rng.random((2, *true.shape))
    as_beside, as_apart, as_any = (
        _other(choices, true, rng) for choices in (_BESIDE, _APART, np.arange(len(NEAR)))
    )
    wrong = np.where(beside, as_any, np.where(kind < REPORTED_ADJACENT, as_beside, as_apart))
    said = np.where(luck < np.where(beside, NEAR_ACCURACY, far_accuracy), true, wrong)
    return np.asarray(np.eye(len(TIERED))[4 * said])


def crossover(levels: Floats, gains: Floats) -> float:
    """Where gains last rise through 0, by linear interpolation. NaN if they end below it."""
    below = np.flatnonzero(gains < 0)
    if not len(below):
        return float(levels[0])
    last = slice(below[-1], below[-1] + 2)
    return math.nan if gains[-1] < 0 else float(np.interp(0, gains[last], levels[last]))


def _other(choices: Ints, true: Ints, rng: Generator) -> Ints:
    """For each pair, one of the choices that is not its true position."""
    scores = rng.random((*true.shape, len(choices))) - (true[..., None] == choices)
    return np.asarray(choices[scores.argmax(axis=-1)])
