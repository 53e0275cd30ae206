import pytest

from metsweep import InputError
from metsweep.harness.registry import find
from metsweep.harness.run_file import read_run


def test_a_users_solver_can_be_anchored(desk, cli):
    body = """
    def solve(self, puzzle):
        note(puzzle.rotated)
        return super().solve(puzzle)
    """
    address = desk.write(body)
    rotated = desk.corpus.index.query("rotated and cols == 2")["condition"].iloc[0]
    arguments = "--conditions", rotated, "--limit", 1, "--workers", 1
    assert cli("run", desk.corpus.path, "--solver", f"{address}+anchor", *arguments).code == 0
    assert desk.notes() == ["False"]
    run = read_run(desk.out / "Mine+anchor" / "predictions.parquet")
    assert run.handles_rotation and run.solver == "mine.py:Mine+anchor"
    assert {"mine.py", "rims.safetensors"} <= {name for name, _ in run.provenance["files"]}


def test_an_unknown_wrapper_is_named(cli):
    with pytest.raises(InputError, match="no wrapper is named 'ankor': choose from anchor"):
        find("seam+ankor")
    assert "+anchor" in cli("solvers").out


def test_a_plus_in_a_path_is_no_wrapper(desk):
    assert not find(desk.write(file="a+b.py")).wrappers
