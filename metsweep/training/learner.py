"""What the training loop asks of a model, and the settings with which a model is trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from metsweep.errors import InputError
from metsweep.training.mixture import MIXTURE
from metsweep.training.stream import Pairs, Repaint, to_batch


@dataclass(frozen=True)
class Settings:
    """How a model is trained. It stops at `minutes` or at `steps`, where 0 means no limit."""

    minutes: float = 0.0
    steps: int = 0
    fragments: int = 400
    """The most fragments that a batch holds, unless a single puzzle has more."""
    learning_rate: float = 1.5e-3
    pretrained_rate: float = 0.02
    """The fraction of the learning rate that pretrained weights get, if they are trained."""
    weight_decay: float = 0.1
    reuse: int = 1
    """One step in `reuse` gets a new batch. The rest repeat recent ones, so a GPU need not wait."""
    pool: int = 0
    """If above 0, only this many batches are ever made, and their features are cached on disk."""
    bfloat16: bool = False
    """Compute in bfloat16, which is about twice as fast on a CPU or GPU that has it."""
    val_batches: int = 32
    validations: int = 10

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = int(name in ("fragments", "reuse", "val_batches", "validations"))
            if not least <= value < inf:
                raise InputError(f"{name} is {value}: give {least} or more")
        if not self.minutes and not self.steps:
            raise InputError("there is no budget: give --minutes or --steps")

    def share_spent(self, steps: int, seconds: float) -> float:
        """The fraction of the budget that is used up, by whichever limit is nearer."""
        by_time = seconds / 60 / self.minutes if self.minutes else 0
        return max(by_time, steps / self.steps if self.steps else 0)


@dataclass(frozen=True)
class Preset:
    """A named way to train: its settings, and the fields of the learner's config that it sets."""

    settings: Settings
    config: Mapping[str, Any] = field(default_factory=dict)


PRESETS = {
    "small": Preset(Settings(minutes=120.0, fragments=75, pool=320, val_batches=20), {"width": 96}),
    "pixels": Preset(
        Settings(minutes=90.0, fragments=50, learning_rate=2e-3, val_batches=20),
        {"width": 96, "dropout": 0.0, "pixels_only": True},
    ),
    "frozen": Preset(Settings(minutes=20.0, fragments=200, reuse=3)),
    "full": Preset(Settings(minutes=240.0, fragments=200, learning_rate=1e-3), {"fine_tune": True}),
}


class BatchCache(Protocol):
    """Stores prepared batches on disk, each in a folder that other learners may use as well.

    The folder stands for the puzzles. A file's name must stand for whatever else went into it.
    """

    def store(self, batch: Any, folder: Path) -> None: ...

    def fetch(self, folder: Path) -> Any | None:
        """The stored batch, on the model's device, or None if any of it is missing."""


class Learner(nn.Module):
    """A model that `metsweep train` can train, with the recipe for doing so.

    A subclass sets `Config`, a dataclass of plain values with defaults, and writes `losses`.
    To train it by name, register it under the entry-point group `metsweep.trainers`.
    """

    Config: ClassVar[type]
    presets: ClassVar[Mapping[str, Preset]] = PRESETS
    unrecorded: ClassVar[Mapping[str, Any]] = {}
    """For each field added to `Config` later, the value to assume in a checkpoint that lacks it."""
    mixture: ClassVar[Mapping[Any, float]] = MIXTURE
    """The conditions that it is trained on, unless others of their family are given."""
    incomplete: ClassVar[bool] = False
    """Whether it can learn from grid puzzles with missing or foreign fragments."""
    repaint: Repaint | None = None
    """Its own random change to each training picture, as `PuzzleStream` takes it."""
    successors: ClassVar[Mapping[str, str]] = {}
    """For checkpoints of newer networks, the learner that is trained from them in its place."""
    recent: ClassVar[int] = 0
    """How many of the latest batches are kept for the steps that reuse one, if more than 96."""
    preview: ClassVar[int] = 0
    """How many of the first training batches are passed to `begin`."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @staticmethod
    def collate(pairs: Pairs) -> Any:
        """Make a batch from puzzles of one size and their truths. This runs in a worker."""
        return to_batch(pairs)

    def prepare(self, batch: Any) -> Any:
        """Move a batch to the device, and compute once whatever no trained weight affects."""
        return tree_map_only(Tensor, lambda each: each.to(self.device), batch)

    def begin(self, batches: Sequence[Any]) -> None:
        """Fit anything that the model needs before its first step, such as a vocabulary."""

    def losses(self, batch: Any, progress: float) -> dict[str, Tensor]:
        """The `loss` to minimise, and other means to plot. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def calibrate(self, batches: Sequence[Any]) -> None:
        """Fit anything that needs validation batches, such as temperatures, after training."""

    def cache_in(self, folder: Path | None) -> None:
        """Keep frozen features in this folder, if the learner has any."""

    def batch_cache(self) -> BatchCache | None:
        """A way to store prepared batches, if they are so small that a pool fits in memory."""
        return None

    def shelf(self) -> BatchCache | None:
        """The older name of `batch_cache`. Training calls it, so either one may be overridden."""
        return self.batch_cache()

    def pretrained(self) -> list[nn.Parameter]:
        """The parameters that get a smaller learning rate."""
        return []

    def orthogonalised(self) -> list[nn.Parameter]:
        """The matrices that Muon trains, in place of AdamW."""
        return []

    def weights(self) -> dict[str, Tensor]:
        """The tensors that a checkpoint must hold."""
        return {self.stored_name(key): each for key, each in self.state_dict().items()}

    def stored_name(self, name: str) -> str:
        """The name in a checkpoint for any name that a tensor has, or has had."""
        return name
