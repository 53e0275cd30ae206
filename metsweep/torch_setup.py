"""What training and learned solvers need from the machine. This module imports without torch."""

import os
from importlib.util import find_spec
from pathlib import Path

from metsweep.errors import InputError

ENCODER_VARIABLE = "METSWEEP_ENCODER"
FEATURES_VARIABLE = "METSWEEP_FEATURES"


def require_torch(what: str) -> None:
    """Refuse, with the remedy, unless the extra `learned` is installed."""
    for name in "torch", "transformers", "safetensors":
        if find_spec(name) is None:
            raise InputError(f"{what} needs {name}: pip install 'metsweep[learned]'")


def check_device(device: str) -> None:
    """Refuse a device that is unknown, or that torch cannot find, and set torch up for it."""
    import torch

    if device not in ("cpu", "cuda"):
        raise InputError(f"device {device!r} is unknown: give cpu or cuda")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no GPU: install its CUDA build, or use --device cpu")
    # cuDNN compiles its attention anew for each shape, and puzzles come in many.
    torch.backends.cuda.enable_cudnn_sdp(False)


def feature_folder() -> Path | None:
    """The folder for cached backbone features that `$METSWEEP_FEATURES` names, if it is set."""
    folder = os.environ.get(FEATURES_VARIABLE)
    return Path(folder).expanduser() if folder else None
