"""The pretrained encoder, DINOv2-small (Oquab et al. 2023), boiled down to 21 tokens a view."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep.networks.dense import speed_up
from metsweep.networks.feature_cache import cached_features
from metsweep.networks.fill import inpaint, weighted
from metsweep.networks.pretrained import load_pretrained
from metsweep.networks.views import all_views

WIDTH = 384
WHOLE, EDGE = 9, 6
"""Tokens for the whole view, and for the rows along its right edge at each of two depths."""
TILE_SIZE = 84
_PATCH = 14
_TOKENS_AT_ONCE = {"cpu": 2**12, "cuda": 2**17}


class Backbone(nn.Module):
    """Features of the four views of an image. They are kept in `cache`, if that is set.

    A `silent` one gives zeros, at no cost.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, frozen: bool, silent: bool = False) -> None:
        super().__init__()
        self.model = load_pretrained().requires_grad_(not frozen)
        self.model.embeddings.mask_token.requires_grad_(False)
        if frozen:
            speed_up(self.model)
        self.frozen, self.silent = frozen, silent
        self.cache: Path | None = None
        imagenet = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        self.register_buffer("mean", imagenet[0], persistent=False)
        self.register_buffer("deviation", imagenet[1], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """(M, 3, H, H) in [0, 1] to (M, 4, WHOLE + 2 EDGE, WIDTH), rounded as if cached."""
        if self.silent:
            return images.new_zeros(len(images), 4, WHOLE + 2 * EDGE, WIDTH, dtype=torch.half)
        tokens = 4 * (images.shape[-1] // _PATCH) ** 2
        parts = images.split(max(1, _TOKENS_AT_ONCE.get(images.device.type, 2**12) // tokens))
        views = (all_views((part - self.mean) / self.deviation).flatten(0, 1) for part in parts)
        features = torch.unflatten(torch.cat([self._summary(each) for each in views]), 0, (-1, 4))
        return features.half() if self.frozen else features

    def of_tiles(self, tiles: Tensor) -> Tensor:
        """The features of (B, N, H, H, 4) uint8 tiles, with their voids inpainted."""
        if self.cache is None or not self.frozen:
            return torch.unflatten(self._of_tiles(tiles.flatten(0, 1)), 0, tiles.shape[:2])
        # Puzzle by puzzle, so that solvers share features whatever batches they take.
        return torch.stack([self._cached(self._of_tiles, each).float() for each in tiles]).half()

    def of_pictures(self, pictures: Tensor) -> Tensor:
        """As `forward`, through the cache."""
        return self._cached(self.forward, pictures)

    def _cached(self, describe: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        if self.cache is None or self.silent or not self.frozen:
            return describe(pixels)
        precision = "mixed" if torch.is_autocast_enabled(pixels.device.type) else "single"
        return cached_features(pixels, describe, self.cache / f"{self.fingerprint}-{precision}")

    @cached_property
    def fingerprint(self) -> str:
        """A name for these weights and for what is done with them."""
        digest = hashlib.sha256(f"{TILE_SIZE} {WHOLE} {EDGE}".encode())
        for weights in self.model.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    def _of_tiles(self, tiles: Tensor) -> Tensor:
        small = F.interpolate(weighted(tiles), TILE_SIZE, mode="bilinear", antialias=True)
        return self.forward(inpaint(small))

    def _summary(self, images: Tensor) -> Tensor:
        states = self.model(images, output_hidden_states=True).hidden_states
        side = images.shape[-1] // _PATCH
        early, middle, late = (
            F.layer_norm(states[layer].float(), (WIDTH,)) for layer in (4, 8, 12)
        )

        def quadrants(state: Tensor) -> Tensor:
            patches = torch.unflatten(state[:, 1:], 1, (2, side // 2, 2, side // 2))
            return patches.mean((2, 4)).flatten(1, 2)

        def edge(state: Tensor) -> Tensor:
            rows = state[:, 1:].unflatten(1, (side, side))[:, :, -1]
            return F.adaptive_avg_pool1d(rows.mT, EDGE).mT

        whole = [late[:, :1], quadrants(late), quadrants(middle)]
        return torch.cat([*whole, edge(middle), edge(early)], dim=1)
