"""`seamfit` as a solver."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from metsweep import Puzzle, Solution
from metsweep.arrays import Floats
from metsweep.learned import LearnedSolver
from metsweep_baselines.options import UPRIGHT_WEIGHTS, bounded, bounded_integer, generator
from metsweep_baselines.seamfit.arrange import Arrangement, arrange
from metsweep_baselines.seamfit.energy import Evidence, seam_costs, with_holes

if TYPE_CHECKING:
    from metsweep_baselines.seamfit.light import LightModel
    from metsweep_baselines.seamfit.model import SeamfitModel

LIGHT = "seamfit-light"
"""The name under which the light network is trained."""
FIRST_WEIGHTS = Path(__file__).with_name("weights.safetensors")
"""The checkpoint of version 0.1.0, which is of the first network."""
GAUGE_WEIGHTS = Path(__file__).with_name("gauge.safetensors")


class Seamfit(LearnedSolver):
    """Learned likelihoods, a search over cells and turns, and the gauge from the whole picture."""

    weights, accepts = Path(__file__).with_name("light.safetensors"), ("seamfit", LIGHT)

    def __init__(
        self, *, checkpoint: str | PathLike[str] | None = None, effort: float = 1.0, seed: int = 0
    ) -> None:
        super().__init__(checkpoint)
        self.effort = bounded("effort", effort, 0, 1000)
        self.seed = bounded_integer("seed", seed, 0, 2**32)

    @property
    def incomplete(self) -> bool:
        """Only the light network has learned to leave fragments out and cells empty."""
        return self.trained_as == LIGHT

    def learner(self) -> "type[SeamfitModel | LightModel]":
        from metsweep_baselines.seamfit.light import LightModel
        from metsweep_baselines.seamfit.model import SeamfitModel

        return LightModel if self.trained_as == LIGHT else SeamfitModel

    def files(self) -> list[Path]:
        return super().files() + [UPRIGHT_WEIGHTS, GAUGE_WEIGHTS] * (self.trained_as == LIGHT)

    def warm_up(self, puzzle: Puzzle) -> None:
        """The light network loads DINOv2 only for the gauge, so its puzzle is a rotated one."""
        self.solve(replace(puzzle, rotated=self.trained_as == LIGHT))

    def solve(self, puzzle: Puzzle) -> Solution:
        found = self.arrange(puzzle)
        return Solution(found.solution.cells, found.solution.turns, self.confidence(found))

    def confidence(self, found: Arrangement) -> Floats:
        """For each fragment, the probability that its cell and turn are right."""
        weights = self._model.confidence_weights.cpu().numpy()
        return found.confidence(weights, any_gauge=self._model.any_gauge)

    def arrange(self, puzzle: Puzzle) -> Arrangement:
        """The solution with its energy, by which a truth can be scored against it.

        Wholly transparent fragments are holes: they fit anywhere, and nothing is read from them.
        """
        from metsweep.networks.inputs import at_pitch

        model, grid = self.model_for(puzzle), (puzzle.rows, puzzle.cols)
        standard = at_pitch(puzzle)
        return arrange(
            self._evidence(standard),
            *grid,
            rotated=puzzle.rotated,
            look=lambda solution: model.judge(standard, solution),
            gauge_weights=model.gauge_weights.cpu().numpy(),
            rng=generator(self.seed, puzzle),
            effort=self.effort,
        )

    def cost(self, puzzle: Puzzle) -> Floats:
        """The network's seams as a cost table, for `metsweep pairs` and `TableSolver`."""
        return seam_costs(self._evidence(puzzle), rotated=puzzle.rotated)

    def _evidence(self, puzzle: Puzzle) -> Evidence:
        model = self.model_for(puzzle)
        present = np.flatnonzero([fragment[..., 3].any() for fragment in puzzle.fragments])
        present = present if len(present) else np.arange(len(puzzle))
        inputs = model.read([puzzle]).to(model.device)
        [evidence] = model.evidence(inputs if len(present) == len(puzzle) else inputs.of(present))
        return with_holes(evidence, present, len(puzzle))
