"""Solvers' answers to a corpus, from RESULTS folders and predictions files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from metsweep.corpus import Corpus
from metsweep.errors import InputError
from metsweep.harness.results import RESULTS, Results
from metsweep.harness.run_file import Run, read_run
from metsweep.scoring.predictions import locate_predictions, read_predictions
from metsweep.scoring.validation import Placements, validate
from metsweep_leaderboard.load import check_same_corpus


@dataclass(frozen=True)
class Answers:
    """`placements` follow the corpus's `index`."""

    label: str
    placements: Placements
    reimplementation: bool = False


def open_answers(corpus: Corpus, paths: Iterable[Path], solvers: Sequence[str]) -> list[Answers]:
    """All the answers under `paths`, or those with the labels `solvers`, in that order."""
    found = [each for path in paths for each in _files(corpus, path)]
    labels = [label for label, *_ in found]
    for solver in solvers:
        if solver not in labels:
            known = ", ".join(map(repr, labels))
            remedy = f"choose from {known}" if known else "name a RESULTS folder after the corpus"
            raise InputError(f"there are no answers by {solver!r}: {remedy}")
    chosen = [each for solver in solvers for each in found if each[0] == solver] or found
    return [
        Answers(label, validate(read_predictions(path), corpus.index), small)
        for label, path, small in chosen
    ]


def _files(corpus: Corpus, path: Path) -> Iterator[tuple[str, Path, bool]]:
    if (path / RESULTS).is_file():
        results = Results(path)
        check_same_corpus(results, corpus.path, corpus.info.task_digest)
        yield from map(_described, results.runs)
    else:
        path = locate_predictions(path)
        run = read_run(path)
        yield _described(run) if run else (path.name, path, False)


def _described(run: Run) -> tuple[str, Path, bool]:
    label = f"{run.label} (seed {run.seed})" if run.seed else run.label
    return label, run.path, run.reimplementation
