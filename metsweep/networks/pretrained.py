"""Getting the weights of DINOv2-small."""

import os
from typing import Any

from metsweep.errors import InputError
from metsweep.learned import ENCODER_VARIABLE

NAME = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


def load_pretrained() -> Any:
    """The model, from the folder that `$METSWEEP_ENCODER` names or else from Hugging Face."""
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    folder = os.environ.get(ENCODER_VARIABLE)
    try:
        return Dinov2Model.from_pretrained(
            folder or NAME,
            revision=REVISION,
            use_safetensors=True,
            use_kernels=False,  # or transformers may fetch code for its layers
            local_files_only=bool(folder),
        )
    except (OSError, ValueError) as error:
        cause = f"is not in {folder}" if folder else "could not be downloaded"
        raise InputError(
            f"the pretrained encoder {NAME} {cause}. It is fetched once from huggingface.co "
            f"(88 MB); without a network, set {ENCODER_VARIABLE} to a folder that holds its "
            "config.json and model.safetensors"
        ) from error
