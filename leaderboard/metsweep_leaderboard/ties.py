"""The ranks that a solver could have, given which differences are too small to trust."""

from metsweep.scoring.significance import pairwise_tests
from metsweep_leaderboard.board import Board
from metsweep_leaderboard.entry import Entry
from metsweep_leaderboard.scope import Scope

LEVEL = 0.05


def rank_ranges(board: Board, scope: Scope) -> dict[Entry, tuple[int, int]]:
    """The best and worst rank of each ranked entry: only those that differ in AA are passed."""
    ranked = [entry for entry, own in board.standings(scope).items() if own["rank"]]
    if not ranked:
        return {}
    apart = pairwise_tests([entry.scores for entry in ranked], scope.conditions) <= LEVEL
    return {
        entry: (1 + int(apart[at, :at].sum()), len(ranked) - int(apart[at, at:].sum()))
        for at, entry in enumerate(ranked)
    }
