"""Accuracy along each axis, with intervals and the chance line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from metsweep_leaderboard.board import Board
from metsweep_leaderboard.cells import intervals_note
from metsweep_leaderboard.curves import AXES, Curve
from metsweep_leaderboard.entry import Entry
from metsweep_leaderboard.figures import GREY, figure
from metsweep_leaderboard.styles import COLOURS as COLOURS
from metsweep_leaderboard.styles import MARKERS as MARKERS
from metsweep_leaderboard.styles import finish, short_name, style
from metsweep_leaderboard.text import METRIC_NAMES

CHANCE: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1}
_LEGEND_ROWS = 16


def plot_curves(board: Board, curves: Sequence[Curve], metric: str, paths: Sequence[Path]) -> None:
    """One figure with a panel for each curve, saved under each of `paths`."""
    across = min(len(curves), 3)
    down = -(-len(curves) // across)
    spare = across * down > len(curves)
    width = max(3.4, 2.5 * across) + 1.3 * (not spare) + legend_overflow(board.entries)
    with figure(width, 2.3 * down + 0.5) as drawn:
        panels = drawn.subplots(down, across, sharey=True, squeeze=False)
        top = max(_draw(board, curve, metric, panels.flat[at]) for at, curve in enumerate(curves))
        panels[0, 0].set_ylim(-0.02 * top, 1.04 * top)
        for panel in panels[:, 0]:
            panel.set_ylabel(f"{METRIC_NAMES[metric]} (%)")
        for panel in panels.flat[len(curves) :]:
            panel.set_axis_off()
        beside = panels.flat[len(curves)] if spare else panels[0, -1]
        add_legend(board, board.leaders, metric, beside, inside=spare)
        finish(drawn, board, intervals_note(board, "Bars"), paths)


def _draw(board: Board, curve: Curve, metric: str, panel: Axes) -> float:
    """Draw one panel, and return the highest value in it."""
    scopes = [board.scope(condition.key) for condition in curve.conditions]
    x = np.array(curve.positions, float)
    chance = [scope.chance(metric) for scope in scopes]
    panel.plot(x, chance, zorder=4, **CHANCE)
    # Solvers stand a little apart at each level, or their bars would hide one another.
    count = len(board.entries)
    step = min(0.012 * np.ptp(x), 0.4 * np.diff(x).min() / count)
    highest = [1.0, *chance]
    for number, entry in enumerate(board.leaders):
        rows = [board.standings(scope)[entry] for scope in scopes]
        mean, low, high = ([row[metric + end] for row in rows] for end in ("", "_low", "_high"))
        shifted, look = x + step * (number - (count - 1) / 2), style(board, entry)
        panel.vlines(shifted, low, high, color=look["color"], linewidth=0.7, alpha=0.8)
        panel.plot(shifted, mean, **look)
        highest += mean + high
    panel.set_xticks(x, curve.ticks)
    if sum(len(tick) + 1 for tick in curve.ticks) > 32:
        panel.tick_params(axis="x", labelrotation=60)
    panel.set_xlabel(AXES[curve.axis])
    if not board.imported:
        panel.set_title(", ".join(curve.held[:2]) + ",\n" + ", ".join(curve.held[2:]), color=GREY)
    panel.grid(axis="y", color="#e6e6e6", linewidth=0.5)
    panel.set_axisbelow(True)
    return float(np.nanmax(highest))


def legend_overflow(entries: Sequence[Entry]) -> float:
    """The inches that a legend's columns after the first take, with a line for chance."""
    return 1.5 * (len(entries) // _LEGEND_ROWS)


def add_legend(
    board: Board, entries: Sequence[Entry], metric: str, panel: Axes, *, inside: bool
) -> None:
    lines = [Line2D([], [], **style(board, entry)) for entry in entries]
    if not np.isnan(board.singles[0].chance(metric)):
        lines.append(Line2D([], [], **CHANCE))
    names = [short_name(entry) for entry in entries]
    legend = panel.legend(
        lines,
        ["chance"] * len(lines),
        loc="center left",
        bbox_to_anchor=(0 if inside else 1, 0.5),
        ncols=-(-len(lines) // _LEGEND_ROWS),
    )
    # Set afterwards, since a legend drops a name that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=False):
        text.set_text(name)
