import numpy as np

import metsweep


class Bright:
    """Lays fragments out from the brightest to the darkest."""

    handles_rotation = False

    def __init__(self, reverse=False):
        self.sign = 1 if reverse else -1

    def solve(self, puzzle):
        colour, alpha = puzzle.fragments[..., :3].mean(axis=3), puzzle.fragments[..., 3]
        brightness = np.average(colour, weights=alpha, axis=(1, 2))
        order = np.argsort(self.sign * brightness)  # the fragment in each cell
        return metsweep.Solution(cells=np.argsort(order))  # the cell of each fragment
