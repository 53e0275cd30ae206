"""Driving solvers through a corpus. `run` and `evaluate` differ only in what they keep."""

import logging
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace

from metsweep.corpus import Corpus
from metsweep.errors import InputError
from metsweep.executors import Executor, Inline, open_executor
from metsweep.harness.host import Failure, Loading
from metsweep.harness.hosted import SolverError
from metsweep.harness.plan import Batch, Lanes, plan_batches
from metsweep.harness.run_file import Outcome
from metsweep.harness.spec import SolverSpec
from metsweep.harness.standby import Ticket, release
from metsweep.harness.tasks import Job
from metsweep.progress import progress

TIMEOUT = 600.0
DEVICES = ("cpu", "cuda")

logger = logging.getLogger(__name__)


def open_workers(
    workers: int | None, scheduler: str | None, device: str
) -> AbstractContextManager[Executor]:
    """The executor for solvers. They have processes of their own, so one worker needs none."""
    if (workers, scheduler, device) == (1, None, "cpu"):
        return nullcontext(Inline())
    return open_executor(workers, scheduler, gpus=device == "cuda")


@dataclass(frozen=True)
class Bench:
    """What the solvers of one command share. Closing it releases those kept in this process."""

    corpus: Corpus
    executor: Executor
    device: str
    timeout: float
    command: str = field(default_factory=lambda: secrets.token_hex(8))
    memory: float = math.inf

    def __post_init__(self) -> None:
        if self.device not in DEVICES:
            raise InputError(f"the device is {self.device!r}: choose {' or '.join(DEVICES)}")
        if not self.timeout > 0:
            raise InputError(f"the timeout is {self.timeout:g}: give seconds above 0, or inf")
        if not self.memory > 0:
            raise InputError(f"the memory limit is {self.memory:g}: give GB above 0, or inf")

    def close(self) -> None:
        release(self.command)


class Trial:
    """One solver, set up on a worker.

    Attributes
    ----------
    profile : what the solver turned out to be
    declined : the keys of the conditions that it does not support
    batches : all the puzzles of the others
    """

    def __init__(self, bench: Bench, construct: Callable[[], object], spec: SolverSpec) -> None:
        corpus, self._executor = bench.corpus, bench.executor
        grids = {each.key: (each.rows, each.cols, each.rotated) for each in corpus.conditions}
        loading = Loading(
            construct, spec, bench.device, sorted({*grids.values()}), memory=bench.memory
        )
        job = Job(Ticket(bench.command, secrets.token_hex(8)), loading, corpus, bench.timeout)
        [self.profile] = self._executor.map(job.inspect, [None])
        if self.profile.oracle and not corpus.has_answers:
            raise SolverError(f"it is an oracle, and {corpus.path} has no answers to show it")
        self._job = replace(job, loading=replace(loading, known=self.profile.files))
        self.declined = frozenset(key for key in grids if grids[key] in self.profile.declined)
        self.batches = plan_batches(corpus.index, self.declined)

    def solve(
        self,
        batches: Sequence[Batch],
        keep: Callable[[Mapping[str, Outcome]], object],
        *,
        label: str,
        opening: Sequence[str],
    ) -> None:
        """Hand each batch's outcomes to `keep`. Stop if all the puzzles in `opening` fail."""
        lanes = Lanes(batches)
        order = lanes if self._executor.sticky and self.profile.tied else batches
        failures: dict[str, Failure] = {}
        with (
            progress(label, sum(len(batch.ids) for batch in batches)) as advance,
            closing(self._executor.map(self._job.solve, order)) as results,
        ):
            for batch, verdicts in results:
                lanes.freed = batch.condition
                failures |= {
                    key: each for key, each in verdicts.items() if isinstance(each, Failure)
                }
                if opening and all(key in failures for key in opening):
                    raise SolverError(_broken(len(opening), failures[opening[0]]))
                keep({key: _outcome(verdict) for key, verdict in verdicts.items()})
                advance(len(verdicts))
        for key, failure in list(failures.items())[:1]:
            words = f"{len(failures):,} failed, such as puzzle {key}"
            logger.warning("%s: %s: %s", label, words, failure.details)


def _outcome(verdict: Outcome | Failure) -> Outcome:
    return Outcome(failure=verdict.cause) if isinstance(verdict, Failure) else verdict


def _broken(count: int, first: Failure) -> str:
    puzzles = "its only puzzle" if count == 1 else f"its first {count} puzzles"
    return f"it failed {puzzles} and was stopped. Mend it, or use --keep-going.\n{first.details}"
