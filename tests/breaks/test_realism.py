import cv2
import numpy as np
import pytest
from PIL import Image

from metsweep import BreakPuzzle, BreakTruth
from metsweep.breaks.realism import measure


def drawn(*polygons):
    """A puzzle whose fragments are these polygons, in a square of 400 pixels."""
    fragments = []
    for polygon in polygons:
        fine = cv2.fillPoly(
            np.zeros((1600, 1600), np.uint8), [np.rint(np.multiply(polygon, 4)).astype(int)], 255
        )
        fragments.append(
            np.dstack([cv2.resize(fine, (400, 400), interpolation=cv2.INTER_AREA)] * 4)
        )
    return BreakPuzzle(fragments, False), BreakTruth.from_fragments(
        fragments, np.zeros((len(fragments), 3))
    )


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def test_a_t_of_straight_cracks_with_an_even_gap():
    looks = measure(*drawn(box(0, 0, 400, 195), box(0, 205, 195, 400), box(205, 205, 400, 400)))
    unit = np.sqrt((400 * 195 + 2 * 195**2) / 3)
    assert looks.area == pytest.approx(np.array([400, 195, 195]) * 195 / unit**2, rel=0.01)
    assert looks.gap == pytest.approx(100 * 10 / unit, abs=0.2)
    assert looks.roughness.max() < 0.01
    assert looks.junction == pytest.approx([180, 90, 90], abs=1)


def test_a_y_has_three_equal_angles():
    ends = [(200 + 190 * np.cos(t), 200 + 190 * np.sin(t)) for t in np.radians(range(0, 420, 60))]
    looks = measure(*drawn(*([(200, 200), *ends[k : k + 3]] for k in (0, 2, 4))))
    assert looks.junction == pytest.approx([120] * 3, abs=1)


def test_the_roughness_of_a_wave_is_its_root_mean_square():
    wave = [(x, 200 + 2 * np.sin(x / 5)) for x in range(401)]
    looks = measure(*drawn([*wave, (400, 0), (0, 0)], [*wave, (400, 400), (0, 400)]))
    assert np.median(looks.roughness) == pytest.approx(100 * 2**0.5 / 80_000**0.5, rel=0.1)
    assert not len(looks.junction)


def test_fragments_that_lie_apart_have_only_an_area():
    looks = measure(*drawn(box(0, 0, 50, 50), box(300, 300, 350, 350)))
    assert [len(each) for each in looks] == [2, 0, 0, 0]


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_the_command_gives_a_row_to_each_condition(cli, photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "photo.png")
    flags = ("--pitch", 48, "--workers", 1, "--split", "all")
    for name, axes in {
        "breaks": ("--pieces", 4, "--cracks", "torn,strips"),
        "grid": ("--grid", 2),
    }.items():
        assert (
            cli("generate", tmp_path / "photo.png", "--out", tmp_path / name, *axes, *flags).code
            == 0
        )
    shown = cli("realism", tmp_path / "breaks", "--out", tmp_path / "looks.png")
    rows = [line for line in shown.out.splitlines() if line.startswith("| pieces 4")]
    assert len(rows) == 2 and rows[1].endswith("|  |")  # strips have no junctions
    assert Image.open(tmp_path / "looks.png").width > 1000
    assert (
        "only breaks puzzles" in cli("realism", tmp_path / "grid", "--out", tmp_path / "a.png").err
    )
    assert (
        ".png, .pdf, .svg" in cli("realism", tmp_path / "breaks", "--out", tmp_path / "a.txt").err
    )
