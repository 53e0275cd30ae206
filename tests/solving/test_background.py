from itertools import cycle, product

import numpy as np
import pytest
from skimage import draw

from metsweep import Condition, InputError, make_puzzle
from metsweep.solving.background import Background
from metsweep.solving.finding import find_fragments
from metsweep.solving.fragment import depth, resized
from metsweep.sources.decode import read_picture
from tests.solving.scans import GROUNDS, laid, loose, opaque, scanned, tight, tiles


def found(pictures, background=Background.AUTO):
    return find_fragments({str(i): each for i, each in enumerate(pictures)}, background)


def overlaps(separated, fragments):
    pairs = [(p.mask() >= 128, f[..., 3] >= 128) for p, f in zip(separated, fragments, strict=True)]
    return [(ours & true).sum() / (ours | true).sum() for ours, true in pairs]


@pytest.fixture(scope="module")
def muted(photo):
    """Nowhere as white or as black as a background."""
    return photo // 2 + 64


# Every ground meets every frame, and each of them meets both kinds of outline.
SCANS = [
    (*setting, *outline)
    for setting, outline in zip(
        product(GROUNDS, ["tight", "loose", "equal"]), cycle([(0, 0.1), (16, 0)])
    )
]


@pytest.mark.parametrize(("ground", "frame", "shape", "erosion"), SCANS)
@pytest.mark.slow
def test_scans_are_separated(muted, ground, frame, shape, erosion):
    rng = np.random.default_rng(0)
    puzzle, _ = make_puzzle(muted, Condition((2, 3), shape, erosion, 0), pitch=80)
    crop = {"tight": tight, "loose": lambda f: loose(f, rng), "equal": lambda f: f}[frame]
    fragments = [crop(each) for each in puzzle.fragments]
    separated = found([opaque(scanned(each, GROUNDS[ground], rng)) for each in fragments])
    assert min(overlaps(separated, fragments)) > 0.95


def test_a_fragment_keeps_its_pixels_and_none_of_the_background(muted):
    fragments = [tight(f) for f in make_puzzle(muted, Condition(2, 16, 0.1, 0))[0].fragments]
    pictures = [opaque(laid(each, (0, 0, 255))) for each in fragments]
    for ours, fragment in zip(found(pictures), fragments, strict=True):
        (top, left), (height, width) = ours.corner, ours.shape
        true = fragment[top : top + height, left : left + width].astype(int)
        inner = depth(ours.alpha >= 128) > 2
        assert np.array_equal(ours.pixels[inner, :3], true[inner, :3])
        assert ours.pixels[..., 2].max() <= true[..., 2].max()


@pytest.mark.slow
def test_large_scans_are_separated(muted):
    rng = np.random.default_rng(0)
    small = make_puzzle(muted, Condition((1, 2), 16))[0].fragments
    fragments = [resized(loose(each, rng), 6) for each in small]
    separated = found([opaque(laid(each, GROUNDS["white"])) for each in fragments])
    assert min(overlaps(separated, fragments)) > 0.975


def test_tiles_laid_on_a_background_are_cut_out_whole(muted):
    pictures = [np.pad(each, ((9, 30), (20, 7), (0, 0))) for each in tiles(muted[:128, :128], 2, 2)]
    assert all(each.is_tile and each.shape == (64, 64) for each in found(map(opaque, pictures)))


def backdrop(*discs):
    picture = np.linspace(190, 230, 180)[:, None, None] + np.zeros((180, 180, 3))
    for row, col, radius in discs:
        picture[draw.disk((row, col), radius, shape=(180, 180))] = (120, 60, 30)
    return picture


@pytest.mark.parametrize("grid", [(1, 2), (2, 2), (3, 3), (4, 4)])
@pytest.mark.parametrize(
    "discs", [[], [(90, 90, 20)], [(90, 90, 45)], [(90, 90, 87)], [(30, 30, 15), (150, 90, 20)]]
)
@pytest.mark.slow
def test_tiles_of_a_plain_backdrop_stay_whole(grid, discs):
    assert all(
        fragment.shape == fragment.frame
        for fragment in found(tiles(opaque(backdrop(*discs)), *grid))
    )


@pytest.mark.slow
def test_tiles_of_museum_photographs_stay_whole(data):
    rows = [line.split(",") for line in (data / "met/index.csv").read_text("utf-8").splitlines()]
    for file in [row[0] for row in rows if "val" in row][:20]:
        pictures = tiles(opaque(read_picture(data / "met" / file)[::4, ::4]), 3, 3)
        assert all(
            fragment.shape == fragment.frame and fragment.is_tile for fragment in found(pictures)
        ), file


def test_halves_of_a_sheet_on_white_stay_whole(data):
    picture = opaque(read_picture(data / "met/5e3c1cf8d092.jpg"))
    halves = tiles(resized(picture, 320 / len(picture)), 1, 2)
    assert all(fragment.shape == fragment.frame for fragment in found(halves))


def test_the_background_can_be_declared():
    coins = tiles(opaque(backdrop(*[(r, c, 25) for r in (45, 135) for c in (45, 135)])), 2, 2)
    assert not any(fragment.is_tile for fragment in found(coins))
    assert all(fragment.is_tile for fragment in found(coins, Background.NONE))
    quarters = tiles(opaque(backdrop((90, 90, 45))), 2, 2)
    assert not any(fragment.is_tile for fragment in found(quarters, Background.PLAIN))
    with pytest.raises(InputError, match="no fragment stands out"):
        found(tiles(opaque(backdrop()), 2, 2), Background.PLAIN)


def test_a_fragment_as_white_as_the_background_is_guessed(muted, monkeypatch):
    warnings = []
    monkeypatch.setattr("metsweep.solving.objects.logger.warning", lambda *a: warnings.append(a))
    fragments = make_puzzle(muted, Condition(2, 0, 0.1, 0), pitch=64)[0].fragments
    fragments[2, ..., :3] = 255
    separated = found([opaque(laid(each, GROUNDS["white"])) for each in fragments])
    assert min(overlaps(separated, fragments)) > 0.85
    assert [warning[1:] for warning in warnings] == [(1, "2")]


def test_specks_haze_and_hidden_colour_are_dropped(photo):
    fragment = make_puzzle(photo, Condition(3, 16), pitch=64)[0].fragments[0]
    dirty = fragment.copy()
    dirty[fragment[..., 3] == 0] = (9, 200, 9, 0)
    dirty[:10, :, 3], dirty[-6:-3, 5:8, 3] = 6, 255
    assert np.array_equal(found([dirty])[0].pixels, tight(fragment))
