"""Old results are used exactly when they are still right."""

import os
import py_compile
import shutil

import numpy as np
import pytest

from metsweep import Corpus
from metsweep.harness import journal
from metsweep.harness.run_file import read_run


def test_the_same_run_computes_nothing_even_when_moved(desk, monkeypatch):
    first = desk.run(desk.write())
    written = first.run.path.read_bytes()
    moved = shutil.copytree(desk.path, desk.path / "moved")
    monkeypatch.chdir(moved)
    corpus = Corpus(shutil.copytree(desk.corpus.path, moved / "corpus"))
    again = desk.run("./mine.py:Mine", corpus=corpus, out="results")
    assert (first.computed, again.computed) == (28, 0)
    assert again.run.path.read_bytes() == written
    assert str(desk.path) not in first.run.model_dump_json(exclude={"path"})


def test_every_ingredient_is_in_the_key(desk, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    (desk.path / "kit").mkdir()
    code = ["eager.py", "kit/__init__.py", "kit/lazy.py", "kit/deeper.py"]
    data = ["table.txt", "native.safetensors", "late.npy"]
    elsewhere = [far / name for name in ("declared", "checkpoint", "option.cfg", "opened.pt")]
    for name in [*code, *data, *elsewhere, "unused.py", "log.txt", "debug.npy"]:
        (desk.path / name).write_text("")
    (desk.path / "kit/lazy.py").write_text("def f():\n    from . import deeper\n")
    desk.write(
        f"""
        def __init__(self, checkpoint, config, log):
            self.native = "native.safetensors"
            for name in (config, "table.txt", {str(far / "opened")!r} + ".p" + "t"):
                Path(name).read_text()
        def files(self):
            return [{str(far / "declared")!r}]
        def solve(self, puzzle):
            from kit import lazy
            Path("late.npy").read_text()
            np.save("debug.npy", 1)
            return super().solve(puzzle)
        """,
        above="import eager",
    )
    options = {"config": str(far / "option.cfg"), "log": "log.txt"}
    run = desk.run(spec={"checkpoint": far / "checkpoint", "options": options}).run
    expected = {(desk.path / name).name for name in ["mine.py", *code, *data, *elsewhere]}
    assert {name for name, _ in run.provenance["files"]} == expected
    assert run.provenance["libraries"] == {"numpy": np.__version__}


def test_changed_weights_are_computed_again_and_the_old_answers_kept(desk, caplog):
    weights = desk.path / "weights"
    weights.mkdir()
    desk.write("""
        def __init__(self, checkpoint):
            self.shift = int((checkpoint / "shift").read_text())
        def solve(self, puzzle):
            return Solution(np.roll(np.arange(len(puzzle)), -self.shift))
    """)
    for shift in (0, 1):
        (weights / "shift").write_text(str(shift))
        run = desk.run(spec={"checkpoint": weights}).run
        assert {each.cells[0] for each in run.outcomes().values()} == {shift}
    old = read_run(run.path.with_name("superseded.parquet"))
    assert {each.cells[0] for each in old.outcomes().values()} == {0}
    assert "weights changed" in caplog.text


def test_an_edit_that_bytecode_would_hide_is_run(desk):
    helper = desk.path / "helper.py"
    desk.write(
        "def solve(self, puzzle): return Solution(range(len(puzzle)), [TURN] * len(puzzle))",
        above="from helper import TURN",
    )
    for turn in (1, 2):
        helper.write_text(f"TURN = {turn}")
        os.utime(helper, (1, 1))
        assert set(desk.run().run.predictions()["turns"]) == {turn}
        py_compile.compile(helper)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def solve(self, p): edit(); return super().solve(p)", "changed during the run"),
        ("def setup(self, device): edit()", "changed while it was loaded"),
    ],
)
def test_code_that_changes_under_a_run_stops_it(desk, body, words):
    desk.write(body, above="def edit(): os.system('echo >> mine.py')")
    report = desk.run(device="cuda")
    assert words in report.error and "mine.py" in report.error


def test_other_options_are_refused_not_overwritten(desk):
    desk.write("def __init__(self, beam=1): pass")
    written = desk.run().run.path.read_bytes()
    assert "--name" in desk.run(spec={"options": {"beam": 2}}).error
    assert "--name" in desk.run(spec={"options": {"beam": 2}, "seed": 1}).error
    assert (desk.out / "Mine/predictions.parquet").read_bytes() == written
    assert desk.run(spec={"options": {"beam": 2}, "label": "wide"}).computed == 28


def test_failures_stand_until_they_are_retried(desk, victim):
    desk.write(f"""
        def solve(self, puzzle):
            assert mark(puzzle) != {victim[1]} or Path("mended").exists()
            return super().solve(puzzle)
    """)
    before = desk.run(timeout=50).run.outcomes()
    (desk.path / "mended").touch()
    assert list(desk.run().run.failed) == [victim[0]]
    retried = desk.run(retry_failed=True, timeout=70)
    assert (retried.computed, retried.run.failed) == (1, {})
    assert retried.run.provenance["timeout"] == 70
    after = retried.run.outcomes()
    assert [name for name in before if before[name] != after[name]] == [victim[0]]


def test_a_full_disk_loses_only_the_batch_in_hand(desk, monkeypatch):
    desk.write()
    write_text = journal.write_text

    def filling(path, text):
        if len(list(path.parent.glob("part-*"))) == 2:
            raise OSError(28, "No space left on device")
        write_text(path, text)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(journal, "write_text", filling)
        desk.run()
    resumed = desk.run()
    assert resumed.computed == 21
    assert resumed.run.predictions().equals(desk.run(out="whole").run.predictions())
    assert not list(desk.out.glob("Mine/part-*"))


def test_a_command_with_newer_code_takes_the_folder_over(desk):
    run = desk.run(desk.write()).run
    header = journal.read(journal.Header, run.path.with_name("run.json"))
    older = journal.Journal(run.path.parent, header)
    newer = desk.run(desk.write("edited = True")).run
    with pytest.raises(journal.SolverError, match=r"taken .* over, with a change to mine\.py"):
        older.save(run.outcomes())
    assert desk.run().run == newer


def test_reading_its_own_code_by_another_path_changes_no_key(desk, monkeypatch):
    """As numba does, when it compiles and not when it has a cache."""
    above = "if 'COLD' in os.environ: Path('..', Path.cwd().name, 'mine.py').read_text()"
    solver = desk.write(above=above)
    monkeypatch.setenv("COLD", "1")
    assert desk.run(solver).computed == 28
    monkeypatch.delenv("COLD")
    assert desk.run(solver).computed == 0
