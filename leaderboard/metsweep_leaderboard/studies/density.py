"""Measuring all pairs against measuring neighbours: in simulation, and by training both heads."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from jigsync_ref.decode import Options, decode
from jigsync_ref.solver import JigSync
from metsweep import Condition, Puzzle, Truth
from metsweep_baselines.seamfit import Seamfit
from metsweep_leaderboard.studies.findings import (
    Estimate,
    Panel,
    by_grid,
    curves,
    distinct,
    gain,
    rows_of,
)
from metsweep_leaderboard.studies.graphs import crossover, simulate
from metsweep_leaderboard.studies.lab import Lab, Row, described, ready, scored

GRAPHS = {"all pairs": Options(), "grid adjacency": Options(oracle_edges=True)}
HEADS = {"192 classes": False, "17 classes": True}
_BUDGET = {"steps": 240, "val_batches": 4, "learning_rate": 1e-3}
_RESAMPLES = 2000


def measure(lab: Lab) -> pd.DataFrame:
    levels = (np.arange(0, 12, lab.size(1, 11)) / 20).tolist()
    cases = list(product((3, 5), range(lab.size(150, 4))))
    simulated = lab.map(partial(_simulation, levels, lab.seed), cases)
    conditions = [Condition(grid) for grid in lab.size((3, 5), (2,))]
    start = lab.size(Seamfit.weights, None)
    train = partial(lab.train, learner="jigsync", conditions=conditions, init=start)
    checkpoints = {
        name: train(name, options=_BUDGET | {"adjacent_only": only}) for name, only in HEADS.items()
    }
    return pd.concat([simulated, lab.sweep(partial(_trial, checkpoints), conditions)])


def report(table: pd.DataFrame) -> list[Panel]:
    simulated, real = table[table["far"].notna()], table[table["far"].isna()]
    grids = {grid: rows_of(simulated, grid=grid) for grid in distinct(simulated, "grid")}
    crossings = {(f"grid {grid}", "crossover"): _crossing(own) for grid, own in grids.items()}
    gains = {
        (f"grid {grid}", "retrained"): gain(*(rows_of(real, grid=grid, variant=v) for v in HEADS))
        for grid in distinct(real, "grid")
    }
    axis = "Accuracy of far edges"
    return [
        *(
            Panel(f"Simulated, grid {n}", axis, "AA (%)", curves(x, "far"))
            for n, x in grids.items()
        ),
        Panel("Where all pairs start to win", "Simulated", axis.lower(), crossings, decimals=2),
        by_grid(real, "Retrained, with equal budgets", "Head"),
        Panel("192 classes minus 17", "Heads", "AA (points)", gains, 0),
    ]


def _simulation(levels: Sequence[float], seed: int, case: tuple[int, int]) -> list[Row]:
    grid, rows = case[0], []
    cells = np.random.default_rng([seed, *case, 0]).permutation(grid**2)
    truth, unary = Truth(cells, 0 * cells, grid, grid), np.zeros((grid**2, 4))
    names = described(str(case[1]), Condition(grid, rotated=False))
    for far in levels:
        pairs = simulate(truth, far, np.random.default_rng([seed, *case, 1]))
        for name, options in GRAPHS.items():
            found = decode(pairs, unary, grid, grid, rotated=False, options=options, truth=truth)
            rows.append(names | scored(name, found, truth) | {"far": far})
    return rows


def _crossing(table: pd.DataFrame) -> Estimate:
    """With a percentile interval over the seeds."""
    dense, sparse = (
        rows_of(table, variant=name).pivot(index="image_id", columns="far", values="aa")
        for name in GRAPHS
    )
    levels, gains = dense.columns.to_numpy(float), (dense - sparse).to_numpy()
    drawn = np.random.default_rng(0).integers(len(gains), size=(_RESAMPLES, len(gains)))
    spread = [crossover(levels, each) for each in gains[drawn].mean(axis=1)]
    return Estimate(crossover(levels, gains.mean(axis=0)), *np.quantile(spread, [0.025, 0.975]))


def _trial(
    checkpoints: Mapping[str, Path], puzzle: Puzzle, truth: Truth, device: str
) -> Iterator[Row]:
    for name, path in checkpoints.items():
        yield scored(name, ready(JigSync, device, path).solve(puzzle), truth)
