"""Parts of a corpus: beside the official entries, and from `run --limit`."""

import io
import json
import shutil

import pandas as pd
import pytest

from metsweep import Corpus, score_predictions
from metsweep.corpus.official import official_digests
from metsweep.corpus.write import generate
from metsweep.executors import Inline
from metsweep.families import Suite
from metsweep.harness.results import Results
from metsweep.harness.runner import SolverSpec, run_solvers
from metsweep.sources import open_source
from metsweep_leaderboard.board import Standing
from metsweep_leaderboard.details import official_results
from metsweep_leaderboard.load import _with_labels, load_board
from metsweep_leaderboard.subsets import Coverage, Subset, shared_puzzles, task_digest
from tests.scoring import fakes


def run(corpus, out, solver="random", label="mine", **more):
    specs = [SolverSpec(solver, label)]
    [report] = run_solvers(corpus, specs, out, executor=Inline(), isolated=False, **more)
    assert report.error is None
    return report


@pytest.fixture
def part(data, tmp_path, cli, inline):
    """Generate a part of an official suite."""

    def make(*flags):
        out = tmp_path / "corpus"
        outcome = cli("generate", data / "met", "--official", "--workers", 1, "--out", out, *flags)
        assert outcome.code == 0 and "A subset of the suite" in outcome.err, outcome.err
        assert "not exactly" not in outcome.err
        return Corpus(out)

    return make


@pytest.mark.slow
def test_official_entries_are_scored_on_exactly_the_puzzles_of_a_part(part, tmp_path, cli, succeed):
    corpus, results = part("--limit", 2, "--conditions", "clean,centre"), tmp_path / "results"
    run(corpus, results)
    board = load_board(results, official=True)
    assert board.stamp == Subset("standard", 2, corpus.info.task_digest, 4, 200, 5200)
    assert [each.name for each in board.conditions] == [each.name for each in corpus.conditions]
    assert board.entry("seamfit").standing == Standing.rerun and not board.rejected
    for entry in board.entries:
        assert set(entry.scores["puzzle_id"]) == set(corpus.index["puzzle_id"])
    assert board.entry("mine").scores.equals(board.entry("random").scores)

    rows = pd.read_csv(io.StringIO(succeed(f"table {results} --official --format csv").out))
    assert set(rows["puzzles"]) == {4} and set(rows["of_puzzles"]) == {5200}
    size = "2 of 200 images, 4 of 5,200 puzzles"
    assert size in succeed(f"compare {results} mine seamfit --official").out
    picks = f"--solver mine --solver seamfit --worst 1 --out {tmp_path}/a.png"
    assert size in succeed(f"show {corpus.path} {results} --official {picks}").err

    # Its entry is compared on the subset, and is left out where whole entries are.
    entries = tmp_path / "entries"
    sent = succeed(f"submit {corpus.path} {results}/mine --training none --out {entries}")
    assert "cannot join the official leaderboard" in sent.err
    assert load_board(entries, official=True).stamp == board.stamp
    shutil.copy(board.entry("seam").path, entries)
    alone = shutil.copytree(official_results()["standard"].path, tmp_path / "one", ignore=_entries)
    mixed = load_board([entries, alone])
    assert list(mixed.rejected) == ["mine.entry.parquet"] and mixed.stamp.images == 200


@pytest.mark.slow
def test_bare_predictions_for_a_part_are_told_to_name_it(tmp_path, monkeypatch, succeed):
    official = official_results()["standard"]
    alone = Results(shutil.copytree(official.path, tmp_path / "one", ignore=_entries))
    monkeypatch.setattr("metsweep_leaderboard.load.official_for", lambda *_: alone)
    fakes.predictions(official.manifest.head(2)).to_csv(path := tmp_path / "bare.csv")
    told = succeed(f"table {path} --official --conditions centre")
    assert "give that corpus with --corpus" in told.err and "Failed, scored as 0" in told.out


def test_a_users_labels_replace_those_of_the_official_answers(tmp_path):
    official = Results(official_results()["standard"].path)
    official.manifest["room"] = "theirs"
    own = Coverage(tmp_path, "", "", official.manifest.head(2).assign(room="mine", file="a.jpg"))
    labelled = _with_labels(official, [own]).head(2)
    assert set(labelled["room"]) == {"mine"} and "a.jpg" not in set(labelled["file"])


def _entries(folder, names):
    return [name for name in names if name not in ("results.json", "answers.parquet")]


@pytest.mark.slow
def test_foreign_fragments_must_be_the_official_ones(part, data, tmp_path, caplog):
    official = official_results()["breaks"]
    corpus = part("--suite", "breaks", "--limit", 1, "--conditions", "foreign 0.25")
    assert shared_puzzles(official, Coverage.of_corpus(corpus)) == set(corpus.index["puzzle_id"])

    # Without the second picture, the first and the third lend to each other.
    source = open_source(data / "met", split="test", limit=3)
    del source.pictures[1]
    chosen = tuple(each for each in official.conditions if each.name in ("centre", "foreign 0.25"))
    other = generate(source, Suite("two", chosen), tmp_path / "other", executor=Inline())
    assert other.index["puzzle_id"].isin(official.manifest["puzzle_id"]).all()
    centre = other.manifest["puzzle_id"][other.manifest["name"] == "centre"]
    assert shared_puzzles(official, Coverage.of_corpus(other)) == set(centre)


@pytest.mark.parametrize("suite", official_results())
def test_the_digest_of_all_official_rows_is_the_official_one(suite):
    assert task_digest(official_results()[suite].manifest) == official_digests(suite)["task_digest"]


@pytest.mark.parametrize("column", ["turns", "task_digest"])
def test_official_ids_with_another_truth_are_refused(column, tmp_path):
    official = official_results()["standard"]
    rows = official.manifest[official.manifest["name"] == "centre"].head(2)
    digest = task_digest(rows)
    assert len(shared_puzzles(official, Coverage(tmp_path, digest, "", rows[["puzzle_id"]]))) == 2
    if column == "turns":
        own = Coverage(tmp_path, digest, "", rows.assign(turns=rows["turns"].map(lambda t: t + 1)))
    else:
        own = Coverage(tmp_path, "0" * 64, "", rows[["puzzle_id"]])
    with pytest.raises(ValueError, match="another corpus"):
        shared_puzzles(official, own)


def test_a_limited_run_is_a_subset_until_it_is_repeated_without_the_limit(
    challenge, tmp_path, cli, succeed
):
    results = tmp_path / "results"
    run(challenge, results, label="whole")
    assert run(challenge, results, limit=3).computed == 12
    board = load_board(results)
    assert (board.stamp.images, board.stamp.subset_puzzles) == (3, 12)
    assert set(board.manifest["image_id"]) == set(sorted(set(challenge.manifest["image_id"]))[:3])
    assert board.entry("mine").scores.equals(board.entry("whole").scores)
    assert not board.entry("mine").runs[0]["failed"].any()

    scored = json.loads(succeed(f"score {challenge.path} {results}/mine --json").out)
    assert scored["overall"]["puzzles"] == 12 and scored["subset"]["of_puzzles"] == 32
    assert "20 outside" in succeed(f"validate {challenge.path} {results}/mine").out
    sent = cli("submit", challenge.path, results / "mine", "--training", "none", "--out", tmp_path)
    assert sent.code == 1 and "without --limit" in sent.err

    # In a folder of submissions it cannot narrow what the others are scored on.
    (tmp_path / "sent").mkdir()
    for label in ("mine", "whole"):
        shutil.copy(results / label / "predictions.parquet", tmp_path / f"sent/{label}.parquet")
    public = load_board(tmp_path / "sent", challenge.path)
    assert public.stamp.images == 8 and list(public.rejected) == ["mine.parquet"]

    assert len(run(challenge, results, limit=2).run.subset) == 12
    assert run(challenge, results).computed == 20
    again = run(challenge, results, limit=2)
    assert again.computed == 0 and again.run.subset is None
    board = load_board(results)
    assert board.stamp.images == 8 and board.entry("mine").scores.equals(
        board.entry("whole").scores
    )


def test_the_public_half_has_the_same_first_pictures(challenge, tmp_path):
    shutil.copytree(challenge.path, tmp_path / "half", ignore=lambda *_: ["manifest.parquet"])
    halves = challenge, Corpus(tmp_path / "half")
    first, second = (run(each, tmp_path / str(at), limit=5).run for at, each in enumerate(halves))
    assert first.subset == second.subset and len(first.subset) == 20


def test_limits_and_conditions_add_up(challenge, tmp_path):
    a, b, *others = (each.key for each in challenge.conditions)
    run(challenge, tmp_path, conditions=[a])
    both = run(challenge, tmp_path, conditions=[b], limit=2).run
    assert len(both.subset) == 8 and both.declined == set(others)
    whole = run(challenge, tmp_path, conditions=[a])
    assert (whole.computed, whole.run.subset, whole.run.declined) == (0, None, {b, *others})
    with pytest.raises(ValueError, match="leaves no picture"):
        run(challenge, tmp_path, limit=0)


OWN_GENERATOR = """
import numpy as np
from metsweep import Solution

class Own:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def solve(self, puzzle):
        return Solution(self.rng.permutation(len(puzzle)))
"""


@pytest.mark.slow
def test_lifting_a_limit_gives_the_answers_of_one_run(challenge, tmp_path):
    (tmp_path / "own.py").write_text(OWN_GENERATOR)

    def solved(out, limit):
        chosen = {"conditions": [challenge.conditions[0].key], "limit": limit, "trust_saved": True}
        [report] = run_solvers(
            challenge, [f"{tmp_path}/own.py:Own"], out, executor=Inline(), **chosen
        )
        return score_predictions(report.run.path, challenge)

    solved(tmp_path / "a", 2)
    assert solved(tmp_path / "a", None).equals(solved(tmp_path / "b", None))
