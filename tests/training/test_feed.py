"""What training asks of a GPU and of a container. Stand-ins play both."""

from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from torch.utils._pytree import tree_leaves

from metsweep import Condition, InputError
from metsweep.sources import open_source
from metsweep.training import Settings
from metsweep.training.feed import BatchLoader
from metsweep.training.loop import mixed_precision
from metsweep.training.train import train
from tests.training.toy import Toy

pytestmark = pytest.mark.slow


def loader(model, workers=0, **settings):
    settings = Settings(steps=1, fragments=2, val_batches=3, **settings)
    return BatchLoader(model, settings, {Condition("1x2", 0, 0, 0): 1}, workers)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_precision_is_the_one_asked_for(monkeypatch, bfloat16):
    monkeypatch.setattr(torch, "autocast", lambda device, dtype, enabled: enabled)
    assert mixed_precision(torch.device("cuda"), Settings(1, bfloat16=bfloat16)) == bfloat16


def test_bfloat16_is_refused_on_a_card_that_only_emulates_it(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: including_emulation
    )
    with pytest.raises(InputError, match="has no bfloat16"):
        train("tests.training.toy:Toy", tmp_path, device="cuda", options={"bfloat16": True})


@pytest.mark.parametrize("gigabytes", [8, 80])
@pytest.mark.parametrize("settings", [{"reuse": 2}, {"pool": 8}], ids=str)
def test_batches_pile_up_only_on_a_roomy_device(pictures, monkeypatch, settings, gigabytes):
    class OnCard(torch.Tensor):
        """A tensor that says it is on a GPU, and is counted for as long as it lives."""

        device, alive = torch.device("cuda"), 0

        def cpu(self):
            return self.as_subclass(torch.Tensor).clone()

        def __del__(self):
            OnCard.alive -= 1

    def to_card(tensor, device=OnCard.device):
        assert device == OnCard.device
        OnCard.alive += 1
        return tensor.clone().as_subclass(OnCard)

    monkeypatch.setattr(torch.Tensor, "to", to_card)
    card = SimpleNamespace(total_memory=gigabytes * 1e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    model = Toy(Toy.Config())
    model.prepare = lambda batch: batch._replace(
        cells=to_card(batch.cells), turns=None, rotated=None, fragments=None
    )
    model.batch_cache = lambda: SimpleNamespace(store=lambda *_: None, fetch=lambda _: None)
    each, sources = loader(model, **settings), [open_source(pictures, split="train")]
    val = each.val(sources)
    for batch in islice(each.train(sources, 0, 0), 16):
        assert type(batch.cells) is OnCard and (OnCard.alive <= 3) == (gigabytes == 8)
    assert [type(batch.cells) for batch in val] == [OnCard] * 3 and len(val[1:]) == 2


def test_workers_put_no_batch_in_shared_memory_and_leave_no_file(pictures, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    sources = [open_source(pictures, split="val")]
    here, there = (loader(Toy(Toy.Config()), workers).val(sources) for workers in (0, 1))
    torch.testing.assert_close(list(here), list(there))
    assert type(there[0]) is type(here[0])
    assert not any(each.is_shared() for each in tree_leaves(list(there)) if torch.is_tensor(each))
    assert not [each for each in tmp_path.rglob("*") if each.is_file()]
