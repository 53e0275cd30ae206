"""Met-Sweep: a benchmark for reassembling damaged pictures."""

from importlib import import_module
from typing import TYPE_CHECKING

import metsweep.moved  # noqa: F401  (makes old names import)
from metsweep.errors import InputError

if TYPE_CHECKING:
    from metsweep.breaks.condition import BreakCondition
    from metsweep.breaks.metrics import BreakScores
    from metsweep.breaks.puzzle import BreakPuzzle, BreakSolution, BreakTruth
    from metsweep.condition import Condition
    from metsweep.corpus import Corpus
    from metsweep.grid.metrics import Scores
    from metsweep.make import assemble, make_puzzle, score
    from metsweep.pairs.ranks import neighbours, score_pairs
    from metsweep.puzzle import Puzzle, Solution, Truth
    from metsweep.scoring.evaluate import evaluate
    from metsweep.scoring.intervals import intervals, paired_difference
    from metsweep.scoring.significance import paired_test
    from metsweep.scoring.table import score_predictions

__version__ = "0.2.0"

__all__ = [
    "BreakCondition",
    "BreakPuzzle",
    "BreakScores",
    "BreakSolution",
    "BreakTruth",
    "Condition",
    "Corpus",
    "InputError",
    "Puzzle",
    "Scores",
    "Solution",
    "Truth",
    "assemble",
    "evaluate",
    "intervals",
    "make_puzzle",
    "neighbours",
    "paired_difference",
    "paired_test",
    "score",
    "score_pairs",
    "score_predictions",
]

# Imported on first use, so that `import metsweep` and `metsweep --help` stay quick.
_LAZY = {
    "BreakCondition": "metsweep.breaks.condition",
    "BreakPuzzle": "metsweep.breaks.puzzle",
    "BreakScores": "metsweep.breaks.metrics",
    "BreakSolution": "metsweep.breaks.puzzle",
    "BreakTruth": "metsweep.breaks.puzzle",
    "Condition": "metsweep.condition",
    "Corpus": "metsweep.corpus",
    "Puzzle": "metsweep.puzzle",
    "Scores": "metsweep.grid.metrics",
    "Solution": "metsweep.puzzle",
    "Truth": "metsweep.puzzle",
    "assemble": "metsweep.make",
    "evaluate": "metsweep.scoring.evaluate",
    "intervals": "metsweep.scoring.intervals",
    "make_puzzle": "metsweep.make",
    "neighbours": "metsweep.pairs.ranks",
    "paired_difference": "metsweep.scoring.intervals",
    "paired_test": "metsweep.scoring.significance",
    "score": "metsweep.make",
    "score_pairs": "metsweep.pairs.ranks",
    "score_predictions": "metsweep.scoring.table",
}
_MODULES = ("arrays", "condition", "puzzle", "scoring", "turns")


def __getattr__(name: str) -> object:
    if name in _MODULES:
        return import_module(f"metsweep.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'metsweep' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
