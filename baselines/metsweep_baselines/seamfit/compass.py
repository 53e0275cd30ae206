"""Which way up seamfit's assembled picture is: a quick opinion, and in doubt a careful one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor
from torch.nn import functional as F

from metsweep.arrays import Floats, Pixels
from metsweep.networks.backbone import WHOLE, Backbone
from metsweep.networks.inputs import inpaint
from metsweep.networks.model import BackboneLearner
from metsweep.training.checkpoint import load_checkpoint
from metsweep.training.learner import Preset, Settings
from metsweep_baselines.seamfit.model import PICTURE_SIZE, GaugeHead
from metsweep_baselines.seamfit.solver import GAUGE_WEIGHTS
from metsweep_baselines.upright import UprightModel, ViewCache, Views, to_view, training_views

_SURE = 0.99
_SAY = np.array([0.25, 1.25])
"""The weights of the quick and the careful opinion, chosen on val."""


@dataclass(frozen=True)
class GaugeConfig:
    pass


class GaugeModel(BackboneLearner):
    """The first network's `GaugeHead`, which compares all four turns of a picture, by itself."""

    Config = GaugeConfig
    presets: ClassVar[Mapping[str, Preset]] = {
        "small": Preset(
            Settings(
                steps=1000,
                fragments=384,
                learning_rate=1e-3,
                weight_decay=1.0,
                pool=72,
                val_batches=6,
                validations=4,
            )
        )
    }
    mixture = UprightModel.mixture
    collate = staticmethod(partial(training_views, size=PICTURE_SIZE))

    def __init__(self, config: GaugeConfig) -> None:
        super().__init__(config)
        self.backbone, self.gauge = Backbone(frozen=True), GaugeHead()

    def prepare(self, batch: Views) -> Views:
        views = {name: each.to(self.device) for name, each in batch.items()}
        images = inpaint(views.pop("pixels").permute(0, 3, 1, 2) / 255)
        return views | {"features": self.backbone(images)[:, :, :WHOLE].contiguous()}

    def batch_cache(self) -> ViewCache:
        name = f"gauge-{self.backbone.fingerprint}-{PICTURE_SIZE}.safetensors"
        return ViewCache(name, self.device)

    def losses(self, batch: Views, progress: float) -> dict[str, Tensor]:
        logs = self.gauge(batch["features"])
        right = logs.argmax(dim=1) == batch["turns"]
        return {"loss": F.nll_loss(logs, batch["turns"]), "upright": 100 * right.float().mean()}

    @torch.no_grad()
    def chances(self, picture: Pixels) -> Floats:
        """As `UprightModel.chances`."""
        pixels = torch.from_numpy(to_view(picture, PICTURE_SIZE)[None])
        return np.asarray(self.gauge(self.prepare({"pixels": pixels})["features"])[0].cpu())


class Compass:
    """The shipped upright network, joined by the shipped `GaugeModel` whenever it is in doubt."""

    def __init__(self, device: torch.device) -> None:
        self.quick = UprightModel.load().to(device)
        self.careful = load_checkpoint(GAUGE_WEIGHTS, GaugeModel, solvers=("seamfit-gauge",))
        self.careful.backbone = self.quick.backbone
        self.careful.to(device)

    def chances(self, picture: Pixels) -> Floats:
        """As `UprightModel.chances`."""
        quick = self.quick.chances(picture)
        if np.exp(quick.max()) >= _SURE:
            return quick
        return np.asarray(log_softmax(_SAY @ np.stack([quick, self.careful.chances(picture)])))
