import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import metsweep
from metsweep.cli import solve as solve_command
from metsweep.protocol.assemble import assemble
from metsweep.solving import reading
from metsweep.solving.drawing import ORANGE
from metsweep.solving.grid.prepare import prepare
from metsweep.turns import turn_image
from tests.solving.scans import GROUNDS, loose, save, scanned, tight, tiles

pytestmark = pytest.mark.slow

TOLD = """
import metsweep

class Told:
    def __init__(self, cells, turns=None, confidence=None, checkpoint=None):
        self.answer = metsweep.Solution(cells, turns, confidence)
        print("checkpoint", checkpoint)

    def setup(self, device):
        print("device", device)

    def supports(self, rows, cols, rotated):
        return rows > 1

    def solve(self, puzzle):
        puzzle.fragments[:] = 0
        return self.answer
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "fragments"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "out"


@pytest.fixture
def small(photo):
    return photo[:288:3, 96:384:3]


@pytest.fixture
def solve(cli, folder, out):
    return lambda *flags: cli("solve", folder, "--out", out, "--solver", "seam", *flags)


@pytest.fixture
def told(cli, folder, out, tmp_path):
    """Run a solver that answers what it is told."""
    (tmp_path / "told.py").write_text(TOLD)

    def run(*flags, **answer):
        options = [f"--option={key}={np.asarray(value).tolist()}" for key, value in answer.items()]
        name = f"{tmp_path / 'told.py'}:Told"
        return cli("solve", folder, "--out", out, "--solver", name, *options, *flags)

    return run


def picture(out, name="assembled.png"):
    return np.asarray(Image.open(out / name))


def table(out):
    return pd.read_csv(out / "solution.csv", keep_default_na=False)


def shuffled(items):
    return [items[index] for index in np.random.default_rng(0).permutation(len(items))]


def refused(outcome, *parts):
    return outcome.code == 1 and all(part in outcome.err for part in parts) and not outcome.out


def test_uneven_rectangles_give_back_the_picture(solve, photo, folder, out):
    original = photo[:330:2, 120:340:2]
    save(folder, shuffled(tiles(original, 3, 3)))
    outcome = solve("--upright")
    assert outcome.code == 0
    assert "are rectangles, so they are placed on a grid" in outcome.err
    assert "synthetic damage" in outcome.err
    assert np.array_equal(picture(out)[..., :3], original)
    assert list(table(out)) == ["file", "row", "col", "turns", "confidence"]
    assert set(table(out)["confidence"]) == {""}


def test_turned_tiles_give_back_the_picture(solve, photo, folder, out):
    original = photo[:296:2, 100:322:2]
    save(folder, shuffled([turn_image(t, i) for i, t in enumerate(tiles(original, 4, 3))]))
    assert solve("--grid", "4x3").code == 0
    assert any(np.array_equal(turn_image(picture(out), t)[..., :3], original) for t in (0, 2))


@pytest.mark.parametrize("form", ["alpha", "scan"])
def test_wavy_fragments_are_solved(solve, photo, folder, out, form):
    puzzle, truth = metsweep.make_puzzle(photo, metsweep.Condition(3, 8, 0, 0, rotated=False))
    rng = np.random.default_rng(0)
    forms = {"alpha": tight, "scan": lambda f: scanned(loose(f, rng), GROUNDS["green"], rng)}
    pictures = [forms[form](each) for each in puzzle.fragments]
    save(folder, pictures)
    assert solve("--upright").code == 0
    assert (table(out)["row"] * 3 + table(out)["col"]).tolist() == truth.cells.tolist()
    assert picture(out).shape[:2] == pytest.approx((384, 384), abs=9)
    masks = [picture(out, mask) for mask in sorted((out / "masks").iterdir())]
    assert [mask.shape for mask in masks] == [each.shape[:2] for each in pictures]
    assert sum(mask.sum() / 255 for mask in masks) == pytest.approx(384**2, rel=0.02)


def test_the_picture_is_the_solvers_answer_with_doubts_marked(told, photo, folder, out):
    puzzle, truth = metsweep.make_puzzle(photo, metsweep.Condition((2, 3), 16), pitch=64)
    save(folder, puzzle.fragments)
    confidence = np.where(truth.cells == 2, 0.25, 0.95)
    outcome = told("--grid=2x3", cells=truth.cells, turns=truth.turns, confidence=confidence)
    assert outcome.out.endswith("orange: 1.\n") and outcome.out.count("\n") == 1
    assert table(out)["confidence"].tolist() == confidence.tolist()
    assert table(out)["turns"].tolist() == truth.turns.tolist()
    assert np.array_equal(picture(out, "unmarked.png"), assemble(puzzle, truth)[48:-48, 48:-48])
    orange = np.argwhere((picture(out) == ORANGE).all(axis=2))
    assert orange.mean(axis=0) == pytest.approx((32, 160), abs=10)
    assert picture(out, "labelled.png").shape == (400, 600, 3)


@pytest.mark.usefixtures("inline")
def test_exported_fragments_reach_the_solver_unchanged(cli, photo, folder, tmp_path):
    source, corpus, public = save(tmp_path / "photos", [photo]), tmp_path / "c", tmp_path / "p"
    cli("generate", source, "--out", corpus, "--shape=16", "--pitch=32", "--workers=1")
    assert cli("export", corpus, "--out", public, "--public").code == 0
    assert refused(cli("solve", public, "--out", tmp_path / "out"), "is a corpus", "metsweep run")
    folder.mkdir()
    [row] = pd.read_parquet(public / "puzzles").itertuples()
    for index, fragment in enumerate(row.fragments):
        (folder / f"{index}.png").write_bytes(fragment["bytes"])
    expected = metsweep.Corpus(corpus).puzzle(row.puzzle_id)
    assert np.array_equal(prepare(folder).puzzle.fragments, expected.fragments)


def test_missing_fragments_leave_cells_empty(solve, small, folder, out):
    save(folder, shuffled(tiles(small, 3, 3)[:-1]))
    assert refused(solve("--grid", "3"), "8 fragments", "1x8, 2x4, 4x2, 8x1", "--allow-missing")
    assert solve("--allow-missing", "--upright").code == 0
    expected = np.dstack([small, np.full((96, 96), 255)])
    expected[64:, 64:] = 0
    assert np.array_equal(picture(out), expected)
    assert len(table(out)) == 8


def test_counts_that_fit_no_grid_are_refused(solve, small, folder):
    assert refused(solve(), "does not exist")
    folder.mkdir()
    assert refused(solve(), "no readable picture")
    save(folder, [small])
    assert refused(solve("--allow-missing"), "1 fragment")
    save(folder, np.random.default_rng(0).integers(256, size=(12, 16, 16, 3)))
    assert refused(solve(), "12 fragments", "their joins show no grid", "2x6, 3x4, 4x3, 6x2")
    assert refused(solve("--grid", "4"), "12 fragments", "16 cells", "--allow-missing")
    assert refused(solve("--grid", "three"), "rows x columns")


def test_names_stay_text_and_litter_is_ignored(solve, small, folder, out):
    names = ["A.PNG", "é 1.png", "one/a.png", "two/a.png", "=1+1.png", '<b>"x,\n.png', "50%_$|.tif"]
    names += [f"{'n' * 250}.png", os.fsdecode(b"\xff.bmp")]
    save(folder, tiles(small, 3, 3), names)
    for litter in (".DS_Store", "._A.PNG", "Thumbs.db", "notes.txt"):
        (folder / litter).write_text("litter")
    (folder / "page.jpg").write_text("<html>")
    (folder / "cut.png").write_bytes((folder / "A.PNG").read_bytes()[:200])
    save(folder, [np.zeros((32, 32, 4))], ["clear.png"])
    outcome = solve("--upright")
    assert all(f"{name} is skipped" in outcome.err for name in ("page.jpg", "cut.png", "clear.png"))
    assert set(table(out)["file"]) == {*names[:4], "./=1+1.png", *names[5:8], "\\xff.bmp"}
    assert np.array_equal(picture(out)[..., :3], small)
    assert len(list((out / "masks").glob("*.png"))) == 9


def test_pictures_are_read_as_a_viewer_shows_them(solve, small, folder, out):
    grey = small[..., 1]
    first, second, third, fourth = tiles(grey, 2, 2)
    save(folder, [first])
    Image.fromarray(second.astype(np.uint16) * 257).save(folder / "deep.png")
    Image.fromarray(third).convert("RGB").save(folder / "web.webp", lossless=True)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(turn_image(fourth, 1)).save(folder / "phone.png", exif=exif)
    assert solve("--upright").code == 0
    assert np.array_equal(picture(out)[..., 0], grey)


def test_a_copy_is_left_out_only_if_it_is_one_too_many(solve, small, folder, out):
    save(folder, tiles(small, 2, 2))
    shutil.copy(folder / "01.png", folder / "01 copy.png")
    assert "01 copy.png is skipped: it repeats another picture" in solve().err
    assert table(out)["file"].tolist() == ["00.png", "01.png", "02.png", "03.png"]
    (folder / "00.png").unlink()
    assert "placed like any other" in solve().err
    assert len(table(out)) == 4


def test_the_same_folder_can_be_solved_again_into_itself(cli, small, folder):
    save(folder, tiles(small, 2, 2))
    command = ("solve", folder, "--out", folder / "out", "--solver", "seam", "--upright")
    assert cli(*command).code == 0
    (folder / "out/masks/mine.png").write_text("mine")
    (folder / "00.png").rename(folder / "04.png")
    assert cli(*command).code == 0
    masks = sorted(path.name for path in (folder / "out/masks").iterdir())
    assert masks == ["1-01.png", "2-02.png", "3-03.png", "4-04.png", "mine.png"]


def test_other_peoples_files_are_never_replaced(cli, solve, small, folder, out):
    save(folder, tiles(small, 2, 2))
    assert refused(cli("solve", folder, "--out", folder), "00.png", "new or empty folder")
    shutil.copytree(Path(__file__).with_name("stored"), out)
    assert refused(solve(), "solution of another folder")
    record = json.loads((out / "solve.json").read_text())
    (out / "solve.json").write_text('{"format": 3}')
    assert refused(solve(), "newer Met-Sweep")
    (out / "solve.json").write_text("[")
    assert refused(solve(), "solve.json is damaged")
    assert [path.name for path in out.iterdir()] == ["solve.json"]
    (out / "solve.json").write_text(json.dumps({**record, "folder": folder.as_uri()}))
    assert solve().code == 0


def test_a_full_disk_leaves_no_table_and_can_be_repeated(solve, small, folder, out, monkeypatch):
    def full(image, file, *rest, save=Image.Image.save, **options):
        if isinstance(file, Path):
            raise OSError(28, "No space left on device")
        save(image, file, *rest, **options)

    save(folder, tiles(small, 2, 2))
    assert solve().code == 0
    with monkeypatch.context() as patch:
        patch.setattr(Image.Image, "save", full)
        assert refused(solve(), "No space left")
    assert not (out / "solution.csv").exists()
    assert solve().code == 0


def test_limits(solve, small, folder, out, monkeypatch):
    save(folder, tiles(small, 2, 2))
    monkeypatch.setattr(reading, "KEPT_PIXELS", 48 * 48)
    assert "of 48 x 48 px cells" in solve("--upright", "--pitch", "48").out
    assert picture(out).shape == (48, 48, 4)
    monkeypatch.setattr(reading, "read_rgba", None)
    monkeypatch.setattr(reading, "MAX_PIXELS", 9000)
    assert refused(solve(), "megapixels, over the limit")
    monkeypatch.setattr(reading, "MAX_FRAGMENTS", 3)
    assert refused(solve(), "more pictures than the limit of 3")


def test_a_solvers_options_and_faults(told, small, folder, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    save(folder, tiles(small, 2, 2))
    outcome = told("--checkpoint", folder / "00.png", "--device", "cuda", cells=range(4))
    assert f"checkpoint {folder / '00.png'}" in outcome.err and "device cuda" in outcome.err
    assert refused(told("--device", "gpu", cells=range(4)), "cpu or cuda")
    assert refused(told("--grid", "1x4", cells=range(4)), "declines 1x4")
    assert refused(told(cells=[0, 0, 1, 2]), "no valid answer", "both in cell 0")
    assert refused(told(cells=range(4), confidence=[90] * 4), "from 0 to 1")


def test_seam_stands_in_without_torch(cli, small, folder, out, monkeypatch):
    monkeypatch.setattr(solve_command, "find_spec", lambda name: name)
    assert solve_command.default_solver() == "seamfit"
    monkeypatch.setattr(solve_command, "find_spec", lambda name: None)
    outcome = cli("solve", save(folder, tiles(small, 2, 2)), "--out", out)
    assert "torch is not installed, so `seam` is used" in outcome.err
    assert "seam placed 4 fragments" in outcome.out
