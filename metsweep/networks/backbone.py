"""The pretrained backbone, DINOv2-small (Oquab et al. 2023): loading, running and caching it."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from metsweep.errors import InputError
from metsweep.networks.inputs import inpaint, premultiply
from metsweep.networks.views import all_views
from metsweep.storage.files import atomic
from metsweep.text import counted
from metsweep.torch_setup import ENCODER_VARIABLE

NAME = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"

WIDTH = 384
WHOLE, EDGE = 9, 6
"""A view has WHOLE tokens for all of it, and EDGE along its right edge from each of two layers."""
TILE_SIZE = 84
_PATCH = 14
_TOKENS_AT_ONCE = 2**12
_OWN_NAMES = {
    r"^model\.(encoder\.)?layers?\.": "blocks.",
    r"^model\.": "",
    r"attention\.(attention\.query|q_proj)": "query",
    r"attention\.(attention\.key|k_proj)": "key",
    r"attention\.(attention\.value|v_proj)": "value",
    r"attention\.(output\.dense|o_proj)": "output",
}
"""Our names for the parts that transformers calls differently from one version to the next."""


class Backbone(nn.Module):
    """DINOv2's features for the four views of an image, pooled to 21 tokens a view.

    Frozen features are kept in the folder `cache`, if that is set. A `disabled` backbone returns
    zeros without running the network.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, frozen: bool, disabled: bool = False, silent: bool = False) -> None:
        super().__init__()
        self.model = load_pretrained().requires_grad_(not frozen)
        self.model.embeddings.mask_token.requires_grad_(False)
        if frozen:
            replace_linear_layers(self.model)
        self.frozen, self.disabled = frozen, disabled or silent
        self.cache: Path | None = None
        imagenet = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        self.register_buffer("mean", imagenet[0], persistent=False)
        self.register_buffer("deviation", imagenet[1], persistent=False)

    @property
    def silent(self) -> bool:
        """The older name of `disabled`, both here and as an argument."""
        return self.disabled

    @silent.setter
    def silent(self, value: bool) -> None:
        self.disabled = value

    def forward(self, images: Tensor) -> Tensor:
        """Images (M, 3, H, H) in [0, 1] to features (M, 4, WHOLE + 2 EDGE, WIDTH).

        Frozen features are rounded to half precision, so that they equal those from the cache.
        """
        if self.disabled:
            return images.new_zeros(len(images), 4, WHOLE + 2 * EDGE, WIDTH, dtype=torch.half)
        tokens = 4 * (images.shape[-1] // _PATCH) ** 2
        learning = torch.is_grad_enabled() and not self.frozen
        at_once = _TOKENS_AT_ONCE * (4 if images.is_cuda and not learning else 1)
        parts = images.split(max(1, at_once // tokens))
        views = (all_views((part - self.mean) / self.deviation).flatten(0, 1) for part in parts)
        # To fine-tune in little memory, each part is run again when its gradients are needed.
        again = partial(checkpoint, self._pooled_tokens, use_reentrant=False)
        pool = again if learning else self._pooled_tokens
        features = torch.unflatten(torch.cat([pool(each) for each in views]), 0, (-1, 4))
        return features.half() if self.frozen else features

    def of_tiles(self, tiles: Tensor) -> Tensor:
        """The features of (B, N, H, H, 4) uint8 tiles, with their voids inpainted."""
        if self.cache is None or not self.frozen:
            return torch.unflatten(self._of_tiles(tiles.flatten(0, 1)), 0, tiles.shape[:2])
        # Puzzle by puzzle, so that solvers share features whatever batches they take.
        return torch.stack([self._cached(self._of_tiles, each).float() for each in tiles]).half()

    def of_pictures(self, pictures: Tensor) -> Tensor:
        """The same as `forward`, but through the cache."""
        return self._cached(self.forward, pictures)

    def _cached(self, describe: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        if self.cache is None or self.disabled or not self.frozen:
            return describe(pixels)
        precision = "mixed" if torch.is_autocast_enabled(pixels.device.type) else "single"
        return cached_features(pixels, describe, self.cache / f"{self.fingerprint}-{precision}")

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the weights and of the pooling, which names their features in a cache."""
        digest = hashlib.sha256(f"{TILE_SIZE} {WHOLE} {EDGE}".encode())
        for weights in self.model.state_dict().values():
            digest.update(weights.cpu().contiguous().numpy().data)
        return digest.hexdigest()[:16]

    def _of_tiles(self, tiles: Tensor) -> Tensor:
        small = F.interpolate(premultiply(tiles), TILE_SIZE, mode="bilinear", antialias=True)
        return self.forward(inpaint(small))

    def _pooled_tokens(self, images: Tensor) -> Tensor:
        states = self.model(images, output_hidden_states=True).hidden_states
        side = images.shape[-1] // _PATCH
        early, middle, late = (F.layer_norm(states[n].float(), (WIDTH,)) for n in (4, 8, 12))

        def quadrants(state: Tensor) -> Tensor:
            patches = torch.unflatten(state[:, 1:], 1, (2, side // 2, 2, side // 2))
            return patches.mean((2, 4)).flatten(1, 2)

        def edge(state: Tensor) -> Tensor:
            rows = state[:, 1:].unflatten(1, (side, side))[:, :, -1]
            return F.adaptive_avg_pool1d(rows.mT, EDGE).mT

        whole = [late[:, :1], quadrants(late), quadrants(middle)]
        return torch.cat([*whole, edge(middle), edge(early)], dim=1)


def own_name(name: str) -> str:
    """The name under which a tensor of a `Backbone` is stored, whichever version named it."""
    for theirs, ours in _OWN_NAMES.items():
        name = re.sub(theirs, ours, name)
    return name


def load_pretrained() -> Any:
    """The model, from the folder that `$METSWEEP_ENCODER` names or else from Hugging Face."""
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    folder = os.environ.get(ENCODER_VARIABLE)
    try:
        model, report = Dinov2Model.from_pretrained(
            folder or NAME,
            revision=REVISION,
            use_safetensors=True,
            use_kernels=False,  # or transformers may fetch code for its layers
            local_files_only=bool(folder),
            output_loading_info=True,
        )
    except (OSError, ValueError) as error:
        cause = f"is not in {folder}" if folder else "could not be downloaded"
        raise InputError(
            f"the pretrained encoder {NAME} {cause}. It is fetched once from huggingface.co "
            f"(88 MB); without a network, set {ENCODER_VARIABLE} to a folder that holds its "
            "config.json and model.safetensors"
        ) from error
    if missing := report["missing_keys"]:  # Transformers has filled these with random numbers.
        raise InputError(
            f"{folder or NAME} lacks {counted(len(missing), 'tensor')} of the encoder, such as "
            f"{min(missing)}: set {ENCODER_VARIABLE} to a folder with a whole copy of {NAME}"
        )
    return model


def cached_features(pixels: Tensor, describe: Callable[[Tensor], Tensor], folder: Path) -> Tensor:
    """`describe(pixels)`, kept in `folder` under a digest of the pixels and so computed once."""
    key = hashlib.sha256(pixels.cpu().contiguous().numpy().data).hexdigest()
    path = folder / key[:2] / f"{key}.safetensors"
    with suppress(FileNotFoundError, SafetensorError):
        return load_file(path)["features"].to(pixels.device)
    features = describe(pixels)
    with atomic(path) as file:
        file.write_bytes(save({"features": features.cpu().contiguous()}))
    return features


class FrozenLinear(nn.Module):
    """A frozen linear layer that runs through oneDNN, with the same names for its weights.

    Torch's default library, MKL, leaves AVX-512 unused on AMD's processors. The public way to
    oneDNN, `to_mkldnn`, copies every tensor twice, which costs a third of the speed.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        convertible = values.is_cpu and not (
            values.requires_grad or torch.is_autocast_enabled("cpu")
        )
        if convertible and torch.backends.mkldnn.is_available():
            linear: Callable[..., Tensor] = torch.ops.mkldnn._linear_pointwise
            return linear(values, self.weight, self.bias, "none", [], "")
        return F.linear(values, self.weight, self.bias)


def replace_linear_layers(frozen: nn.Module) -> None:
    """Speed a frozen network up, by putting a `FrozenLinear` in place of each linear layer."""
    for name, layer in list(frozen.named_modules()):
        if isinstance(layer, nn.Linear):
            frozen.set_submodule(name, FrozenLinear(layer))
