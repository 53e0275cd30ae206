"""The base of learners that read the pretrained encoder."""

from pathlib import Path

from torch import Tensor, nn

from metsweep.networks.backbone import Backbone
from metsweep.training.learner import Learner


class Reader(Learner):
    """Each `Backbone` among its children is cached, slowed, and while frozen never saved."""

    def cache_in(self, folder: Path | None) -> None:
        for backbone in self._backbones().values():
            backbone.cache = folder

    def pretrained(self) -> list[nn.Parameter]:
        return [each for backbone in self._backbones().values() for each in backbone.parameters()]

    def weights(self) -> dict[str, Tensor]:
        frozen = tuple(f"{name}." for name, each in self._backbones().items() if each.frozen)
        return {key: each for key, each in self.state_dict().items() if not key.startswith(frozen)}

    def _backbones(self) -> dict[str, Backbone]:
        return {name: each for name, each in self.named_children() if isinstance(each, Backbone)}
