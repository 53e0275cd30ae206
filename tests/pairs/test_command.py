import json
import os
import py_compile
import re
import shlex
import sys
from contextlib import nullcontext
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest
from PIL import Image

from metsweep import Corpus, intervals, score_pairs, score_predictions
from metsweep.corpus.write import generate
from metsweep.executors import Inline
from metsweep.pairs import scores
from metsweep.protocol.suites import sweep
from metsweep.sources import open_source
from metsweep_baselines.costs import gradient_cost

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
COSTS = """
import numpy as np

def flat(puzzle):
    return np.ones((len(puzzle), 4, len(puzzle), 4))

def square(puzzle):
    return np.ones((len(puzzle), len(puzzle)))

def undefined(puzzle):
    return flat(puzzle) * np.nan

def broken(puzzle):
    return puzzle.pieces

def leaving(puzzle):
    raise SystemExit(0)

class Upright:
    def __init__(self, checkpoint=None):
        self.cost = undefined if checkpoint else flat

    def supports(self, rows, cols, rotated):
        return not rotated
"""
SIGNED = """
from helper import SIGN
from metsweep_baselines.costs import gradient_cost

def cost(puzzle):
    print("noise")
    return gradient_cost(puzzle) ** (+1 * SIGN)
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, photo):
    folder = tmp_path_factory.mktemp("pairs")
    (folder / "photos").mkdir()
    for n in range(4):
        Image.fromarray(photo[60 * n : 60 * n + 250, 100:350]).save(folder / f"photos/{n}.png")
    suite = sweep(grid=3, rotation="on,off", erosion=0, photometry=0)
    return generate(open_source(folder / "photos"), suite, folder / "corpus", pitch=32).path


@pytest.fixture
def inline(inline, tmp_path, monkeypatch):
    """Costs run in this process, which saves starting workers, and leave no trace in it."""
    (tmp_path / "mine.py").write_text(COSTS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scores, "open_executor", lambda *_, **__: nullcontext(Inline()))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(SourceFileLoader, "path_stats", SourceFileLoader.path_stats)


def test_scores_and_intervals_are_those_of_the_puzzles(succeed, corpus, inline):
    found = json.loads(succeed(f"pairs {corpus} --cost gradient --cost mine.py:flat --json").out)
    assert list(found) == ["gradient", "mine.py:flat"]
    flat = {each["rotated"]: each for each in found["mine.py:flat"]["conditions"]}
    assert (flat[False]["top1"], flat[True]["top5"]) == pytest.approx((100 / 8, 500 / 32))
    assert found["mine.py:flat"]["overall"]["top1"] == pytest.approx((100 / 8 + 100 / 32) / 2)

    opened = Corpus(corpus)
    pairs = zip(opened.puzzles(), map(opened.truth, opened.index["puzzle_id"]), strict=True)
    mrr = [score_pairs(gradient_cost(p), truth, rotated=p.rotated).mrr for p, truth in pairs]
    table = opened.index.assign(aa=mrr).merge(opened.manifest[["puzzle_id", "image_id"]])
    overall = found["gradient"]["overall"]
    expected = intervals(table).loc["aa"].tolist()
    assert [overall["mrr" + part] for part in ("", "_low", "_high")] == pytest.approx(expected)
    assert overall["puzzles"] == 8 and overall["top1"] > 70


def test_the_table_shows_chance_and_what_was_declined(succeed, corpus, inline):
    shown = succeed(f"pairs {corpus} --cost mine.py:Upright").out
    assert re.search(r"^overall +mine.py:Upright +n/a", shown, re.M)
    assert re.search(r"mine.py:Upright +12.5 \(.*\n +chance +12.5 +62.5 +34.0$", shown, re.M)
    upright = next(each.key for each in Corpus(corpus).conditions if not each.rotated)
    assert "n/a" not in succeed(f"pairs {corpus} --cost mine.py:Upright --conditions {upright}").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("mine.py:square", r"mine.py:square failed on puzzle \w+ of 3x3.*shape \(9, 9\)"),
        ("mine.py:undefined", "holds NaN"),
        ("mine.py:broken", r'last\):\n  File ".*mine.py", line 14(.|\n)*AttributeError'),
        ("mine.py:leaving", "SystemExit"),
        ("mine.py:absent", "no function absent: choose from broken, flat"),
        ("mine.py", "write mine.py:function"),
        ("absent.py:cost", "absent.py is not a file"),
        ("gradeint", "did you mean gradient"),
        ("fractions:Fraction", "no method `cost`"),
        ("mine.py:Upright --checkpoint mine.py", "holds NaN"),
        ("gradient --checkpoint mine.py", "0 of these costs take a checkpoint"),
    ],
)
def test_a_mistake_is_named(cli, corpus, inline, flags, message):
    outcome = cli("pairs", corpus, "--cost", *flags.split())
    assert (outcome.code, outcome.out) == (1, "")
    assert re.search(message, outcome.err), outcome.err


def test_break_puzzles_and_a_public_half_are_refused(cli, succeed, corpus, inline):
    succeed(f"generate {corpus.parent}/photos/0.png --pieces 2 --pitch 32 --workers 1 --out breaks")
    succeed(f"export {corpus} --public --out public")
    for name, words in ("breaks", "only grid puzzles"), ("public", "answers are withheld"):
        outcome = cli("pairs", name, "--cost", "gradient")
        assert outcome.code == 1 and words in outcome.err


def edit_unnoticeably(file):
    """Turn the cost round, and keep the size and time by which Python trusts its bytecode."""
    before = file.stat()
    py_compile.compile(file)
    file.write_text(file.read_text().replace("+1", "-1"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_costs_share_no_module_and_no_stale_bytecode(succeed, corpus, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "cost.py").write_text(SIGNED)
        (tmp_path / name / "helper.py").write_text("SIGN = +1")
    edit_unnoticeably(tmp_path / "b/helper.py")
    flags = f"--cost {tmp_path}/a/cost.py:cost --cost {tmp_path}/b/cost.py:cost --workers 1 --json"
    good, bad = json.loads(succeed(f"pairs {corpus} {flags}").out).values()
    assert good["overall"]["top1"] > 70 and bad["overall"]["top1"] < 5


def test_a_cost_runs_as_a_solver_and_an_edit_is_noticed(succeed, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cost.py").write_text(SIGNED)
    Path("helper.py").write_text("SIGN = 1")

    def run():
        solver = "--solver metsweep_baselines.solver:TableSolver --option cost=cost.py:cost"
        succeed(f"run {corpus} {solver} --name mine --workers 1 --trust-saved")
        found = score_predictions("results/mine/predictions.parquet", Corpus(corpus))
        return found["aa_best_gauge"].mean()

    assert run() > 70
    edit_unnoticeably(Path("cost.py"))
    assert run() < 50


def test_the_manuals_example_works_as_written(cli, corpus, inline):
    page = (DOCS / "how-to/score-a-cost.md").read_text(encoding="utf-8")
    example, use = re.findall(r"```python\n(.*?)```", page, re.S)
    assert example == (DOCS / "examples/edges.py").read_text()
    Path("edges.py").write_text(example)
    Path("corpus").symlink_to(corpus)
    Path("photo.jpg").symlink_to(corpus.parent / "photos/0.png")
    outcome = cli(*shlex.split(re.search(r"```sh\nmetsweep (.*)", page)[1]), "--json")
    assert json.loads(outcome.out)["edges.py:absolute"]["overall"]["top1"] > 60
    exec(use, names := {})
    assert names["true_costs"].shape == (24,)
