"""Find lane markings by segmentation. It trains on images that it draws from road maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from images import conv_block
from lane_finding import answer_for, mask_of, overlay
from PIL import Image
from road_views import UNKNOWN, View, read_views, write_maps
from roads import CLASSES, SIZE, WIDTH
from torch import Tensor, nn
from torch.nn import functional

from utils.config import fixed
from utils.errors import InputError
from utils.metrics import Metrics, from_counts
from utils.train.dataset import DatasetTask
from utils.train.settings import DatasetSettings, TrainSettings
from utils.train.task import Evaluation, Loss

UPSCALE = 4  # from the finest features to pixels
BACKGROUND_LOGIT = 3.5  # The network starts out knowing that most pixels are `none`.
PREVIEW_IMAGES = 8


class LanesSettings(DatasetSettings):
    """The lane finder's training defaults, and how much data it draws."""

    train: TrainSettings = TrainSettings(
        batch_size=8,
        learning_rate=0.008,
        learning_rate_schedule="one_cycle",
        learning_rate_ramp_up=200,
        learning_rate_period=3000,
    )
    drawn: int = fixed(3000, "Maps to make for train; test has a sixth as many.", ge=6)


class Batch(NamedTuple):
    """Scaled images with their labels, and the images at their own size for overlays."""

    pixels: Tensor  # [images, 3, HEIGHT, WIDTH], from 0 to 1
    classes: Tensor  # [images, HEIGHT, WIDTH]; UNKNOWN in an image that has no map
    names: list[str]
    originals: Sequence[Image.Image]


class UNet(nn.Module):
    """A small U-Net. Its finest features are at a quarter of the size, one for 4 by 4 pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.quarter = nn.Sequential(
            conv_block(3, 16, stride=2), conv_block(16, 24, stride=2), conv_block(24, 24)
        )
        self.eighth = nn.Sequential(conv_block(24, 48, stride=2), conv_block(48, 48))
        self.sixteenth = nn.Sequential(
            conv_block(48, 48, stride=2), conv_block(48, 48), conv_block(48, 48)
        )
        self.back = conv_block(48, 24)
        logits = nn.Conv2d(32, UPSCALE**2 * len(CLASSES), kernel_size=1)
        assert logits.bias is not None
        nn.init.constant_(logits.bias[: UPSCALE**2], BACKGROUND_LOGIT)
        self.head = nn.Sequential(conv_block(24, 32), logits, nn.PixelShuffle(UPSCALE))

    def forward(self, pixels: Tensor) -> Tensor:
        quarter = self.quarter(pixels - 0.5)
        eighth = self.eighth(quarter)
        eighth = eighth + functional.interpolate(self.sixteenth(eighth), scale_factor=2)
        quarter = quarter + functional.interpolate(self.back(eighth), scale_factor=2)
        logits: Tensor = self.head(quarter)
        return logits.float()


class Lanes(DatasetTask[LanesSettings, Batch]):
    """Segments road images into the kinds of lane marking."""

    name = "lanes"
    settings_class = LanesSettings

    def source_name(self, split: str) -> str:
        return f"{split}-{self.settings.drawn}.zip"

    def make_source(self, split: str, path: Path) -> None:
        write_maps(path, self.settings.drawn // (1 if split == "train" else 6))

    def read(self, source: Path) -> list[View]:
        return read_views(source)

    def build(self) -> dict[str, nn.Module]:
        return {"net": UNet()}

    def collate(self, examples: list[View]) -> Batch:
        images, labels = zip(*(view.load() for view in examples), strict=True)
        pixels = np.stack([np.array(image.resize(SIZE, Image.Resampling.BOX)) for image in images])
        classes = torch.from_numpy(np.stack(labels)).long()
        names = [view.name for view in examples]
        return Batch(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, classes, names, images)

    def augment(self, batch: Batch) -> Batch:
        """Mirrors half of the batches, and changes each image's brightness and tint."""
        gains = torch.empty_like(batch.pixels[:, :1, :1, :1]).uniform_(0.6, 1.2)
        tints = torch.empty_like(batch.pixels[:, :, :1, :1]).uniform_(0.9, 1.1)
        pixels = (batch.pixels * (gains * tints)).clamp(max=1)
        classes = batch.classes
        if torch.rand(()) < 0.5:
            pixels = pixels.flip(-1)
            classes = classes.flip(-1)
        return batch._replace(pixels=pixels, classes=classes)

    def loss(self, batch: Batch) -> dict[str, Loss]:
        unmapped = (batch.classes[:, 0, 0] == UNKNOWN).nonzero().flatten().tolist()
        if unmapped:
            raise InputError(f"{batch.names[unmapped[0]]}: no map, so it serves only to predict")
        logits = self.modules["net"](batch.pixels)
        total = functional.cross_entropy(logits, batch.classes, reduction="sum")
        return {"cross_entropy": Loss(total, batch.classes.numel())}

    def predict(self, batch: Batch) -> list[dict[str, Any]]:
        return self.vote([self], batch)

    def vote(self, members: Sequence[Self], batch: Batch) -> list[dict[str, Any]]:
        logits = torch.stack([member.modules["net"](batch.pixels) for member in members]).sum(dim=0)
        found = logits.max(dim=1).indices.byte().cpu().numpy()
        return list(map(answer_for, batch.names, batch.originals, found))

    def grade(self, batch: Batch, answers: list[dict[str, Any]]) -> Metrics:
        """Returns each class's precision, recall and F1, counted over pixels."""
        found = np.stack([answer["mask"] for answer in answers])
        count = len(CLASSES)
        pairs = (batch.classes.cpu().numpy() * count + found).ravel()
        confusion = np.bincount(pairs, minlength=count**2).reshape(count, count)  # [true, found]
        counts = zip(
            confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1), strict=True
        )
        return from_counts(dict(zip(CLASSES, counts, strict=True)))

    def evaluate(self, split: str) -> Evaluation:
        """Adds `least_f1`, so that the best weights are those whose worst class is best."""
        metrics = dict(super().evaluate(split).metrics)
        metrics["least_f1"] = min(f1 for name, f1 in metrics.items() if name.startswith("f1/"))
        return Evaluation(metrics, "least_f1")

    def preview(self, batch: Batch) -> dict[str, Any]:
        """Draws a row for each image: as it is, with its labels, and with the prediction."""
        shown = batch.pixels[:PREVIEW_IMAGES]
        found = self.modules["net"](shown).argmax(dim=1)
        pixels = (255 * shown).byte().permute(0, 2, 3, 1).reshape(-1, WIDTH, 3)
        image = Image.fromarray(pixels.cpu().numpy())
        columns = [image]
        for classes in batch.classes[:PREVIEW_IMAGES], found:
            columns.append(overlay(image, mask_of(classes.flatten(0, 1).byte().cpu().numpy())))
        return {"lanes": np.hstack([np.asarray(column) for column in columns])}
