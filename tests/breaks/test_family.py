"""Break puzzles through the declarations: sweeps, suite files, a corpus, scores and pictures."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import metsweep
from metsweep import BreakCondition, BreakPuzzle, BreakSolution, BreakTruth, Condition, InputError
from metsweep.breaks.outlines import enclosed_area, trace_outline
from metsweep.breaks.pictures import MAX_SIDE, RED
from metsweep.families import get_family
from metsweep.families.suites import sweep_axes
from metsweep.suite_file import load_suite

FAMILY = get_family("breaks")
PICTURES = np.random.default_rng(0).integers(256, size=(3, 30, 40, 3), dtype=np.uint8)
COLOURS = [(0, 0, 200), (0, 200, 0), (90, 90, 90)]
TILES = [np.full((20, 40, 4), (*colour, 255), np.uint8) for colour in COLOURS]


def suite(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return load_suite(tmp_path / "mine.yaml").conditions


def test_pieces_or_cracks_choose_the_family_and_shared_axes_do_not():
    assert sweep_axes({"erosion": "0.1"}).conditions == (Condition(erosion=0.1),)
    both = sweep_axes({"pieces": "8,16", "rotation": "off"}).conditions
    assert both == (BreakCondition(8, rotated=False), BreakCondition(rotated=False))
    assert [each.name for each in both] == ["pieces 8 upright", "upright"]
    assert sweep_axes({"cracks": "Torn"}).conditions == (BreakCondition(cracks="torn"),)
    assert len(load_suite("breaks").conditions) == 20


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"pieces": 8, "grid": 3, "shape": 0}, "has all the axes pieces, grid:"),
        ({"pieces": 1025}, "whole number from 2 to 1024"),
        ({"pieces": 8.5}, "whole number from 2 to 1024"),
        ({"cracks": "unknown"}, "choose from plaster, impact"),
        ({"peices": 8}, "there is no axis 'peices'"),
    ],
)
def test_a_mistaken_sweep_is_refused(levels, message):
    with pytest.raises(InputError, match=message):
        sweep_axes(levels)


def test_a_suite_file_is_of_one_family_throughout(tmp_path):
    worn = BreakCondition(erosion=0.1)
    assert suite(tmp_path, "conditions: [{erosion: 0.1}, {pieces: 8}]") == (worn, BreakCondition(8))
    assert suite(tmp_path, "family: breaks\nconditions: [{erosion: 0.1}]") == (worn,)
    for text, message in [
        ("conditions: [{grid: 3}, {pieces: 8}]", "mine.yaml: no family .* grid, pieces"),
        (
            "family: breaks\nconditions: [{grid: 3}]",
            "condition 1: breaks puzzles have no axis grid",
        ),
        ("family: brakes\nconditions: [{shape: 3}]", "'brakes' .* grid, breaks"),
    ]:
        with pytest.raises(InputError, match=message):
            suite(tmp_path, text)


def test_foreign_fragments_need_another_picture():
    condition = BreakCondition(8, foreign=0.25)
    puzzle, truth = metsweep.make_puzzle(PICTURES[0], condition, pitch=32, other=PICTURES[1])
    assert (len(puzzle), truth.foreign.sum()) == (10, 2)
    for other, message in ((None, "give it as other="), (PICTURES[0], "the same picture")):
        with pytest.raises(InputError, match=message):
            metsweep.make_puzzle(PICTURES[0], condition, other=other)


@pytest.mark.slow
@pytest.mark.usefixtures("inline")
def test_a_file_of_predictions_scores_as_its_solutions_do(cli, tmp_path):
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    out, file = tmp_path / "corpus", tmp_path / "predictions.csv"
    flags = ["--pieces", 8, "--foreign", "0,0.25", "--pitch", 32, "--workers", 1]
    assert cli("generate", tmp_path, *flags, "--out", out).code == 0
    corpus, rng, tables, expected = metsweep.Corpus(out), np.random.default_rng(0), [], []
    for name in corpus.manifest["puzzle_id"][:-1]:
        truth = corpus.truth(name)
        x, y, angle = truth.poses.T + rng.normal(size=(3, truth.fragment_count))
        expected.append(metsweep.score(BreakSolution(x, y, angle, truth.group), truth))
        columns = {"puzzle_id": name, "x": x, "y": y, "angle": angle, "group": truth.group}
        tables.append(pd.DataFrame(columns).rename_axis("fragment"))
    table = pd.concat(tables)
    table.to_csv(file)
    scores = metsweep.score_predictions(file, corpus)[list(metsweep.BreakScores._fields)]
    np.testing.assert_allclose(scores, [*expected, [0, 0, 0, 0, 0, 0, np.nan, 0]], atol=1e-4)

    table.assign(angle=-table["angle"]).to_csv(file)
    result = cli("score", out, file, "--json")
    assert "read as clockwise" in result.err and json.loads(result.out)["overall"]

    table.assign(group=0).to_csv(file)
    with pytest.raises(InputError, match=r"puzzle '\w+': fragment \d has no x"):
        metsweep.score_predictions(file, corpus)


def test_an_outline_is_that_of_the_largest_part_without_its_holes():
    fragment = np.zeros((30, 50, 4), np.uint8)
    fragment[0, 0] = fragment[10:30, 10:50] = 255
    fragment[15:20, 15:20] = 0
    outline = trace_outline(fragment)
    assert [*outline.min(axis=0), *outline.max(axis=0)] == [-15, -5, 25, 15]
    assert enclosed_area(outline) == pytest.approx(800, abs=1)


@pytest.mark.parametrize(
    ("fragments", "given", "message"),
    [
        ([TILES[0], 0 * TILES[1]], [(0, 0, 0)] * 2, "fragment 1 is empty"),
        ([TILES[0][..., :3]], [(0, 0, 0)], "give RGBA"),
        ([np.zeros((1, 8193, 4), np.uint8)], [(0, 0, 0)], "over the limit of 8,192"),
        (TILES * 683, [(0, 0, 0)] * 2049, "the limits are 1 and 2,048"),
        (TILES[:1], [(np.nan,) * 3], "every fragment is foreign"),
        (TILES[:2], [(0, 0, 0), (0, np.nan, 0)], "fragment 1 has no y"),
    ],
)
def test_a_faulty_truth_is_refused(fragments, given, message):
    with pytest.raises(InputError, match=message):
        BreakTruth.from_fragments(fragments, given)


def pixels_of(picture, colour):
    return np.argwhere((picture == colour).all(axis=2))


def test_a_picture_shows_each_fragment_at_its_pose():
    solution = BreakSolution([0, 30, 0], [0, 10, 20], [0, 90, 180])
    found = [pixels_of(FAMILY.draw(BreakPuzzle(TILES, True), solution), each) for each in COLOURS]
    assert [len(each) for each in found] == [800] * 3
    centres = np.mean(found, axis=1)
    assert (centres - centres[0]).tolist() == [[0, 0], [10, 30], [20, 0]]
    assert np.ptp(found[1], axis=0).tolist() == [39, 19]


def test_groups_are_set_apart_and_only_wrong_fragments_are_marked():
    puzzle = BreakPuzzle(TILES, False)
    truth = BreakTruth.from_fragments(TILES, [(0, 0, 0), (0, 20, 0), (0, 40, 0)])
    heaped = BreakSolution([0, 0, np.nan], [0, 0, 0], [0, 0, 0], [0, 1, -1])
    for picture in (
        FAMILY.draw(puzzle),
        FAMILY.draw(puzzle, heaped),
        FAMILY.draw(puzzle, truth, truth),
    ):
        assert [len(pixels_of(picture, each)) for each in (*COLOURS, RED)] == [800, 800, 800, 0]
    marked = FAMILY.draw(puzzle, BreakSolution([0, 0, 90], [0, 20, 0], [0, 0, 0]), truth)
    red, wrong = (pixels_of(marked, each).mean(axis=0) for each in (RED, COLOURS[2]))
    assert red == pytest.approx(wrong, abs=2)


def test_a_scattered_answer_is_drawn_within_the_limit():
    picture = FAMILY.draw(BreakPuzzle(TILES, True), BreakSolution([0, 1e9, 5], [0] * 3, [0] * 3))
    assert max(picture.shape) == MAX_SIDE
