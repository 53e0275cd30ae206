"""`metsweep leaderboard`"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from metsweep.cli.choices import AnswersCorpus, Official, ResultsFolders, metric_key
from metsweep_leaderboard.load import load_board
from metsweep_leaderboard.site import write_leaderboard
from metsweep_leaderboard.tables import leaderboard_text

logger = logging.getLogger(__name__)


def command(
    results: ResultsFolders = None,
    out: Annotated[
        Path, Option(metavar="SITE", help="A new folder, or one to bring up to date.")
    ] = Path("site"),
    corpus: AnswersCorpus = None,
    metric: Annotated[str, Option(metavar="KEY", help="What the plots show.")] = "aa",
    official: Official = False,
    public: Annotated[
        bool, Option("--public", help="For a challenge: show no picture and no puzzle's score.")
    ] = False,
) -> None:
    """Rank the solvers, and write a site with their tables and plots."""
    metric = metric_key(metric)
    board = load_board(results or [], corpus, official=official)
    write_leaderboard(board, out, metric=metric, public=public)
    print(leaderboard_text(board), end="")
    logger.info("Open %s", out / "index.html")
