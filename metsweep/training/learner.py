"""What the training loop asks of a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from metsweep.condition import Condition
from metsweep.training.mixture import MIXTURE
from metsweep.training.settings import PRESETS, Preset
from metsweep.training.stream import Pairs, to_batch


class Shelf(Protocol):
    """Keeps one prepared batch in a folder, which other learners may be using too."""

    def store(self, batch: Any, folder: Path) -> None: ...

    def fetch(self, folder: Path) -> Any | None:
        """The batch, on the model's device, or None if any of it is missing."""


class Learner(nn.Module):
    """A model with its recipe. Register the class under the entry-point group `metsweep.trainers`.

    A subclass sets `Config`, a dataclass of plain values with defaults, and writes `losses`.
    """

    Config: ClassVar[type]
    presets: ClassVar[Mapping[str, Preset]] = PRESETS
    unrecorded: ClassVar[Mapping[str, Any]] = {}
    """For each field that `Config` has gained, the value that a record without it stands for."""
    mixture: ClassVar[Mapping[Condition, float]] = MIXTURE
    """The conditions that it is trained on, unless others are given."""
    preview: ClassVar[int] = 0
    """How many batches `begin` is shown."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @staticmethod
    def collate(pairs: Pairs) -> Any:
        """Make a batch from puzzles of one grid and their answers. This runs in a worker."""
        return to_batch(pairs)

    def prepare(self, batch: Any) -> Any:
        """Move a batch to the device, and do once, without gradients, what no weight can change."""
        return type(batch)(*(x.to(self.device) if isinstance(x, Tensor) else x for x in batch))

    def begin(self, batches: Sequence[Any]) -> None:
        """Fit what is fitted before the first step, such as a vocabulary."""

    def losses(self, batch: Any, progress: float) -> dict[str, Tensor]:
        """`loss`, which is minimised, and any other means to plot. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def calibrate(self, batches: Sequence[Any]) -> None:
        """Fit what is fitted on val, such as temperatures, once training is over."""

    def cache_in(self, folder: Path | None) -> None:
        """Keep frozen features in this folder, if the learner has any."""

    def shelf(self) -> Shelf | None:
        """A way to store prepared batches, if they are so small that a pool fits in memory."""
        return None

    def pretrained(self) -> list[nn.Parameter]:
        """The parameters that get a smaller learning rate."""
        return []

    def weights(self) -> dict[str, Tensor]:
        """What a checkpoint must hold."""
        return dict(self.state_dict())
