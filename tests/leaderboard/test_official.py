"""The committed entries, scored again."""

import hashlib
from pathlib import Path

import pytest

from metsweep.corpus.official import official_digests
from metsweep.harness.registry import find
from metsweep.harness.run_file import read_run
from metsweep_leaderboard.entry import Standing
from metsweep_leaderboard.formats import as_markdown
from metsweep_leaderboard.load import load_board
from metsweep_leaderboard.official import ENTRIES
from metsweep_leaderboard.tables import comparison

README = Path(__file__).parents[2] / "README.md"


@pytest.fixture(scope="module")
def board():
    return load_board([], official=True)


def test_the_readme_shows_what_the_entries_score(board):
    core = board.scope("core")
    table = comparison(board, board.leaders, [core], ["pa", "aa", "sra", "ra"], intervals=True)
    assert as_markdown(table) in README.read_text()


def test_every_entry_is_for_the_official_corpus_and_the_shipped_weights(board):
    digests = official_digests()
    assert board.stamp.task_digest == digests["task_digest"] and not board.rejected
    for entry in board.entries:
        assert entry.details.puzzles_digest == digests["puzzles_digest"]
        run = read_run(entry.path)
        if entry.standing == Standing.rerun and run.solver == entry.label:
            weights = getattr(find(run.solver).load(), "weights", None)
            digest = weights and hashlib.sha256(weights.read_bytes()).hexdigest()
            assert not weights or [weights.name, digest] in run.provenance["files"]


def test_the_folder_is_small_and_holds_no_picture():
    files = list(ENTRIES.iterdir())
    assert sum(path.stat().st_size for path in files) < 6_000_000
    assert not any(b"\x89PNG" in path.read_bytes() for path in files)


def test_official_entries_are_compared_without_results_of_ones_own(cli):
    outcome = cli("compare", "seam", "random", "--official", "--conditions", "clean")
    assert outcome.code == 0 and outcome.out.startswith("seam minus random")
    outcome = cli("compare", "seam", "random")
    assert outcome.code == 1 and "--official" in outcome.err


def test_another_corpus_is_never_set_beside_them(cli, challenge):
    outcome = cli("table", "--official", "--corpus", challenge.path)
    assert outcome.code == 1 and "generate --official" in outcome.err
