"""`metsweep submit`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metsweep.cli.validate import PredictionsFile
from metsweep.corpus import Corpus
from metsweep_leaderboard.details import Details, Training
from metsweep_leaderboard.submit import submit


def command(
    corpus: Annotated[Path, Argument(metavar="CORPUS", help="A corpus, or its public half.")],
    predictions: PredictionsFile,
    training: Annotated[
        Training, Option(help="On no images, on the official train images alone, or on more.")
    ],
    training_data: Annotated[
        str, Option(metavar="TEXT", help="What it was trained on, and any pretrained model.")
    ] = "",
    name: Annotated[str | None, Option(metavar="LABEL", help="By default the run's.")] = None,
    paper: Annotated[str, Option(metavar="URL")] = "",
    code: Annotated[str, Option(metavar="URL")] = "",
    hardware: Annotated[str, Option(metavar="TEXT", help="By default the run's.")] = "",
    solver_seed: Annotated[
        int | None, Option(metavar="S", min=0, help="Seeds of one name show as mean ± SD.")
    ] = None,
    timing: Annotated[
        Path | None,
        Option(metavar="RUN", help="Take times from this run of the same solver on fewer images."),
    ] = None,
    rerun: Annotated[
        bool, Option("--rerun", help="For maintainers: vouch for it in the folder's list.")
    ] = False,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the entry.")] = Path("entries"),
) -> None:
    """Check predictions, and write them as an entry for a leaderboard. It reads no answers."""
    details = Details(
        paper=paper, code=code, training=training, training_data=training_data, hardware=hardware
    )
    opened = Corpus(corpus)
    print(
        submit(
            opened,
            predictions,
            out,
            details,
            name=name,
            seed=solver_seed,
            timing=timing,
            rerun=rerun,
        )
    )
