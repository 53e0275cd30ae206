"""The process in which a solver lives. It is given puzzles, and never the corpus."""

import gc
import math
import os
import random
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from metsweep.errors import InputError
from metsweep.executors.machine import describe_hardware
from metsweep.forks import can_fork, serve_forks
from metsweep.harness.ingredients import Watch, content_digest
from metsweep.harness.spec import SolverSpec
from metsweep.processes import receive, send
from metsweep.puzzle import Puzzle, Solution, Truth
from metsweep.scoring.metrics import check_solution

MAX_CAUSE = 300

Grid = tuple[int, int, bool]
"""The arguments of `supports`: rows, cols and rotated."""


@dataclass(frozen=True)
class Loading:
    """How to make a solver ready. `known` holds the digests that its files must still have."""

    construct: Callable[[], Any]
    spec: SolverSpec
    device: str
    grids: Sequence[Grid]
    known: Mapping[Path, str] | None = None
    folder: Path = field(default_factory=Path.cwd)
    memory: float = math.inf
    """The limit in GB."""


@dataclass(frozen=True)
class Profile:
    """What a solver turned out to be, once it was set up."""

    declined: frozenset[Grid]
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
    def tied(self) -> bool:
        """Whether a process that has seen one condition must be replaced for the next."""
        return not (self.forks or self.stateless)


@dataclass(frozen=True)
class Failure:
    """`cause` is one line. `details` is the traceback, or the whole of an `InputError`.

    `killed`: a signal came from outside, which may be no fault of the solver.
    """

    cause: str
    details: str
    killed: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        summary, details = str(error), str(error)
        if not isinstance(error, InputError):
            summary = f"{type(error).__name__}: {error}".removesuffix(": ")
            details = _traceback(error)
        cause = " ".join(summary.split())[:MAX_CAUSE] or type(error).__name__
        return cls(cause.encode(errors="backslashreplace").decode(), details)


def serve(connection: Connection) -> None:
    """Load a solver and report on it. Then answer puzzles, if possible in forked copies."""
    loading: Loading = receive(connection)
    try:
        solver, profile = _load(loading)
    except BaseException as error:
        return send(connection, Failure.of(error))
    send(connection, profile)
    if profile.forks:
        gc.freeze()  # or each copy's collector would touch, and so duplicate, every page
        serve_forks(connection, lambda line: _answer(solver, line))
    else:
        _answer(solver, connection)


def _load(loading: Loading) -> tuple[Any, Profile]:
    with suppress(FileNotFoundError):  # a cluster's node may lack it
        os.chdir(loading.folder)
    spec, watch = loading.spec, Watch()
    _seed_globals(spec.seed)
    solver = loading.construct()
    oracle = bool(getattr(solver, "oracle", False))
    if not hasattr(solver, method := "solve_with_truth" if oracle else "solve"):
        raise InputError(f"{type(solver).__name__} has no method `{method}`: define it")
    if hasattr(solver, "setup"):
        _seed_globals(spec.seed)
        solver.setup(loading.device)
    supports = getattr(solver, "supports", lambda *_: True)
    found, libraries = watch.ingredients(solver, spec.named_files())
    declared = [*getattr(solver, "files", list)(), *filter(None, [spec.checkpoint])]
    files = loading.known or found | {Path(path).absolute() for path in declared}
    return solver, Profile(
        declined=frozenset(grid for grid in loading.grids if not supports(*grid)),
        oracle=oracle,
        diagnostic=oracle or bool(getattr(solver, "diagnostic", False)),
        handles_rotation=bool(getattr(solver, "handles_rotation", True)),
        stateless=bool(getattr(solver, "stateless", False)),
        takes_batches=not oracle and hasattr(solver, "solve_batch"),
        files={path: content_digest(path) for path in files},
        libraries=frozenset(libraries),
        hardware=describe_hardware(loading.device),
        reimplementation=bool(getattr(solver, "reimplementation", False)),
        timed=bool(getattr(solver, "timed", True)),
        forks=loading.device == "cpu" and can_fork(),
    )


def _answer(solver: Any, connection: Connection) -> None:
    with suppress(EOFError, ConnectionError):
        while True:
            request = receive(connection)
            try:
                reply: object = _solve(solver, *request)
            except BaseException as error:
                reply = Failure.of(error)
            send(connection, reply)


def _solve(
    solver: Any, puzzles: list[Puzzle], truth: Truth | None, seed: int
) -> tuple[list[Solution], float]:
    """Valid solutions, and the seconds that the solver took for them all."""
    count, rows, cols = len(puzzles), puzzles[0].rows, puzzles[0].cols
    _seed_globals(seed)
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
    for solution in solutions:
        check_solution(solution, rows, cols)
    return [Solution(each.cells, each.turns) for each in solutions], seconds


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _traceback(error: BaseException) -> str:
    """The traceback, from the first frame that is the solver's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
