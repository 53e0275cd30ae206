"""Pictures of 1/f^β noise, in which nothing marks a place or a direction."""

from collections.abc import Iterator

import pandas as pd

from jigsync_ref.content_only import ContentOnly
from metsweep import Condition, Puzzle, Truth
from metsweep.sources.fbm import noise_pictures
from metsweep_baselines.seamfit import Seamfit
from metsweep_leaderboard.studies.bands import BANDS, band_costs, best_of_all
from metsweep_leaderboard.studies.findings import Panel, curves, rows_of
from metsweep_leaderboard.studies.lab import Lab, Row, ready, scored


def measure(lab: Lab) -> pd.DataFrame:
    grid, count = lab.size((3, 100), (2, 2))
    betas = {
        picture: beta
        for beta in lab.size((0.5, 1.0, 1.5, 2.0, 2.5, 3.0), (2.0,))
        for picture in noise_pictures(beta=beta, count=count, size=128 * grid, seed=lab.seed)
    }
    upright = [Condition(grid, 0, erosion, 0, False) for erosion in (0, 0.1)]
    table = lab.sweep(_trial, [Condition(grid), *upright], list(betas))
    return table.assign(beta=table["image_id"].map({x.image_id: b for x, b in betas.items()}))


def report(table: pd.DataFrame) -> list[Panel]:
    turned, chance = rows_of(table, rotated=True), 100 / table["grid"].iloc[0] ** 2
    upright = rows_of(table, rotated=False)
    upright = upright.assign(variant=upright["erosion"].map(f"{BANDS}, erosion {{:g}}".format))
    best = curves(turned, "beta", "aa_best_gauge")
    return [
        Panel("At the centre, single-shot", "β", "AA (%)", curves(turned, "beta"), chance),
        Panel("At the centre, turns alone", "β", "RA (%)", curves(turned, "beta", "ra"), 25),
        Panel("At the centre, in the best gauge", "β", "AA (%)", best),
        Panel(
            "The truth is the cheapest layout", "β", "puzzles (%)", curves(upright, "beta", "pa")
        ),
    ]


def _trial(puzzle: Puzzle, truth: Truth, device: str) -> Iterator[Row]:
    if puzzle.rotated:
        yield scored("unary head", ready(ContentOnly, device).solve(puzzle), truth)
        yield scored("seamfit", ready(Seamfit, device).solve(puzzle), truth)
    else:
        yield scored(BANDS, best_of_all(band_costs(puzzle), truth.rows, truth.cols), truth)
