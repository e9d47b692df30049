"""A Task whose examples come from files."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.data import ConcatDataset, Subset, default_collate

from utils.errors import InputError
from utils.train.dataset.fingerprints import FilesRead, fingerprint_by_sizes, fingerprint_of
from utils.train.dataset.loader import load, moved
from utils.train.dataset.made_sources import MadeSources
from utils.train.settings import DatasetSettings
from utils.train.task import Batch, Shard, Task

OwnSettings = TypeVar("OwnSettings", bound=DatasetSettings)

_TRAINING_SPLITS = ("train", "validation")


class DatasetTask(Task[OwnSettings, Batch]):
    """A Task that says how to `read` a source. Splits, shuffling and batches follow from that."""

    settings_class = DatasetSettings

    def __init__(self, settings: OwnSettings) -> None:
        if not isinstance(settings, DatasetSettings):
            raise InputError(f"the Task {self.name}: its settings must subclass DatasetSettings")
        super().__init__(settings)
        self._splits: dict[str, Sequence[Any]] = {}
        self._made_sources = MadeSources(self)
        self._files_read = FilesRead()

    @abstractmethod
    def read(self, source: Path) -> Sequence[Any]:
        """Read the examples of a file, folder or archive, as a list or a lazy Dataset."""

    def collate(self, examples: list[Any]) -> Batch:
        """Join examples into a batch. It may run in a loader's worker, and so on the CPU."""
        batch: Batch = default_collate(examples)
        return batch

    def make_source(self, split: str, path: Path) -> None:
        """Optional: write a source for train or test, to serve when the config names no data."""

    def source_name(self, split: str) -> str:
        """Return the name of the file or folder that `make_source` writes."""
        return split

    def sources(self, split: str) -> Sequence[Path]:
        """Return a split's files: those that the config names, or else the one that is made."""
        named = self.settings.sources
        if named.files(split) or named.train_files or split == "validation":
            return named.files(split)
        return [self._made_sources.path(split)]

    def examples(self, split: str) -> Sequence[Any]:
        if split not in self._splits:
            self._splits |= self._read_split(split)
        return self._splits[split]

    def fingerprint(self) -> str:
        """Hash the content of the train and validation files."""
        sources = self._training_sources()
        if any(source.is_dir() for paths in sources.values() for source in paths):
            for split in sources:
                self.examples(split)  # Only reading tells which of a folder's files count.
        return fingerprint_of(sources, self._files_read)

    def has_data_of(self, fingerprint: str) -> bool:
        if super().has_data_of(fingerprint):
            return True
        is_ours = type(self).fingerprint is DatasetTask.fingerprint
        return is_ours and fingerprint == fingerprint_by_sizes(self._training_sources())

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch]:
        """Yield this shard's part of each batch, so any number of ranks takes the same steps."""
        examples = self.examples(split)
        order = _shuffled(len(examples), seed) if split == "train" else list(range(len(examples)))
        # In training, batch norm cannot take the statistics of one example.
        smallest = 2 if split == "train" and self._has_batch_norm() else 0
        size = self.settings.train.batch_size
        slices = shard.slices(len(order), size, position, smallest)
        return self._batches(examples, (order[own] for own in slices), seed)

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        examples = self._joined(sources)
        order = list(range(len(examples)))
        slices = Shard().slices(len(order), self.settings.train.batch_size, 0)
        return self._batches(examples, (order[own] for own in slices), 0)

    def _has_batch_norm(self) -> bool:
        return any(isinstance(part, _BatchNorm) for part in self.modules.modules())

    def _training_sources(self) -> dict[str, list[Path]]:
        return {split: list(map(_existing, self.sources(split))) for split in _TRAINING_SPLITS}

    def _batches(
        self, examples: Sequence[Any], orders: Iterator[list[int]], seed: int
    ) -> Iterator[Batch]:
        def make(indices: list[int]) -> Batch:
            return self.collate([examples[index] for index in indices])

        for batch in load(make, orders, self.settings.sources.loader_workers, seed):
            yield moved(batch, self.device)

    def _read_split(self, split: str) -> dict[str, Sequence[Any]]:
        """Read a split, and the one that is drawn with it. The draw does not depend on the seed."""
        settings = self.settings.sources
        if split == "test" or self.sources("validation"):
            examples = self._joined(self.sources(split))
            parts = {split: _shuffled(len(examples), 0)}
        else:
            examples = self._joined(self.sources("train"))
            parts = self._held_out_and_rest(_shuffled(len(examples), 0))
        kept = {name: sorted(part[: settings.cap(name)]) for name, part in parts.items()}
        if settings.preload:
            return {name: [examples[index] for index in part] for name, part in kept.items()}
        return {name: _view(Subset, examples, part) for name, part in kept.items()}

    def _held_out_and_rest(self, order: list[int]) -> dict[str, list[int]]:
        """Divide the shuffled indices of the training data into validation and train."""
        settings = self.settings.sources
        folds = settings.folds
        fold = settings.fold
        count = len(order)
        if not folds:
            start = 0
            end = _held_out_count(count, settings.validation_share)
        elif not fold:
            raise InputError(f"only iota_train goes through all folds; set {self.prefix}_fold")
        elif folds > count:
            raise InputError(f"{count} training examples are too few for {folds} folds")
        else:
            start = count * (fold - 1) // folds
            end = count * fold // folds
        return {"validation": order[start:end], "train": order[:start] + order[end:]}

    def _joined(self, sources: Sequence[Path]) -> Sequence[Any]:
        has_folder = any(source.is_dir() for source in sources)
        with self._files_read.watching() if has_folder else contextlib.nullcontext():
            parts = [self.read(_existing(source)) for source in sources]
        return parts[0] if len(parts) == 1 else _view(ConcatDataset, parts or [[]])


def _held_out_count(count: int, share: float) -> int:
    """A share above 0 holds out at least one example, and always leaves one to train on."""
    if share == 0 or count < 2:
        return 0
    return min(max(round(share * count), 1), count - 1)


def _view(kind: Any, *arguments: object) -> Sequence[Any]:
    """Make one of torch's views of a dataset, which is a sequence though not declared as one."""
    view: Sequence[Any] = kind(*arguments)
    return view


def _existing(source: Path) -> Path:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    return source


def _shuffled(count: int, seed: int) -> list[int]:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed)).tolist()
