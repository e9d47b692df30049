"""Read a noisy seven-segment display. A row of data is a label and seven brightnesses."""

import csv
import random
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from utils.errors import InputError
from utils.metrics import Metric, per_class
from utils.train.dataset import DatasetTask
from utils.train.settings import DatasetSettings
from utils.train.sources import read_csv
from utils.train.task import Loss, Shard

SEGMENTS = "abcdefg"
LIT = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
"""The segments that each digit lights."""
EXAMPLES_PER_DIGIT = 300
NOISE = 0.15
Batch = tuple[Tensor, Tensor]  # [batch] classes, -1 if unknown; [batch, 7] brightnesses


def normalized(label: str) -> str:
    """Turns 7.0 into 7, since a spreadsheet or pandas may save a label in that way."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)


class Digits(DatasetTask[DatasetSettings, Batch]):
    """A classifier of rows of CSV. It makes its own data unless it is given files."""

    name = "digits"
    score = "accuracy"
    higher_is_better = True

    def make_source(self, split: str, path: Path) -> None:
        gauss = random.Random(split).gauss
        rows = []
        for digit in list(range(10)) * EXAMPLES_PER_DIGIT:
            brightnesses = [gauss(segment in LIT[digit], NOISE) for segment in SEGMENTS]
            rows.append([digit, *brightnesses])
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)

    def read(self, source: Path) -> list[tuple[Any, ...]]:
        return read_csv(source, [str] + [float] * 7)

    def prepare(self) -> None:
        # Of several spellings of one label, the first in sorted order is kept.
        spellings = sorted({row[0] for row in self.examples("train")}, reverse=True)
        if "" in spellings:
            raise InputError("the train data has a row with no label in its first cell")
        self.labels = sorted({normalized(label): label for label in spellings}.values())

    def assets(self) -> dict[str, Any]:
        return {"labels": self.labels}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        self.labels = assets["labels"]

    def vocabularies(self) -> dict[str, list[str]]:
        return {"net.2.weight": self.labels, "net.2.bias": self.labels}

    def build(self) -> dict[str, nn.Module]:
        return {"net": nn.Sequential(nn.Linear(7, 64), nn.ReLU(), nn.Linear(64, len(self.labels)))}

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch]:
        """Refuses a label that the model lacks, unless it is so rare that all are held out."""
        named = split if self.sources(split) else "train"
        for label in sorted({row[0] for row in self.examples(named)}):
            if self.class_of(label) < 0:
                known = ", ".join(self.labels)
                raise InputError(f"the {named} data has the label {label!r}; the model has {known}")
        return super().batches(split, seed, shard, position)

    def collate(self, examples: list[Any]) -> Batch:
        classes = [self.class_of(row[0]) for row in examples]
        return torch.tensor(classes), torch.tensor([row[1:] for row in examples])

    def class_of(self, label: str) -> int:
        """Returns the index of the label, however it is spelt, or -1 if the model lacks it."""
        if label in self.labels:
            return self.labels.index(label)
        for index, known in enumerate(self.labels):
            if normalized(known) == normalized(label):
                return index
        return -1

    def loss(self, batch: Batch) -> dict[str, Loss]:
        classes, brightnesses = batch
        logits = self.modules["net"](brightnesses)
        total = nn.functional.cross_entropy(logits, classes, ignore_index=-1, reduction="sum")
        hits = Loss((logits.argmax(dim=1) == classes).sum(), len(classes), groups=())
        return {"cross_entropy": Loss(total, len(classes)), "accuracy": hits}

    def predict(self, batch: Batch) -> list[str]:
        return [self.labels[best] for best in self.modules["net"](batch[1]).argmax(dim=1)]

    def grade(self, batch: Batch, answers: list[str]) -> dict[str, Metric]:
        guesses = [self.class_of(answer) for answer in answers]
        truths = batch[0].tolist()
        hits = sum(guess == truth >= 0 for guess, truth in zip(guesses, truths, strict=True))
        return {"accuracy": Metric(hits, len(truths)), **per_class(guesses, truths, self.labels)}
