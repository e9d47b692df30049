"""What the two image examples share: reading a user's images, and a convolutional block."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import nn

from utils.archives import Member
from utils.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm", ".ppm")

Size = int | tuple[int, int]


def read_image(file: Member, mode: str) -> Image.Image:
    """Reads an image as a viewer would show it: upright, and on white where it is transparent."""
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = ImageOps.exif_transpose(Image.open(io.BytesIO(file.read())))
    except UnidentifiedImageError:
        raise InputError(f"{file.path}: not an image") from None
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise InputError(f"{file.path}: more than {Image.MAX_IMAGE_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{file.path}: not a readable image: {error}") from None
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def conv_block(
    inputs: int, outputs: int, *, stride: Size = 1, kernel: Size = 3, padding: Size = 1
) -> nn.Module:
    """Makes a convolution between these numbers of channels, with batch norm and a ReLU."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
