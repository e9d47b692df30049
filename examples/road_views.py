"""The lane finder's data: views of road maps, which it makes or reads, and plain images."""

import functools
import random
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from images import SUFFIXES, read_image
from numpy.typing import NDArray
from PIL import Image
from roads import HEIGHT, WIDTH, Camera, RoadMap

from utils.archives import Member, files_in

UNKNOWN = -1
OUTPUT_SUFFIXES = (".lanes.json", ".overlay.png", ".mask.png")
"""`--out` writes these, perhaps beside the images. They are not read as data."""


@dataclass(frozen=True, eq=False)
class View:
    """One example: an image file, or what a camera sees of a map."""

    name: str
    source: Member | tuple[RoadMap, Camera]

    def load(self) -> tuple[Image.Image, NDArray[Any]]:
        """Returns the image and its classes, [HEIGHT, WIDTH], which are UNKNOWN without a map."""
        if isinstance(self.source, Member):
            return read_image(self.source, "RGB"), np.full((HEIGHT, WIDTH), UNKNOWN)
        return _drawn(self)


@functools.lru_cache(4096)  # 300 MB. Drawing takes as long as learning from the image.
def _drawn(view: View) -> tuple[Image.Image, NDArray[np.uint8]]:
    assert not isinstance(view.source, Member)
    road, camera = view.source
    return road.view(camera)


def read_views(source: Path) -> list[View]:
    """Reads a folder, an archive or one file. A map gives a view for each of its cameras."""
    views = []
    for file in files_in(source, ".json", *SUFFIXES):
        if file.path != source and file.path.name.endswith(OUTPUT_SUFFIXES):
            continue
        if file.path.suffix.lower() == ".json":
            road = RoadMap.read(file)
            views += [View(str(file.path), (road, camera)) for camera in road.cameras]
        else:
            views.append(View(str(file.path), file))
    return views


def write_maps(path: Path, count: int) -> None:
    """Writes random maps as a zip archive. Each has one camera, so held-out views are unseen."""
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            entry = zipfile.ZipInfo(f"{number:05}.json")  # With no date.
            archive.writestr(entry, random_map().model_dump_json(), zipfile.ZIP_DEFLATED)


def random_map() -> RoadMap:
    """Makes a road of one to four lanes that bends, with a camera somewhere on it."""
    step = 3  # metres between the points of a strip
    along = np.arange(-random.uniform(2, 8), 100, step)
    angles = along * random.uniform(-1, 1) / 90 + along**2 * random.uniform(-1, 1) / 12_000
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    start = along[0] - step, 0
    middle = step * directions.cumsum(axis=0) + start
    across = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    lanes = random.randint(1, 4)
    lane_width = random.uniform(3, 3.8)

    def strip(kind: str, offset: float, width: float) -> dict[str, object]:
        return {
            "kind": kind,
            "points": (middle + offset * across).round(2).tolist(),
            "width": width,
        }

    strips = [strip("road", 0, lanes * lane_width + random.uniform(0.6, 3))]
    for number in range(lanes + 1):
        kinds = ["solid", "solid", "yellow"]
        if 0 < number < lanes:  # Between two lanes, most lines are dashed.
            kinds += ["dashed"] * 6
        kind = random.choice(kinds)
        width = round(random.uniform(0.12, 0.2), 2)
        strips.append(strip(kind, offset=(number - lanes / 2) * lane_width, width=width))
    camera = Camera(
        x=0,
        y=random.uniform(-1, 1) * (lanes * lane_width / 2 - 1),
        heading=random.uniform(-8, 8),
        height=random.uniform(1.5, 2.2),
        pitch=random.uniform(8, 16),
        field_of_view=random.uniform(60, 80),
    )
    return RoadMap.model_validate({"strips": strips, "cameras": [camera]})
