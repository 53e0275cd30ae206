"""The density study: whether to measure all pairs of fragments, or only neighbours.

It simulates measurements with the errors that the paper reports, and it trains both heads.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from jigsync_ref.decode import Options, decode
from jigsync_ref.solver import JigSync
from jigsync_ref.vocabulary import NEAR, TIERED
from metsweep import Condition, Puzzle, Truth
from metsweep.arrays import Floats, Ints
from metsweep.turns import SIDES
from metsweep_baselines.seamfit.solver import FIRST_WEIGHTS
from metsweep_leaderboard.studies.findings import (
    Estimate,
    StudyPanel,
    by_grid,
    curves,
    distinct,
    gain,
    rows_of,
)
from metsweep_leaderboard.studies.lab import Lab, Row, loaded_solver, puzzle_columns, score_row

GRAPHS = {"all pairs": Options(), "grid adjacency": Options(oracle_edges=True)}
HEADS = {"192 classes": False, "17 classes": True}
_BUDGET = {"steps": 240, "val_batches": 4, "learning_rate": 1e-3}
_RESAMPLES = 2000

NEAR_ACCURACY, REPORTED_ADJACENT = 0.319, 2 / 3
_BESIDE = TIERED.position(SIDES)
_APART = np.setdiff1d(np.arange(len(NEAR)), _BESIDE)


def measure(lab: Lab) -> pd.DataFrame:
    levels = (np.arange(0, 12, lab.size(1, 11)) / 20).tolist()
    cases = list(product((3, 5), range(lab.size(150, 4))))
    simulated = lab.map(partial(_simulated_rows, levels, lab.seed), cases)
    conditions = [Condition(grid) for grid in lab.size((3, 5), (2,))]
    start = lab.size(FIRST_WEIGHTS, None)
    train = partial(lab.train, learner="jigsync", conditions=conditions, init=start)
    checkpoints = {
        name: train(name, options=_BUDGET | {"adjacent_only": only}) for name, only in HEADS.items()
    }
    return pd.concat([simulated, lab.sweep(partial(_score_variants, checkpoints), conditions)])


def report(table: pd.DataFrame) -> list[StudyPanel]:
    simulated, real = table[table["far"].notna()], table[table["far"].isna()]
    grids = {grid: rows_of(simulated, grid=grid) for grid in distinct(simulated, "grid")}
    crossings = {
        (f"grid {grid}", "crossover"): _crossover_estimate(own) for grid, own in grids.items()
    }
    gains = {
        (f"grid {grid}", "retrained"): gain(*(rows_of(real, grid=grid, variant=v) for v in HEADS))
        for grid in distinct(real, "grid")
    }
    axis = "Accuracy of far edges"
    return [
        *(
            StudyPanel(f"Simulated, grid {n}", axis, "AA (%)", curves(x, "far"))
            for n, x in grids.items()
        ),
        StudyPanel(
            "Where all pairs start to win", "Simulated", axis.lower(), crossings, decimals=2
        ),
        by_grid(real, "Retrained, with equal budgets", "Head"),
        StudyPanel("192 classes minus 17", "Heads", "AA (points)", gains, 0),
    ]


def _simulated_rows(levels: Sequence[float], seed: int, case: tuple[int, int]) -> list[Row]:
    grid, rows = case[0], []
    cells = np.random.default_rng([seed, *case, 0]).permutation(grid**2)
    truth, unary = Truth(cells, 0 * cells, grid, grid), np.zeros((grid**2, 4))
    names = puzzle_columns(str(case[1]), Condition(grid, rotated=False))
    for far in levels:
        pairs = simulate(truth, far, np.random.default_rng([seed, *case, 1]))
        for name, options in GRAPHS.items():
            found = decode(pairs, unary, grid, grid, rotated=False, options=options, truth=truth)
            rows.append(names | score_row(name, found, truth) | {"far": far})
    return rows


def _crossover_estimate(table: pd.DataFrame) -> Estimate:
    """The accuracy at which all pairs start to win, with a bootstrap interval over the seeds."""
    dense, sparse = (
        rows_of(table, variant=name).pivot(index="image_id", columns="far", values="aa")
        for name in GRAPHS
    )
    levels, gains = dense.columns.to_numpy(float), (dense - sparse).to_numpy()
    drawn = np.random.default_rng(0).integers(len(gains), size=(_RESAMPLES, len(gains)))
    spread = [crossover(levels, each) for each in gains[drawn].mean(axis=1)]
    return Estimate(crossover(levels, gains.mean(axis=0)), *np.quantile(spread, [0.025, 0.975]))


def _score_variants(
    checkpoints: Mapping[str, Path], puzzle: Puzzle, truth: Truth, device: str
) -> Iterator[Row]:
    for name, path in checkpoints.items():
        yield score_row(name, loaded_solver(JigSync, device, path).solve(puzzle), truth)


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
        _wrong_choice(choices, true, rng) for choices in (_BESIDE, _APART, np.arange(len(NEAR)))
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


def _wrong_choice(choices: Ints, true: Ints, rng: Generator) -> Ints:
    """For each pair, one of the choices that is not its true position."""
    scores = rng.random((*true.shape, len(choices))) - (true[..., None] == choices)
    return np.asarray(choices[scores.argmax(axis=-1)])
