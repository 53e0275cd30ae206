"""`content-only`: JigSync's encoder and unary head, with no fragment seeing another."""

from typing import TYPE_CHECKING, ClassVar

from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

from jigsync_ref.solver import RIMS, WEIGHTS
from metsweep import Puzzle, Solution
from metsweep.learned import LearnedSolver

if TYPE_CHECKING:
    from jigsync_ref.unary import UnaryModel


class ContentOnly(LearnedSolver):
    """Each fragment's own turn and position, without context (JigSync's comparator)."""

    weights = WEIGHTS
    accepts: ClassVar[tuple[str, ...]] = "content-only", "jigsync", RIMS
    reimplementation = True

    def learner(self) -> type["UnaryModel"]:
        from jigsync_ref.unary import UnaryModel

        return UnaryModel

    def solve(self, puzzle: Puzzle) -> Solution:
        poses = self.model_for(puzzle).poses(puzzle)
        cells = linear_sum_assignment(logsumexp(poses, axis=1), maximize=True)[1]
        return Solution(cells, logsumexp(poses, axis=2).argmax(axis=1))
