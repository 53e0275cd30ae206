import numpy as np
import pytest

from metsweep import Condition, make_puzzle
from metsweep.harness.registry import find
from metsweep.scoring.metrics import check_solution
from metsweep.training.checkpoint import read_tensors
from tests.published.overfitting import NAMES


def test_all_were_trained_on_equal_terms_and_never_saw_a_test_split():
    paths = [find(name).load().weights for name in NAMES]
    assert max(path.stat().st_size for path in paths) <= 4_000_000
    first, *others = records = [read_tensors(path)[1] for path in paths]
    for record in records:
        del record["settings"]["learning_rate"]
    for key in "data", "conditions", "settings", "steps", "seed", "init":
        assert all(record[key] == first[key] for record in others)
    assert {each["split"] for each in first["data"]} == {"train", "val"} and not first["init"]


@pytest.mark.parametrize("name", NAMES)
def test_an_answer_does_not_depend_on_the_batch(name, photo):
    solver = find(name).load()()
    assert solver.reimplementation and solver.handles_rotation == (name == "diffassemble")
    assert [grid for grid in range(2, 11) if solver.supports(grid, grid, True)] == [3, 5]
    puzzles = [make_puzzle(x, Condition(3, rotated=False))[0] for x in (photo, photo[:, ::-1])]
    together, alone = solver.solve_batch(puzzles)[1], solver.solve(puzzles[1])
    check_solution(alone, 3, 3)
    assert np.array_equal(together.cells, alone.cells) and not alone.turns.any()
