"""What version 0.1.0 wrote still opens, with the same figures. README.md says how it was made."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from metsweep import Corpus, score_predictions

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("stored")
GREEDY = "results/greedy/predictions.parquet"
PRINTED = {
    "verify.txt": "verify corpus --workers 1",
    "verify-blind.txt": "verify blind --workers 1",
    "validate.txt": f"validate corpus {GREEDY}",
    "score.json": f"score corpus {GREEDY} --json",
    "score-picky.json": "score corpus results/picky/predictions.parquet --json",
    "table.csv": "table results --conditions each,overall --format csv",
    "table.json": "table results --conditions overall --format json",
    "table.md": "table results --conditions each,overall --intervals --transpose",
    "table-entry.csv": "table entries --corpus corpus --conditions each,overall --format csv",
    "compare.csv": "compare results greedy random --metrics aa,sra --format csv",
    "compare.md": "compare results greedy picky --format markdown",
}
GENERATE = "generate pictures --grid 3,2x3 --rotation on,off --pitch 8 --workers 1"
CORPORA = {
    "corpus": (f"{GENERATE} --out corpus", "verify.txt"),
    "blind": (f"{GENERATE} --blind --out blind", "verify-blind.txt"),
}
SOLVE = "solve fragments --grid 2x3 --solver greedy --out solved"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def assert_prints_as_before(succeed, name):
    now, before = succeed(PRINTED[name]).out, (STORED / "printed" / name).read_text("utf-8")
    if name == "compare.md":  # Only the core of the standard suite is still called `core`.
        now = re.sub(r"Grids 3 and 5: .*?\. ", "", now).replace("grids 3 and 5", "core".ljust(13))
    if name.endswith(".json"):  # The last bits of a sum depend on the processor.
        now, before = (
            json.loads(text, parse_float=lambda number: round(float(number), 10))
            for text in (now, before)
        )
    assert now == before


def contents(folder):
    """The bytes of every file under a folder, but for hidden ones such as locks."""
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def placements(label):
    columns = ["puzzle_id", "fragment", "row", "col", "turns"]
    return pd.read_parquet(f"results/{label}/predictions.parquet", columns=columns)


@pytest.mark.parametrize("name", PRINTED)
def test_a_command_prints_what_it_printed(succeed, name):
    assert_prints_as_before(succeed, name)


@pytest.mark.parametrize(
    ("folder", "puzzles", "fragments"), [("corpus", 20, 150), ("blind", 5, 39)]
)
def test_every_puzzle_opens_with_its_truth(folder, puzzles, fragments):
    corpus = Corpus(folder)
    manifest = pd.read_parquet(f"{folder}/manifest.parquet")
    assert len(corpus) == len(manifest) == puzzles
    for row in manifest.itertuples():
        puzzle, truth = corpus.puzzle(row.puzzle_id), corpus.truth(row.puzzle_id)
        assert (puzzle.rows, puzzle.cols, puzzle.rotated) == (row.rows, row.cols, row.rotated)
        assert truth.cells.tolist() == row.cells.tolist()
        assert truth.turns.tolist() == row.turns.tolist()
        fragments -= len(puzzle)
    assert fragments == 0


@pytest.mark.parametrize("predictions", [GREEDY, "entries/greedy.entry.parquet"])
def test_the_library_gives_the_printed_scores(predictions):
    printed = pd.DataFrame(json.loads(Path("printed/score.json").read_text())["conditions"])
    scores = score_predictions(predictions, Corpus("corpus")).groupby("condition")
    metrics = ["pa", "aa", "sra", "ra", "aa_best_gauge"]
    means = scores[metrics].mean().loc[printed["condition"]]
    np.testing.assert_allclose(means, printed[metrics], atol=1e-10, rtol=0)


@pytest.mark.parametrize("folder", CORPORA)
def test_generate_leaves_a_whole_corpus_as_it_is(succeed, folder):
    succeed(CORPORA[folder][0])
    assert contents(folder) == contents(STORED / folder)


@pytest.mark.parametrize("lost", ["puzzles/00000.parquet", "corpus.json"])
@pytest.mark.parametrize("folder", CORPORA)
@pytest.mark.usefixtures("inline")
def test_generate_repairs_a_corpus_to_the_same_digests(succeed, cli, folder, lost):
    generate, verified = CORPORA[folder]
    Path(folder, lost).unlink()
    assert cli("verify", folder, "--workers", 1).code == 1
    succeed(generate)
    assert_prints_as_before(succeed, verified)


def test_a_corpus_made_anew_has_the_same_digests(succeed):
    shutil.rmtree("corpus")
    succeed(CORPORA["corpus"][0])
    assert_prints_as_before(succeed, "verify.txt")


def test_a_new_run_joins_the_results_and_changes_no_stored_file(succeed):
    succeed("run corpus --solver greedy --name again --workers 1")
    assert contents(STORED / "results").items() <= contents("results").items()
    assert placements("again").equals(placements("greedy"))
    table = json.loads(succeed("table results --conditions overall --format json").out)
    accuracy = {row["solver"]: row["aa"] for row in table}
    assert accuracy.keys() == {"again", "greedy", "picky", "random"}
    assert accuracy["again"] == accuracy["greedy"]


def test_an_unfinished_run_is_left_out_until_it_is_repeated(succeed):
    assert "unfinished is unfinished" in succeed("table results").err
    succeed("run corpus --solver random --name unfinished --workers 1")
    assert placements("unfinished").equals(placements("random"))
    assert "is unfinished" not in succeed("table results").err


def test_a_solve_folder_is_kept_from_other_fragments(cli):
    outcome = cli(*SOLVE.split())
    assert outcome.code == 1
    assert "solution of another folder" in outcome.err
    assert contents("solved") == contents(STORED / "solved")


def test_a_solve_folder_is_replaced_by_the_same_solution(succeed):
    path = Path("solved/solve.json")
    record = json.loads(path.read_text()) | {"folder": Path("fragments").resolve().as_uri()}
    path.write_text(json.dumps(record))
    Path("solved/solution.csv").unlink()
    succeed(SOLVE)
    assert json.loads(path.read_text()) == record
    assert pd.read_csv("solved/solution.csv").equals(pd.read_csv(STORED / "solved/solution.csv"))
    for name in ["assembled.png", "unmarked.png", *(f"masks/{mask}" for mask in record["masks"])]:
        with Image.open(f"solved/{name}") as now, Image.open(STORED / "solved" / name) as before:
            assert np.array_equal(now, before), name
