"""The control study: solvers on 1/f^β noise, in which nothing marks a place or a direction."""

from collections.abc import Iterator

import pandas as pd

from jigsync_ref.content_only import ContentOnly
from metsweep import Condition, Puzzle, Truth
from metsweep.sources.fbm import noise_pictures
from metsweep_baselines.seamfit.solver import FIRST_WEIGHTS, Seamfit
from metsweep_leaderboard.studies.cues import BANDS, band_costs, best_of_all
from metsweep_leaderboard.studies.findings import StudyPanel, curves, rows_of
from metsweep_leaderboard.studies.lab import Lab, Row, loaded_solver, score_row


def measure(lab: Lab) -> pd.DataFrame:
    grid, count = lab.size((3, 100), (2, 2))
    betas = {
        picture: beta
        for beta in lab.size((0.5, 1.0, 1.5, 2.0, 2.5, 3.0), (2.0,))
        for picture in noise_pictures(beta=beta, count=count, size=128 * grid, seed=lab.seed)
    }
    upright = [Condition(grid, 0, erosion, 0, False) for erosion in (0, 0.1)]
    table = lab.sweep(_score_variants, [Condition(grid), *upright], list(betas))
    return table.assign(beta=table["image_id"].map({x.image_id: b for x, b in betas.items()}))


def report(table: pd.DataFrame) -> list[StudyPanel]:
    turned, chance = rows_of(table, rotated=True), 100 / table["grid"].iloc[0] ** 2
    upright = rows_of(table, rotated=False)
    upright = upright.assign(variant=upright["erosion"].map(f"{BANDS}, erosion {{:g}}".format))
    best = curves(turned, "beta", "aa_best_gauge")
    return [
        StudyPanel("At the centre, single-shot", "β", "AA (%)", curves(turned, "beta"), chance),
        StudyPanel("At the centre, turns alone", "β", "RA (%)", curves(turned, "beta", "ra"), 25),
        StudyPanel("At the centre, in the best gauge", "β", "AA (%)", best),
        StudyPanel(
            "The truth is the cheapest layout", "β", "puzzles (%)", curves(upright, "beta", "pa")
        ),
    ]


def _score_variants(puzzle: Puzzle, truth: Truth, device: str) -> Iterator[Row]:
    if puzzle.rotated:
        yield score_row("unary head", loaded_solver(ContentOnly, device).solve(puzzle), truth)
        first = loaded_solver(Seamfit, device, FIRST_WEIGHTS)
        yield score_row("seamfit", first.solve(puzzle), truth)
    else:
        yield score_row(BANDS, best_of_all(band_costs(puzzle), truth.rows, truth.cols), truth)
