"""seamfit's light network, which keeps DINOv2 for the gauge alone and takes incomplete sets."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep import Puzzle, Solution
from metsweep.arrays import Floats
from metsweep.networks.inputs import Examples, Inputs, to_examples
from metsweep.networks.layers import large_matrices, mlp
from metsweep.networks.looks import RimConfig, RimSeams
from metsweep.networks.pose import NEVER, PoseHead, pose_loss
from metsweep.networks.rims import to_rims
from metsweep.networks.seams import Seams
from metsweep.training.learner import Learner, Preset, Settings
from metsweep.training.stream import Pairs
from metsweep_baselines.seamfit.arrange import CONFIDENCE_FEATURES, KINDS
from metsweep_baselines.seamfit.calibration import calibrate, calibrated
from metsweep_baselines.seamfit.compass import Compass
from metsweep_baselines.seamfit.energy import Evidence
from metsweep_baselines.seamfit.lessons import MIXTURE, as_scanned, repaint
from metsweep_baselines.upright import grid_picture

_LOSS_WEIGHTS = {"glance loss": 0.5, "seam loss": 1, "pose loss": 0.2, "foreign loss": 0.5}


class LightModel(Learner):
    Config = RimConfig
    mixture, incomplete = MIXTURE, True
    presets: ClassVar = {
        "small": Preset(Settings(minutes=60.0, fragments=100, weight_decay=0.03)),
        "gpu": Preset(
            Settings(minutes=12.0, weight_decay=0.05, reuse=4, bfloat16=True, val_batches=24)
        ),
    }
    recent = 400
    repaint = staticmethod(repaint)
    read = staticmethod(to_rims)

    sharpness: Tensor
    energy_weights: Tensor
    gauge_weights: Tensor
    confidence_weights: Tensor
    any_gauge = True

    def __init__(self, config: RimConfig) -> None:
        super().__init__(config)
        width = config.rim_width
        self.rims = RimSeams(config)
        self.pose, self.foreign = PoseHead(width, 0.0), mlp(width, 32, 1)
        self.register_buffer("sharpness", torch.ones(2))
        self.register_buffer("energy_weights", torch.tensor([1.0, 0.5, 0.0, 1.0, 0.0]))
        self.register_buffer("gauge_weights", torch.ones(2))
        self.register_buffer("confidence_weights", torch.zeros(KINDS * CONFIDENCE_FEATURES))

    def orthogonalised(self) -> list[nn.Parameter]:
        return large_matrices(self)

    @staticmethod
    def collate(pairs: Pairs) -> Examples:
        return to_examples([(as_scanned(puzzle), truth) for puzzle, truth in pairs], to_rims)

    def forward(self, inputs: Inputs) -> tuple[Seams, Seams, Tensor]:
        """The seams' logits after each look, and the poses' log-probabilities."""
        assert inputs.complete is not None
        first, second, tokens = self.rims(inputs)
        foreign = 2 * self.foreign(tokens.mean(2))[..., 0].float()
        foreign = foreign.masked_fill(inputs.complete[:, None], NEVER)
        return first, second._replace(foreign=foreign), self.pose(tokens, inputs)

    def losses(self, batch: Examples, progress: float) -> dict[str, Tensor]:
        first, second, poses = self(batch.inputs)
        foreign = (batch.cells < 0).float()
        losses = {
            **first.losses(batch.partners, "glance"),
            **second.losses(batch.partners, "seam"),
            "pose loss": pose_loss(poses, batch.cells, batch.turns),
            "foreign loss": F.binary_cross_entropy_with_logits(second.foreign, foreign),
        }
        parts = [weight * losses[name] for name, weight in _LOSS_WEIGHTS.items()]
        return {"loss": torch.stack(parts).sum(), **losses}

    def evidence(self, inputs: Inputs) -> list[Evidence]:
        return calibrated(self, inputs)

    def calibrate(self, batches: Sequence[Examples]) -> None:
        calibrate(self, batches)

    @cached_property
    def _compass(self) -> Compass:
        return Compass(self.device)

    def look(self, tiles: Tensor, solution: Solution, rows: int, cols: int) -> Floats:
        pitch = tiles.shape[1]
        puzzle = Puzzle(tiles.cpu().numpy(), rows, cols, pitch, rotated=True, complete=False)
        return self.judge(puzzle, solution)

    def judge(self, puzzle: Puzzle, solution: Solution) -> Floats:
        """For each turn, the log-probability that it makes a solution's picture upright."""
        return self._compass.chances(grid_picture(puzzle, solution))
