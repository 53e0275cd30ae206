import numpy as np
import pytest
import torch

from jigsync_ref.model import _adjacent
from jigsync_ref.pairs import _balanced, _chains
from jigsync_ref.unary import gauge_losses, over_gauges
from jigsync_ref.vocabulary import ADJACENT, TIERED, to_adjacent
from metsweep import Truth
from metsweep.networks.inputs import Examples, Inputs
from metsweep.networks.seams import Seams
from metsweep.networks.views import partners
from metsweep.turns import SIDES

pytestmark = pytest.mark.slow


@pytest.fixture
def truth():
    rng = np.random.default_rng(0)
    return Truth(rng.permutation(20), rng.integers(4, size=20), 4, 5)


def test_chains_of_true_seams_give_the_true_near_classes(truth):
    logits = 30 * torch.eye(81)[partners(truth.cells, truth.turns, 4, 5)][None]
    chains = _chains(_balanced(Seams(logits[..., :80], logits[..., 80])))[0]
    classes = TIERED.classes(truth.cells, truth.turns, 5)
    shortest, detours = chains.split([24, 8], dim=3)
    assert np.allclose(shortest.mT.flatten(2), classes[..., None] == np.arange(96), atol=0.01)
    # Both detours lead to the neighbour, except that one of them is lost along the border.
    both, direct = detours.unflatten(3, (4, 2)).sum(4), shortest[..., TIERED.position(SIDES)]
    assert torch.equal(both > 0.5, direct > 0.5)
    assert both.sum().item() == pytest.approx(2 * (direct.sum().item() - 14), abs=0.1)


def test_adjacent_supervision_matches_the_adjacent_vocabulary(truth):
    pairs = torch.randn(400, 192, generator=torch.Generator().manual_seed(0)).log_softmax(1)
    classes = torch.tensor(TIERED.classes(truth.cells, truth.turns, 5)).flatten()
    merged, targets = _adjacent(pairs, classes)
    assert np.allclose(merged.exp(), to_adjacent(pairs.exp().numpy()), atol=1e-5)
    assert np.array_equal(targets, ADJACENT.classes(truth.cells, truth.turns, 5).ravel())


def test_the_min_over_gauge_loss_forgives_a_turned_picture(truth):
    turned = truth.turned(2, 4, 5)
    poses = torch.full((1, 20, 4, 20), -9.0)
    poses[0, np.arange(20), turned.turns, turned.cells] = 0
    answers = (torch.tensor(each)[None] for each in (truth.cells, truth.turns))
    batch = Examples(Inputs(None, None, None, 4, 5), *answers, None)
    assert gauge_losses(poses, batch).tolist() == [[9], [0]]


@pytest.mark.parametrize(
    ("kind", "progress", "temperature"),
    [
        ("annealed", 0, 0.5),
        ("annealed", 1 / 3, 0.25),
        ("annealed", 0.7, 0),
        ("soft-min", 0.7, 1),
        ("min", 0, 0),
    ],
)
def test_the_soft_minimum_cools_as_in_the_paper(kind, progress, temperature):
    loss = over_gauges(torch.full((4, 2), 3.0), kind, progress)
    assert loss.item() == pytest.approx(3 - temperature * np.log(4))
