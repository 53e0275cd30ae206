"""A leaderboard's folder: its tables, its plots, and the page that explains them."""

import csv
import posixpath
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from metsweep import __version__
from metsweep.errors import InputError
from metsweep.families.axes import BaseCondition
from metsweep.harness.results import folder_name
from metsweep.harness.run_file import read_run
from metsweep.storage.files import atomic, write_text
from metsweep.storage.folders import claim_folder
from metsweep.storage.records import Stored
from metsweep.text import counted, percent, plain
from metsweep_leaderboard import details
from metsweep_leaderboard.board import Board, Entry, Scope, Stamp, Standing, rank_ranges
from metsweep_leaderboard.cells import intervals_note, mark_notes, notes, score_cells, solver_name
from metsweep_leaderboard.details import is_official
from metsweep_leaderboard.figures import FORMATS, style
from metsweep_leaderboard.formats import as_latex, as_markdown, latex_label
from metsweep_leaderboard.gallery import (
    SAMPLE_CREDIT,
    Illustrations,
    Panel,
    Strip,
    gallery,
    illustrations,
)
from metsweep_leaderboard.plots import (
    OF_ENTRIES,
    curves_of,
    heat_axes,
    heat_cells,
    heat_name,
    plots_of,
)
from metsweep_leaderboard.tables import as_csv, as_json, comparison, missing_probe, ranking, records

MARKER = "leaderboard.json"
PICTURES, CODE = "pictures", "code"
_FIXED_PLOTS = {
    "gauge": (
        "What the choice of up costs",
        "Seams cannot show which way is up, so a picture can be assembled rightly and yet lie on "
        "its side. This sets each score beside the one that forgives a turn of the whole picture.",
    ),
    "reliability": (
        "Whether confidence can be trusted",
        "These solvers state a confidence for each fragment. This shows how many fragments are "
        "right at each level of it, so a well calibrated solver follows the diagonal.",
    ),
}
"""The heading and the text of each plot that is the same whatever the metric."""
_TRAINING = {
    "none": "Not trained",
    "official": "Trained on the official pictures",
    "more": "Trained on more than the official pictures",
}


class Marker(Stored):
    """Says that a folder is a leaderboard, and of which corpus."""

    corpus: Stamp


def write_leaderboard(
    board: Board,
    out: str | PathLike[str],
    *,
    metric: str | None = None,
    public: bool = False,
    others: Sequence[Board] = (),
) -> list[Path]:
    """Write the page, tables and plots of `metric`. Return the Markdown, CSV and curves.

    By default `metric` is the one that ranks. A `public` site shows no picture, and no single
    puzzle's score. The boards of `others` suites each get a folder within `out`, and every page
    shows who leads on all of them. One that lacks `metric` shows the metric that ranks.
    """
    homes = {board: "", **{each: folder_name(each.stamp.suite, 0) for each in others}}
    having = [each for each in homes if (metric or "").lower() in map(str.lower, each.metrics)]
    if not having:
        board.metric(metric)
    for each in homes if public else ():
        _check_public(each)
    for each, home in homes.items():
        _claim(Path(out, home), each.stamp)
    written = []
    for each, home in homes.items():
        up = "" if each is board else ".."
        suites = {other: quote(posixpath.join(up, at, "index.html")) for other, at in homes.items()}
        key = each.metric(metric if each in having else None).key
        written.append(_write(each, Path(out, home), key, public=public, suites=suites))
    return written[0]


def _write(
    board: Board, out: Path, metric: str, *, public: bool, suites: Mapping[Board, str]
) -> list[Path]:
    plots = plots_of(board, metric)
    if public:  # A confidence on one fragment alone would ask whether that one is right.
        plots.pop("reliability", None)
    for name, plot in plots.items():
        plot.draw([out / f"{name}{suffix}" for suffix in FORMATS])
    for stale in (f"{name}{end}" for name in OF_ENTRIES if name not in plots for end in FORMATS):
        (out / stale).unlink(missing_ok=True)
    strips, drawn = ([], None) if public else (gallery(board), illustrations(board))
    groups = [strip.panels for strip in strips]
    groups += [drawn.task, drawn.metrics, *drawn.conditions.values()] if drawn else []
    _write_pictures(out / PICTURES, [panel for group in groups for panel in group])
    for about in filter(None, map(_built_in, board.entries)):
        write_text(out / about.copy, about.source_text())

    by_condition = comparison(
        board, board.leaders, board.singles, [metric], intervals=True, transpose=True
    )
    along = [name for name in plots if name not in (*OF_ENTRIES, heat_name(board))]
    parts = [
        "# Met-Sweep leaderboard\n",
        *(as_markdown(ranking(board, scope)) for scope in _rankings(board)),
        *(f"![Scores along {name}]({name}.png)\n" for name in along[-1:]),
        as_markdown(by_condition),
    ]
    every = records(board, board.leaders, board.scopes, list(board.metrics))
    described = {name: plot.description for name, plot in plots.items()}
    texts = {
        "leaderboard.md": "\n".join(parts),
        "leaderboard.csv": as_csv(every),
        "leaderboard.tex": _latex(board, intervals=False),
        "leaderboard-intervals.tex": _latex(board, intervals=True),
        "scores.json": as_json(every),
        "index.html": page(board, described, metric, suites=suites, strips=strips, drawn=drawn),
    }
    for name, text in texts.items():
        write_text(out / name, text)
    return [out / name for name in [*list(texts)[:2], *(f"{name}.png" for name in along)]]


def _check_public(board: Board) -> None:
    sizes = board.entries[0].runs[0]["condition"].value_counts()
    if sizes.min() < 2:
        raise InputError(
            f"condition {sizes.idxmin()} has one puzzle, whose score a public site would give "
            "away: use a larger corpus, or leave out --public"
        )


def _claim(out: Path, stamp: Stamp) -> None:
    def same(held: Marker) -> bool:
        return held.corpus.task_digest == stamp.task_digest

    claim_folder(out / MARKER, Marker(corpus=stamp), same, "the leaderboard of another corpus")


def _write_pictures(folder: Path, panels: Iterable[Panel]) -> None:
    """No picture outlives the page that showed it, or a public site could give a truth away."""
    wanted = {folder / panel.file: panel.picture for panel in panels if panel.picture}
    for stale in set(folder.glob("[0-9a-f]" * 16 + ".webp")) - wanted.keys():
        stale.unlink()
    for path, picture in wanted.items():
        with atomic(path) as partial:
            partial.write_bytes(picture)


def _rankings(board: Board) -> list[Scope]:
    return [*board.rankings, *filter(None, [board.upright])]


def _defined(board: Board, scope: Scope, metrics: Sequence[str]) -> list[str]:
    """Without those that need a switch, such as rotation, which is off in the upright ranking."""
    return [
        key for key in metrics if scope != board.upright or board.metrics[key].needs != "rotated"
    ]


def _latex(board: Board, *, intervals: bool) -> str:
    tables = []
    for scope in _rankings(board):
        metrics = _defined(board, scope, board.in_page_order)
        table = comparison(board, board.standings(scope), [scope], metrics, intervals=intervals)
        label = latex_label(board.stamp.suite, scope.key, "intervals" * intervals)
        tables.append(as_latex(table, label))
    return "\n".join(tables)


@dataclass(frozen=True)
class BuiltIn:
    """What `solvers.toml` says of a solver."""

    summary: str
    source: str
    kind: str = ""
    follows: str = ""
    paper: str = ""
    authors_code: str = ""

    @property
    def copy(self) -> str:
        """Where the site holds its source."""
        return f"{CODE}/{Path(self.source).stem}.txt"

    def source_text(self) -> str:
        """Its source files, one after another. They are found without importing them."""
        spec = find_spec(Path(self.source).parts[0])
        assert spec is not None and spec.origin is not None
        root = Path(spec.origin).parents[1]
        paths = sorted((root / self.source).rglob("*.py")) or [root / self.source]
        return "\n\n".join(
            f"# {path.relative_to(root).as_posix()} of Met-Sweep {__version__}, MIT licence\n\n"
            + path.read_text(encoding="utf-8")
            for path in paths
        )


def built_in_solvers() -> dict[str, BuiltIn]:
    text = (files("metsweep_leaderboard") / "solvers.toml").read_text(encoding="utf-8")
    return {name: BuiltIn(**fields) for name, fields in tomllib.loads(text).items()}


def _built_in(entry: Entry) -> BuiltIn | None:
    """By the solver that ran, whatever its label. A self-reported entry could name any."""
    run = entry.path and entry.standing != Standing.claimed and read_run(entry.path)
    if not run:
        return None
    known, (solver, *wrappers) = built_in_solvers(), run.solver.split("+")
    steps = [*(f"+{name}" for name in reversed(wrappers)), solver]
    if not known.keys() >= set(steps):
        return None
    return replace(known[solver], summary=" ".join(known[name].summary for name in steps))


def page(
    board: Board,
    plots: Mapping[str, str],
    metric: str,
    *,
    public: bool = False,
    suites: Mapping[Board, str] = {},
    strips: Sequence[Strip] = (),
    drawn: Illustrations | None = None,
) -> str:
    """`plots` gives a description for the name of each, and `suites` the address of each page."""
    pages = Environment(
        loader=PackageLoader("metsweep_leaderboard"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"plain": plain, "percent": percent, "counted": counted, "name": solver_name}
    suites = suites or {board: "index.html"}
    known = {entry: _built_in(entry) for each in suites for entry in each.entries}
    table = (files("metsweep_leaderboard") / "reported.csv").read_text(encoding="utf-8")
    official = [is_official(entry.path) for entry in board.entries]
    return pages.get_template("index.html").render(
        board=board,
        version=__version__,
        official=all(official),
        beside_official=any(official),
        entries_folder=_entries_folder(board),
        built_in=known,
        mark_notes=mark_notes,
        suites=suites,
        metric=metric,
        rankings=[_ranking(board, scope) for scope in _rankings(board)],
        by_condition={
            key: _columns(board, board.leaders, board.singles, [key]) for key in board.shown
        },
        levels={each.key: _levels(board, each) for each in board.conditions},
        remarks=_remarks(board),
        plots=plots,
        fixed_plots=_FIXED_PLOTS,
        heat=heat_name(board),
        drawing=_drawing(board, all(official), any(official)),
        intervals_note=intervals_note(board),
        missing_probe=missing_probe(board),
        solvers={entry: _solver(board, entry) for entry in board.leaders},
        strips=[] if public else strips,
        drawn=None if public else drawn,
        sample_credit=SAMPLE_CREDIT,
        protocol_paper=built_in_solvers()["jigsync"],
        reported=list(csv.reader(table.splitlines()))[1:],
    )


def _entries_folder(board: Board) -> str:
    """Where the project keeps this board's official entries, if it has any."""
    homes = (e.path.resolve().parent for e in board.entries if e.path and is_official(e.path))
    within = [home.relative_to(details.ENTRIES.resolve()) for home in homes]
    return Path("leaderboard/entries", *within[:1]).as_posix()


def _ranking(board: Board, scope: Scope) -> dict[str, Any]:
    standings, metrics = board.standings(scope), _defined(board, scope, board.shown)
    return {
        "scope": scope,
        "metrics": metrics,
        "standings": standings,
        "ranges": rank_ranges(board, scope),
        "cells": _columns(board, list(standings), [scope], metrics),
        "notes": notes(board, list(standings), [scope], metrics),
    }


def _columns(
    board: Board, entries: Sequence[Entry], scopes: Sequence[Scope], metrics: Sequence[str]
) -> dict[Entry, list[dict[str, Any]]]:
    """For each entry, a cell and its exact mean and interval for each scope and metric."""
    rows: dict[Entry, list[dict[str, Any]]] = {entry: [] for entry in entries}
    for scope in scopes:
        for metric in metrics:
            cells = score_cells(board, entries, scope, metric, interval=True)
            for entry, cell in zip(entries, cells, strict=True):
                own = board.standings(scope)[entry]
                ends = (round(own[f"{metric}_{end}"], 1) for end in ("low", "high"))
                value = " ".join(map(str, [round(own[metric], 6), *ends]))
                rows[entry].append({"cell": cell, "value": value})
    return rows


def _remarks(board: Board) -> dict[str, str]:
    """The family's words on its own conditions. A user's may have their names and other levels."""
    ours = {(each.key, each.name) for suite in board.family.suites().values() for each in suite}
    names = [each.name for each in board.conditions if (each.key, each.name) in ours]
    return {
        words: text
        for words, text in board.family.condition_help.items()
        if any(name.startswith(words) for name in names)
    }


def _levels(board: Board, condition: BaseCondition) -> str:
    return ", ".join(f"{axis.name} {axis.tick(condition.level(axis))}" for axis in board.known_axes)


def _solver(board: Board, entry: Entry) -> dict[str, Any]:
    run, stated = entry.path and read_run(entry.path), entry.details
    unknown = "" if entry.standing == Standing.own else "Its training is not stated"
    hardware = stated.hardware if stated else run and run.provenance.get("hardware")
    return {
        "number": board.leaders.index(entry),
        "anchor": "solver-" + quote(plain(entry.label), safe=""),
        "colour": style(board, entry)["color"],
        "training": _TRAINING[stated.training] if stated else unknown,
        "hardware": str(hardware or ""),
        "timing": _timing(entry),
        **{name: getattr(stated, name, "") for name in ("training_data", "paper", "code")},
    }


def _timing(entry: Entry) -> str:
    """An entry that takes its times from a smaller run has one time for each condition."""
    timed = entry.runs[0].reindex(columns=["condition", "seconds"]).dropna()
    if timed.empty:
        return "not timed"
    sampled = len(timed.drop_duplicates()) == timed["condition"].nunique() < len(timed)
    return "timed on a sample of each condition" if sampled else "timed on every puzzle"


def _drawing(board: Board, only_official: bool, any_official: bool) -> dict[str, Any]:
    """What the page's script needs to draw its plots. It reads the scores from the tables."""
    official = ["--official", "--suite", shlex.quote(plain(board.stamp.suite))] * any_official
    cells = [] if board.imported else heat_cells(board.conditions)
    looks = {entry: style(board, entry) for entry in board.leaders}
    return {
        "command": " ".join(["metsweep plot", *["RESULTS"] * (not only_official), *official]),
        "ranking": board.rankings[0].key,
        "solvers": [
            {
                "label": plain(entry.label),
                "name": plain(solver_name(entry)),
                "quoted": shlex.quote(plain(entry.label)),
                "colour": look["color"],
                "marker": look["marker"],
                "dashed": look["linestyle"] != "-",
            }
            for entry, look in looks.items()
        ],
        "curves": {
            curve.axis: {
                "plot": curve.name,
                "title": curve.declared.title or curve.axis.capitalize(),
                "keys": [each.key for each in curve.conditions],
                "ticks": curve.ticks,
                "positions": curve.positions,
                "ordered": curve.declared.ordered,
                "held": "" if board.imported else ", ".join(curve.held),
            }
            for curve in curves_of(board)
        },
        "heat": cells and _heat(cells),
    }


def _heat(cells: Sequence[Sequence[BaseCondition]]) -> dict[str, Any]:
    across, up = heat_axes(cells[0][0])
    return {
        "corner": f"{up.name} \\ {across.name}",
        "across": [across.tick(each.level(across)) for each in cells[0]],
        "up": [up.tick(row[0].level(up)) for row in cells],
        "keys": [[each.key for each in row] for row in cells],
    }
