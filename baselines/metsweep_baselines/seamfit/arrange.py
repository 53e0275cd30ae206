"""From the network's evidence to a solution, with the features that predict whether it is right.

The search finds the best layout. Seams cannot tell which way up the whole picture is (the gauge),
so that is decided afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, softmax

from metsweep import Solution
from metsweep.arrays import Bools, Floats, Ints
from metsweep.turns import gauges
from metsweep_baselines.seamfit.energy import Energy, Evidence, build_energy
from metsweep_baselines.seamfit.search import search

CONFIDENCE_FEATURES = 10
KINDS = 3
"""Fragments whose confidence is fitted apart: of a complete set, placed, and left out."""


@dataclass(frozen=True)
class Arrangement:
    solution: Solution
    signs: Floats
    """(N, CONFIDENCE_FEATURES): the `confidence_features`, or `KINDS` times as many."""
    energy: Energy
    score: float
    """The best score that the search reached, before the gauge was fixed."""
    gauge: float = 1.0
    """The probability that the chosen gauge is upright, if the fragments are joined rightly."""

    def padded(self, width: int) -> Floats:
        """`signs` with zeros for the other `KINDS`, to go with so many weights."""
        return np.pad(self.signs, ((0, 0), (0, width - self.signs.shape[1])))

    def confidence(self, weights: Floats, *, any_gauge: bool) -> Floats:
        """For each fragment, the probability that its cell and turn are right.

        If the weights predict only whether it is right in `any_gauge`, the gauge is a second
        factor. In a single logistic model, firm seams outweigh any doubt about which way is up.
        """
        gauge = np.where(any_gauge & (self.solution.cells >= 0), self.gauge, 1.0)
        return np.asarray(gauge * expit(self.padded(len(weights)) @ weights))


def arrange(
    evidence: Evidence,
    rows: int,
    cols: int,
    *,
    rotated: bool,
    look: Callable[[Solution], Floats],
    gauge_weights: Floats,
    rng: Generator,
    effort: float = 1.0,
) -> Arrangement:
    """Search for the best layout, and turn it upright if the puzzle is rotated.

    `look` gives the log-probability that each of the four turns makes a solution's picture upright.
    """
    energy = build_energy(evidence, rows, cols, rotated=rotated)
    boards, scores = search(energy, cols, rng, effort=effort)
    solution, certainty = energy.solution(boards[0]), 1.0
    if rotated:
        odds = softmax(
            gauge_features(solution, look(solution), evidence.poses, rows, cols) @ gauge_weights
        )
        solution = solution.turned(gauges(rows, cols)[odds.argmax()], rows, cols)
        certainty = odds.max()
    found = confidence_features(energy, boards, scores, rows, cols, gauge=certainty)
    if evidence.absence is not None:
        found = _with_absence(found, solution.cells < 0, evidence.absence.foreign)
    return Arrangement(solution, found, energy, float(scores[0]), float(certainty))


def gauge_features(
    solution: Solution, picture: Floats, poses: Floats, rows: int, cols: int
) -> Floats:
    """(gauges, 2): how upright each turn of a layout looks, as a picture and by its fragments."""
    placed = np.flatnonzero(solution.cells >= 0)
    scale = max(len(placed), 1) ** 0.75
    layouts = {turn: solution.turned(turn, rows, cols) for turn in gauges(rows, cols)}
    return np.array(
        [
            (picture[turn], poses[placed, each.turns[placed], each.cells[placed]].sum() / scale)
            for turn, each in layouts.items()
        ]
    )


def confidence_features(
    energy: Energy, boards: Ints, scores: Floats, rows: int, cols: int, *, gauge: float
) -> Floats:
    """(N, CONFIDENCE_FEATURES) inputs to the logistic model of whether a fragment is right.

    They describe the fragments of `boards[0]`: how many of the other good boards agree, how likely
    the fragment's seams are, and the probability `gauge` that the picture is the right way up.
    """
    board, best = boards[0], energy.solution(boards[0])
    agreement = _agreement(energy, best, boards, rows, cols)
    votes = [softmax(scores / temperature) @ agreement for temperature in (1, 3)]

    inside = energy.neighbours >= 0
    seams = np.exp(energy.seams[np.arange(4), board[:, None], board[energy.neighbours]]) * inside
    mean_seam = (seams.sum(axis=1) / inside.sum(axis=1))[best.cells]
    best_seam = seams.max(axis=1)[best.cells]
    chances = [*votes, votes[1].mean(), mean_seam, best_seam, mean_seam.mean(), gauge]
    columns = [logit(np.clip(each, 0.005, 0.995)) for each in chances]
    columns += [votes[1], np.log(len(board)), 1.0]
    return np.stack(np.broadcast_arrays(*columns), axis=1)


def _with_absence(features: Floats, left_out: Bools, foreign: Floats) -> Floats:
    """Features for a set that may be incomplete, in the second or third of `KINDS` blocks.

    The log-odds of being foreign take the place of the best seam. One left out has no seams at all.
    """
    features[:, 4] = foreign.clip(-6, 6)
    features[left_out, 3] = 0
    blocks = [0 * features, features * ~left_out[:, None], features * left_out[:, None]]
    return np.hstack(blocks)


def _agreement(energy: Energy, best: Solution, boards: Ints, rows: int, cols: int) -> Floats:
    """(K, N): whether each board places each fragment as `best` does, in its best gauge."""
    by_gauge = []
    for turn in gauges(rows, cols) if energy.turns > 1 else (0,):
        turned = best.turned(turn, rows, cols)
        by_gauge.append((boards == energy.board(turned))[:, turned.cells])
        for left_out in np.flatnonzero(best.cells < 0):
            by_gauge[-1][:, left_out] = (boards // energy.turns != left_out).all(axis=1)
    same = np.stack(by_gauge, axis=1)
    return np.asarray(same[np.arange(len(boards)), same.sum(axis=2).argmax(axis=1)], float)
