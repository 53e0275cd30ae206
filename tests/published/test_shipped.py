"""The shipped weights of the six baselines."""

from functools import cache

import numpy as np
import pytest
import skimage.data

from jigsync_ref.anchored import Anchored
from metsweep import Condition, make_puzzle, score
from metsweep.harness.registry import find
from metsweep.protocol import PROTOCOL_VERSION
from metsweep.training.checkpoint import read_tensors
from tests.published.overfitting import NAMES, every

pytestmark = pytest.mark.slow


@cache
def ready(name):
    return find(name).load()()


def runs_of(name):
    """The record of each run that led to the weights."""
    runs = [read_tensors(ready(name).weights)[1]]
    while runs[-1]["init"]:
        runs.append(runs[-1]["init"])
    return runs


def test_all_had_the_same_pictures_mixture_and_minutes():
    first = runs_of(NAMES[0])
    assert {each["split"] for each in first[0]["data"]} == {"train", "val"}
    minutes = set()
    for runs in map(runs_of, NAMES):
        minutes.add(sum(run["settings"]["minutes"] for run in runs))
        for run in runs:
            assert run["data"] == first[0]["data"] and run["conditions"] == first[0]["conditions"]
            assert run["protocol_version"] == PROTOCOL_VERSION
    assert len(minutes) == 1


@every
def test_small_weights_answer_the_core_grids_and_decline_others(name):
    solver = ready(name)
    assert solver.weights.stat().st_size <= 4_000_000
    assert [grid for grid in range(2, 11) if solver.supports(grid, grid, True)] == [3, 5]
    assert solver.reimplementation and solver.handles_rotation == (name == "diffassemble")


@pytest.fixture(scope="module")
def photographs(photo):
    return [photo, skimage.data.coffee(), skimage.data.chelsea(), skimage.data.rocket()]


def mean_aa(solver, pairs):
    solutions = solver.solve_batch([puzzle for puzzle, _ in pairs])
    return np.mean([score(x, truth).aa for x, (_, truth) in zip(solutions, pairs, strict=True)])


@pytest.fixture(scope="module")
def wavy(photographs):
    condition = Condition(3, 16, rotated=False)
    return [make_puzzle(each, condition, seed) for each in photographs for seed in range(2)]


@every
def test_upright_wavy_cuts_are_solved_at_over_twice_chance(name, wavy):
    assert mean_aa(ready(name), wavy) > 2 * 100 / 9


def test_the_anchor_lifts_a_method_for_upright_fragments(photographs):
    pairs = [make_puzzle(each, Condition(3, 16), seed) for each in photographs for seed in range(4)]
    plain = ready("puzzleflow")
    assert mean_aa(Anchored(plain), pairs) > mean_aa(plain, pairs)
