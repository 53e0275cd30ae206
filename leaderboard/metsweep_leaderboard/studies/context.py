"""Whether fragments gain from seeing one another, at every grid."""

from collections.abc import Iterator

import pandas as pd

from jigsync_ref.content_only import ContentOnly
from jigsync_ref.solver import JigSync
from metsweep import Condition, Puzzle, Truth
from metsweep_leaderboard.studies.findings import Panel, curves, distinct, gain, rows_of
from metsweep_leaderboard.studies.lab import Lab, Row, ready, scored

SINGLE, BEST = "content-only", "content-only, best of four"
_PICTURES_FOR_LARGE_GRIDS = 20


def measure(lab: Lab) -> pd.DataFrame:
    small, large = lab.size(((3, 4, 5), (6, 8, 10)), ((2,), (3,)))
    every = lab.sweep(_trial, [Condition(grid) for grid in small])
    some = lab.pictures[:_PICTURES_FOR_LARGE_GRIDS]
    return pd.concat([every, lab.sweep(_trial, [Condition(grid) for grid in large], some)])


def report(table: pd.DataFrame) -> list[Panel]:
    gains = {
        (rival, grid): gain(*(rows_of(table, grid=grid, variant=v) for v in ("jigsync", rival)))
        for rival in (SINGLE, BEST)
        for grid in distinct(table, "grid")
    }
    return [
        Panel("With and without context", "Grid", "AA (%)", curves(table, "grid")),
        Panel("jigsync minus the other", "Grid", "AA (points)", gains, 0),
    ]


def _trial(puzzle: Puzzle, truth: Truth, device: str) -> Iterator[Row]:
    yield scored("jigsync", ready(JigSync, device).solve(puzzle), truth)
    yield (alone := scored(SINGLE, ready(ContentOnly, device).solve(puzzle), truth))
    yield alone | {"variant": BEST, "aa": alone["aa_best_gauge"]}
