"""One core, models loaded, no feature cache, on the first `met` val pictures at the centre."""

import resource
import time

import pytest
import torch

from jigsync_ref.content_only import ContentOnly
from jigsync_ref.solver import JigSync
from metsweep import Condition, make_puzzle
from metsweep.sources import open_source
from metsweep_baselines.seamfit.solver import FIRST_WEIGHTS, Seamfit


@pytest.mark.parametrize(("grid", "count"), [(3, 4), (5, 4), (10, 2)])
@pytest.mark.parametrize("kind", [ContentOnly, JigSync, Seamfit])
def test_solving(benchmark, data, monkeypatch, kind, grid, count):
    monkeypatch.delenv("METSWEEP_FEATURES", raising=False)
    torch.set_num_threads(1)
    pictures = open_source(data / "met", split="val", limit=count).pictures
    puzzles = iter([make_puzzle(each.load(), Condition(grid))[0] for each in pictures])
    solver = kind()
    solver.setup()
    solution = benchmark.pedantic(lambda: solver.solve(next(puzzles)), rounds=count)
    assert sorted(solution.cells) == list(range(grid**2))


@pytest.mark.parametrize(
    ("grid", "count", "share"), [(5, 8, 1 / 3), (10, 3, 1 / 3), (20, 1, 1 / 4)]
)
def test_seamfit_beside_its_first_network(data, monkeypatch, grid, count, share):
    """Run each grid by itself (`-k "beside and 20"`) to see the light network's peak memory."""
    monkeypatch.delenv("METSWEEP_FEATURES", raising=False)
    torch.set_num_threads(1)
    pictures = open_source(data / "met", split="val", limit=count).pictures
    puzzles, seconds = [make_puzzle(each.load(), Condition(grid))[0] for each in pictures], []
    for solver in Seamfit(), Seamfit(checkpoint=FIRST_WEIGHTS):
        solver.setup()
        started = time.process_time()
        for puzzle in puzzles:
            solver.solve(puzzle)
        seconds.append((time.process_time() - started) / count)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"\ngrid {grid}, {solver.trained_as}: {seconds[-1]:.2f} s, {peak:.2f} GB so far")
    assert seconds[0] <= share * seconds[1]
