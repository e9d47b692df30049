"""Pictures that a Task draws, as PNG. Pillow's images are known by their methods alone."""

from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import summary

from utils.errors import InputError


def is_pillow_image(value: object) -> bool:
    return hasattr(value, "getbands")


def image_summary(name: str, picture: Any) -> Any:
    """For TensorBoard. Of a Pillow image, a [C,] H, W tensor or an H, W [,C] array.

    Their values are bytes, or else run from 0 to 1.
    """
    if is_pillow_image(picture):
        picture = np.asarray(picture.convert("RGB"))
    elif isinstance(picture, torch.Tensor):
        picture = picture.detach().cpu()
        picture = picture.movedim(0, -1) if picture.ndim == 3 else picture
        picture = (picture if picture.dtype == torch.uint8 else picture.float()).numpy()
    is_array = isinstance(picture, np.ndarray) and picture.ndim > 1 and picture.size
    if not is_array or picture.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"the picture {name} should have a height, a width and 1, 3 or 4 channels")
    return summary.image(name, np.atleast_3d(picture), dataformats="HWC")


def png_in(image: Any) -> bytes:
    """Of an `image_summary`."""
    return bytes(image.value[0].image.encoded_image_string)
