"""A worker's handle on a solver's process: it keeps time, and keeps conditions apart."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from metsweep.errors import InputError
from metsweep.executors.base import still_wanted
from metsweep.forks import Fork
from metsweep.harness import host
from metsweep.harness.host import Failure, Loading, Profile
from metsweep.processes import Child, describe_exit, receive, send
from metsweep.puzzle import Puzzle, Solution, Truth

SETUP_SECONDS = 3600.0
POLL_SECONDS = 0.5
EXIT_SECONDS = 1.0


class SolverError(InputError):
    """This solver cannot go on. Others can."""


class Hosted:
    """A solver in a process of its own.

    Where that process can be forked it is set up once, and each batch goes to a new copy. Where it
    cannot, as on CUDA, it is replaced when the condition changes, unless the solver promises to be
    stateless. A failure always ends the process that met it, since an error can leave a solver,
    or its GPU context, broken.
    """

    _profile: Profile

    def __init__(self, loading: Loading) -> None:
        self.loading = loading
        self._host: Child | None = None
        self._fork: Fork | None = None
        self._condition: str | None = None

    def start(self) -> Profile:
        """Set the solver up, unless it is ready."""
        if self._host is not None and not self._host.ended:
            return self._profile
        reply = self._launch()
        if isinstance(reply, Failure) and reply.killed:
            reply = self._launch()
        if isinstance(reply, Failure):
            raise SolverError(f"it could not be loaded: {reply.details}")
        for path, digest in (self.loading.known or {}).items():
            if reply.files[path] != digest:
                raise SolverError(f"{path} changed during the run: run the same command again")
        self._profile = reply
        return self._profile

    @contextmanager
    def batch(self, condition: str) -> Iterator[None]:
        """Within this, `solve` reaches a solver that remembers no other condition."""
        if self._condition not in (None, condition):
            self.close()
        yield
        if self._fork is not None:
            self._stop()
        elif self._host is not None and self._profile.tied:
            self._condition = condition

    def solve(
        self, puzzles: list[Puzzle], truth: Truth | None, seed: int, timeout: float
    ) -> tuple[list[Solution], float] | Failure:
        """The solutions and the seconds that they took together."""
        if self._fork is None and self.start().forks:
            assert self._host is not None
            self._fork = Fork(self._host)
        process = self._fork or self._host
        assert process is not None
        reply = self._ask(process, (puzzles, truth, seed), timeout)
        if isinstance(reply, Failure):
            if process in (self._fork, self._host):
                self._stop()
            return reply
        solutions, seconds = reply
        return (solutions, seconds) if seconds <= timeout else _late(timeout)

    def close(self) -> None:
        while self._host is not None:
            self._stop()

    def _launch(self) -> Profile | Failure:
        self.close()
        self._host = Child(host.__name__, {})
        reply: Profile | Failure = self._ask(self._host, self.loading, SETUP_SECONDS)
        return reply

    def _ask(self, process: Child | Fork, request: object, timeout: float) -> Any:
        with suppress(EOFError, OSError):
            send(process.connection, request)
            deadline = time.monotonic() + timeout + POLL_SECONDS
            while not process.connection.poll(POLL_SECONDS):
                if process.ended:  # though something that it started still holds the line
                    raise EOFError
                if not still_wanted.get()():
                    raise SolverError("its run was abandoned")
                if time.monotonic() > deadline:
                    return _late(timeout)
                if greedy := self._too_large(process):
                    return greedy
            return self._too_large(process) or receive(process.connection)
        code = self._stop(grace=EXIT_SECONDS)
        cause = f"its process {describe_exit(code)}"
        return Failure(cause, cause, killed=-code in (signal.SIGKILL, signal.SIGTERM))

    def _too_large(self, process: Child | Fork) -> Failure | None:
        limit = self.loading.memory
        if limit == math.inf or process.memory() <= limit * 1e9:
            return None
        self._stop()
        cause = f"used over {limit:g} GB of memory"
        return Failure(cause, cause)

    def _stop(self, *, grace: float = 0) -> int:
        """End the process that is being given puzzles, if any, and return its exit code."""
        if self._fork is not None:
            fork, self._fork = self._fork, None
            return fork.stop(grace=grace)
        child, self._host, self._condition = self._host, None, None
        return child.stop(grace=grace) if child else 0


def _late(timeout: float) -> Failure:
    cause = f"timed out after {timeout:g} s"
    return Failure(cause, cause)
