"""The pairwise head (section 5.1): the relative position and turn of each pair of fragments."""

import torch
from torch import Tensor, nn

from jigsync_ref.vocabulary import NEAR, TIERED
from metsweep.networks.inputs import Inputs
from metsweep.networks.layers import mlp
from metsweep.networks.pose import NEVER
from metsweep.networks.seams import Seams
from metsweep.networks.views import view_of
from metsweep.turns import SIDES, compose

_GROUPS, _HIDDEN = 16, 128
_DETOURS = 8


class PairHead(nn.Module):
    """Predicts the class of each ordered pair (i, j): j's position and its relative turn ρ.

    It compares view 0 of i with view ρ of j, which face the same way if ρ is right. It reads
    their tokens, and how well chains of seams lead from one to the other. With `detours`,
    these include the chains that reach a neighbour by way of two other fragments.
    """

    def __init__(self, width: int, *, detours: bool = False) -> None:
        super().__init__()
        self.walks = len(NEAR) + _DETOURS * detours
        self.first, self.second = nn.Linear(width, _HIDDEN), nn.Linear(width, _HIDDEN)
        self.likeness = nn.Linear(width, 2 * _HIDDEN)
        self.evidence = nn.Linear(_GROUPS + 2 * self.walks, _HIDDEN)
        self.judge = nn.Sequential(nn.GELU(), mlp(_HIDDEN, _HIDDEN, len(TIERED.offsets)))
        self.trust = nn.Parameter(torch.full((len(NEAR),), 0.7))

    def forward(self, tokens: Tensor, seams: Seams, inputs: Inputs) -> Tensor:
        """(B, N, N, 192) log-probabilities."""
        with torch.no_grad(), torch.autocast(tokens.device.type, enabled=False):
            chains = _chains(_balanced(seams))[..., : self.walks]
            logs = (chains * tokens.shape[1] * 4 + 1e-3).log()
        query, key = self.likeness(tokens).unflatten(3, (2, _GROUPS, -1)).unbind(3)
        likeness = torch.einsum("bigd,bjrgd->bijrg", query[:, :, 0], key) / 3
        hidden = self.evidence(torch.cat([likeness, logs / 3, 3 * chains], dim=4))
        hidden = hidden + self.first(tokens[:, :, :1, None]) + self.second(tokens)[:, None]
        bearings = len(TIERED.offsets) - len(NEAR)
        direct = nn.functional.pad(self.trust * logs[..., : len(NEAR)], (0, bearings))
        logits = self.judge(hidden).float() + direct
        turned = torch.arange(4, device=tokens.device)[:, None] > 0
        logits = logits.masked_fill(inputs.upright[:, None, None, None, None] & turned, NEVER)
        result: Tensor = logits.mT.flatten(3).log_softmax(3)
        return result


def _balanced(seams: Seams) -> Tensor:
    """(B, S, S) probabilities of seams, scaled so that each side has one partner or the border."""
    price = torch.zeros_like(seams.border)
    for _ in range(8):
        offers = torch.cat([seams.pairs - price[:, None], seams.border[..., None]], dim=2)
        price = (price + offers.logsumexp(2)) / 2
    return (seams.pairs - price[:, None] - price[..., None]).exp().clamp(max=1)


def _chains(seams: Tensor) -> Tensor:
    """(B, N, N, ρ, 32): the probability that a walk over seams from i ends in j, turned by ρ.

    The first walks are the shortest to each of the 24 exact offsets. The others are the two
    detours to each neighbour.
    """
    by_view = seams.unflatten(2, (-1, 4)).unflatten(1, (-1, 4))
    steps = []
    for direction in range(4):
        # Rolling by s puts view v - s at v, and `view_of(v, d)` is v - d.
        shifts = [-int(view_of(0, side)) for side in (direction, compose(direction, 2))]
        steps.append(by_view.roll(shifts, dims=(2, 4)).flatten(3).flatten(1, 2))
    reach = {tuple(side): step[:, ::4] for side, step in zip(SIDES.tolist(), steps, strict=True)}
    for offset in sorted(NEAR, key=lambda each: abs(each).sum())[4:]:
        last = [d for d in range(4) if offset @ SIDES[d] > 0]
        walks = [reach[tuple(offset - SIDES[d])] @ steps[d] for d in last]
        reach[tuple(offset)] = (walks[0] + walks[-1]) / 2
    detours = [
        reach[tuple(SIDES[aside])] @ steps[direction] @ steps[int(compose(aside, 2))]
        for direction in range(4)
        for aside in compose(direction, [1, 3])
    ]
    ends = torch.stack([*(reach[tuple(each)] for each in NEAR), *detours], dim=3)
    return torch.unflatten(ends, 2, (-1, 4))
