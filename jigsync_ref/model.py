"""JigSync's first network, in which the unary and pairwise heads share one encoder."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from jigsync_ref.pairs import PairHead as PairHead
from jigsync_ref.solver import RIMS
from jigsync_ref.unary import UnaryConfig, UnaryModel
from jigsync_ref.vocabulary import TIERED
from metsweep import Puzzle
from metsweep.arrays import Floats
from metsweep.networks.encoder import Context
from metsweep.networks.inputs import Examples, Inputs, to_inputs
from metsweep.networks.seams import SeamHead, Seams
from metsweep.turns import SIDES

_TOUCHING = (4 * TIERED.position(SIDES)[:, None] + np.arange(4)).ravel().tolist()


@dataclass(frozen=True)
class JigSyncConfig(UnaryConfig):
    layers: int = 2
    warm_start: float = 0.1
    """The fraction of training over which the weight of the pairwise loss rises from 0 to 1."""
    adjacent_only: bool = False
    """Supervise 17 classes: which side and turn if the pair touches, and one class if not."""


class JigSyncModel(UnaryModel):
    """The unary model, with attention across fragments and a head for each pair of them."""

    Config: ClassVar[type] = JigSyncConfig
    successors: ClassVar = {RIMS: RIMS, "seamfit-light": RIMS}

    def __init__(self, config: JigSyncConfig) -> None:
        super().__init__(config)
        self._add_pairs(config)

    def _add_pairs(self, config: Any) -> None:
        self.context = Context(config.width, config.layers)
        self.seams = SeamHead(config.width)
        self.pairwise = PairHead(config.width)

    def forward(self, inputs: Inputs) -> tuple[Tensor, Seams, Tensor]:
        """Each fragment's own tokens, the seams, and the log-probabilities of each pair's class."""
        alone = self.encode(inputs)
        together = self.context(alone, inputs)
        seams = self.seams(together, inputs)
        return alone.tokens, seams, self.pairwise(together.tokens, seams, inputs)

    def measure(self, puzzle: Puzzle) -> tuple[Floats, Floats]:
        """What `decode` takes: probabilities (N, N, 192), and turn log-probabilities (N, 4)."""
        inputs = self.with_features(to_inputs([puzzle]).to(self.device))
        tokens, _, pairs = self(inputs)
        turns = self.unary(tokens, inputs).logsumexp(3)
        return np.asarray(pairs[0].exp().cpu()), np.asarray(turns[0].cpu())

    def prepare(self, batch: Examples) -> Examples:
        return super().prepare(batch)._replace(extra=self._classes(batch))

    def _classes(self, batch: Examples) -> Tensor:
        classes = TIERED.classes(batch.cells.numpy(), batch.turns.numpy(), batch.inputs.cols)
        return torch.from_numpy(classes).to(self.device)

    def losses(self, batch: Examples, progress: float) -> dict[str, Tensor]:
        batch = batch._replace(inputs=self.with_features(batch.inputs))
        tokens, seams, pairs = self(batch.inputs)
        unary = self.unary_losses(tokens, batch, progress)
        return self._with_pair_losses(unary, {"seam": seams}, pairs, batch, progress)

    def _with_pair_losses(
        self,
        unary: dict[str, Tensor],
        looks: dict[str, Seams],
        pairs: Tensor,
        batch: Examples,
        progress: float,
    ) -> dict[str, Tensor]:
        """`looks` are the seams after each look at them, all of which are trained."""
        assert batch.extra is not None
        pairs, classes = pairs.flatten(0, 2), batch.extra.flatten()
        if self.config.adjacent_only:
            pairs, classes = _adjacent(pairs, classes)
        losses = dict(unary)
        for name, seams in looks.items():
            losses |= seams.losses(batch.partners, name)
        seam_loss = torch.stack([losses[f"{name} loss"] for name in looks]).mean()
        losses["pair loss"] = F.nll_loss(pairs, classes, ignore_index=-1)
        losses["pair accuracy"] = (pairs.argmax(1) == classes).sum() / (classes >= 0).sum()
        ramp = 1 if progress >= self.config.warm_start else progress / self.config.warm_start
        losses["loss"] = 0.3 * unary.get("loss", 0) + seam_loss + ramp * losses["pair loss"]
        return losses


def _adjacent(pairs: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probabilities and targets over the 17 classes of `ADJACENT`."""
    touching = torch.tensor(_TOUCHING, device=pairs.device)
    apart = pairs.index_fill(1, touching, -torch.inf).logsumexp(1, keepdim=True)
    equal = classes[:, None] == touching
    targets = torch.where(equal.any(1), equal.long().argmax(1), len(touching))
    return torch.cat([pairs[:, touching], apart], dim=1), targets.masked_fill(classes < 0, -1)
