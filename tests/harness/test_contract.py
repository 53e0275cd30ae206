"""What a solver is promised."""

import subprocess
import sys

import pytest

import metsweep
from metsweep.executors import open_executor
from metsweep.harness import worker
from metsweep.harness.host import Loading
from metsweep.harness.results import Results
from metsweep.harness.spec import SolverSpec
from tests.harness.waiting import wait_until

REMEMBERS = """
    def supports(self, rows, cols, rotated):
        return cols == 2
    def setup(self, device):
        note("setup", device)
        {more}
    def solve_batch(self, puzzles):
        SEEN.update((puzzle.cols, puzzle.rotated) for puzzle in puzzles)
        assert len(SEEN) == 1
        return [self.solve(puzzle) for puzzle in puzzles]
"""


@pytest.mark.parametrize(
    ("device", "more", "setups"),
    [
        ("cpu", "", 1),
        ("cuda", "", 2),
        ("cpu", "threading.Thread(target=time.sleep, args=[600]).start()", 2),
        ("cpu", "self.helper = subprocess.Popen(['sleep', '600'])", 2),
    ],
)
def test_no_state_spans_conditions_and_setup_is_not_wasted(desk, device, more, setups):
    desk.write(REMEMBERS.format(more=more), above="import subprocess, threading\nSEEN = set()")
    assert desk.run(device=device).run.failed == {}
    assert desk.notes() == [f"setup {device}"] * setups


def test_a_stateless_solver_keeps_its_process_until_it_fails(desk, victim):
    desk.write(f"""
        stateless = True
        def setup(self, device):
            note(device)
        def solve(self, puzzle):
            assert mark(puzzle) != {victim[1]}
            return super().solve(puzzle)
    """)
    run = desk.run(device="cuda").run
    assert (list(run.failed), desk.notes()) == ([victim[0]], ["cuda"] * 2)
    assert run.provenance["stateless"]


def test_workers_that_share_a_gpu_keep_to_their_conditions(desk, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    monkeypatch.setattr("metsweep.harness.driver.MAX_PUZZLES", 1)
    more = "assert os.environ['CUDA_VISIBLE_DEVICES'] == '3'"
    desk.write(REMEMBERS.format(more=more), above="SEEN = set()")
    with open_executor(2, gpus=True) as executor:
        assert desk.run(device="cuda", executor=executor).run.failed == {}
    assert len(desk.notes()) <= 2 + 1


def test_torch_is_set_up_once_and_uses_one_thread(desk):
    pytest.importorskip("torch")
    desk.write("""
        def setup(self, device):
            import torch
            self.layer = torch.nn.Conv2d(4, 8, 3)
            self.layer(torch.zeros(1, 4, 64, 64))
            note(torch.get_num_threads())
        def solve(self, puzzle):
            import torch
            images = torch.from_numpy(puzzle.fragments).permute(0, 3, 1, 2).float()
            return Solution(self.layer(images).sum((1, 2, 3)).argsort())
    """)
    run = desk.run().run
    assert (run.failed, desk.notes()) == ({}, ["1"])
    assert "torch" in run.provenance["libraries"]


@pytest.mark.parametrize("family", ["grid", "breaks"])
def test_a_solvers_process_starts_without_slow_libraries(family):
    code = f"import sys, metsweep.harness.host as host; host.get_family({family!r})"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert not {"numba", "pandas", "pyarrow", "pydantic", "scipy"} & set(printed.decode().split())


def test_only_solving_is_timed(desk):
    desk.write("""
        def setup(self, device):
            self.now = 1000
            time.perf_counter = lambda: self.now
        def solve_batch(self, puzzles):
            self.now += 3 * len(puzzles)
            return [self.solve(puzzle) for puzzle in puzzles]
    """)
    assert desk.run().run.seconds().tolist() == [3] * 28


def test_declined_conditions_are_not_failures(desk):
    desk.write("handles_rotation = False\ndef supports(self, rows, cols, rotated): return cols < 3")
    run = desk.run().run
    assert run.declined == {each.key for each in desk.corpus.conditions if each.cols == 3}
    assert (run.failed, len(run.seconds()), run.handles_rotation) == ({}, 14, False)


def test_a_solver_may_decline_everything(desk):
    run = desk.run(desk.write("def supports(self, *grid): return False")).run
    assert (len(run.declined), len(run.predictions()), desk.run().computed) == (4, 0, 0)


def test_an_oracle_is_diagnostic_and_needs_answers(desk, public):
    oracle = desk.write("oracle = True\ndef solve_with_truth(self, puzzle, truth): return truth")
    run = desk.run().run
    assert run.diagnostic
    for name, outcome in run.outcomes().items():
        truth = desk.corpus.truth(name)
        assert metsweep.score(metsweep.Solution(outcome.cells, outcome.turns), truth).pa == 100
    assert "oracle" in desk.run(oracle, corpus=public, out="public").error


def test_the_constructor_gets_what_it_names(desk):
    (desk.path / "w.bin").write_text("weights")
    desk.write("""
        def __init__(self, seed, checkpoint, **more):
            note(seed, checkpoint.read_text(), more)
    """)
    run = desk.run(spec={"seed": 7, "checkpoint": "w.bin", "options": {"beam": 2}}).run
    assert desk.notes() == ["7 weights {'beam': 2}"]
    assert run.path == desk.out / "Mine@seed7" / "predictions.parquet"


def test_seeds_reach_the_global_generators(desk):
    desk.write()
    first, second = (desk.run(spec={"seed": seed}).run for seed in (0, 1))
    assert not first.predictions().equals(second.predictions())
    assert len({tuple(each.cells) for each in first.outcomes().values()}) > 20
    assert [(run.label, run.seed) for run in Results(desk.out).runs] == [("Mine", 0), ("Mine", 1)]


def test_an_idle_worker_lets_its_solver_go(monkeypatch):
    monkeypatch.setattr(worker, "IDLE_SECONDS", 0)
    closed = []
    with worker.borrow(
        worker.SolverId("a", "b"), Loading(dict, SolverSpec("x"), "cpu", [])
    ) as kept:
        monkeypatch.setattr(kept, "close", lambda: closed.append(kept))
    wait_until(lambda: closed)
    assert closed == [kept]
