"""Which cue survives which damage: shape against erosion, on upright pieces of true colour."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist

from jigsync_ref.content_only import ContentOnly
from metsweep import Condition, Puzzle, Truth
from metsweep.networks.inputs import to_tiles
from metsweep_baselines.seam import Seam
from metsweep_baselines.silhouette import Silhouette
from metsweep_leaderboard.studies.bands import BANDS, band_costs, best_of_all
from metsweep_leaderboard.studies.findings import Panel, curves, distinct, gain, rows_of
from metsweep_leaderboard.studies.lab import Lab, Row, ready, scored


def measure(lab: Lab) -> pd.DataFrame:
    shapes, erosions = lab.size(((0, 8, 16, 24, 32), (0, 0.05, 0.1, 0.2)), ((0, 16), (0.1,)))
    grid = lab.size(3, 2)
    return lab.sweep(_trial, [Condition(grid, *x, 0, False) for x in product(shapes, erosions)])


def report(table: pd.DataFrame) -> list[Panel]:
    chance, wavy = 100 / table["grid"].iloc[0] ** 2, table["shape"].max()
    # Puzzles of one picture and erosion are paired across the two shapes.
    paired = table.assign(condition=table["erosion"].astype(str))
    paired["puzzle_id"] = paired["image_id"] + paired["condition"]
    gains = {
        ("change", variant): gain(*(rows_of(paired, variant=variant, shape=x) for x in (wavy, 0)))
        for variant in distinct(table, "variant")
    }
    parts = {"Mean over the erosions": table}
    parts |= {f"Erosion {x:g}": rows_of(table, erosion=x) for x in distinct(table, "erosion")}
    first, *rest = (
        Panel(title, "Shape", "AA (%)", curves(part, "shape"), chance)
        for title, part in parts.items()
    )
    return [first, Panel(f"Shape {wavy:g} minus shape 0", "Cue", "AA (points)", gains, 0), *rest]


def _trial(puzzle: Puzzle, truth: Truth, device: str) -> Iterator[Row]:
    backbone, grid = ready(ContentOnly, device).model_for(puzzle).backbone, (truth.rows, truth.cols)
    features = backbone.of_tiles(torch.from_numpy(to_tiles(puzzle))[None].to(device))
    tokens = features[0, :, 0, 0].cpu().numpy()
    unlike = np.stack([cdist(tokens, tokens, "cosine")] * 2)
    yield scored(BANDS, best_of_all(band_costs(puzzle), *grid), truth)
    yield scored("seam", Seam().solve(puzzle), truth)
    yield scored("silhouette", Silhouette().solve(puzzle), truth)
    yield scored("DINOv2 similarity", best_of_all(unlike, *grid), truth)
