"""Encoding a Task's images as PNG. Pillow's images are recognized by their methods alone."""

from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import summary

from utils.errors import InputError


def is_pillow_image(value: object) -> bool:
    return hasattr(value, "getbands")


def image_summary(name: str, image: Any) -> Any:
    """Make a TensorBoard summary of a Pillow image, a [C,] H, W tensor or an H, W [,C] array.

    Their values are bytes, or else run from 0 to 1.
    """
    if is_pillow_image(image):
        image = np.asarray(image.convert("RGB"))
    elif isinstance(image, torch.Tensor):
        image = image.detach().cpu()
        image = image.movedim(0, -1) if image.ndim == 3 else image
        image = (image if image.dtype == torch.uint8 else image.float()).numpy()
    is_array = isinstance(image, np.ndarray) and image.ndim > 1 and image.size
    if not is_array or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"the image {name} should have a height, a width and 1, 3 or 4 channels")
    return summary.image(name, np.atleast_3d(image), dataformats="HWC")


def png_in(proto: Any) -> bytes:
    """Return the PNG bytes inside an `image_summary`."""
    return bytes(proto.value[0].image.encoded_image_string)
