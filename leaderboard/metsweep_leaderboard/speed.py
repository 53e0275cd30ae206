"""Accuracy against time."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.ticker import FuncFormatter, NullFormatter

from metsweep_leaderboard.board import Board
from metsweep_leaderboard.cells import intervals_note
from metsweep_leaderboard.entry import Entry
from metsweep_leaderboard.figures import figure
from metsweep_leaderboard.plots import CHANCE, add_legend, legend_overflow
from metsweep_leaderboard.styles import finish, style
from metsweep_leaderboard.text import METRIC_NAMES


def timed_entries(board: Board) -> list[Entry]:
    """Those that have a time in the first ranking."""
    return [
        entry for entry, own in board.standings(board.rankings[0]).items() if own["seconds"] > 0
    ]


def plot_speed(board: Board, metric: str, paths: Sequence[Path]) -> None:
    scope, entries = board.rankings[0], timed_entries(board)
    with figure(5.2 + legend_overflow(entries), max(2.8, 0.9 + 0.14 * len(entries))) as drawn:
        panel = drawn.subplots()
        for entry in entries:
            own, look = board.standings(scope)[entry], style(board, entry, markersize=5)
            ends = own[f"{metric}_low"], own[f"{metric}_high"]
            panel.vlines(own["seconds"], *ends, color=look["color"], linewidth=0.7)
            panel.plot(own["seconds"], own[metric], **look)
        panel.axhline(scope.chance(metric), **CHANCE)
        panel.set(xscale="log", xlabel="Seconds a puzzle", ylim=(0, None))
        panel.set_ylabel(f"{METRIC_NAMES[metric]}, {scope.name} (%)")
        panel.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        left, right = panel.get_xlim()
        panel.set_xlim(left / 3.2, right * 3.2)  # so that two powers of ten always show
        panel.grid(color="#e6e6e6", linewidth=0.5)
        panel.set_axisbelow(True)
        add_legend(board, entries, metric, panel, inside=False)
        note = f"{intervals_note(board, 'Bars')} Each time is from the machine that made its run."
        finish(drawn, board, note, paths)
