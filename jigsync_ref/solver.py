"""`jigsync`: measure every pair, synchronise, and anchor the gauge."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from jigsync_ref.decode import Options, decode
from jigsync_ref.vocabulary import TIERED
from metsweep import Puzzle, Solution, Truth
from metsweep.arrays import Floats
from metsweep.learned import LearnedSolver
from metsweep.turns import SIDES

if TYPE_CHECKING:
    from jigsync_ref.model import JigSyncModel

RIMS = "jigsync-rims"
"""The name under which the network of `rims.py` is trained."""
WEIGHTS = Path(__file__).with_name("rims.safetensors")
FIRST_WEIGHTS = Path(__file__).with_name("weights.safetensors")
"""The checkpoint of version 0.1.0, which holds the network of `model.py`."""


class JigSync(LearnedSolver):
    """Synchronised relative poses, anchored by a unary head (Pahari et al. 2026)."""

    weights, accepts = WEIGHTS, ("jigsync", RIMS)
    reimplementation = True
    max_fragments: ClassVar[int] = 512

    def __init__(
        self,
        *,
        checkpoint: str | PathLike[str] | None = None,
        gauge: str = Options.gauge,
        oracle_edges: bool = False,
        symmetrise: bool = False,
        iterate: bool = False,
        adjacent_only: bool = False,
        across: float = Options.across,
        along: float = Options.along,
        sharpness: float = Options.sharpness,
        conditioned: bool = True,
        cycle_filter: bool = True,
    ) -> None:
        super().__init__(checkpoint)
        switches = oracle_edges, symmetrise, iterate, adjacent_only
        self.options = Options(
            gauge, *switches, across, along, sharpness, conditioned, cycle_filter
        )
        self.oracle = self.options.needs_truth
        self.diagnostic = self.oracle or gauge == "residual"

    def learner(self) -> type["JigSyncModel"]:
        from jigsync_ref.model import JigSyncModel
        from jigsync_ref.rims import RimJigSyncModel

        return RimJigSyncModel if self.trained_as == RIMS else JigSyncModel

    def warm_up(self, puzzle: Puzzle) -> None:
        self.model_for(puzzle).measure(puzzle)

    def cost(self, puzzle: Puzzle) -> Floats:
        """A cost table: minus the log-probability that the pair head gives each touching class."""
        pairs, _ = self.model_for(puzzle).measure(puzzle)
        touching = TIERED.by_rho(pairs)[:, :, TIERED.position(SIDES), : 4 if puzzle.rotated else 1]
        return np.asarray(-np.log(touching.swapaxes(1, 2).clip(np.finfo(np.float32).tiny, 1)))

    def solve(self, puzzle: Puzzle) -> Solution:
        return self.solve_with_truth(puzzle, None)

    def solve_with_truth(self, puzzle: Puzzle, truth: Truth | None) -> Solution:
        model = self.model_for(puzzle)
        adjacent_only = self.options.adjacent_only or model.config.adjacent_only
        options = replace(self.options, adjacent_only=adjacent_only)
        pairs, unary = model.measure(puzzle)
        grid = puzzle.rows, puzzle.cols
        return decode(pairs, unary, *grid, rotated=puzzle.rotated, options=options, truth=truth)
