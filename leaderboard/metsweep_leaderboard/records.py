"""Scores for programs to read: a row for each solver and scope."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from metsweep.scoring.metrics import METRICS
from metsweep.scoring.table import AXES
from metsweep_leaderboard.board import Board
from metsweep_leaderboard.entry import Entry
from metsweep_leaderboard.scope import Scope
from metsweep_leaderboard.text import plain, spreadsheet

_USERS_TEXT = ("solver", "first", "second", "name", "suite")


def records(
    board: Board, entries: Sequence[Entry], scopes: Sequence[Scope], metrics: Sequence[str]
) -> pd.DataFrame:
    """Every row holds the stamp. The axes are filled for single conditions only."""
    rows = [
        {"solver": entry.label, "condition": scope.key, "name": scope.name}
        | board.standings(scope)[entry]
        | {"diagnostic": entry.diagnostic, "handles_rotation": entry.handles_rotation}
        | {axis: getattr(scope.conditions[0], axis) if scope.single else None for axis in AXES}
        | dict.fromkeys(("shape", "erosion", "photometry") * board.imported)
        | asdict(board.stamp)
        | {"reimplementation": entry.reimplementation, "status": entry.standing.value}
        | {"training": entry.details and entry.details.training.value}
        for scope in scopes
        for entry in entries
    ]
    parts = ("", "_low", "_high", "_sd")
    unwanted = [metric + part for metric in METRICS if metric not in metrics for part in parts]
    table = pd.DataFrame(rows).drop(columns=unwanted)
    return table.astype(dict.fromkeys(("rank", "rows", "cols"), "Int64"))


def as_csv(table: pd.DataFrame) -> str:
    """Records as CSV, with empty cells for what is undefined."""
    texts = {name: table[name].map(spreadsheet) for name in _USERS_TEXT if name in table}
    return table.assign(**texts).round(6).to_csv(index=False, lineterminator="\n")


def as_json(table: pd.DataFrame) -> str:
    """Records as a JSON list, with null for what is undefined."""
    texts = {name: table[name].map(plain) for name in _USERS_TEXT if name in table}
    return table.assign(**texts).to_json(orient="records", double_precision=6, indent=1) + "\n"
