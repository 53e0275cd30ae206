"""The shipped recipes, at their narrowest."""

import numpy as np
import pytest
import torch

from jigsync_ref.content_only import ContentOnly
from jigsync_ref.solver import JigSync
from metsweep import BreakCondition, Condition, InputError, make_puzzle, score
from metsweep.grid.metrics import check_solution
from metsweep.training.checkpoint import read_tensors, write_tensors
from metsweep.training.train import train
from metsweep_baselines.crackfit import Crackfit
from metsweep_baselines.seamfit import Seamfit
from metsweep_baselines.seamfit.light import LightModel
from metsweep_baselines.seamfit.model import SeamfitConfig, SeamfitModel

pytestmark = pytest.mark.slow

NARROW = {"width": 24, "steps": 2, "fragments": 4, "val_batches": 1, "validations": 1}


@pytest.fixture(autouse=True)
def _no_curves(monkeypatch):
    monkeypatch.setattr("metsweep.training.train.draw_curves", lambda *_: None)


@pytest.mark.parametrize(
    ("solver", "preset", "options"),
    [
        (Seamfit, "small", {"pool": 1}),
        (JigSync, "frozen", {"adjacent_only": True, "unary_loss": "annealed"}),
        (ContentOnly, "full", {"unary_loss": "min"}),
    ],
)
def test_a_trained_checkpoint_solves(pictures, photo, tmp_path, solver, preset, options):
    path = train(
        solver.accepts[0],
        tmp_path,
        sources=[pictures],
        preset=preset,
        options=NARROW | options,
        conditions=[Condition(2)],
    )
    weights = read_tensors(path)[0]
    assert all(each.isfinite().all() for each in weights.values())
    trained, puzzle = solver(checkpoint=path), make_puzzle(photo, Condition(2))[0]
    check_solution(trained.solve(puzzle), 2, 2)
    backbone = trained.model_for(puzzle).backbone
    pretrained = type(backbone)(frozen=True).state_dict()
    moved = [
        not torch.equal(each, pretrained[key])
        for key, each in backbone.state_dict().items()
        if each.ndim == 1
    ]
    assert any(moved) == any(key.startswith("backbone") for key in weights) == (preset == "full")


def test_features_enter_a_pixels_only_model_without_a_jolt(pictures, photo, tmp_path, monkeypatch):
    monkeypatch.setenv("METSWEEP_FEATURES", str(tmp_path / "features"))
    options, conditions = NARROW | {"pool": 1}, [Condition(2)]
    path = train(
        "content-only",
        tmp_path / "run",
        sources=[pictures],
        preset="pixels",
        options=options,
        conditions=conditions,
    )
    assert not (tmp_path / "features").exists()
    puzzle = make_puzzle(photo, Condition(2))[0]
    model = ContentOnly(checkpoint=path).model_for(puzzle)
    without = model.poses(puzzle)
    model.backbone.disabled = False
    assert (model.poses(puzzle) == without).all()


def test_training_on_pixels_leaves_the_gauge_as_it_began(pictures, tmp_path):
    path = train(
        "seamfit",
        tmp_path,
        sources=[pictures],
        preset="pixels",
        options=NARROW,
        conditions=[Condition(2)],
    )
    weights, record = read_tensors(path)
    torch.manual_seed(record["seed"])
    for name, first in SeamfitModel(SeamfitConfig(**record["config"])).gauge.named_parameters():
        last = weights[f"gauge.{name}"]
        assert torch.equal(last, first.to(last.dtype)), name


def test_a_run_from_before_the_probe_resumes_and_its_checkpoint_opens(pictures, photo, tmp_path):
    def run(**more):
        given = {"sources": [pictures], "preset": "pixels", "conditions": [Condition(2)]}
        return train("content-only", tmp_path, options=NARROW | more, **given)

    weights = read_tensors(run(probe=False))[0]
    tensors, record = read_tensors(tmp_path / "state.safetensors")
    del record["plan"]["config"]["probe"]
    write_tensors(tmp_path / "state.safetensors", tensors, record)
    for _ in range(2):
        again, record = read_tensors(path := run())
        assert "probe" not in record["config"] and again.keys() == weights.keys()
    model = ContentOnly(checkpoint=path).model_for(make_puzzle(photo, Condition(2))[0])
    assert model.unary.probe is None


@pytest.mark.parametrize("bfloat16", [False, True])
def test_crackfit_trains_calibrates_and_solves(pictures, photo, tmp_path, bfloat16):
    options = NARROW | {"embedding": 6, "pair_width": 8, "pairs_from": 0.0, "bfloat16": bfloat16}
    path = train(
        "crackfit", tmp_path, sources=[pictures], options=options, conditions=[BreakCondition(3)]
    )
    assert all(each.isfinite().all() for each in read_tensors(path)[0].values())
    puzzle, truth = make_puzzle(photo, BreakCondition(3))
    assert 0 <= score(Crackfit(path, upright=False).solve(puzzle), truth).f1 <= 100


def test_the_light_network_takes_incomplete_sets_and_starts_a_jigsync(
    pictures, photo, tmp_path, monkeypatch
):
    condition = Condition(2, missing=0.25, foreign=0.5)
    monkeypatch.setattr(LightModel, "judge", lambda *_: np.log([0.7, 0.1, 0.1, 0.1]))
    options = NARROW | {"fragments": 5, "val_batches": 2, "rim_width": 24, "pair_width": 16}
    del options["width"]
    given = {"sources": [pictures], "options": options, "conditions": condition}
    with pytest.raises(InputError, match="only from complete sets"):
        train("seamfit", tmp_path / "refused", **given)
    solver = Seamfit(checkpoint=train("seamfit-light", tmp_path / "light", **given))
    assert solver.incomplete
    solution = solver.solve(make_puzzle(photo, condition, other=photo[::-1])[0])
    check_solution(solution, 2, 2, 5)
    assert ((solution.confidence > 0) & (solution.confidence < 1)).all()

    # The trainers' first names go on from a newer checkpoint as the network that it holds.
    given |= {"conditions": Condition(2), "init": solver.checkpoint}
    assert Seamfit(checkpoint=train("seamfit", tmp_path / "more", **given)).incomplete
    options |= {"width": 24, "pool": 0, "pretrained_rate": 0.0}
    path = train("jigsync", tmp_path / "jigsync", **given)
    (weights, record), start = read_tensors(path), read_tensors(solver.checkpoint)[0]
    rims = [name for name in start if name.startswith("rims.")]
    assert record["solver"] == "jigsync-rims"
    assert rims and all(torch.equal(weights[name], start[name]) for name in rims)
    puzzle = make_puzzle(photo, Condition(2))[0]
    whole, part = (kind(checkpoint=path).model_for(puzzle) for kind in (JigSync, ContentOnly))
    turns = np.logaddexp.reduce(part.poses(puzzle), axis=2)
    assert np.allclose(whole.measure(puzzle)[1], turns, atol=1e-5)

    options["pairs_only"] = True
    after = read_tensors(train("jigsync", tmp_path / "pairs", **given | {"init": path}))[0]
    changed = {name.split(".")[0] for name in after if not torch.equal(after[name], weights[name])}
    assert changed == {"pairwise"}
