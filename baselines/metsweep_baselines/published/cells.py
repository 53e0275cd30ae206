"""Between cells and what networks predict of them."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from metsweep.arrays import Ints
from metsweep_baselines.published.pieces import Pieces


def centres(pieces: Pieces) -> Tensor:
    """(N, 2): the row and column of each cell's centre, in a picture from -1 to 1."""
    cell = torch.arange(pieces.rows * pieces.cols, device=pieces.cells.device)
    row, col = cell // pieces.cols, cell % pieces.cols
    return torch.stack([(2 * row + 1) / pieces.rows, (2 * col + 1) / pieces.cols], dim=1) - 1


def cheapest(costs: Tensor) -> list[Ints]:
    """For (B, fragment, cell) costs, the cells of least total cost."""
    return [np.asarray(linear_sum_assignment(each)[1]) for each in costs.float().cpu().numpy()]


def nearest(points: Tensor, targets: Tensor) -> list[Ints]:
    """For (B, N, D) points, one of the (N, D) targets each, at the least squared distance."""
    return cheapest((points.float()[:, :, None] - targets).square().sum(3))


def greedy(logits: Tensor) -> Ints:
    """(B, N) cells for (B, fragment, cell) logits: the likeliest free pair, again and again."""
    left = logits.float().log_softmax(2).cpu().numpy().copy()
    batch, count = left.shape[:2]
    cells, each = np.empty((batch, count), np.int64), np.arange(batch)
    for _ in range(count):
        fragment, cell = np.divmod(left.reshape(batch, -1).argmax(axis=1), count)
        cells[each, fragment] = cell
        left[each, fragment], left[each, :, cell] = -np.inf, -np.inf
    return cells


def shuffled(like: Tensor) -> Tensor:
    """A random permutation for each row of a (B, N) tensor."""
    return torch.rand(like.shape, device=like.device).argsort(1)
