"""crackfit beside the first seamfit, in CPU time on one core, on the first `met` val pictures."""

import resource
import time

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from metsweep import BreakCondition, Condition, make_puzzle, score
from metsweep.sources import open_source
from metsweep_baselines.crackfit import Crackfit
from metsweep_baselines.seamfit.solver import FIRST_WEIGHTS, Seamfit


@pytest.fixture
def seconds(data, monkeypatch):
    monkeypatch.delenv("METSWEEP_FEATURES", raising=False)
    torch.set_num_threads(1)

    def measure(solver, condition, count):
        solver.setup()
        times, scores = [], []
        for picture in open_source(data / "met", split="val", limit=count).pictures:
            puzzle, truth = make_puzzle(picture.load(), condition)
            with threadpool_limits(1):
                started = time.process_time()
                solution = solver.solve(puzzle)
                times.append(time.process_time() - started)
            scores.append(getattr(score(solution, truth), "f1", np.nan))
        name = type(solver).__name__
        print(
            f"\n{name}, {len(puzzle)} fragments: {np.mean(times):.2f} s, F1 {np.mean(scores):.1f}"
        )
        return np.mean(times)

    return measure


def test_512_lightly_worn_fragments(seconds):
    few, many = (
        seconds(Crackfit(), BreakCondition(pieces, erosion=0.025), count)
        for pieces, count in ((64, 3), (512, 2))
    )
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{many / few:.1f} times as long, and the process peaked at {gigabytes:.2f} GB")
    assert many <= 20 * few
    assert gigabytes < 3


@pytest.mark.parametrize(("pieces", "grid", "count"), [(16, 3, 8), (64, 8, 3)])
def test_it_takes_no_longer_than_seamfit(seconds, pieces, grid, count):
    ours = seconds(Crackfit(), BreakCondition(pieces), count)
    assert ours <= seconds(Seamfit(checkpoint=FIRST_WEIGHTS), Condition(grid), count)
