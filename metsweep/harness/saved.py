"""Whether saved answers may be reused. This takes a plain key, and then a check by behaviour.

The key covers what a command names. No key can cover all that a solver reads, so some of the saved
puzzles are also solved again, and the answers compared.
"""

import json
import logging
import math
import platform
import sys
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import packages_distributions, version
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from metsweep.corpus import Corpus
from metsweep.corpus.read import in_rounds
from metsweep.families.family import Solutions
from metsweep.harness.driver import RunSettings, SolverDriver, within
from metsweep.harness.host import Failure, Profile
from metsweep.harness.registry import Target
from metsweep.harness.run_file import Header, Outcome
from metsweep.harness.spec import SolverSpec
from metsweep.harness.worker import PuzzleBatch, SolverError
from metsweep.moved import new_place
from metsweep.storage.files import content_digest, digest, files_in

CHECKED_PUZZLES = 8
REPEATED_PUZZLES = 16
SEARCHED_PUZZLES = 1000
"""How many saved answers are scored in the search for wrong ones."""
TOLERANCE = 1e-3
"""By how much a pose or a confidence may differ, as it does between processors."""

MAX_NAMED_FILES = 10_000
MAX_NAMED_BYTES = 16e9

logger = logging.getLogger(__name__)


def named_digests(spec: SolverSpec) -> dict[Path, str]:
    """The digest of each file or folder that an option, or a word of a command, names."""
    digests = {}
    for path in spec.named_files():
        try:
            files = list(islice(files_in(path), MAX_NAMED_FILES + 1))
            size = sum(file.stat().st_size for file in files)
            small = len(files) <= MAX_NAMED_FILES and size <= MAX_NAMED_BYTES
            digests[path] = content_digest(path) if small else "too large to read"
        except OSError:
            digests[path] = "unreadable"
    return digests


def make_header(
    spec: SolverSpec,
    target: Target,
    profile: Profile,
    bench: RunSettings,
    named: Mapping[Path, str] | None = None,
) -> Header:
    """No folder of this machine is named in it, so results can be moved and published."""
    info, files = bench.corpus.info, {**(named or {}), **profile.files}
    inputs = {
        "class": str(target),
        "options": dict(spec.options),
        "device": bench.device,
        "files": sorted([path.name, content] for path, content in files.items()),
    }
    covered = [inputs, spec.seed, info.task_digest, info.puzzles_digest]
    circumstances = {
        "libraries": _versions(profile.libraries),
        "checkpoint": None if spec.checkpoint is None else Path(spec.checkpoint).name,
        "timeout": bench.timeout if math.isfinite(bench.timeout) else None,
        "memory": bench.memory if math.isfinite(bench.memory) else None,
        "timed": profile.timed,
        "workers": bench.executor.workers,
        "stateless": profile.stateless,
        "hardware": profile.hardware,
        "python": platform.python_version(),
        "metsweep": version("metsweep"),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return Header(
        label=spec.label or target.name,
        seed=spec.seed,
        solver=str(target) if target.folder else target.name,
        key=digest(json.dumps(covered, sort_keys=True)).hex(),
        task_digest=info.task_digest,
        diagnostic=profile.diagnostic,
        handles_rotation=profile.handles_rotation,
        provenance=inputs | circumstances,
        reimplementation=profile.reimplementation,
    )


def _versions(modules: frozenset[str]) -> dict[str, str]:
    return {name: version(name) for name in sorted(_distributions(modules, tuple(sys.path)))}


@cache
def _distributions(modules: frozenset[str], search_path: tuple[str, ...]) -> frozenset[str]:
    """Cached, because finding them reads the list of files of every installed package."""
    distributions = packages_distributions()
    return frozenset(name for module in modules for name in distributions.get(module, ()))


def resumed(old: Header, new: Header) -> Header:
    """The first command's record, with the widest limits that any puzzle has been allowed."""
    widest: dict[str, object] = {}
    for name in old.provenance.keys() & {"timeout", "memory"}:
        limits = [each.provenance[name] for each in (old, new)]
        widest[name] = None if None in limits else max(limits)
    if not new.provenance.get("timed", True):
        widest["timed"] = False
    if outputs := {name for each in (old, new) for name in each.provenance.get("outputs", ())}:
        widest["outputs"] = sorted(outputs)
    return old.model_copy(update={"provenance": old.provenance | widest})


def other_settings(old: Header, new: Header) -> list[str]:
    """What the user asked for differently, as opposed to code or weights that have changed."""
    names = ("class", "options", "checkpoint", "device")
    differing = [name for name in names if _text(old, name) != _text(new, name)]
    return differing + ["label"] * (old.label != new.label)


def _text(header: Header, name: str) -> str:
    value = header.model_dump(mode="json")["provenance"].get(name)
    if name == "class" and value:  # an earlier release may have had it elsewhere
        module, _, attribute = value.partition(":")
        value = ":".join(new_place(module, attribute) or (module, attribute))
    return json.dumps(value, sort_keys=True)


def changes(old: Header, new: Header) -> str:
    """The files and marks of the solver that differ, in a few words. Empty if none does."""
    before, after = ({*map(tuple, each.provenance["files"])} for each in (old, new))
    files = {name for name, _ in before ^ after}.difference(old.provenance.get("outputs", ()))
    marks = ("diagnostic", "handles_rotation", "reimplementation")
    names = [*sorted(files), *(mark for mark in marks if getattr(old, mark) != getattr(new, mark))]
    return ", ".join(names[:3]) + " and more" * (len(names) > 3)


def answered_differently(driver: SolverDriver, saved: Mapping[str, Outcome]) -> str | None:
    """Solve some saved puzzles again, and return the id of one whose answer is no longer given."""
    rows = driver.corpus.index.set_index("puzzle_id").to_dict("index") if saved else {}
    solved = {name: each.in_columns(rows[name]) for name, each in saved.items() if not each.failure}
    batch_of = {name: batch for batch in driver.batches for name in batch.ids}
    if declined_now := solved.keys() - batch_of.keys():
        return min(declined_now)
    chosen = sorted(_choose(driver.corpus, solved), key=lambda name: batch_of[name].condition)
    verdicts = driver.ask(replace(batch_of[name], ids=[name]) for name in chosen)
    differing = [name for name in chosen if _differs(solved[name], verdicts[name])]
    if not differing:
        return None
    # A solver with a random generator of its own repeats an answer only within its batch.
    [batch] = within([batch_of[differing[0]]], saved)
    replayed = driver.ask([batch])
    failures = [each for each in (verdicts | replayed).values() if isinstance(each, Failure)]
    if len(failures) == len(verdicts | replayed):
        raise SolverError(
            "it now fails puzzles that it had answered, and its saved work is left as it is. "
            f"Mend it, or give another --name.\n{failures[0].details}"
        )
    again = (name for name in batch.ids if name in solved)
    return next((name for name in again if _differs(solved[name], replayed[name])), None)


def is_repeatable(driver: SolverDriver, puzzle_id: str) -> bool:
    """Whether this puzzle's batch, with enough others to rule out luck, is answered alike twice."""
    batches: list[PuzzleBatch] = []
    for batch in sorted(driver.batches, key=lambda each: puzzle_id not in each.ids):
        if sum(len(each.ids) for each in batches) < REPEATED_PUZZLES:
            batches.append(batch)
    first, second = driver.ask(batches), driver.ask(batches)
    answered = {name: each for name, each in first.items() if isinstance(each, Outcome)}
    return not any(_differs(each, second[name]) for name, each in answered.items())


def _differs(saved: Outcome, verdict: Outcome | Failure) -> bool:
    """Running out of time or memory says nothing of the answer."""
    if isinstance(verdict, Failure):
        return not (verdict.killed or verdict.over_limit)
    return not all(
        np.allclose(values, verdict.columns.get(name, np.nan), 0, TOLERANCE, equal_nan=True)
        for name, values in saved.columns.items()
    )


def _choose(corpus: Corpus, solved: Mapping[str, Outcome]) -> list[str]:
    """Puzzles from each condition in turn, but first the wrong ones, which a change will alter."""
    index = corpus.index
    index = in_rounds(index[index["puzzle_id"].isin(solved)], "check").head(SEARCHED_PUZZLES)
    ids = index["puzzle_id"].tolist()
    searched = enumerate(ids if corpus.has_answers else ())
    wrong = (name for at, name in searched if _is_wrong(corpus, index.iloc[[at]], solved[name]))
    return list(dict.fromkeys([*islice(wrong, CHECKED_PUZZLES), *ids]))[:CHECKED_PUZZLES]


def _is_wrong(corpus: Corpus, row: pd.DataFrame, outcome: Outcome) -> bool:
    family, yes = corpus.family, np.ones(1, bool)
    arrays = {name: np.array(outcome.columns[name]) for name in family.prediction_columns}
    given = Solutions(yes, ~yes, np.zeros(1, int), family.sizes(row), family.solution, arrays)
    solution = family.from_predictions(given, row).solution(0)
    truth = corpus.truth(row["puzzle_id"].item())
    return family.metrics[family.ranking[0]].of(solution, truth) < 100
