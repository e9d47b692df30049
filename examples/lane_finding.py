"""Turns a segmentation into lanes: as lines of points, and as an overlay on the image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from roads import CLASSES
from scipy import ndimage

PALETTE = bytes([0, 0, 0, 255, 50, 50, 0, 190, 255, 60, 255, 60])  # none, red, blue, green
MIN_PIXELS = 30  # A smaller patch is no lane.
MAX_POINTS = 12
OVERLAY_OPACITY = 150  # out of 255

Classes = NDArray[np.uint8]  # [height, width]


def answer_for(name: str, image: Image.Image, classes: Classes) -> dict[str, Any]:
    """Returns one image's prediction. `--out` writes its two images, and the rest as JSON."""
    mask = mask_of(classes)
    about = {"name": name, "width": image.width, "height": image.height}
    lanes = lanes_in(classes, image.size)
    return about | {"lanes": lanes, "overlay": overlay(image, mask), "mask": mask}


def lanes_in(classes: Classes, size: tuple[int, int]) -> list[dict[str, Any]]:
    """Returns a lane for each connected patch, from left to right.

    Its points run upwards, and are in the pixels of an image of this `size`.
    """
    patches, count = ndimage.label(classes > 0, np.ones((3, 3)))
    lanes: list[dict[str, Any]] = []
    for patch in range(1, count + 1):
        rows, columns = np.nonzero(patches == patch)
        if len(rows) >= MIN_PIXELS:
            chosen = np.unique(np.linspace(rows[0], rows[-1], MAX_POINTS).round())[::-1]
            middles = np.array([(columns[rows == row].mean(), row) for row in chosen]) + 0.5
            points = (middles * size / classes.shape[::-1]).round(1).tolist()
            kind = CLASSES[np.bincount(classes[rows, columns]).argmax()]
            lanes.append({"kind": kind, "points": points})
    return sorted(lanes, key=lambda lane: np.mean(lane["points"], axis=0)[0])


def mask_of(classes: Classes) -> Image.Image:
    mask = Image.fromarray(classes)
    mask.putpalette(PALETTE)
    return mask


def overlay(image: Image.Image, mask: Image.Image) -> Image.Image:
    mask = mask.resize(image.size)
    opacity = Image.fromarray(np.asarray(mask).clip(0, 1) * OVERLAY_OPACITY)
    return Image.composite(mask.convert("RGB"), image, opacity)
