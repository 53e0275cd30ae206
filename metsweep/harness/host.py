"""The process in which a solver lives. It is given puzzles, and never the corpus."""

import gc
import math
import os
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from inspect import getattr_static
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from metsweep.errors import InputError
from metsweep.executors.machine import describe_hardware
from metsweep.families.axes import DEFAULT_FAMILY, BaseCondition
from metsweep.families.family import CONFIDENCE, Family, get_family
from metsweep.harness.processes import can_fork, peak_memory, receive, send, serve_forks
from metsweep.harness.spec import SolverSpec, families_of, load_solver, seed_globals
from metsweep.storage.files import content_digest, is_full_disk

MAX_CAUSE = 300
_FILE_CLOCK_TICK = 0.02
"""Files are stamped by a clock that may be up to so many seconds behind `time.time`."""
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")

Predicted = dict[str, list[int | float]]
"""One puzzle's solution, as its family's prediction columns."""


@dataclass(frozen=True)
class Loading:
    """How to make a solver ready.

    It is asked which of the `conditions` it supports. `known` holds the digests that its files
    must still have.
    """

    construct: Callable[[], Any]
    spec: SolverSpec
    device: str
    conditions: Sequence[BaseCondition]
    known: Mapping[Path, str] | None = None
    folder: Path = field(default_factory=Path.cwd)
    memory: float = math.inf
    """The limit in GB."""
    family: str = DEFAULT_FAMILY
    isolated: bool = True
    """Whether it gets a process of its own."""


@dataclass(frozen=True)
class Profile:
    """What a solver turned out to be, once it was set up."""

    declined: frozenset[str]
    """The keys of the conditions that it does not support."""
    oracle: bool
    diagnostic: bool
    handles_rotation: bool
    stateless: bool
    takes_batches: bool
    forks: bool
    files: Mapping[Path, str]
    libraries: frozenset[str]
    hardware: str
    reimplementation: bool = False
    timed: bool = True

    @property
    def keeps_state(self) -> bool:
        """Whether a process that has seen one condition must be replaced for the next."""
        return not (self.forks or self.stateless)


@dataclass(frozen=True)
class Failure:
    """`cause` is one line. `details` is the traceback, or the whole of an `InputError`.

    Three kinds may be no fault of the solver: it was `killed` by a signal from outside, it went
    `over_limit` in time or memory, or it met a `full_disk`.
    """

    cause: str
    details: str
    killed: bool = False
    over_limit: bool = False
    full_disk: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        summary, details = str(error), str(error)
        if not isinstance(error, InputError):
            summary = f"{type(error).__name__}: {error}".removesuffix(": ")
            details = _traceback(error)
        cause = " ".join(summary.split())[:MAX_CAUSE] or type(error).__name__
        cause = cause.encode(errors="backslashreplace").decode()
        return cls(cause, details, full_disk=is_full_disk(error))


def serve(connection: Connection) -> None:
    """Load a solver and report on it. Then answer puzzles, if possible in forked copies."""
    loading: Loading = receive(connection)
    with suppress(FileNotFoundError):  # a cluster's node may lack it
        os.chdir(loading.folder)
    distrust_bytecode()
    try:
        solver, profile = load(loading)
    except BaseException as error:
        return send(connection, Failure.of(error))
    send(connection, profile)
    family = get_family(loading.family)
    if profile.forks:
        gc.freeze()  # or each copy's collector would touch, and so duplicate, every page
        serve_forks(connection, lambda line: _answer(solver, family, line))
    else:
        _answer(solver, family, connection)


def load(loading: Loading) -> tuple[Any, Profile]:
    """Construct the solver, set it up, and describe it."""
    spec, family = loading.spec, get_family(loading.family)
    started, before = time.time(), set(sys.modules)
    time.sleep(_FILE_CLOCK_TICK * loading.isolated)  # so that an edit from here on is stamped later
    solver = load_solver(loading.construct, loading.device, spec.seed)
    if family.name not in families_of(solver):
        raise InputError(
            f"it takes {' and '.join(families_of(solver))} puzzles, and declines these "
            f"{family.name} puzzles. A solver lists the families that it takes as `families`"
        )
    oracle = bool(getattr(solver, "oracle", False))
    imported = sys.modules.keys() - before if loading.isolated else set()
    code = _own_code(solver, imported)
    declared = [*getattr(solver, "files", list)(), *filter(None, [spec.checkpoint])]
    files = loading.known or code | {Path(path).absolute() for path in declared}
    for path in files:
        if not path.exists():
            raise InputError(f"{path} is one of the solver's files, but is missing: restore it")
        if path in code and started < path.stat().st_mtime < time.time():
            raise InputError(f"{path} changed while it was loaded: run the same command again")
    return solver, Profile(
        declined=frozenset(c.key for c in loading.conditions if not family.supports(solver, c)),
        oracle=oracle,
        diagnostic=oracle or bool(getattr(solver, "diagnostic", False)),
        handles_rotation=bool(getattr(solver, "handles_rotation", True)),
        stateless=bool(getattr(solver, "stateless", False)),
        takes_batches=not oracle and hasattr(solver, "solve_batch"),
        files={path: content_digest(path) for path in files},
        libraries=frozenset({"numpy", *imported} - sys.stdlib_module_names),
        hardware=describe_hardware(loading.device),
        reimplementation=bool(getattr(solver, "reimplementation", False)),
        timed=bool(getattr(solver, "timed", True)),
        forks=loading.isolated and loading.device == "cpu" and can_fork(),
    )


def _own_code(solver: object, modules: Iterable[str]) -> set[Path]:
    """The files of those modules that are the user's, or in the package of the solver."""
    packages = set()
    while solver is not None:
        packages.add(type(solver).__module__.partition(".")[0])
        solver = getattr_static(solver, "__wrapped__", None)
    code = set()
    for name in modules:
        # Asking a lazy module for an attribute would load it.
        file = getattr_static(sys.modules.get(name), "__file__", None)
        package = name.partition(".")[0]
        # Older versions of torch write such a module to a temporary folder at each import.
        generated = package.startswith("_remote_module_")
        if isinstance(file, str) and package != "metsweep" and not generated:
            code |= {Path(file)} if package in packages or not _installed(file) else set()
    return {file for file in code if file.is_absolute() and file.is_file()}


def _installed(file: str) -> bool:
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_site or Path(file).is_relative_to(_STANDARD_LIBRARY)


def distrust_bytecode() -> None:
    """Python would run stale bytecode after an edit that keeps a file's size and second."""
    stats = SourceFileLoader.path_stats

    def installed_only(loader: SourceFileLoader, path: str) -> Any:
        if not _installed(path):
            raise OSError  # by which a loader asks for the source to be compiled
        return stats(loader, path)

    SourceFileLoader.path_stats = installed_only  # type: ignore[method-assign, assignment]


def _answer(solver: Any, family: Family, connection: Connection) -> None:
    with suppress(EOFError, ConnectionError):
        while True:
            request = receive(connection)
            try:
                reply: object = (*solve(solver, family, *request), peak_memory(children=True))
            except BaseException as error:
                reply = Failure.of(error)
            send(connection, reply)


def solve(
    solver: Any, family: Family, puzzles: list[Any], truth: Any, seed: int
) -> tuple[list[Predicted], float]:
    """Valid solutions, and the seconds that the solver took for them all."""
    count = len(puzzles)
    # The solver may alter what it is given, so its solutions are checked against copies.
    given = [copy(puzzle) for puzzle in puzzles]
    seed_globals(seed)
    start = time.perf_counter()
    if truth is not None:
        solutions = [solver.solve_with_truth(puzzles[0], truth)]
    elif hasattr(solver, "solve_batch"):
        solutions = list(solver.solve_batch(puzzles))
    else:
        solutions = [solver.solve(puzzles[0])]
    seconds = time.perf_counter() - start
    if len(solutions) != count:
        raise InputError(f"solve_batch gave {len(solutions)} answers for {count}: give one each")
    return [_predicted(family, *pair) for pair in zip(solutions, given, strict=True)], seconds


def _predicted(family: Family, solution: Any, puzzle: Any) -> Predicted:
    if not isinstance(solution, family.solution):
        built_in = family.solution.__module__.startswith("metsweep.")
        wanted = "metsweep." * built_in + family.solution.__name__
        raise InputError(f"the answer is a {type(solution).__name__}: return {wanted}")
    family.check(solution, puzzle)
    columns, count = family.to_predictions(solution, puzzle), len(puzzle.fragments)
    for name, kind in family.prediction_columns.items():
        values = columns[name]
        stated = values[~np.isnan(values)] if name in family.blank_columns else values
        if values.shape != (count,) or not np.all(
            np.isfinite(stated) & (stated.astype(kind) == stated)
        ):
            number = "whole number" if kind is int else "finite number"
            raise InputError(f"{name} must be one {number} for each of the {count} fragments")
    predicted = {n: columns[n].astype(kind) for n, kind in family.prediction_columns.items()}
    # A confidence that is no probability for each fragment is not kept, and costs no answer.
    confidence = np.asarray(getattr(solution, CONFIDENCE, None))
    usable = confidence.shape == (count,) and confidence.dtype.kind in "fiu"
    if usable and not np.any((confidence < 0) | (confidence > 1)):
        predicted[CONFIDENCE] = confidence.astype(float)
    return {name: values.tolist() for name, values in predicted.items()}


def _traceback(error: BaseException) -> str:
    """The traceback, from the first frame that is the solver's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
