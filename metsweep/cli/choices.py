"""What `leaderboard`, `table`, `compare` and `show` take from the command line."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metsweep.cli.options import Words as Words
from metsweep.cli.options import split as split
from metsweep.errors import InputError
from metsweep.scoring.metrics import METRICS
from metsweep_leaderboard.board import Board
from metsweep_leaderboard.formats import as_markdown, as_terminal
from metsweep_leaderboard.latex import as_latex
from metsweep_leaderboard.records import as_csv, as_json
from metsweep_leaderboard.scope import Scope

EACH = "each"
WRITERS = {"markdown": as_markdown, "latex": as_latex, "terminal": as_terminal}
RECORD_WRITERS = {"csv": as_csv, "json": as_json}


class Format(StrEnum):
    markdown = "markdown"
    latex = "latex"
    csv = "csv"
    json = "json"
    terminal = "terminal"


FormatOption = Annotated[Format, Option("--format", case_sensitive=False)]
RESULTS_HELP = "Folders of `metsweep run`, entries, or folders of entries."
ResultsFolders = Annotated[list[Path] | None, Argument(metavar="RESULTS", help=RESULTS_HELP)]
Official = Annotated[bool, Option("--official", help="Add the official leaderboard's entries.")]
AnswersCorpus = Annotated[
    Path | None,
    Option("--corpus", metavar="CORPUS", help="The full corpus, if RESULTS holds no answers."),
]


def metric_key(word: str) -> str:
    if word.lower() not in METRICS:
        raise InputError(f"there is no metric {word!r}: choose from {', '.join(METRICS)}")
    return word.lower()


def metric_keys(given: Words) -> list[str]:
    return list(dict.fromkeys(map(metric_key, split(given))))


def chosen_scopes(board: Board, given: Words) -> list[Scope]:
    scopes = []
    for word in split(given, [scope.name for scope in board.scopes]):
        scopes += board.singles if word == EACH else [board.scope(word)]
    return list(dict.fromkeys(scopes))


def refuse_spaced_lists(results: Sequence[Path], *lists: Words) -> None:
    """The second word of `--metrics aa pa` arrives as a folder."""
    for path in results:
        if len(results) > 1 and not path.exists() and any(lists):
            raise InputError(f"{path} does not exist: in a list, use commas, as in --metrics aa,pa")
