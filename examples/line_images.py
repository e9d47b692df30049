"""Draws and reads images of lines of text, each of which lies beside a .gt.txt file."""

import functools
import io
import random
import re
import unicodedata
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from images import SUFFIXES, read_image
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from utils.archives import Member, files_in
from utils.errors import InputError
from utils.files import expand_home, read_bytes
from utils.train.sources import read_text

HEIGHT = 32
MARGIN = 3
MAX_WIDTH = 8192
MIN_CONTRAST = 32  # in grey levels, so that a blank image's noise is not stretched into ink
INK_THRESHOLD = 0.45  # The crop keeps every pixel with more ink.
MARK_PROBABILITY = 0.35  # that a drawn word has a punctuation mark
FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSansMono",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralItalic",
)


class Line(NamedTuple):
    """One example: an image file, which is decoded on demand, and its text."""

    image: Member
    text: str | None  # None without a .gt.txt file

    @property
    def name(self) -> str:
        return str(self.image.path)

    def ink(self) -> torch.Tensor:
        """Returns [HEIGHT, width], cropped to the text. Paper is 0 and ink 1, in any colours."""
        grey = np.asarray(read_image(self.image, "L"), dtype=np.float32)
        border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
        ink = np.abs(grey - np.median(border))
        ink /= max(ink.max(), MIN_CONTRAST)
        image = Image.fromarray(ink).crop(Image.fromarray(ink > INK_THRESHOLD).getbbox())
        height = HEIGHT - 2 * MARGIN
        width = max(1, round(image.width * height / image.height))
        if width > MAX_WIDTH:
            raise InputError(f"{self.image.path}: over {MAX_WIDTH // height} times as wide as high")
        image = ImageOps.expand(image.resize((width, height), Image.Resampling.BILINEAR), MARGIN)
        return torch.tensor(np.asarray(image))


def require_text(name: str, text: str | None) -> str:
    if text is None:
        raise InputError(f"{name}: has no .gt.txt file beside it")
    return text


def read_lines(source: Path) -> list[Line]:
    """Reads a folder, an archive or an image. A.png, A.bin.png and A.nrm.png go with A.gt.txt."""
    if source.name.endswith(".gt.txt"):  # As among FOLDER/*. It is read with its image.
        return []
    files = {file.path: file for file in files_in(source, *SUFFIXES, ".gt.txt")}
    lines = []
    for path, file in files.items():
        if path == source or path.suffix.lower() in SUFFIXES:
            beside = path.with_name(re.sub(r"\.(bin|nrm)$", "", path.stem) + ".gt.txt")
            truth = files.get(beside) or (Path(beside) if Path(beside).is_file() else None)
            lines.append(Line(file, _normalized(read_text(truth)) if truth else None))
    if not lines:
        raise InputError(f"{source}: holds no images")
    return lines


def write_lines(path: Path, count: int, alphabet: str, fonts: tuple[str, ...]) -> None:
    """Writes `count` random lines as a zip archive. It uses the global random generators."""
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(count):
            text = random_text(alphabet)
            png = io.BytesIO()
            draw(text, random.choice(fonts)).save(png, "PNG", compress_level=1)
            archive.writestr(zipfile.ZipInfo(f"{number:05}.png"), png.getvalue())  # With no date.
            archive.writestr(zipfile.ZipInfo(f"{number:05}.gt.txt"), f"{text}\n")


def random_text(alphabet: str) -> str:
    """Returns words of no language, so that a model cannot guess a character from its context."""
    upper = [c for c in alphabet if c.isupper()]
    digits = [c for c in alphabet if c.isdigit()]
    marks = [c for c in alphabet if not c.isalnum()]
    lower = [c for c in alphabet if c not in upper + digits + marks]
    # What a word's first character is drawn from, and its others. Repeats make a shape likelier.
    shapes = [(lower, lower)] * 5 + [(upper, lower)] * 3 + [(upper, upper), (digits, digits)]
    words = []
    for _ in range(random.randint(3, 5)):
        first, rest = (kind or alphabet for kind in random.choice(shapes))
        word = [random.choice(first), *random.choices(rest, k=random.randint(1, 7))]
        if marks and random.random() < MARK_PROBABILITY:
            position = random.choice([0, len(word) // 2, len(word), len(word)])
            word.insert(position, random.choice(marks))
        words.append("".join(word))
    return " ".join(words)


def draw(text: str, font_name: str) -> Image.Image:
    """Draws the text like a poor scan: small, a little askew, blurred, faded and noisy."""
    size = random.randint(16, 28)
    font = _font(font_name, size)
    image = Image.new("L", (round(font.getlength(text)) + size, 2 * size))
    ImageDraw.Draw(image).text((size / 2, size), text, fill=255, font=font, anchor="lm")
    image = image.rotate(random.uniform(-0.5, 0.5), Image.Resampling.BILINEAR)
    cover = np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0, size / 28)))) / 255
    paper = random.uniform(170, 255)
    ink = random.uniform(0, 70)
    grey = paper + (ink - paper) * cover + np.random.normal(0, random.uniform(0, 8), cover.shape)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8))


def _normalized(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


@functools.cache
def _font(name: str, size: int) -> ImageFont.FreeTypeFont:
    """Loads a font from a file, or by the name of one that comes with matplotlib."""
    import matplotlib  # Reading needs no fonts.

    packaged = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    content = read_bytes(packaged if packaged.is_file() else expand_home(name))
    try:
        return ImageFont.truetype(io.BytesIO(content), size, layout_engine=ImageFont.Layout.BASIC)
    except OSError:
        raise InputError(f"{name}: not a font") from None
