"""From measurements to a solution: the steps of the paper's figure 3, in order."""

from dataclasses import dataclass

import numpy as np

from jigsync_ref import translations
from jigsync_ref.anchor import anchor_gauge, oracle_gauge
from jigsync_ref.rotations import filter_cycles, synchronise_rotations
from jigsync_ref.vocabulary import ADJACENT, TIERED, Vocabulary, to_adjacent
from metsweep import InputError, Solution, Truth
from metsweep.arrays import Floats, Ints
from metsweep.turns import between, compose, turn_offset

GAUGES = ("anchor", "residual", "oracle")
_SWITCHES = "oracle_edges", "symmetrise", "iterate", "adjacent_only", "conditioned", "cycle_filter"


@dataclass(frozen=True)
class Options:
    gauge: str = "anchor"
    oracle_edges: bool = False
    """Measure only the pairs that truly touch."""
    symmetrise: bool = False
    """Average what (i, j) and (j, i) say of their pair."""
    iterate: bool = False
    adjacent_only: bool = False
    across: float = translations.ACROSS
    along: float = translations.ALONG
    sharpness: float = 4.0
    """A measurement's weight is its probability to this power."""
    conditioned: bool = True
    """Take each pair's position among the classes that fit the turns, and not among all."""
    cycle_filter: bool = True

    def __post_init__(self) -> None:
        if self.gauge not in GAUGES:
            raise InputError(f"gauge is {self.gauge!r}: choose from {', '.join(GAUGES)}")
        for name in _SWITCHES:
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} is {getattr(self, name)!r}: give true or false")
        for name in "across", "along", "sharpness":
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value <= 100:
                raise InputError(f"{name} is {value!r}: give a number from 0 to 100")

    @property
    def needs_truth(self) -> bool:
        return self.oracle_edges or self.gauge == "oracle"


def decode(
    pairs: Floats,
    unary: Floats,
    rows: int,
    cols: int,
    *,
    rotated: bool = True,
    options: Options | None = None,
    truth: Truth | None = None,
) -> Solution:
    """Solve a puzzle from probabilities (N, N, 192 or 17) and turn log-probabilities (N, 4).

    A pair whose probabilities are all 0 is unmeasured. Only the oracle options read `truth`.
    """
    options = options or Options()
    if options.needs_truth and truth is None:
        raise InputError("the oracle options need the answers: use a corpus with its manifest")
    pairs, vocabulary = _select(pairs, options, truth)
    turns: Ints = np.zeros(len(pairs), np.int64)
    if rotated:
        turns = _relative_turns(pairs, options)
        if options.gauge == "residual":
            fits = [measure(pairs, compose(turns, c), vocabulary, options) for c in range(4)]
            gauge = int(np.argmin([translations.residual(*fit) for fit in fits]))
        elif options.gauge == "oracle" and truth:
            gauge = oracle_gauge(turns, truth.turns)
        else:
            gauge = anchor_gauge(turns, unary)
        turns = compose(turns, gauge)
    fit = measure(pairs, turns, vocabulary, options)
    cells = translations.assign_cells(translations.synchronise_translations(*fit), rows, cols)
    if options.iterate:
        cells = translations.iterate_assignment(cells, *fit, rows, cols)
    return Solution(cells, turns)


def measure(
    pairs: Floats, turns: Ints, vocabulary: Vocabulary, options: Options
) -> tuple[Floats, Floats]:
    """ρ-conditioned decoding (section 5.4): upright offsets (N, N, 2) and their weight matrices.

    `pairs` is (N, N, position, rho). Each takes its best position among those that fit `turns`.
    """
    rho = between(turns[:, None], turns)
    consistent = np.take_along_axis(pairs, rho[..., None, None], axis=3)[..., 0]
    consistent = consistent if options.conditioned else pairs.max(axis=3)
    position = consistent.argmax(axis=2)
    offsets = turn_offset(vocabulary.offsets[position], turns[:, None]).astype(float)
    matrices = translations.weight_matrices(
        offsets,
        vocabulary.exact[position],
        _weights(consistent.max(axis=2), options),
        across=options.across,
        along=options.along,
    )
    return offsets, matrices


def _relative_turns(pairs: Floats, options: Options) -> Ints:
    by_turn = pairs.sum(axis=2)
    rho, weights = by_turn.argmax(axis=2), _weights(by_turn.max(axis=2), options)
    weights = filter_cycles(rho, weights) if options.cycle_filter else weights
    return synchronise_rotations(rho, weights)


def _weights(probabilities: Floats, options: Options) -> Floats:
    return np.where(probabilities > 0, probabilities.astype(float) ** options.sharpness, 0)


def _select(pairs: Floats, options: Options, truth: Truth | None) -> tuple[Floats, Vocabulary]:
    """The measurements that the options keep, as (N, N, position, rho)."""
    if pairs.ndim != 3 or pairs.shape[2] not in (len(TIERED), len(ADJACENT)):
        raise InputError(f"pairs has shape {pairs.shape}: give (N, N, 192) or (N, N, 17)")
    if options.adjacent_only and pairs.shape[2] == len(TIERED):
        pairs = to_adjacent(pairs)
    vocabulary = TIERED if pairs.shape[2] == len(TIERED) else ADJACENT
    if options.symmetrise:
        pairs = (pairs + pairs.swapaxes(0, 1)[..., vocabulary.reversal()]) / 2
    kept = ~np.eye(len(pairs), dtype=bool)
    if options.oracle_edges and truth:
        kept &= ADJACENT.classes(truth.cells, truth.turns, truth.cols) < len(ADJACENT) - 1
    return vocabulary.by_rho(pairs * kept[..., None]), vocabulary
