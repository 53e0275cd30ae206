"""JigSync's network, whose pairwise head reads seams from the fragments' rims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp
from torch import Tensor, nn

from jigsync_ref.model import JigSyncConfig, JigSyncModel
from jigsync_ref.pairs import PairHead
from jigsync_ref.unary import UnaryModel
from metsweep import Puzzle
from metsweep.arrays import Floats
from metsweep.networks.inputs import Examples, Inputs, to_examples, to_inputs
from metsweep.networks.layers import large_matrices
from metsweep.networks.looks import RimConfig, RimSeams
from metsweep.networks.pose import NEVER
from metsweep.networks.rims import to_rims
from metsweep.networks.seams import Seams
from metsweep.training.learner import Preset, Settings
from metsweep.training.mixture import MIXTURE

_MORE_OFTEN = {(4, 4): 2, (6, 6): 2, (8, 8): 3, (10, 10): 4, (12, 12): 3}
_JITTER = {0: 0.92, 0.05: 0.04, 0.15: 0.04}


@dataclass(frozen=True)
class RimJigSyncConfig(JigSyncConfig, RimConfig):
    width: int = 96
    pairs_only: bool = False
    """Leave the unary head as `--init` gives it. Without DINOv2, a step takes a fifth as long."""

    def __post_init__(self) -> None:
        JigSyncConfig.__post_init__(self)
        RimConfig.__post_init__(self)


def _both(puzzles: Sequence[Puzzle]) -> Inputs:
    return to_inputs(puzzles)._replace(rims=to_rims(puzzles))


class RimJigSyncModel(JigSyncModel):
    """The unary head still sees each fragment alone. All that crosses fragments is `RimSeams`."""

    Config: ClassVar[type] = RimJigSyncConfig
    presets: ClassVar = {
        "small": Preset(
            Settings(minutes=60.0, fragments=100, pretrained_rate=0.2, weight_decay=0.03)
        ),
        "gpu": Preset(
            Settings(minutes=5.0, pretrained_rate=0.2, reuse=3, bfloat16=True, val_batches=16)
        ),
    }
    mixture: ClassVar = {
        replace(condition, jitter=jitter): (  # type: ignore[call-arg]
            weight * share * _MORE_OFTEN.get(condition.grid, 1)
        )
        for condition, weight in MIXTURE.items()
        for jitter, share in _JITTER.items()
    }
    successors: ClassVar = {}
    recent = 200
    collate = staticmethod(partial(to_examples, read=_both))

    def _add_pairs(self, config: Any) -> None:
        self.rims = RimSeams(config)
        self.pairwise = PairHead(config.rim_width, detours=True)

    def pretrained(self) -> list[nn.Parameter]:
        """The rims start from seamfit's weights."""
        return [*super().pretrained(), *self.rims.parameters()]

    def orthogonalised(self) -> list[nn.Parameter]:
        return [
            x for each in (self.encoder, self.rims, self.pairwise) for x in large_matrices(each)
        ]

    def forward(self, inputs: Inputs) -> tuple[Tensor, Seams, Tensor]:
        looks, pairs = self._read_rims(inputs.rims)
        return self.encode(inputs).tokens, looks["seam"], pairs

    def _read_rims(self, rims: Inputs | None) -> tuple[dict[str, Seams], Tensor]:
        first, seams, tokens = self.rims(rims)
        return {"glance": first, "seam": seams}, self.pairwise(tokens, seams, rims)

    def measure(self, puzzle: Puzzle) -> tuple[Floats, Floats]:
        """An upright puzzle needs no anchor, and so is spared the unary head and DINOv2."""
        pairs = self._read_rims(to_rims([puzzle]).to(self.device))[1]
        turns = np.tile(np.where(np.arange(4), NEVER, 0), (len(puzzle), 1))
        if puzzle.rotated:
            turns = logsumexp(self.poses(puzzle), axis=2)
        return np.asarray(pairs[0].exp().cpu()), turns

    def prepare(self, batch: Examples) -> Examples:
        if self.config.pairs_only:
            return batch.to(self.device)._replace(extra=self._classes(batch))
        return super().prepare(batch)

    def losses(self, batch: Examples, progress: float) -> dict[str, Tensor]:
        unary = {} if self.config.pairs_only else UnaryModel.losses(self, batch, progress)
        return self._with_pair_losses(unary, *self._read_rims(batch.inputs.rims), batch, progress)
