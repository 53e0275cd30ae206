"""The paper's costs without training (its section 13), and its exact search, for upright pieces."""

from functools import cache
from itertools import permutations

import numpy as np
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab

from metsweep import Puzzle, Solution
from metsweep.arrays import Floats, Ints
from metsweep.networks.inputs import to_tiles

DEPTH = 0.2
BANDS = "Lab bands"


def band_costs(puzzle: Puzzle) -> Floats:
    """(2, N, N): the cost of j to the right of i, and of j below i.

    A side's band is the outer fifth of its nominal cell. It is averaged across, weighted by alpha.
    """
    tiles = to_tiles(puzzle)
    depth = round(DEPTH * tiles.shape[1])

    def profile(band: Floats) -> Floats:
        alpha = band[..., 3:]
        sums = (rgb2lab(band[..., :3]) * alpha).sum(axis=2)
        return np.asarray(sums / alpha.sum(axis=2).clip(min=1e-6)).reshape(len(band), -1)

    return np.stack(
        [
            cdist(profile(each[:, :, -depth:] / 255), profile(each[:, :, :depth] / 255))
            for each in (tiles, tiles.swapaxes(1, 2))
        ]
    )


def best_of_all(costs: Floats, rows: int, cols: int) -> Solution:
    """The cheapest of all N! layouts, for up to 9 fragments. Of equals, the first is taken."""
    layouts, seams = _enumerate(rows, cols)
    totals = sum(costs.take(each) for each in seams)
    return Solution(np.argsort(layouts[np.argmin(totals)]))


@cache
def _enumerate(rows: int, cols: int) -> tuple[Ints, Ints]:
    """Every layout, and for each seam and layout its index into the flattened costs."""
    count = rows * cols
    layouts = np.array(list(permutations(range(count))))
    boards = layouts.T.reshape(rows, cols, -1)
    across = boards[:, :-1] * count + boards[:, 1:]
    down = count**2 + boards[:-1] * count + boards[1:]
    return layouts, np.concatenate([each.reshape(-1, len(layouts)) for each in (across, down)])
