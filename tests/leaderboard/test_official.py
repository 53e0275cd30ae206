"""The committed entries, scored again."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markupsafe import escape

from metsweep import evaluate
from metsweep.corpus.official import official_digests
from metsweep.corpus.write import generate
from metsweep.executors import Inline
from metsweep.families import Suite
from metsweep.harness.registry import find, registered
from metsweep.harness.run_file import read_run
from metsweep.sources import open_source
from metsweep_leaderboard.board import Standing
from metsweep_leaderboard.details import official_results
from metsweep_leaderboard.formats import as_markdown
from metsweep_leaderboard.load import load_board
from metsweep_leaderboard.site import built_in_solvers, page
from metsweep_leaderboard.slices import Slices
from metsweep_leaderboard.tables import comparison

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def board():
    return load_board([], official=True)


@pytest.mark.parametrize(
    ("document", "labels"),
    [("README.md", ["seamfit", "jigsync", "seam", "random"]), ("docs/reference/results.md", [])],
)
def test_the_manual_shows_what_the_entries_score(board, document, labels):
    entries = [board.entry(label) for label in labels] or board.leaders
    core = board.scope("core")
    table = comparison(board, entries, [core], ["pa", "aa", "sra", "ra"], intervals=True)
    assert as_markdown(table) in (ROOT / document).read_text()


def test_a_wrapped_solver_is_described_by_its_wrapper_and_then_by_itself(board):
    known, plain = built_in_solvers(), board.entry("greedy")
    text = page(replace(board, entries=(plain, board.entry("greedy+anchor"))), {}, "aa")
    first, then = (escape(known[name].summary) for name in ("+anchor", "greedy"))
    assert f"{first} {then}" in text and (text.count(first), text.count(then)) == (1, 2)


def test_every_built_in_solver_has_a_complete_entry(board):
    for name in (each.name for each in registered() if each.dist.name == "metsweep"):
        solver = find(name).load()()
        if board.family.name not in getattr(solver, "families", ["grid"]):
            continue
        for condition in board.conditions:
            declined = 0 if board.family.supports(solver, condition) else 200
            expected = {"puzzles": 200, "failed": 0, "declined": declined}
            assert board.entry(name).totals([condition]) == expected


def test_a_fresh_run_on_an_official_picture_scores_as_its_entry(board, data, tmp_path):
    source = open_source(data / "met", split="test", limit=1)
    suite = Suite("some", tuple(board.scope(name).conditions[0] for name in ("clean", "centre")))
    corpus = generate(source, suite, tmp_path / "corpus", executor=Inline())
    for name in "random", "seam":
        fresh = evaluate(name, corpus).set_index("puzzle_id")[list(board.metrics)]
        stored = board.entry(name).scores.set_index("puzzle_id").loc[fresh.index, fresh.columns]
        assert fresh.equals(stored)


@pytest.mark.parametrize("suite", official_results())
def test_every_entry_is_for_the_official_corpus_and_the_shipped_weights(board, suite):
    board = board if suite == "standard" else load_board([], official=True, suite=suite)
    digests = official_digests(suite)
    assert board.stamp.task_digest == digests["task_digest"] and not board.rejected
    if suite != "standard":
        metrics = ["f1", "recall", "precision", "assembled"] if suite == "breaks" else ["aa", "sra"]
        table = comparison(board, board.leaders, [board.scope("overall")], metrics, intervals=True)
        assert as_markdown(table) in (ROOT / "docs/reference/results.md").read_text()
    for entry in board.entries:
        assert entry.details.puzzles_digest == digests["puzzles_digest"]
        assert entry.totals(board.conditions)["failed"] == 0
        run = read_run(entry.path)
        if entry.standing == Standing.rerun and run.solver == entry.label:
            for weights in getattr(find(run.solver).load()(), "files", list)():
                digest = hashlib.sha256(weights.read_bytes()).hexdigest()
                assert [weights.name, digest] in run.provenance["files"]


@pytest.mark.parametrize("suite", official_results())
def test_the_folder_is_small_and_holds_no_picture(suite):
    files = [path for path in official_results()[suite].path.iterdir() if path.is_file()]
    sizes = {path.name: path.stat().st_size for path in files}
    assert sizes.pop("answers.parquet") < 6_000_000 and max(sizes.values()) < 3_000_000
    assert not any(b"\x89PNG" in path.read_bytes() for path in files)


def test_official_entries_are_compared_without_results_of_ones_own(cli):
    outcome = cli("compare", "seam", "random", "--official", "--conditions", "clean")
    assert outcome.code == 0 and outcome.out.startswith("seam minus random")
    outcome = cli("compare", "seam", "random")
    assert outcome.code == 1 and "--official" in outcome.err


def test_another_corpus_is_never_set_beside_them(cli, challenge):
    outcome = cli("table", "--official", "--corpus", challenge.path)
    assert outcome.code == 1 and "generate --official" in outcome.err


def test_a_slice_of_everything_has_the_figures_of_the_whole_and_declined_has_none(board):
    entries, scopes = [board.entry("seamfit"), board.entry("fcvit")], board.rankings
    rows = Slices(board, "split").records(entries, scopes, ["aa", "ra"]).to_dict("records")
    for row in rows:
        whole = board.entry(row["solver"]).figures(board.scope(row["condition"]))
        for key in ("aa", "aa_low", "ra", "ra_high"):
            assert row[key] == pytest.approx(whole[key], nan_ok=True)
    assert np.isnan(rows[-1]["aa"])
    kinds = Slices(board, "kind")
    assert kinds.records(entries[:1], scopes[:1], ["aa"])["images"].sum() == 200
    assert "model-labelled" in " ".join(kinds.table(entries, scopes, ["aa"]).notes)
