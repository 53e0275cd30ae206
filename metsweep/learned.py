"""The base class of solvers that load a checkpoint. This module imports without torch."""

import os
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from metsweep.condition import PITCH
from metsweep.errors import InputError
from metsweep.puzzle import Puzzle, Solution, check_complete
from metsweep.torch_setup import ENCODER_VARIABLE, check_device, feature_folder, require_torch

if TYPE_CHECKING:
    from metsweep.training.learner import Learner


class LearnedSolver:
    """A solver that loads `checkpoint`, or else the shipped `weights`, when it is first used.

    A subclass lists in `accepts` the solvers whose checkpoints it can read, and writes `learner`
    and `solve`.
    """

    handles_rotation = True
    stateless = True
    max_fragments: ClassVar[int] = 1024
    weights: ClassVar[Path]
    accepts: ClassVar[tuple[str, ...]]

    def __init__(self, checkpoint: str | PathLike[str] | None = None) -> None:
        require_torch(self.accepts[0])
        self.checkpoint = Path(checkpoint or self.weights)
        self._model: Any = None

    @property
    def timed(self) -> bool:
        """Whether its running times can be reported. With cached features they are too short."""
        return feature_folder() is None

    @cached_property
    def trained_as(self) -> str:
        """The one of `accepts` that the checkpoint was trained as."""
        from metsweep.training.checkpoint import read_checkpoint

        return str(read_checkpoint(self.checkpoint, solvers=self.accepts)[1]["solver"])

    def learner(self) -> type["Learner"]:
        """The model's class. Import it inside this method, so that torch is loaded only now."""
        raise NotImplementedError

    def solve(self, puzzle: Puzzle) -> Solution:
        raise NotImplementedError

    def warm_up(self, puzzle: Puzzle) -> None:
        self.solve(puzzle)

    def files(self) -> list[Path]:
        """The files of weights that its solutions depend on."""
        encoder = os.environ.get(ENCODER_VARIABLE)
        return [self.checkpoint, *(Path(encoder).glob("*.safetensors") if encoder else ())]

    def supports(self, rows: int, cols: int, rotated: bool) -> bool:
        return rows * cols <= self.max_fragments

    def setup(self, device: str = "cpu") -> None:
        """Load the model, and compile the loops by solving a tiny puzzle."""
        from metsweep.training.checkpoint import load_checkpoint

        check_device(device)
        model = load_checkpoint(self.checkpoint, self.learner(), solvers=self.accepts)
        self._model = model.requires_grad_(False).to(device)
        noise = np.random.default_rng(0).integers(256, size=(2, PITCH, PITCH, 4), dtype=np.uint8)
        self.warm_up(Puzzle(noise, rows=1, cols=2, pitch=PITCH, rotated=False))
        model.cache_in(feature_folder())

    def model_for(self, puzzle: Any) -> Any:
        """The loaded model, unless the puzzle is too large for it."""
        taken = len(puzzle) <= self.max_fragments
        if isinstance(puzzle, Puzzle):
            check_complete(self, puzzle)
            taken = self.supports(puzzle.rows, puzzle.cols, puzzle.rotated)
        if not taken:
            raise InputError(
                f"{len(puzzle):,} fragments are too many for {self.accepts[0]}: "
                f"the limit is {self.max_fragments:,}"
            )
        if self._model is None:
            self.setup()
        return self._model
