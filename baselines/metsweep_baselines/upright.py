"""Which quarter turn stands an assembled picture upright: a small head on frozen DINOv2."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep import Condition, Puzzle, Solution
from metsweep.arrays import Floats, Pixels
from metsweep.errors import InputError
from metsweep.networks.backbone import WIDTH, Backbone
from metsweep.networks.inputs import inpaint
from metsweep.networks.model import BackboneLearner
from metsweep.protocol.assemble import assemble
from metsweep.training.checkpoint import load_checkpoint, read_tensors, write_tensors
from metsweep.training.learner import Preset, Settings
from metsweep.training.stream import Pairs
from metsweep.turns import invert, turn_image
from metsweep_baselines.options import UPRIGHT_WEIGHTS, generator

VIEW = 168
"""The side in pixels of what the backbone sees."""
LAYERS, CELLS = (9, 12), 4
"""The backbone's layers that are read, and the side of the grid of their pooled patches."""
SURE = 0.95
"""The probability of one quarter turn at which no further view is looked at."""

Views = dict[str, Tensor]
"""For M views: `pixels` or `features`, and in training the `turns` that stand each upright."""


def grid_picture(puzzle: Puzzle, solution: Solution) -> Pixels:
    """What lies within the grid, as RGBA with colour multiplied by alpha."""
    margin = (puzzle.fragments.shape[1] - puzzle.pitch) // 2
    inside = assemble(puzzle, solution)[margin:, margin:]
    inside = inside[: puzzle.rows * puzzle.pitch, : puzzle.cols * puzzle.pitch]
    return np.asarray(cv2.cvtColor(inside, cv2.COLOR_RGBA2mRGBA))


def to_view(picture: Pixels, size: int = VIEW) -> Pixels:
    return np.asarray(cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA))


def training_views(pairs: Pairs, size: int = VIEW) -> Views:
    """One view of each true picture. Some lack a part or lean a little, as assemblies do."""
    views, turns = [], []
    for puzzle, truth in pairs:
        rng, view = generator(0, puzzle), to_view(grid_picture(puzzle, truth), size)
        for _ in range(rng.integers(1, 5) if rng.random() < 0.25 else 0):
            corners = rng.uniform(0, size, 2) + rng.normal(0, size / 7, (7, 2))
            cv2.fillConvexPoly(view, cv2.convexHull(corners.astype(np.int32)), (0, 0, 0, 0))
        if rng.random() < 0.25:
            lean = cv2.getRotationMatrix2D((size / 2, size / 2), rng.normal(0, 2), 0.97)
            view = np.asarray(cv2.warpAffine(view, lean, (size, size)))
        turns.append(int(rng.integers(4)))
        views.append(turn_image(view, invert(turns[-1])))
    return {"pixels": torch.from_numpy(np.stack(views)), "turns": torch.tensor(turns)}


@dataclass(frozen=True)
class ViewCache:
    """Prepared views on disk, in files of one name."""

    name: str
    device: torch.device

    def store(self, batch: Views, folder: Path) -> None:
        write_tensors(folder / self.name, batch, {})

    def fetch(self, folder: Path) -> Views | None:
        with suppress(InputError):
            return {
                k: each.to(self.device) for k, each in read_tensors(folder / self.name)[0].items()
            }
        return None


@dataclass(frozen=True)
class UprightConfig:
    width: int = 96
    dropout: float = 0.5


class UprightModel(BackboneLearner):
    """`UprightModel.load()` gives the shipped one."""

    Config = UprightConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "small": Preset(
            Settings(
                steps=1500,
                fragments=384,
                learning_rate=1e-3,
                weight_decay=1.0,
                pool=220,
                val_batches=16,
                validations=4,
            )
        )
    }
    # Small grids are quick to cut, and with the gaps filled in they look much like large ones.
    mixture: ClassVar[Mapping[Any, float]] = {
        Condition(grid, shape, erosion, colour, False): share * (3 if shape == 0 else 1) * weight
        for (grid, share), shape, ((erosion, colour), weight) in product(
            {"3": 14, "2x3": 1, "3x2": 1, "3x4": 1, "4x3": 1, "5": 6}.items(),
            (0, 24),
            {(0.1, 0.1): 5, (0.05, 0.05): 2, (0, 0): 1, (0.2, 0.2): 2}.items(),
        )
    }
    collate = staticmethod(training_views)
    preview = 4

    mean: Tensor
    deviation: Tensor

    def __init__(self, config: UprightConfig) -> None:
        super().__init__(config)
        self.backbone = Backbone(frozen=True)
        tokens, channels, width = 1 + CELLS**2, len(LAYERS) * WIDTH, config.width
        self.register_buffer("mean", torch.zeros(tokens, channels))
        self.register_buffer("deviation", torch.ones(channels))
        self.each_token = nn.Linear(channels, width)
        self.places = nn.Parameter(torch.zeros(tokens, width))
        self.whole = nn.Linear(5 * channels, 2 * width)
        self.choice = nn.Sequential(
            nn.GELU(), nn.Dropout(config.dropout), nn.Linear((tokens + 2) * width, 4)
        )

    @classmethod
    def load(cls, path: Path = UPRIGHT_WEIGHTS) -> "UprightModel":
        return load_checkpoint(path, cls, solvers=("upright",)).requires_grad_(False)

    def prepare(self, batch: Views) -> Views:
        """Replace the pixels by the class token and the pooled patches of each of the `LAYERS`."""
        views = {name: each.to(self.device) for name, each in batch.items()}
        images = inpaint(views.pop("pixels").permute(0, 3, 1, 2) / 255)
        features = torch.cat([self._features(part) for part in images.split(8)])
        return views | {"features": features.half()}

    def _features(self, images: Tensor) -> Tensor:
        images = (images - self.backbone.mean) / self.backbone.deviation
        states = self.backbone.model(images, output_hidden_states=True).hidden_states
        tokens = torch.cat([F.layer_norm(states[each].float(), (WIDTH,)) for each in LAYERS], dim=2)
        patches = tokens[:, 1:].mT.unflatten(2, (math.isqrt(tokens.shape[1]), -1))
        return torch.cat([tokens[:, :1], F.adaptive_avg_pool2d(patches, CELLS).flatten(2).mT], 1)

    def batch_cache(self) -> ViewCache:
        name = "-".join(map(str, ("upright", self.backbone.fingerprint, VIEW, CELLS, *LAYERS)))
        return ViewCache(f"{name}.safetensors", self.device)

    def begin(self, batches: Sequence[Views]) -> None:
        features = torch.cat([each["features"] for each in batches]).float()
        variance = features.var(dim=0, correction=0).mean(dim=0)
        self.mean, self.deviation = features.mean(dim=0), variance.sqrt().clamp(min=1e-2)

    def forward(self, views: Views) -> Tensor:
        """(M, 4) logits of the quarter turns that stand each view upright.

        One layer reads each token alone, and another the class token and the quadrants.
        """
        tokens = (views["features"].float() - self.mean) / self.deviation
        tokens = tokens * F.dropout(
            torch.ones_like(tokens[:, :1]), self.config.dropout, self.training
        )
        quadrants = tokens[:, 1:].unflatten(1, (2, CELLS // 2, 2, CELLS // 2)).mean(dim=(2, 4))
        whole = torch.cat([tokens[:, 0], quadrants.flatten(1)], dim=1)
        parts = (self.each_token(tokens) + self.places).flatten(1)
        logits: Tensor = self.choice(torch.cat([parts, self.whole(whole)], dim=1))
        return logits

    def losses(self, batch: Views, progress: float) -> dict[str, Tensor]:
        logits = self(batch)
        right = logits.argmax(dim=1) == batch["turns"]
        return {
            "loss": F.cross_entropy(logits, batch["turns"]),
            "upright": 100 * right.float().mean(),
        }

    @torch.no_grad()
    def chances(self, picture: Pixels, *, most_views: int = 4) -> Floats:
        """For each turn, the log-probability that it stands a picture upright.

        The picture is RGBA, with colour multiplied by alpha. Each view after the first shows the
        likeliest turn that has not been seen yet.
        """
        view, logits, unseen = to_view(picture), torch.zeros(4), [0, 1, 2, 3]
        for _ in range(most_views):
            turn = max(unseen, key=lambda each: logits[each].item())
            unseen.remove(turn)
            pixels = torch.from_numpy(turn_image(view, turn)[None].copy())
            logits += self(self.prepare({"pixels": pixels}))[0].cpu().roll(turn)
            if logits.softmax(dim=0).max() >= SURE:
                break
        return np.asarray(logits.log_softmax(dim=0))
