"""Another package adds a family, an axis and a metric by its entry points alone."""

import json
import os
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from metsweep import Corpus

pytestmark = pytest.mark.slow

TOYS = Path(__file__).with_name("toys")
SMALL = "--pitch 8 --workers 1"


@pytest.fixture(autouse=True)
def _three_pictures(tmp_path, monkeypatch):
    """They grow brighter from top to bottom, so that the solver `stack` is always right."""
    monkeypatch.chdir(tmp_path)
    Path("pictures").mkdir()
    for seed in range(3):
        grain = np.random.default_rng(seed).integers(0, 20, (96, 96, 3))
        pixels = grain + 2 * np.arange(96)[:, None, None]
        Image.fromarray(pixels.astype(np.uint8)).save(f"pictures/{seed}.png")


@pytest.fixture(autouse=True)
def uninstall(tmp_path, monkeypatch):
    """Install the toys as `pip install --editable` would, and give a function that undoes it."""
    project = tomllib.loads((TOYS / "pyproject.toml").read_text())["project"]
    record = tmp_path / "site-packages" / "metsweep_toys-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: metsweep-toys\nVersion: 1\n")
    with (record / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
    with monkeypatch.context() as installed:
        for folder in TOYS, record.parent:
            installed.setattr(sys, "path", [str(folder), *sys.path])
            others = os.pathsep if os.environ.get("PYTHONPATH") else None
            installed.setenv("PYTHONPATH", str(folder), prepend=others)
        yield installed.undo


def test_a_family_goes_from_generate_to_leaderboard(succeed):
    succeed(f"generate pictures --suite banded --out corpus {SMALL}")
    assert (
        "is intact: 9 puzzles, 3 images, 3 conditions" in succeed("verify corpus --workers 1").out
    )
    assert "9 answered" in succeed("run corpus --solver stack --out results --workers 1").out
    predictions = "results/stack/predictions.parquet"
    assert "9 of 9 puzzles answered" in succeed(f"validate corpus {predictions}").out
    score = json.loads(succeed(f"score corpus {predictions} --json").out)
    assert [row["in_place"] for row in score["conditions"]] == [100, 100, 100]

    table = succeed("table results --conditions each").out.replace("*", "").replace(" ", "")
    assert "|Solver|bands3|centre|bands6|" in table
    assert "|stack|100.0|100.0|100.0|\n|chance|33.3|25.0|16.7|" in table

    assert "ranked by In place" in succeed("leaderboard results --out site").out
    assert "The share of bands in their true place." in Path("site/index.html").read_text("utf-8")
    assert Path("site/bands.png").is_file()
    succeed("show corpus results --out sheet.png")
    assert Path("sheet.png").is_file()


@pytest.mark.usefixtures("inline")
def test_a_family_checks_and_scores_a_file_of_predictions(succeed, cli):
    succeed(f"generate pictures --bands 4 --out corpus {SMALL}")
    manifest = pd.read_parquet("corpus/manifest.parquet", columns=["puzzle_id", "place"])
    oracle = manifest.explode("place").assign(fragment=[0, 1, 2, 3] * 3)

    oracle.assign(place=oracle.place.map({0: 1, 1: 0, 2: 2, 3: 3})).to_csv("half.csv", index=False)
    assert json.loads(succeed("score corpus half.csv --json").out)["overall"]["in_place"] == 50

    oracle.assign(place=0).to_csv("heap.csv", index=False)
    refusal = cli("score", "corpus", "heap.csv")
    assert refusal.code == 1 and "the places must be 0 to 3, each once" in refusal.err


@pytest.mark.usefixtures("inline")
def test_a_corpus_names_the_family_that_is_not_installed(succeed, cli, uninstall):
    succeed(f"generate pictures --bands 4 --out corpus {SMALL}")
    uninstall()
    refusal = cli("verify", "corpus", "--workers", 1)
    assert refusal.code == 1 and "'bands' is not installed" in refusal.err


@pytest.mark.usefixtures("inline")
def test_a_solver_of_another_family_is_declined(succeed, cli):
    succeed(f"generate pictures --bands 4 --out corpus {SMALL}")
    refusal = cli("run", "corpus", "--solver", "greedy", "--out", "results", "--workers", 1)
    assert refusal.code == 1 and "declines these bands puzzles" in refusal.err


@pytest.mark.parametrize(
    ("size", "place"), [("--grid 3 --photometry 0", "cells"), ("--bands 4", "place")]
)
@pytest.mark.usefixtures("inline")
def test_an_axis_is_paired_across_levels_and_changes_nothing_at_0(succeed, size, place):
    succeed(f"generate pictures {size} --out plain {SMALL}")
    succeed(f"generate pictures {size} --fade 0,0.5,1 --out faded {SMALL}")
    plain, faded = Corpus("plain"), Corpus("faded")
    manifest = pd.read_parquet("faded/manifest.parquet")
    assert manifest.image_id.nunique() == 3

    def brightness(puzzle_id):
        """The mean of each fragment's visible pixels, in the order of their true places."""
        means = [each[each[..., 3] > 0, :3].mean() for each in faded.puzzle(puzzle_id).fragments]
        return np.take(means, np.argsort(getattr(faded.truth(puzzle_id), place)))

    for _, rows in manifest.groupby("image_id"):
        ids = rows.sort_values("fade").puzzle_id.tolist()
        assert np.array_equal(faded.puzzle(ids[0]).fragments, plain.puzzle(ids[0]).fragments)
        none, half, full = map(brightness, ids)
        assert (full - none).max() > 20
        np.testing.assert_allclose(half, (none + full) / 2, atol=1)


def test_an_axis_and_a_metric_go_from_a_suite_file_to_the_leaderboard(succeed, uninstall):
    assert "How far a fragment may fade" in " ".join(succeed("generate --help").out.split())
    Path("suite.yaml").write_text("name: faded\nconditions:\n  - {grid: 3, fade: [0, 0.5]}\n")
    succeed(f"generate pictures --suite suite.yaml --out corpus {SMALL}")
    assert "is intact: 6 puzzles" in succeed("verify corpus --workers 1").out
    succeed("run corpus --solver random --out results --workers 1")

    predictions = "results/random/predictions.parquet"
    corpus = Corpus("corpus")
    placed = pd.read_parquet(predictions).itertuples()
    right = [corpus.truth(each.puzzle_id).cells[each.fragment] // 3 == each.row for each in placed]
    score = json.loads(succeed(f"score corpus {predictions} --json").out)["overall"]
    assert score["right_row"] == pytest.approx(100 * np.mean(right))

    table = succeed("table results --metrics right_row --conditions each").out.replace(" ", "")
    assert "|Solver|centre|fade0.5|" in table and "|chance|33.3|33.3|" in table
    assert "Right row" in succeed("leaderboard results --out site").out
    assert "fragments in their true row" in Path("site/index.html").read_text("utf-8")
    assert Path("site/fade.png").is_file()

    uninstall()
    without = json.loads(succeed(f"score corpus {predictions} --json").out)["overall"]
    assert without["aa"] == score["aa"] and "right_row" not in without
