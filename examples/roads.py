"""Road maps in JSON, and what a camera sees of one. Lengths are in metres, angles in degrees."""

import math
import random
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from utils.archives import Member
from utils.errors import InputError
from utils.train.seeds import seed_of
from utils.train.sources import read_text

WIDTH = 160
HEIGHT = 96
SIZE = WIDTH, HEIGHT
CLASSES = ("none", "solid", "dashed", "yellow")
LABEL_WIDTH = 0.4  # A label runs on through the gaps of a dashed line.
LABEL_RANGE = 25.0
MAX_BYTES = 2**20
MAX_LENGTH = 5000

_SUPERSAMPLING = 3  # The canvas is so many times as fine as the image.
_STEP = 0.5  # between the points of a strip's edge
_NEAR = 0.3  # Anything nearer is drawn as if it were here.
_FAR = 120.0  # The sky begins here.
_DASH_POINTS = 7  # 3 m of paint
_DASH_PERIOD = 12  # 6 m, in steps
_GRASS = 90, 110, 70
_SKY = 170, 195, 220
_YELLOW = 225, 185, 50
_WHITE = 230, 230, 225
_GREY = 128, 128, 128

Points = NDArray[np.float64]  # [count, 2]
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]


class Part(BaseModel):
    """The base of a map's JSON objects. It refuses unknown keys, infinities and NaN."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Strip(Part):
    """A band on the ground: the road's surface, or a painted line."""

    kind: Literal["road", "solid", "dashed", "yellow"]
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=2)  # along its middle
    width: float = Field(default=0.15, gt=0, le=100)

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if not 2 * _STEP <= sum(map(math.dist, self.points, self.points[1:])) <= MAX_LENGTH:
            raise ValueError(f"should be from 1 to {MAX_LENGTH} m long")
        return self

    def edges(self, width: float) -> tuple[Points, Points]:
        """Returns the left and right edges of a band of this width, at every half metre."""
        points = np.array(self.points)
        along = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        x, y = (np.interp(np.arange(0, along[-1], _STEP), along, values) for values in points.T)
        angles = np.arctan2(np.gradient(y), np.gradient(x))
        middle = np.stack([x, y], axis=1)
        across = np.stack([-np.sin(angles), np.cos(angles)], axis=1) * width / 2
        return middle + across, middle - across


class Camera(Part):
    """A pinhole camera above flat ground."""

    x: Coordinate
    y: Coordinate
    heading: float = 0  # anticlockwise from the x axis
    height: float = Field(default=1.8, ge=0.5, le=10)
    pitch: float = Field(default=12, ge=0, le=45)  # downwards
    field_of_view: float = Field(default=70, ge=20, le=120)  # from left to right

    def project(self, points: Points) -> Points:
        """Projects points of the map to pixels of the supersampled canvas."""
        x, y = (points - (self.x, self.y)).T
        cos, sin = math.cos(math.radians(self.heading)), math.sin(math.radians(self.heading))
        return self.pixels(x * cos + y * sin, y * cos - x * sin)

    def pixels(self, ahead: Points | float, left: Points | float) -> Points:
        """Projects ground positions relative to the camera. Those behind go below the image."""
        cos, sin = math.cos(math.radians(self.pitch)), math.sin(math.radians(self.pitch))
        ahead = np.maximum(ahead, _NEAR)
        focus = WIDTH / 2 / math.tan(math.radians(self.field_of_view) / 2)
        scale = focus / (ahead * cos + self.height * sin)
        rows = HEIGHT / 2 + scale * (self.height * cos - ahead * sin)
        pixels: Points = _SUPERSAMPLING * np.stack([WIDTH / 2 - scale * left, rows], axis=-1)
        return pixels.clip(-3e4, 3e4)


class RoadMap(Part):
    """The content of a map's JSON file."""

    strips: list[Strip] = Field(max_length=1000)
    cameras: list[Camera] = Field(min_length=1)

    @classmethod
    def read(cls, file: Member) -> Self:
        if file.size > MAX_BYTES:
            raise InputError(f"{file.path}: larger than the 1 MiB that a map may be")
        try:
            return cls.model_validate_json(read_text(file))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "not a map"
            raise InputError(f"{file.path}: {field}: {first['msg']}") from None

    def view(self, camera: Camera) -> tuple[Image.Image, NDArray[np.uint8]]:
        """Renders the image and each pixel's class. The camera seeds all that is random."""
        seed = seed_of(camera)
        generator = random.Random(seed)
        size = _SUPERSAMPLING * WIDTH, _SUPERSAMPLING * HEIGHT
        canvas = Image.new("RGB", size, _jittered(generator, _GRASS))
        labels = Image.new("L", size)
        paint = ImageDraw.Draw(canvas, "RGBA")
        label = ImageDraw.Draw(labels)

        grey = generator.randint(55, 115)
        asphalt = _jittered(generator, (grey, grey, grey), by=8)
        for strip in sorted(self.strips, key=lambda strip: strip.kind != "road"):
            if strip.kind == "road":
                paint.polygon(_outline(*map(camera.project, strip.edges(strip.width))), asphalt)
            else:
                _draw_marking(strip, camera, generator, paint, label)
        horizon = camera.pixels(ahead=_FAR, left=0)[1]
        paint.rectangle((0, -1e5, size[0], horizon), _jittered(generator, _SKY))
        label.rectangle((0, -1e5, size[0], camera.pixels(ahead=LABEL_RANGE, left=0)[1]), 0)
        _draw_clutter(camera, generator, paint, label)

        blur = ImageFilter.GaussianBlur(generator.uniform(0, 0.6))
        image = canvas.reduce(_SUPERSAMPLING).filter(blur)
        noise = np.random.default_rng(seed).normal(0, generator.uniform(1, 8), (HEIGHT, WIDTH, 1))
        pixels = (np.asarray(image) + noise).clip(0, 255).astype(np.uint8)
        classes = np.asarray(labels)[1::_SUPERSAMPLING, 1::_SUPERSAMPLING].copy()
        return Image.fromarray(pixels), classes


def _draw_marking(
    strip: Strip,
    camera: Camera,
    generator: random.Random,
    paint: ImageDraw.ImageDraw,
    label: ImageDraw.ImageDraw,
) -> None:
    """Draws a line in worn paint, and its label, which is wider and has no gaps."""
    left, right = map(camera.project, strip.edges(strip.width))
    colour = _YELLOW if strip.kind == "yellow" else _WHITE
    worn = (*_jittered(generator, colour, by=20), generator.randint(150, 255))
    is_dashed = strip.kind == "dashed"
    length = _DASH_POINTS if is_dashed else len(left)
    period = _DASH_PERIOD if is_dashed else len(left)
    for start in range(0, len(left) - 1, period):
        piece = slice(start, start + length)
        paint.polygon(_outline(left[piece], right[piece]), worn)
    wide = map(camera.project, strip.edges(LABEL_WIDTH))
    label.polygon(_outline(*wide), CLASSES.index(strip.kind))


def _draw_clutter(
    camera: Camera, generator: random.Random, paint: ImageDraw.ImageDraw, label: ImageDraw.ImageDraw
) -> None:
    """Draws shadows, and boxes for cars, behind which nothing is labelled."""
    for _ in range(generator.randint(0, 3)):
        ahead = generator.uniform(3, 20)
        left = generator.uniform(-6, 6)
        corners = np.array(
            [[generator.gauss(ahead, 2), generator.gauss(left, 3)] for _ in range(4)]
        )
        shade = (0, 0, 10, generator.randint(40, 130))
        paint.polygon(camera.pixels(*corners.T).ravel().tolist(), shade)
    for ahead in sorted(generator.sample(range(10, 40), generator.randint(0, 2)), reverse=True):
        sides = generator.uniform(-6, 6) + np.array([0.9, -0.9])
        (x0, y), (x1, _) = camera.pixels(np.full(2, ahead), sides)
        box = x0, y - 0.8 * (x1 - x0), x1, y
        paint.rectangle(box, _jittered(generator, _GREY, by=127))
        label.rectangle(box, 0)


def _outline(left: Points, right: Points) -> list[float]:
    return list(np.concatenate([left, right[::-1]]).ravel().tolist())


def _jittered(
    generator: random.Random, colour: tuple[int, int, int], by: int = 35
) -> tuple[int, ...]:
    """Returns the colour with each channel moved at random, by at most `by`."""
    return tuple(value + generator.randint(-by, by) for value in colour)
