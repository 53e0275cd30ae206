"""A JigSync whose pairwise head reads seams from the fragments' rims."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from torch import Tensor, nn

from jigsync_ref.model import JigSyncConfig, JigSyncModel
from jigsync_ref.pairs import PairHead
from metsweep import Puzzle
from metsweep.networks.inputs import Inputs, to_examples, to_inputs
from metsweep.networks.layers import large_matrices
from metsweep.networks.looks import RimConfig, RimSeams
from metsweep.networks.rims import to_rims
from metsweep.networks.seams import Seams
from metsweep.training.learner import Preset, Settings
from metsweep.training.mixture import MIXTURE

_MORE_OFTEN = {(4, 4): 2, (6, 6): 2, (8, 8): 3, (10, 10): 4, (12, 12): 3}
_JITTER = {0: 0.92, 0.05: 0.04, 0.15: 0.04}


@dataclass(frozen=True)
class RimJigSyncConfig(JigSyncConfig, RimConfig):
    width: int = 96

    def __post_init__(self) -> None:
        JigSyncConfig.__post_init__(self)
        RimConfig.__post_init__(self)


def _both(puzzles: Sequence[Puzzle]) -> Inputs:
    return to_inputs(puzzles)._replace(rims=to_rims(puzzles))


class RimJigSyncModel(JigSyncModel):
    """The unary head still sees each fragment alone. All that crosses fragments is `RimSeams`."""

    Config: ClassVar[type] = RimJigSyncConfig
    presets: ClassVar = {
        "small": Preset(Settings(minutes=120.0, fragments=75, pool=320, pretrained_rate=0.2)),
        "gpu": Preset(
            Settings(minutes=5.0, pretrained_rate=0.2, reuse=3, bfloat16=True, val_batches=16)
        ),
    }
    mixture: ClassVar = {
        replace(condition, jitter=jitter): weight * share * _MORE_OFTEN.get(condition.grid, 1)
        for condition, weight in MIXTURE.items()
        for jitter, share in _JITTER.items()
    }
    successors: ClassVar = {}
    recent = 200
    read = staticmethod(_both)
    collate = staticmethod(partial(to_examples, read=_both))

    def _add_pairs(self, config: Any) -> None:
        self.rims = RimSeams(config)
        self.meaning = nn.Linear(config.width, config.rim_width)
        self.pairwise = PairHead(config.rim_width, detours=True)

    def pretrained(self) -> list[nn.Parameter]:
        """The rims start from seamfit's weights."""
        return [*super().pretrained(), *self.rims.parameters()]

    def orthogonalised(self) -> list[nn.Parameter]:
        return [
            x for each in (self.encoder, self.rims, self.pairwise) for x in large_matrices(each)
        ]

    def _measure(self, inputs: Inputs) -> tuple[Tensor, dict[str, Seams], Tensor]:
        alone = self.encode(inputs).tokens
        first, seams, tokens = self.rims(inputs.rims)
        pairs = self.pairwise(tokens + self.meaning(alone), seams, inputs)
        return alone, {"glance": first, "seam": seams}, pairs
