"""The shipped solvers, with their real weights, on photographs that they were not trained on."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from jigsync_ref.content_only import ContentOnly
from jigsync_ref.solver import FIRST_WEIGHTS as FIRST_JIGSYNC
from jigsync_ref.solver import JigSync
from metsweep import Condition, InputError, Puzzle, Solution, make_puzzle, score, score_pairs
from metsweep.grid.metrics import check_solution
from metsweep.networks.backbone import Backbone
from metsweep.networks.inputs import to_inputs
from metsweep.protocol import PROTOCOL_VERSION
from metsweep.training.checkpoint import read_tensors
from metsweep.turns import between, turn_image
from metsweep_baselines.seamfit import Seamfit
from metsweep_baselines.seamfit.diagnosis import diagnose
from metsweep_baselines.seamfit.solver import FIRST_WEIGHTS, GAUGE_WEIGHTS
from metsweep_baselines.solver import TableSolver

pytestmark = pytest.mark.slow

every = pytest.mark.parametrize("kind", [JigSync, ContentOnly, Seamfit])


@cache
def ready(kind, checkpoint=None):
    solver = kind(checkpoint=checkpoint)
    solver.setup()
    return solver


@pytest.fixture(scope="module")
def fractured(photo):
    return make_puzzle(photo, Condition(3, 16))


@pytest.mark.parametrize(
    "path", [JigSync.weights, FIRST_JIGSYNC, Seamfit.weights, GAUGE_WEIGHTS], ids=lambda x: x.stem
)
def test_the_weights_are_small_and_never_saw_a_test_split(path):
    assert path.stat().st_size <= 8_000_000
    records = [read_tensors(path)[1]]
    for record in records:
        assert {each["split"] for each in record["data"]} == {"train", "val"}
        assert record["protocol_version"] == PROTOCOL_VERSION
        records += filter(None, [record["init"], *record.get("further_inits", [])])


@pytest.mark.parametrize("kind", [JigSync, Seamfit])
def test_a_fractured_photograph_is_rebuilt(kind, fractured):
    assert score(ready(kind).solve(fractured[0]), fractured[1]).pa == 100


@pytest.mark.parametrize(
    ("kind", "checkpoint", "cells", "turns"),
    [
        (Seamfit, FIRST_WEIGHTS, [4, 1, 0, 3, 5, 2], [3, 3, 1, 1, 2, 0]),
        (JigSync, FIRST_JIGSYNC, [0, 2, 5, 1, 4, 3], [2, 1, 0, 2, 2, 2]),
        (ContentOnly, FIRST_JIGSYNC, [5, 0, 3, 4, 1, 2], [3, 2, 2, 0, 2, 0]),
    ],
)
def test_the_first_checkpoints_give_the_wrong_answers_that_version_0_1_0_gave(
    kind, checkpoint, cells, turns, photo
):
    puzzle, _ = make_puzzle(photo, Condition("2x3", 0, 0.3, 0.3))
    solver = ready(kind, checkpoint)
    solution = solver.solve(puzzle)
    assert (solution.cells.tolist(), solution.turns.tolist()) == (cells, turns)
    assert not getattr(solver, "incomplete", False)


@pytest.mark.parametrize("kind", [JigSync, Seamfit])
def test_its_cost_ranks_true_neighbours_first_and_suits_a_search(kind, fractured):
    puzzle, truth = fractured
    table = ready(kind).cost(puzzle)
    assert score_pairs(table, truth, rotated=True).top1 > 90
    assert score(TableSolver(lambda _: table).solve(puzzle), truth).aa_best_gauge == 100


def test_the_rim_jigsync_needs_the_backbone_only_for_turned_fragments(
    photo, fractured, monkeypatch
):
    solver = ready(JigSync)
    assert score(solver.solve(fractured[0]), fractured[1]).pa == 100
    monkeypatch.delattr(Backbone, "of_tiles")
    puzzle, truth = make_puzzle(photo, Condition(3, 16, rotated=False))
    assert score(solver.solve(puzzle), truth).pa == 100


@every
def test_order_and_turns_of_delivery_change_nothing(kind, fractured):
    puzzle, rng = fractured[0], np.random.default_rng(0)
    order, turns = rng.permutation(9), rng.integers(4, size=9)
    moved = np.stack(
        [turn_image(puzzle.fragments[i], t) for i, t in zip(order, turns, strict=True)]
    )
    first, second = (ready(kind).solve(each) for each in (puzzle, replace(puzzle, fragments=moved)))
    assert np.array_equal(second.cells, first.cells[order])
    assert np.array_equal(second.turns, between(turns, first.turns[order]))


@every
@pytest.mark.parametrize(("grid", "pitch", "rotated"), [("1x2", 4, True), ("3x2", 74, False)])
def test_any_grid_pitch_and_blank_fragments_give_a_valid_solution(
    kind, photo, grid, pitch, rotated
):
    puzzle, _ = make_puzzle(photo, Condition(grid, rotated=rotated), pitch=pitch)
    puzzle.fragments[0] = 0
    puzzle.fragments[1, ..., :3] = 255
    for each in puzzle, replace(puzzle, fragments=0 * puzzle.fragments):
        solution = ready(kind).solve(each)
        check_solution(solution, each.rows, each.cols)
        assert rotated or not solution.turns.any()
        assert solution.confidence is None or np.isfinite(solution.confidence).all()


@every
def test_too_many_fragments_are_declined(kind):
    assert kind().supports(18, 24, True) and not kind().supports(40, 40, False)
    with pytest.raises(InputError, match="too many"):
        kind().solve(Puzzle(np.zeros((1600, 10, 10, 4), np.uint8), 40, 40, 4, False))


def test_content_only_has_no_context(fractured):
    model, puzzle = ready(ContentOnly).model_for(fractured[0]), fractured[0]
    others = puzzle.fragments.copy()
    others[1:, ..., :3] //= 2
    before, after = model.poses(puzzle), model.poses(replace(puzzle, fragments=others))
    assert np.allclose(before[0], after[0], atol=1e-4) and not np.allclose(before[1], after[1])


def test_oracle_and_residual_gauges_are_never_ranked():
    assert not JigSync(symmetrise=True).diagnostic
    assert JigSync(gauge="residual").diagnostic and not JigSync(gauge="residual").oracle
    assert JigSync(gauge="oracle").oracle and JigSync(oracle_edges=True).oracle
    for options in {"gauge": "best"}, {"iterate": "maybe"}, {"along": -1}:
        with pytest.raises(InputError, match=next(iter(options))):
            JigSync(**options)


def test_seamfit_is_sure_of_a_photograph_and_not_of_a_blank(fractured):
    blank, _ = make_puzzle(np.full((384, 384, 3), 200, np.uint8), Condition(3))
    assert ready(Seamfit).solve(fractured[0]).confidence.min() > 0.8
    assert ready(Seamfit).solve(blank).confidence.max() < 0.5


def test_only_a_doubtful_picture_is_judged_with_its_mirror_image(fractured, monkeypatch):
    model, seen = ready(Seamfit, FIRST_WEIGHTS).model_for(fractured[0]), []
    monkeypatch.setattr(model.backbone, "forward", seen.append)
    picture = torch.arange(4.0).view(1, 1, 2, 2)
    for verdicts, expected in [
        ([[0.97, 0.01, 0.01, 0.01]], [0.97, 0.01, 0.01, 0.01]),
        ([[0.1, 0.6, 0.1, 0.2], [0.1, 0.2, 0.1, 0.6]], [0.1, 0.6, 0.1, 0.2]),
    ]:
        logs = iter(torch.tensor(verdicts).log()[:, None])
        monkeypatch.setattr(model.gauge, "forward", lambda _, logs=logs: next(logs))
        assert np.allclose(np.exp(model.upright(picture)), expected)
    assert len(seen) == 3 and torch.equal(seen[2], picture.flip(3))


def test_the_diagnosis_tells_search_from_model_errors(fractured, monkeypatch):
    solver, (puzzle, truth) = ready(Seamfit), fractured
    found, wrong = solver.arrange(puzzle), Solution(np.roll(truth.cells, 1), truth.turns)
    for changes, expected in [
        ({}, (0, 0, 1)),
        ({"solution": truth.turned(1, 3, 3)}, (0, 0, 0)),
        ({"solution": wrong}, (0, 1, np.nan)),
        ({"solution": wrong, "score": found.energy.score(wrong)}, (1, 0, np.nan)),
    ]:
        monkeypatch.setattr(solver, "arrange", lambda _, c=changes: replace(found, **c))
        row = diagnose(solver, puzzle, truth)
        got = [row[name] for name in ("search error", "model error", "gauge right")]
        assert np.array_equal(got, expected, equal_nan=True)


def test_cached_features_are_the_computed_ones(fractured, tmp_path, monkeypatch):
    backbone = ready(ContentOnly).model_for(fractured[0]).backbone
    tiles = to_inputs([fractured[0]]).tiles[:, :2]
    plain = backbone.of_tiles(tiles)
    monkeypatch.setattr(backbone, "cache", tmp_path)
    assert torch.equal(backbone.of_tiles(tiles), plain)
    [stored] = tmp_path.rglob("*.safetensors")
    stored.write_bytes(b"damaged")
    assert torch.equal(backbone.of_tiles(tiles), plain)
    assert not torch.equal(backbone.of_tiles(tiles // 2), plain)
    monkeypatch.setattr(backbone, "model", None)
    assert torch.equal(backbone.of_tiles(tiles), plain)


def test_the_solvers_import_without_torch():
    code = "import sys, jigsync_ref.anchored, metsweep.learned; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_backbone_is_disabled_under_its_older_name_too():
    backbone = Backbone(frozen=True, silent=True)
    assert backbone.silent and not backbone(torch.ones(1, 3, 28, 28)).any()
    backbone.silent = False
    assert not backbone.disabled and backbone(torch.ones(1, 3, 28, 28)).any()


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="holds weights for seamfit"):
        JigSync(checkpoint=Seamfit.weights).setup()
    monkeypatch.setenv("METSWEEP_ENCODER", str(tmp_path))
    with pytest.raises(InputError, match="dinov2-small is not in"):
        JigSync().setup()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"metsweep\[learned\]"):
        Seamfit()
