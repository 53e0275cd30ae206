"""One look for each solver, the same in every plot of a board."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from metsweep_leaderboard.board import Board
from metsweep_leaderboard.cells import mark_notes, solver_name
from metsweep_leaderboard.entry import Entry
from metsweep_leaderboard.figures import GREY, save
from metsweep_leaderboard.text import plain

# Okabe and Ito's colours without yellow and black, then three of Tol's: all colour-blind-safe.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933"),
)
MARKERS = "osD^vPX<"  # 8 against 9 colours, so 72 solvers pass before a pair recurs
_LINES = ("-", (0, (4, 1, 1, 1)), (0, (1, 0.6)))


def style(board: Board, entry: Entry, **changes: Any) -> dict[str, Any]:
    """Solvers that share a colour differ in both marker and line."""
    number = board.leaders.index(entry)
    lap, place = divmod(number, len(COLOURS))
    return {
        "color": COLOURS[place],
        "marker": MARKERS[number % len(MARKERS)],
        "markersize": 3.2,
        "markeredgewidth": 0.7,
        "markerfacecolor": "white" if entry.diagnostic else COLOURS[place],
        "linestyle": "--" if entry.diagnostic else _LINES[lap % len(_LINES)],
        "linewidth": 1.1,
        **changes,
    }


def short_name(entry: Entry, width: int = 30) -> str:
    return textwrap.fill(plain(solver_name(entry)), width)


def finish(drawn: Figure, board: Board, note: str, paths: Sequence[Path]) -> None:
    """Add the notes and the stamp, and save under each of `paths`."""
    width = int(20 * drawn.get_figwidth())
    marks = [each.replace(" ", "\N{NO-BREAK SPACE}", 1) for each in mark_notes(board.entries)]
    notes = textwrap.fill(" ".join([note, *marks]), width)
    drawn.supxlabel(f"{notes}\n{board.stamp.text(12)}", fontsize=6, color=GREY)
    for path in paths:
        save(drawn, path)
        drawn.set_layout_engine("none")  # The first has laid it out for all.
