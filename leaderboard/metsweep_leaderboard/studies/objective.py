"""How the unary head learns, when it is told which way is up and when it is not."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from metsweep import Condition, Puzzle, Truth
from metsweep.training.checkpoint import read_tensors
from metsweep_leaderboard.studies.findings import Estimate, Panel, gain, mean, rows_of
from metsweep_leaderboard.studies.lab import Lab, Row, ready, scored
from metsweep_leaderboard.studies.objectives import OBJECTIVES, ObjectiveModel, ObjectiveSolver

_LEARNER = f"{ObjectiveModel.__module__}:{ObjectiveModel.__name__}"
_BUDGET = {"steps": 1000, "val_batches": 12, "validations": 20}


def measure(lab: Lab) -> pd.DataFrame:
    conditions = [Condition(grid) for grid in lab.size((3, 5), (2,))]
    checkpoints = {
        name: lab.train(name, _LEARNER, _BUDGET | {"objective": name}, conditions=conditions)
        for name in OBJECTIVES
    }
    history = [
        {"variant": name, "step": entry["step"], **entry["val"]}
        for name, path in checkpoints.items()
        for entry in read_tensors(path)[1]["history"]
    ]
    return pd.concat([pd.DataFrame(history), lab.sweep(partial(_trial, checkpoints), conditions)])


def report(table: pd.DataFrame) -> list[Panel]:
    history, scores = table[table["step"].notna()], table[table["step"].isna()]
    keys = list(zip(history["variant"], history["step"], strict=True))
    accuracy = history.filter(like="gauge ").max(axis=1)
    turns, spread = (
        dict(zip(keys, map(Estimate, values), strict=True))
        for values in (accuracy, history["distance from centre"])
    )
    final, chosen = {}, {}
    for name in OBJECTIVES:
        own = rows_of(scores, variant=name)
        chosen[name] = rows_of(own, gauge=own.groupby("gauge")["ra"].mean().idxmax())
        final["one gauge for all", name] = mean(chosen[name], "ra")
        best = own.sort_values("ra").drop_duplicates("puzzle_id", keep="last")
        final["best of four for each puzzle", name] = mean(best, "ra")
    least = chosen.pop(OBJECTIVES[1])
    gains = {
        ("one gauge for all", name): gain(own, least, metric="ra") for name, own in chosen.items()
    }
    return [
        Panel("Rotation accuracy, in one gauge for all", "Step", "RA (%)", turns, 25),
        Panel("Predicted distance from the grid's centre", "Step", "cells", spread, decimals=2),
        Panel("Rotation accuracy after training", "Objective", "RA (%)", final, 25),
        Panel(f"Against {OBJECTIVES[1]}", "Objective", "RA (points)", gains, 0),
    ]


def _trial(
    checkpoints: Mapping[str, Path], puzzle: Puzzle, truth: Truth, device: str
) -> Iterator[Row]:
    for name, path in checkpoints.items():
        found = ready(ObjectiveSolver, device, path).solve(puzzle)
        for gauge in range(4):
            yield scored(name, found.turned(gauge, truth.rows, truth.cols), truth) | {
                "gauge": gauge
            }
