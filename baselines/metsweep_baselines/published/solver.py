"""What the six solvers have in common."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from metsweep import InputError, Puzzle, Solution
from metsweep.learned import LearnedSolver
from metsweep_baselines.options import counted
from metsweep_baselines.seeding import generator

if TYPE_CHECKING:
    from metsweep_baselines.published.model import Baseline


class Published(LearnedSolver):
    """A checkpoint answers the grids that it was trained on, and declines the others."""

    handles_rotation = False
    reimplementation = True
    _network: ClassVar[str]

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            cls.accepts, cls._network = (name,), f"{cls.__name__}Model"
            cls.weights = Path(__file__).with_name("weights") / f"{name}.safetensors"

    def __init__(self, *, checkpoint: str | PathLike[str] | None = None, seed: int = 0) -> None:
        super().__init__(checkpoint)
        self.seed = counted("seed", seed, 0, 2**32)

    def learner(self) -> type["Baseline"]:
        module = import_module(f"{__package__}.{self.accepts[0]}")
        network: type[Baseline] = getattr(module, self._network)
        return network

    @cached_property
    def grids(self) -> list[list[int]]:
        from metsweep.training.checkpoint import read_checkpoint

        return list(read_checkpoint(self.checkpoint, solvers=self.accepts)[1]["grids"])

    def supports(self, rows: int, cols: int, rotated: bool) -> bool:
        return [rows, cols] in self.grids

    def model_for(self, puzzle: Puzzle) -> Any:
        if not self.supports(puzzle.rows, puzzle.cols, puzzle.rotated):
            known = ", ".join(f"{rows}x{cols}" for rows, cols in self.grids)
            raise InputError(
                f"these weights of {self.accepts[0]} know the grids {known}: "
                f"train others on a --suite with {puzzle.rows}x{puzzle.cols}"
            )
        return super().model_for(puzzle)

    def warm_up(self, puzzle: Puzzle) -> None:
        self._model.solve([puzzle], [generator(0, puzzle)])

    def solve(self, puzzle: Puzzle) -> Solution:
        return self.solve_batch([puzzle])[0]

    def solve_batch(self, puzzles: Sequence[Puzzle]) -> list[Solution]:
        """Puzzles of one grid."""
        draws = [generator(self.seed, puzzle) for puzzle in puzzles]
        return list(self.model_for(puzzles[0]).solve(puzzles, draws))
