"""`metsweep compare`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metsweep.cli.choices import (
    RECORD_WRITERS,
    RESULTS_HELP,
    WRITERS,
    AnswersCorpus,
    Format,
    FormatOption,
    Official,
    Words,
    chosen_scopes,
    metric_keys,
    refuse_spaced_lists,
)
from metsweep.errors import InputError
from metsweep_leaderboard.duel import duel_records, duel_table
from metsweep_leaderboard.load import load_board


def command(
    results: Annotated[
        list[Path] | None,
        Argument(default_factory=list, show_default=False, metavar="RESULTS", help=RESULTS_HELP),
    ],
    first: Annotated[str, Argument(metavar="A", help="A solver's label.")],
    second: Annotated[str, Argument(metavar="B", help="The label whose scores are subtracted.")],
    conditions: Annotated[
        Words, Option(metavar="A,B", help="Names, keys, core, overall or each. The default is all.")
    ] = None,
    metrics: Annotated[Words, Option(metavar="A,B", help="The default is aa.")] = None,
    form: FormatOption = Format.terminal,
    corpus: AnswersCorpus = None,
    official: Official = False,
) -> None:
    """Print A minus B by condition, paired by image, with intervals and a test."""
    refuse_spaced_lists(results or [], conditions, metrics)
    if first == second:
        raise InputError(f"A and B are both {first!r}: give the labels of two solvers")
    keys = metric_keys(metrics) or ["aa"]
    board = load_board(results or [], corpus, official=official)
    means = board.rankings if len(board.singles) > 1 else []
    scopes = chosen_scopes(board, conditions) or [*board.singles, *means]
    duel = board, board.entry(first), board.entry(second), scopes, keys
    if form in RECORD_WRITERS:
        print(RECORD_WRITERS[form](duel_records(*duel)), end="")
    else:
        print(WRITERS[form](duel_table(*duel)), end="")
