"""One core, models loaded, no feature cache, on the first `met` val pictures at the centre."""

import pytest
import torch

from jigsync_ref.content_only import ContentOnly
from jigsync_ref.solver import JigSync
from metsweep import Condition, make_puzzle
from metsweep.sources import open_source
from metsweep_baselines.seamfit.solver import Seamfit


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
