"""`metsweep table`"""

from typing import Annotated

from typer import Option

from metsweep.cli.choices import (
    RECORD_WRITERS,
    WRITERS,
    AnswersCorpus,
    Format,
    FormatOption,
    Official,
    ResultsFolders,
    Words,
    chosen_scopes,
    metric_keys,
    refuse_spaced_lists,
    split,
)
from metsweep_leaderboard.load import load_board
from metsweep_leaderboard.records import records
from metsweep_leaderboard.tables import comparison


def command(
    results: ResultsFolders = None,
    solvers: Annotated[
        Words, Option(metavar="A,B", help="Labels. The default is all, by rank.")
    ] = None,
    conditions: Annotated[
        Words,
        Option(metavar="A,B", help="Names, keys, core, overall or each. Default: core,overall."),
    ] = None,
    metrics: Annotated[Words, Option(metavar="A,B", help="The default is pa,aa,sra,ra.")] = None,
    form: FormatOption = Format.markdown,
    intervals: Annotated[
        bool, Option("--intervals", help="Add 95% intervals, which CSV and JSON always have.")
    ] = False,
    transpose: Annotated[
        bool, Option("--transpose", help="A row for each condition, not for each solver.")
    ] = False,
    corpus: AnswersCorpus = None,
    official: Official = False,
) -> None:
    """Print a table of any solvers, conditions and metrics."""
    refuse_spaced_lists(results or [], solvers, conditions, metrics)
    keys = metric_keys(metrics) or ["pa", "aa", "sra", "ra"]
    board = load_board(results or [], corpus, official=official)
    scopes = chosen_scopes(board, conditions) or board.rankings
    labels = split(solvers, [entry.label for entry in board.entries])
    entries = [board.entry(label) for label in labels] or list(board.standings(scopes[0]))
    if form in RECORD_WRITERS:
        print(RECORD_WRITERS[form](records(board, entries, scopes, keys)), end="")
        return
    table = comparison(board, entries, scopes, keys, intervals=intervals, transpose=transpose)
    print(WRITERS[form](table), end="")
