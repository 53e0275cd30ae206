"""The light network: what it reads, what it learns from, and that delivery cannot matter."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from metsweep import Condition, make_puzzle
from metsweep.networks.looks import RimConfig
from metsweep.networks.rims import to_rims, unfade
from metsweep.networks.seams import Seams
from metsweep.protocol.streams import Stream
from metsweep_baselines.seamfit.lessons import as_scanned, repaint
from metsweep_baselines.seamfit.light import LightModel


@pytest.mark.parametrize("photometry", [0, 0.1, 0.3])
def test_the_fade_of_a_plain_picture_is_measured_and_undone(photometry):
    puzzle, _ = make_puzzle(np.full((256, 256, 3), 120, np.uint8), Condition(2, 8, 0.1, photometry))
    restored, fade = unfade(puzzle)
    assert fade == pytest.approx(photometry, abs=0.03)
    assert (restored.fragments[..., 3] == puzzle.fragments[..., 3]).all()
    for fragment in restored.fragments:
        body, middle = fragment[fragment[..., 3] == 255], fragment[150:170, 150:170]
        assert body[:, 1].mean() == pytest.approx(middle[..., 1].mean(), abs=2)


def test_order_and_turns_of_delivery_change_nothing(photo):
    torch.manual_seed(0)
    model = LightModel(RimConfig(rim_width=24, pair_width=16)).eval()
    puzzle, _ = make_puzzle(photo, Condition(2, 16))
    order, turns = np.array([2, 0, 3, 1]), np.array([1, 0, 3, 2])
    fragments = np.stack(list(map(np.rot90, puzzle.fragments[order], turns)))
    with torch.no_grad():
        first, second = (
            model(to_rims([p]))[1] for p in (puzzle, replace(puzzle, fragments=fragments))
        )
    side = (4 * order[:, None] + (np.arange(4) + turns[:, None]) % 4).ravel()
    torch.testing.assert_close(second.pairs[0], first.pairs[0][side][:, side], atol=0.05, rtol=0)
    torch.testing.assert_close(second.border[0], first.border[0][side], atol=0.05, rtol=0)


def test_two_foreign_sides_may_meet_but_a_foreign_and_an_own_one_may_not():
    partners, zeros = torch.tensor([[3, -1, -1]]), torch.zeros(1, 3)

    def loss(a, b):
        pairs = torch.zeros(1, 3, 3)
        pairs[0, a, b] = pairs[0, b, a] = 9
        return Seams(pairs, zeros, zeros).loss(partners).item()

    assert loss(1, 2) == pytest.approx((np.log(5) + 2 * np.log(3 / 2)) / 3)
    assert loss(0, 1) > 5


def test_only_plain_squares_are_changed_as_by_a_scanner(photo):
    worn, _ = make_puzzle(photo, Condition(2))
    assert as_scanned(worn) is worn
    squares = [make_puzzle(photo, Condition(2, 0, 0, 0), seed)[0] for seed in range(6)]
    pairs = [(each.fragments, as_scanned(each).fragments) for each in squares]
    assert all((old[..., 3] == new[..., 3]).all() for old, new in pairs)
    assert 0 < max(np.abs(old - new.astype(int)).mean() for old, new in pairs) < 3


def test_a_few_pictures_become_pages_or_are_stretched():
    black = np.zeros((16, 16, 3), np.uint8)
    made = [repaint(black, Stream(number)) for number in range(200)]
    pages = [each for each in made if each.any()]
    assert 0 < len(pages) < 15 and all(each.min() < 128 < each.mean() for each in pages)
    assert 0 < sum(each.shape[0] != each.shape[1] for each in made) < 25
