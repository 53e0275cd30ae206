import numpy as np

import metsweep


class Warm:
    """Puts the bluest fragments at the top, and the reddest at the bottom."""

    handles_rotation = False

    def __init__(self, reverse=False):
        self.sign = -1 if reverse else 1

    def solve(self, puzzle):
        red, _, blue, _ = puzzle.fragments.mean(axis=(1, 2)).T
        return metsweep.Solution(cells=np.argsort(np.argsort(self.sign * (red - blue))))
