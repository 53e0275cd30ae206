"""The networks that stand an assembled picture upright."""

import numpy as np
import pytest
import torch
from PIL import Image

from metsweep import Condition, make_puzzle
from metsweep.training.checkpoint import load_checkpoint, read_tensors
from metsweep.training.train import train
from metsweep.turns import invert
from metsweep_baselines.seamfit.compass import Compass, GaugeModel
from metsweep_baselines.upright import UprightModel, grid_picture, training_views


def test_a_training_view_is_upright_after_its_turns():
    shaded = np.broadcast_to(np.arange(256, dtype=np.uint8)[:, None, None], (256, 200, 3)).copy()
    views = training_views(
        [make_puzzle(shaded, Condition(2), seed, pitch=32) for seed in range(20)]
    )
    assert set(views["turns"].tolist()) == {0, 1, 2, 3}
    for pixels, turns in zip(views["pixels"], views["turns"].tolist(), strict=True):
        top, bottom = (half.sum((0, 1)) for half in pixels.rot90(turns).chunk(2))
        assert bottom[0] / bottom[3] > top[0] / top[3] + 0.1


@pytest.fixture(scope="module")
def compass():
    return Compass(torch.device("cpu"))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "turns"), [("quick", range(4)), ("careful", [1, 2])])
def test_it_names_the_turn_that_undoes_a_turned_layout(compass, photo, name, turns):
    model, (puzzle, truth) = getattr(compass, name), make_puzzle(photo, Condition(3), pitch=64)
    for turn in turns:
        chances = model.chances(grid_picture(puzzle, truth.turned(turn, 3, 3)))
        assert chances.argmax() == invert(turn)
        assert np.exp(chances).sum() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(("doubt", "turn"), [(0.001, 0), (0.1, 2)])
def test_the_careful_opinion_counts_only_in_doubt(compass, monkeypatch, doubt, turn):
    quick = np.log([1 - doubt, *[doubt / 3] * 3])
    monkeypatch.setattr(compass.quick, "chances", lambda _: quick)
    monkeypatch.setattr(compass.careful, "chances", lambda _: np.log([0.01, 0.01, 0.97, 0.01]))
    chances = compass.chances(None)
    assert chances.argmax() == turn and np.exp(chances).sum() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"), [("upright", UprightModel), ("seamfit-gauge", GaugeModel)]
)
def test_training_encodes_its_pool_once(photo, tmp_path, monkeypatch, name, kind):
    monkeypatch.setenv("METSWEEP_FEATURES", str(tmp_path / "features"))
    monkeypatch.setattr("metsweep.training.train.draw_curves", lambda *_: None)
    (folder := tmp_path / "pictures").mkdir()
    for stem, part in ("a", photo[::4, ::4]), ("b", photo[:99, :99]):
        Image.fromarray(part).save(folder / f"{stem}.png")
    (folder / "index.csv").write_text("file,split\na.png,train\nb.png,val\n")
    options = {"steps": 2, "fragments": 2, "pool": 1, "val_batches": 1, "validations": 1}
    given = {"sources": [folder], "options": options, "conditions": Condition(2)}
    first = train(name, tmp_path / "first", **given)
    monkeypatch.setattr(kind, "prepare", lambda *_: pytest.fail("encoded again"))
    again = read_tensors(train(name, tmp_path / "again", **given))[0]
    loaded = load_checkpoint(first, kind, solvers=[name]).weights()
    assert all(torch.equal(each.float(), loaded[name].float()) for name, each in again.items())
