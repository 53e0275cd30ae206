import shutil
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from metsweep import Corpus, score
from metsweep.protocol.assemble import assemble
from metsweep_baselines.seam import Seam

ORDER = np.array([7, 2, 8, 0, 4, 5, 1, 3, 6])
"""The true cell of each place. The centre stays, as in JPwLEG."""


@pytest.fixture
def picture(photo):
    return np.ascontiguousarray(photo[:288:3, 100:388:3])


def cut(picture):
    side = len(picture) // 3
    return picture.reshape(3, side, 3, side, 3).swapaxes(1, 2).reshape(9, side, side, 3)


def gap(fragments, labels):
    Path("in/GAP-3/test").mkdir(parents=True, exist_ok=True)
    for name, key, data in ("puzzles", "puzzles", fragments), ("labels_indices", "labels", labels):
        with h5py.File(f"in/GAP-3/test/{name}.h5", "w") as file:
            file[key] = data


def write_gap(picture):
    gap(np.insert(cut(picture)[ORDER], 3, 255, axis=3)[None], ORDER[None])


def write_jpwleg(picture):
    Path("in").mkdir(exist_ok=True)
    mosaic = cut(picture)[ORDER].reshape(3, 3, 32, 32, 3).swapaxes(1, 2).reshape(1, 96, 96, 3)
    np.save("in/test_img_48gap_33.npy", mosaic)
    np.save("in/test_label_48gap_33.npy", np.eye(8)[[6, 2, 7, 0, 4, 1, 3, 5]][None])


def write_tiles(picture, text="file,row,col\n{}", row="{0},{1},{2}\n", start=0):
    Path("in").mkdir(exist_ok=True)
    for cell, tile in enumerate(cut(picture)):
        Image.fromarray(tile).save(f"in/é {cell}.png")
    rows = (row.format(f"é {c}.png", c // 3 + start, c % 3 + start) for c in ORDER)
    Path("in/layout.csv").write_text(text.format("".join(rows)), newline="")


WRITERS = {"gap": write_gap, "jpwleg": write_jpwleg, "tiles": write_tiles}


def imported(cli, kind, out="corpus", *more):
    outcome = cli("import", kind, "in", "--out", out, *more)
    assert outcome.code == 0, outcome.err
    corpus = Corpus(out)
    name = corpus.index["puzzle_id"][0]
    return corpus, corpus.puzzle(name), corpus.truth(name)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.slow
def test_the_answer_rebuilds_the_picture_and_a_solver_finds_it(cli, picture, kind):
    WRITERS[kind](picture)
    corpus, puzzle, truth = imported(cli, kind)
    assert np.array_equal(assemble(puzzle, truth)[24:-24, 24:-24, :3], picture)
    assert np.array_equal(truth.cells, ORDER) == (kind != "tiles")
    assert truth.cells.tolist() != list(range(9))
    assert score(Seam().solve(puzzle), truth).pa == 100
    assert imported(cli, kind)[0].info.digest == corpus.info.digest


def test_jpwleg_is_read_as_it_is_distributed(cli):
    for grid, name, part in (3, "48gap_33", ""), (5, "12gap_55", "-002"):
        (folder := Path(f"in/JPwLEG-{grid}")).mkdir(parents=True)
        mosaic = np.random.default_rng(0).integers(0, 256, (1, 8 * grid, 8 * grid, 3), np.uint8)
        np.save(folder / f"train_img_{name}{part}.npy", mosaic)
        np.save(folder / f"train_label_{name}.npy", np.eye(grid**2 - 1)[None])
    corpus = imported(cli, "jpwleg", "corpus", "--split", "train")[0]
    assert [each.name for each in corpus.conditions] == ["JPwLEG-3", "JPwLEG-5"]
    alone = cli("import", "jpwleg", folder / "train_img_12gap_55-002.npy", "--out", "alone")
    assert alone.code == 0 and Corpus("alone").info.split == "train"
    for kind in "img", "label":
        shutil.copy(
            f"in/JPwLEG-3/train_{kind}_48gap_33.npy", f"in/JPwLEG-3/test_{kind}_0gap_33.npy"
        )
        shutil.copy(
            f"in/JPwLEG-3/train_{kind}_48gap_33.npy", f"in/JPwLEG-3/test_{kind}_8gap_33.npy"
        )
    assert "test_img_*.npy: in/JPwLEG-5" in cli("import", "jpwleg", "in", "--out", "test").err
    assert [c.name for c in Corpus("test").conditions] == ["JPwLEG-3 0gap_33", "JPwLEG-3 8gap_33"]
    np.save(folder / "train_img_12gap_55.npy", mosaic)
    assert "same set" in cli("import", "jpwleg", "in", "--split", "train", "--out", "twice").err


@pytest.mark.slow
@pytest.mark.parametrize("place", ["own table", "puzzles.csv"])
@pytest.mark.usefixtures("inline")
def test_tiles_keep_their_pictures_and_conditions(cli, place):
    rng, listed = np.random.default_rng(0), ["puzzle_id,Condition,Image"]
    for image, level in product(range(6), ("clean", "worn", "=ruined")):
        (folder := Path(f"in/{image}-{level}")).mkdir(parents=True)
        for name in "ab":
            Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).save(folder / f"{name}.png")
        table = pd.DataFrame({"file": ["a.png", "b.png"], "row": 0, "col": [0, 1]})
        table["turns"] = int(level == "worn")
        labels = {"condition": level, "image": image} if place == "own table" else {}
        table.assign(**labels).to_csv(folder / "layout.csv", index=False)
        listed.append(f"{folder.name},{level},{image}")
    if place == "puzzles.csv":
        Path("in/puzzles.csv").write_text("\n".join(listed))
    assert "18 puzzles, 6 images, 3 conditions" in cli("import", "tiles", "in", "--out", "c").out
    manifest = Corpus("c").manifest
    assert (manifest["file"] == manifest["group"] + "-" + manifest["name"]).all()
    assert (manifest["rotated"] == (manifest["name"] == "worn")).all()
    truths = manifest.explode(["cells", "turns"]).rename(columns={"cells": "col"})
    truths.assign(row=0, fragment=[0, 1] * 18).to_csv("mine.csv", index=False)
    table = cli("table", "mine.csv", "--corpus", "c", "--conditions", "clean", "--format", "json")
    assert '"aa":100.0' in table.out and '"puzzles":6' in table.out
    assert cli("verify", "c", "--workers", 1).code == 0


def test_what_an_import_of_tiles_leaves_out_or_changes_is_told(cli, picture):
    write_tiles(picture, "file,row,col,image\n{}", "{0},{1},{2},{0}\n")
    for file in Path("in").glob("*.png"):
        Image.open(file).resize((8, 16)).save(file)
    Image.new("RGB", (8, 8)).save("in/spare.png")
    for name in "a", "b":
        shutil.copytree("in", f"all/{name}")
    Path("all/c").mkdir()
    told = cli("import", "tiles", "all", "--out", "corpus").err
    for words in "all/c", "spare.png", "image is ignored", "stretched", "1 puzzle repeated":
        assert words in told


def test_a_pitch_leaves_a_gap_between_tiles(cli, picture):
    write_jpwleg(picture)
    _, puzzle, _ = imported(cli, "jpwleg", "corpus", "--pitch", 48)
    assert puzzle.fragments.shape == (9, 120, 120, 4)
    assert np.array_equal(puzzle.fragments[:, 44:76, 44:76, :3], cut(picture)[ORDER])


def test_colour_under_transparent_pixels_is_dropped(cli, picture):
    fragments = np.insert(cut(picture), 3, 255, axis=3)[None]
    fragments[:, :, :4, :, 3] = 0
    gap(fragments, np.arange(9)[None])
    pixels = imported(cli, "gap")[1].fragments
    assert not pixels[pixels[..., 3] == 0].any()


@pytest.mark.parametrize(
    "form",
    [
        {"text": "\ufeffMy tiles\r\nFile ;Row;Col;Turns\r\n{}\r\n", "row": "{0};{1},0;{2};0\r\n"},
        {"text": ",file,row,col\n{}", "row": "5,./{0},{1}.0,{2}\n", "start": 1},
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_same_corpus(cli, picture, form):
    write_tiles(picture)
    clean = imported(cli, "tiles")[0].info.digest
    write_tiles(picture, **form)
    assert imported(cli, "tiles", "other")[0].info.digest == clean


def test_upright_tiles_of_odd_sizes_become_squares(cli, picture):
    write_tiles(picture)
    for cell, tile in enumerate(cut(picture)):
        Image.fromarray(tile).resize((36 + cell % 2, 55)).save(f"in/é {cell}.png")
    _, puzzle, truth = imported(cli, "tiles")
    assert puzzle.pitch == 56 and score(Seam().solve(puzzle), truth).pa == 100


def edit(old, new):
    table = Path("in/layout.csv")
    table.write_text(table.read_text().replace(old, new))


def link_out():
    with h5py.File("in/GAP-3/test/puzzles.h5", "w") as file:
        file["puzzles"] = h5py.ExternalLink("other.h5", "puzzles")


IMAGES, LABELS = "in/test_img_48gap_33.npy", "in/test_label_48gap_33.npy"


@pytest.mark.parametrize(
    ("kind", "spoil", "cause"),
    [
        ("gap", lambda: gap(np.zeros((1, 9, 8, 8, 4), "u1"), ORDER[None] + 1), "each cell from 0"),
        ("gap", lambda: gap(np.zeros((1, 9, 4, 8, 8), "u1"), ORDER[None]), "give uint8 of shape"),
        ("gap", lambda: gap(np.zeros((2, 9, 8, 8, 4), "u1"), ORDER[None]), "a cell for each"),
        ("gap", lambda: Path("in/GAP-3/test/puzzles.h5").write_text("<html>"), "not readable"),
        ("gap", link_out, "does not itself hold"),
        ("jpwleg", lambda: np.save(IMAGES, np.array([{}], object)), "pickled"),
        ("jpwleg", lambda: Path(IMAGES).write_bytes(Path(IMAGES).read_bytes()[:999]), "truncated"),
        ("jpwleg", lambda: np.save(IMAGES, np.load(IMAGES) / 255), "from 0 to 255"),
        ("jpwleg", lambda: np.save(LABELS, np.zeros((1, 8, 8))), "each cell from 0"),
        ("jpwleg", lambda: Path(LABELS).unlink(), "is missing"),
        ("tiles", lambda: edit("é 7", "../7"), "leads out of the folder"),
        ("tiles", lambda: edit("é 7", "é 2"), "listed twice"),
        ("tiles", lambda: edit("é 7.png,2,1\n", ""), "8 tiles do not fill"),
        ("tiles", lambda: edit(",2,1\n", ",2,2\n"), "cell"),
        ("tiles", lambda: edit(",col", ",column"), "rename 'column'"),
        ("tiles", lambda: edit(",col", ",col,rotation"), "rename 'rotation'"),
        ("tiles", lambda: Image.new("RGB", (9, 9)).save("in/é 0.png"), "9 x 9, 32 x 32"),
    ],
)
def test_a_faulty_file_is_named_and_makes_no_corpus(cli, picture, kind, spoil, cause):
    WRITERS[kind](picture)
    spoil()
    outcome = cli("import", kind, "in", "--out", "corpus")
    assert outcome.code == 1 and cause in outcome.err
    assert not Path("corpus/corpus.json").exists()


def test_tables_claim_no_damage_for_an_imported_corpus(cli, picture):
    write_gap(picture)
    name = imported(cli, "gap")[0].index["puzzle_id"][0]
    rows = "".join(f"{name},{at},{cell // 3},{cell % 3}\n" for at, cell in enumerate(ORDER))
    Path("mine.csv").write_text(f"puzzle_id,fragment,row,col\n{rows}")
    chosen = "--conditions", "GAP-3", "--format", "json"
    text = cli("table", "mine.csv", "--corpus", "corpus", *chosen).out
    assert '"aa":100.0' in text and '"erosion":null' in text
