"""seamfit's network.

It gives likelihoods for seams and borders, a prior on each fragment's cell and turn, and the gauge:
which way up the assembled picture is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep import Puzzle, Solution
from metsweep.arrays import Floats
from metsweep.networks.backbone import WHOLE, WIDTH
from metsweep.networks.encoder import Context
from metsweep.networks.inputs import Examples, Inputs, inpaint, premultiply, to_inputs
from metsweep.networks.layers import SequenceBlock, mlp
from metsweep.networks.model import EncoderConfig, EncoderModel
from metsweep.networks.pose import PoseHead, pose_losses
from metsweep.networks.seams import CURVES, SeamHead, Seams
from metsweep.networks.views import all_views
from metsweep.protocol.assemble import assemble
from metsweep.turns import invert
from metsweep_baselines.seamfit.arrange import CONFIDENCE_FEATURES
from metsweep_baselines.seamfit.calibration import calibrate, calibrated
from metsweep_baselines.seamfit.energy import Evidence

_FRAGMENTS_FOR_A_PICTURE = 32
"""The gauge is trained on one assembled picture for every so many fragments of a batch."""
_SURE = 0.95
"""If one turn is more probable than this, the picture's mirror image is not judged as well."""
_LOSS_WEIGHTS = {"first look loss": 0.5, "seam loss": 1, "pose loss": 0.3, "gauge loss": 0.1}
CANDIDATES = 8
"""How many of each side's likeliest partners get a second look."""
_SEAM_WIDTH = 112
PICTURE_SIZE = 224


@dataclass(frozen=True)
class SeamfitConfig(EncoderConfig):
    layers: int = 2


class SeamfitModel(EncoderModel):
    Config: ClassVar[type] = SeamfitConfig
    successors: ClassVar = {"seamfit-light": "seamfit-light"}
    read = staticmethod(to_inputs)
    sharpness: Tensor
    """Inverse temperatures of the seams and the poses. `calibrate` sets these four buffers."""
    energy_weights: Tensor
    gauge_weights: Tensor
    confidence_weights: Tensor
    any_gauge = False
    """Whether `confidence_weights` leave the gauge out: see `Arrangement.confidence`."""

    def __init__(self, config: SeamfitConfig) -> None:
        super().__init__(config)
        self.context = Context(config.width, config.layers)
        self.seams = SeamHead(config.width)
        self.second_look = SecondLook(config.width)
        self.pose = PoseHead(config.width, config.dropout, probe=config.probe)
        self.gauge = GaugeHead()
        self.register_buffer("sharpness", torch.ones(2))
        self.register_buffer("energy_weights", torch.tensor([1.0, 0.5]))
        self.register_buffer("gauge_weights", torch.ones(2))
        self.register_buffer("confidence_weights", torch.zeros(CONFIDENCE_FEATURES))

    def forward(self, inputs: Inputs) -> tuple[Seams, Seams, Tensor]:
        """The seams' logits before and after `SecondLook`, and the poses' log-probabilities."""
        inputs = self.with_features(inputs)
        encoded = self.context(self.encode(inputs), inputs)
        first = self.seams(encoded, inputs)
        sides = encoded.sides.flatten(1, 2)
        second = self.second_look(first, sides, *self.seams.curves(sides, inputs)[:2])
        return first, second, self.pose(encoded.tokens, inputs)

    def evidence(self, inputs: Inputs) -> list[Evidence]:
        """The calibrated measurements of each puzzle."""
        return calibrated(self, inputs)

    def judge(self, puzzle: Puzzle, solution: Solution) -> Floats:
        """`upright` for a solution's picture."""
        return self.upright(whole_picture(puzzle, solution, self.device))

    def look(self, tiles: Tensor, solution: Solution, rows: int, cols: int) -> Floats:
        """`upright` for a picture that is assembled from tiles."""
        cells, turns = torch.tensor(np.stack([solution.cells, solution.turns]), device=self.device)
        return self.upright(assembled(tiles[None], cells[None], turns[None], rows, cols))

    def upright(self, picture: Tensor) -> Floats:
        """For each turn, the log-probability that it makes a (1, 3, H, H) picture upright."""
        [plain] = self.gauge(self.backbone(picture))
        if plain.max().exp() > _SURE:
            return np.asarray(plain.cpu())
        [mirror] = self.gauge(self.backbone(picture.flip(3)))
        # A mirror keeps up and down, and makes every turn its inverse.
        return np.asarray(((plain + mirror[invert(range(4)).tolist()]) / 2).log_softmax(0).cpu())

    def calibrate(self, batches: Sequence[Examples]) -> None:
        calibrate(self, batches)

    def prepare(self, batch: Examples) -> Examples:
        batch = super().prepare(batch)
        if self.backbone.disabled or not self.backbone.frozen:
            return batch
        return batch._replace(extra=self._true_pictures(batch))

    def losses(self, batch: Examples, progress: float) -> dict[str, Tensor]:
        first, second, poses = self(batch.inputs)
        losses = {
            **first.losses(batch.partners, "first look"),
            **second.losses(batch.partners, "seam"),
            **pose_losses(poses, batch.cells, batch.turns),
            # With no features the gauge's gradient is rounding error, which Adam would follow.
            **({} if self.backbone.disabled else self._gauge_losses(batch)),
        }
        parts = [weight * losses[name] for name, weight in _LOSS_WEIGHTS.items() if name in losses]
        return {"loss": torch.stack(parts).sum(), **losses}

    def _gauge_losses(self, batch: Examples) -> dict[str, Tensor]:
        gauge = self.gauge(self._true_pictures(batch) if batch.extra is None else batch.extra)
        right = gauge[:, 0] > gauge[:, 1:].amax(1)
        return {"gauge loss": -gauge[:, 0].mean(), "gauge accuracy": right.float().mean()}

    def _true_pictures(self, batch: Examples) -> Tensor:
        count = -(-batch.cells.numel() // _FRAGMENTS_FOR_A_PICTURE)
        parts = batch.inputs.tiles[:count], batch.cells[:count], batch.turns[:count]
        return self.backbone.of_pictures(assembled(*parts, batch.inputs.rows, batch.inputs.cols))


class SecondLook(nn.Module):
    """Corrects the logits of each side's likeliest partners, by reading the two sides together.

    It can follow a line that crosses the gap at a slant, which the first comparison of place with
    place cannot, but it is too costly to run on every pair.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 2 * _SEAM_WIDTH)
        self.join = nn.Linear(_SEAM_WIDTH + 4 * CURVES, _SEAM_WIDTH)
        self.along = nn.Sequential(
            SequenceBlock(_SEAM_WIDTH),
            SequenceBlock(_SEAM_WIDTH),
            SequenceBlock(_SEAM_WIDTH),
            nn.LayerNorm(_SEAM_WIDTH),
        )
        self.judge = mlp(_SEAM_WIDTH + 2, _SEAM_WIDTH // 2, 1)

    def forward(self, seams: Seams, sides: Tensor, curves: Tensor, mirrored: Tensor) -> Seams:
        batch, count, length = sides.shape[:3]
        logits, partner = seams.pairs.detach().topk(min(CANDIDATES, count), dim=2)
        flat = (
            partner + count * torch.arange(batch, device=partner.device)[:, None, None]
        ).flatten()

        def of_partners(each: Tensor) -> Tensor:
            return torch.unflatten(each.flatten(0, 1).index_select(0, flat), 0, partner.shape)

        near, far = self.project(sides).chunk(2, dim=3)
        near, far = near[:, :, None], of_partners(far.flip(2))
        gap = torch.asinh((curves[:, :, None] - of_partners(mirrored)) / 2)
        gap = gap.reshape(*partner.shape, length, -1).to(near.dtype)
        joined = near + far + self.join(torch.cat([near * far, gap, gap.abs()], dim=4))
        total = seams.joined().detach().logsumexp(2, keepdim=True)
        standing = torch.stack([logits - total, logits - of_partners(total[..., 0])], dim=3)
        summary = torch.cat([self.along(joined).mean(3), standing.clamp(min=-12) / 4], dim=3)
        change = 2 * self.judge(summary)[..., 0].float()

        blank = torch.zeros_like(seams.pairs)
        changes, looks = blank.scatter(2, partner, change), blank.scatter(2, partner, 1.0)
        mean = (changes + changes.mT) / (looks + looks.mT).clamp(min=1)
        return seams._replace(pairs=seams.pairs + mean)


def assembled(tiles: Tensor, cells: Tensor, turns: Tensor, rows: int, cols: int) -> Tensor:
    """(B, 3, PICTURE_SIZE, PICTURE_SIZE) pictures from (B, N, H, H, 4) tiles, squeezed square."""
    views = all_views(premultiply(tiles.flatten(0, 1)))
    upright = views[torch.arange(len(views), device=views.device), turns.flatten()]
    order = cells.argsort(dim=1)[..., None, None, None]
    placed = upright.unflatten(0, cells.shape).take_along_dim(order, dim=1)
    mosaic = placed.unflatten(1, (rows, cols)).permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
    return _filled(mosaic)


def whole_picture(puzzle: Puzzle, solution: Solution, device: torch.device) -> Tensor:
    """One puzzle as `assembled` gives it, but with the parts of fragments outside their cells."""
    margin = (puzzle.fragments.shape[1] - puzzle.pitch) // 2
    inside = assemble(puzzle, solution)[margin:, margin:]
    inside = inside[: puzzle.rows * puzzle.pitch, : puzzle.cols * puzzle.pitch]
    return _filled(premultiply(torch.from_numpy(inside[None]).to(device)))


def _filled(pictures: Tensor) -> Tensor:
    return inpaint(
        F.interpolate(pictures, (PICTURE_SIZE, PICTURE_SIZE), mode="bilinear", antialias=True)
    )


class GaugeHead(nn.Module):
    """From the pretrained features of a picture's four views, the turn that makes it upright."""

    def __init__(self) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.4)
        self.linear = nn.Linear(WHOLE * WIDTH, 1)
        self.tokens = nn.Linear(WIDTH, 32)
        self.judge = nn.Sequential(nn.GELU(), mlp(WHOLE * 32, 64, 1))

    def forward(self, features: Tensor) -> Tensor:
        """(B, 4, tokens, WIDTH) to (B, 4) log-probabilities."""
        whole = features[:, :, :WHOLE].float()
        whole = self.dropout(whole - whole.mean(dim=1, keepdim=True))
        logits = self.linear(whole.flatten(2) / 4) + self.judge(self.tokens(whole).flatten(2))
        result: Tensor = logits[..., 0].float().log_softmax(1)
        return result
