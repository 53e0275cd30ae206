import json
import re
import runpy
import shlex
import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from PIL import Image

import metsweep
from metsweep import InputError, Solution
from metsweep.corpus.write import generate
from metsweep.harness.results import Results
from metsweep.protocol.suites import sweep
from metsweep.sources import open_source

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = DOCS / "how-to" / "write-a-solver.md"


def test_the_table_holds_each_puzzles_score(corpus, victim):
    class Sorter:
        def supports(self, rows, cols, rotated):
            return cols == 3 or rotated

        def solve(self, puzzle):
            assert int(puzzle.fragments.sum()) != victim[1]
            self.used = True
            return Solution(np.argsort(puzzle.fragments.sum(axis=(1, 2, 3))))

    solver = Sorter()
    table = metsweep.evaluate(solver, corpus).set_index("puzzle_id")
    assert not hasattr(solver, "used")
    assert (len(table), table["declined"].sum(), table["seconds"].count()) == (28, 7, 20)
    assert table.loc[table["failed"], "aa"].to_dict() == {victim[0]: 0}
    assert table["failure"].dropna().index.tolist() == [victim[0]]
    for name, row in table.dropna(subset="seconds").iterrows():
        scores = metsweep.score(solver.solve(corpus.puzzle(name)), corpus.truth(name))
        assert tuple(row[list(scores._fields)]) == scores


def test_a_class_from_a_module_that_cannot_be_imported_again(corpus, monkeypatch):
    module = ModuleType("loaded_by_hand")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    source = "import metsweep\nclass A:\n def solve(_, p): return metsweep.Solution(range(len(p)))"
    exec(source, vars(module))
    assert not metsweep.evaluate(module.A(), corpus.path)["failed"].any()


def test_mistakes(corpus, public):
    class Broken:
        def solve(self, puzzle):
            return 1 / 0

    locked = Broken()
    locked.lock = threading.Lock()
    for solver, puzzles, words in [
        (Broken(), corpus, "ZeroDivisionError"),
        (Broken, corpus, "give an instance"),
        (locked, corpus, "in its `setup`"),
        ("random", public, "withheld"),
    ]:
        with pytest.raises(InputError, match=words):
            metsweep.evaluate(solver, puzzles)


def test_the_guide_works_as_written(desk, cli, photo, monkeypatch):
    blocks = re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    solver, *scripts = (text for kind, text in blocks if kind == "python")
    (desk.path / "bright.py").write_text(solver)
    assert solver == (DOCS / "examples" / "bright.py").read_text()
    pictures = open_source(desk.corpus.path.with_name("pictures"), limit=2)
    generate(pictures, sweep(grid=2, rotation="on,off"), desk.path / "corpus", pitch=8)
    (desk.path / "docs").symlink_to(DOCS)
    for line in "".join(text for kind, text in blocks if kind == "sh").splitlines():
        words = shlex.split(line)[1:]
        outcome = cli(*words, *["--workers=1"] * (words[0] == "run"))
        assert outcome.code == 0, outcome.err
    runs = Results("results").runs
    labels = "Bright", "Bright+anchor", "by_size", "dark"
    assert {run.label: run.failed for run in runs} == {label: {} for label in labels}

    Image.fromarray(photo).save("photo.jpg")
    monkeypatch.syspath_prepend(desk.path)
    (desk.path / "script.py").write_text("\n".join(scripts))
    table = runpy.run_path("script.py")["table"]
    del sys.modules["bright"]
    scored = cli("score", "corpus", runs[0].path, "--json")
    assert table["aa"].mean() == pytest.approx(json.loads(scored.out)["overall"]["aa"])
