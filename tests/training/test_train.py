import json
import pickle
import random
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from metsweep import Condition, InputError
from metsweep.breaks.condition import BreakCondition
from metsweep.protocol import PROTOCOL_VERSION
from metsweep.storage.folders import lock
from metsweep.training import checkpoint
from metsweep.training.checkpoint import load_checkpoint, read_tensors
from metsweep.training.loop import step_seed
from metsweep.training.train import draw_curves, train
from tests.training.toy import BreakToy, Toy

pytestmark = pytest.mark.slow

TOY = "tests.training.toy:Toy"


@pytest.fixture
def run(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr("metsweep.training.train.draw_curves", lambda *_: None)

    def run(name="run", seed=0, init=None, learner=TOY, **options):
        conditions = [Condition((1, 2), 0, 0, 0)]
        arguments = dict(sources=[pictures], conditions=conditions, seed=seed, init=init)  # noqa: C408
        return train(learner, tmp_path / name, options=options, **arguments)

    return run


def same(first, second):
    one, other = read_tensors(first)[0], read_tensors(second)[0]
    return all(torch.equal(one[key], other[key]) for key in one)


def edit_state(checkpoint_path, change):
    state = checkpoint_path.with_name("state.safetensors")
    tensors, record = read_tensors(state)
    change(tensors, record)
    checkpoint.write_tensors(state, tensors, record)


def test_a_run_learns_and_says_how(run, monkeypatch):
    monkeypatch.setattr("metsweep.training.train.draw_curves", draw_curves)
    path = run(steps=40, learning_rate=0.05)
    record = read_tensors(path)[1]
    assert record["history"][-1]["train"]["loss"] < record["history"][0]["train"]["loss"] / 3
    assert [each["step"] for each in record["history"]] == [10, 20, 30, 40]
    assert [(each["split"], each["images"]) for each in record["data"]] == [
        ("train", 6),
        ("val", 2),
    ]
    assert (record["config"], record["protocol_version"]) == ({"hidden": 8}, PROTOCOL_VERSION)
    assert record["seconds"] > 0 and record["hardware"][0].endswith("cores")
    assert json.loads(path.with_name("record.json").read_text())["steps"] == 40
    assert path.with_name("curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", [{}, {"reuse": 4}, {"pool": 5}], ids=str)
def test_a_resumed_run_ends_with_the_same_weights(run, monkeypatch, options):
    whole = run("whole", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Toy, "stop_at", 0.6)
        run("broken", **options)
    assert (
        read_tensors(whole.parent.with_name("broken") / "state.safetensors")[1]["state"]["step"]
        == 6
    )
    assert same(run("broken", **options), whole)


def test_seeds_differ_and_init_carries_weights(run):
    first = run("first", steps=2)
    assert not same(run("second", steps=2, seed=1), first)
    carried = run("third", steps=1, seed=1, init=first, learning_rate=0)
    assert same(carried, first) and read_tensors(carried)[1]["init"]["steps"] == 2
    with pytest.raises(InputError, match="no weights"):
        run("fourth", init=first, hidden=3)


def test_the_last_of_several_inits_wins_and_all_are_recorded(run):
    first, second = run("first", steps=1), run("second", steps=2, seed=1)
    joined = run("joined", steps=1, init=[first, str(second)], learning_rate=0)
    record = read_tensors(joined)[1]
    assert same(joined, second) and "further_inits" not in read_tensors(second)[1]
    assert [each["steps"] for each in (record["init"], *record["further_inits"])] == [1, 2]


def test_the_seed_reaches_every_global_generator_at_every_step(run, monkeypatch):
    drawn, losses = [], Toy.losses

    def noisy(self, batch, progress):
        if self.training:
            drawn.append((torch.rand(1).item(), np.random.rand(), random.random()))
        return losses(self, batch, progress)

    monkeypatch.setattr(Toy, "losses", noisy)
    for number, seed in enumerate([0, 1, 2**31 - 1, 1]):
        run(f"run {number}", seed, steps=2)
    assert len(np.unique(drawn[:6])) == 18 and drawn[6:] == drawn[2:4]


@given(st.integers(0, 2**31 - 1), st.integers(0, 2**31 - 1), st.integers(0, 10**7))
def test_two_seeds_never_share_a_step_and_seed_0_is_as_released(first, second, step):
    one, other = (torch.manual_seed(step_seed(seed, step)).get_state() for seed in (first, second))
    assert torch.equal(one[24:], other[24:]) == (
        first == second
    )  # The header is the seed as given.
    assert step_seed(0, step) == step


def test_a_thousand_seeds_share_no_noise_in_a_million_steps():
    starts = np.sort([step_seed(seed, 0) for seed in range(1000)])
    assert np.diff(starts, append=2**32).min() > 10**6


def test_init_names_what_it_leaves_out(run, caplog):
    first = run("first", steps=1)
    weights, record = read_tensors(first)
    weights["head.weight"] = weights.pop("net.2.weight")
    checkpoint.write_tensors(first, weights, record)
    run("second", steps=1, init=first)
    assert f"Not started from {first}: 1 tensor in net" in caplog.text
    assert f"Not used of {first}: 1 tensor in head" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda held: held.pop("net.0.bias"), "lacks 1 tensor of its model"),
        (lambda held: held.update({"net.0.bias": torch.ones(3)}), "lacks 1 tensor of its model"),
        (lambda held: held.update(gone=torch.ones(3)), "that its model lacks"),
        (lambda held: held.update({"optimiser/gone/step": torch.ones(())}), "fits no trained"),
        (lambda held: held.update({"optimiser/0/exp_avg": torch.ones(3)}), "fits no trained"),
    ],
)
def test_a_tensor_that_a_resume_cannot_restore_is_an_error(run, change, message):
    edit_state(run(steps=1), lambda tensors, _: change(tensors))
    with pytest.raises(InputError, match=message):
        run(steps=1)


def test_a_folder_of_the_first_release_resumes_and_is_named(run, monkeypatch, caplog):
    def as_released(tensors, record):
        del record["state"]["code"]
        for number, name in enumerate(["0.weight", "2.weight", "0.bias", "2.bias"]):
            for kind in "step", "exp_avg", "exp_avg_sq":
                tensors[f"optimiser/{number}/{kind}"] = tensors.pop(f"optimiser/net.{name}/{kind}")

    whole = run("whole", 1, steps=4, fragments=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Toy, "stop_at", 0.5)
        run("old", 1, steps=4, fragments=2)
    edit_state(whole.parent.with_name("old") / whole.name, as_released)
    assert same(run("old", 1, steps=4), whole)  # It keeps its batch size, whatever the preset's is.
    assert "all seeds shared their dropout" in caplog.text


@pytest.mark.parametrize("edited", ["my_learner", "my_helper"])
def test_reuse_and_edited_code_are_named(run, tmp_path, monkeypatch, caplog, edited):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_helper.py").write_text("")
    (tmp_path / "my_learner.py").write_text("import my_helper\nfrom tests.training.toy import Toy")
    for name in "my_learner", "my_helper":
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]

    def changed():
        return read_tensors(run(steps=1, learner="my_learner:Toy"))[1]["changed_code"]

    assert changed() == [] and "reused" not in caplog.text
    assert changed() == [] and "reused" in caplog.text and "other code" not in caplog.text
    with (tmp_path / f"{edited}.py").open("a") as file:
        file.write("\nRATE = 2")
    assert changed() == changed() == [edited] and f"{edited} changed after" in caplog.text


def test_what_has_no_effect_is_named(pictures, tmp_path, caplog):
    other = shutil.copytree(pictures, tmp_path / "other")
    (other / "index.csv").write_text("file,split\n0.png,val\n1.png,train\n")
    given = {"conditions": [Condition("1x2")], "options": {"steps": 1, "pool": 1, "reuse": 2}}
    train(TOY, tmp_path / "run", sources=[pictures, other], **given)
    assert "reuse has no effect" in caplog.text and "Leaving out 1 train picture" in caplog.text


def test_a_learner_takes_the_family_of_its_mixture(pictures, tmp_path):
    given = {"sources": [pictures], "options": {"steps": 1, "val_batches": 1}}
    with pytest.raises(InputError, match="learns grid puzzles"):
        train(TOY, tmp_path / "run", conditions=[BreakCondition()], **given)
    path = train("tests.training.toy:BreakToy", tmp_path / "run", **given)
    assert read_tensors(path)[1]["grids"] == []
    assert load_checkpoint(path, BreakToy, solvers=("BreakToy",)).net[0].weight.isfinite().all()


def test_a_time_budget_ends_the_run(run):
    assert read_tensors(run(minutes=1e-9))[1]["steps"] == 1


def test_other_folders_are_left_alone(run, tmp_path):
    path = run(steps=1)
    before = path.read_bytes()
    with pytest.raises(InputError, match="other settings, seed"):
        run(steps=2, seed=1)
    with (
        lock(path.parent),
        pytest.raises(InputError, match="another command"),
    ):
        run(steps=1)
    assert path.read_bytes() == before
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "curves.png").write_text("mine")
    with pytest.raises(InputError, match="did not write, such as curves"):
        run("mine")


@pytest.mark.parametrize("litter", [".train.lock", "lost+found", "Thumbs.db"])
def test_litter_stops_neither_a_new_run_nor_a_resumed_one(run, tmp_path, litter):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / litter).touch()
    before = run(steps=1).read_bytes()
    half_written = tmp_path / "run" / ".0123456789abcdef.partial"
    half_written.touch()
    assert run(steps=1).read_bytes() == before
    assert not half_written.exists()


@pytest.mark.parametrize("method", ["batch_cache", "shelf"])
def test_a_learner_offers_its_batch_cache_under_either_name(run, monkeypatch, method):
    stored = {}
    cache = SimpleNamespace(
        store=lambda batch, folder: stored.update({folder: batch}), fetch=stored.get
    )
    monkeypatch.setattr(Toy, method, lambda self: cache)
    first = run("first", pool=3)
    assert len(stored) == 3 + 2  # the pool and the validation batches
    monkeypatch.setattr(Toy, "collate", None)  # No batch can be made any more.
    assert same(run("second", pool=3), first)
    assert Toy(Toy.Config()).shelf() is cache


def test_a_run_that_diverges_ships_nothing(run, tmp_path):
    with pytest.raises(InputError, match="lower learning_rate"):
        run(learning_rate=1e30)
    assert not (tmp_path / "run" / "checkpoint.safetensors").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["jigsinc"], "jigsync"),
        (["jigsync", "--preset", "smal"], "small"),
        (["jigsync", "--option", "widht=3"], "width"),
        (["jigsync", "--option", "width=wide"], "like its default"),
        (["jigsync", "--option", "width=50"], "multiple of 24"),
        (["jigsync", "--option", "unary_loss=max"], "soft-min"),
        (["seamfit", "--steps", "-1"], "0 or more"),
        (["seamfit", "--minutes", "0"], "no budget"),
        (["seamfit", "--device", "tpu"], "cpu or cuda"),
        (["seamfit", "--init", "nothing"], "not a file"),
        (["metsweep_baselines.seam:Seam"], "cannot be trained"),
    ],
    ids=str,
)
def test_mistakes_are_named(cli, pictures, tmp_path, arguments, message):
    outcome = cli("train", *arguments, "--source", pictures, "--out", tmp_path / "run")
    assert outcome.code == 1 and message in outcome.err
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_of_format_1_opens():
    model = load_checkpoint(Path(__file__).with_name("format-1.safetensors"), Toy, solvers=("Toy",))
    assert model.net(torch.tensor([0.5, 0.5])).item() == pytest.approx(0.34681, abs=1e-4)


def test_bad_checkpoints_are_refused(run, tmp_path, monkeypatch):
    good, bad = run(steps=1), tmp_path / "bad"
    weights, record = read_tensors(good)

    def refused(message, solver="Toy"):
        with pytest.raises(InputError, match=message):
            load_checkpoint(bad, Toy, solvers=(solver,))

    for content in pickle.dumps({}), good.read_bytes()[:-9], b"":
        bad.write_bytes(content)
        refused("damaged, or no")
    checkpoint.write_tensors(bad, dict(list(weights.items())[1:]), record)
    refused("lacks 1 tensor of")
    checkpoint.write_tensors(bad, weights | {"gone": torch.ones(1)}, record)
    refused("holds 1 tensor that its model lacks, such as gone")
    refused("holds weights for Toy", solver="seamfit")
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 2)
        checkpoint.write_tensors(bad, weights, record)
    refused("upgrade")
