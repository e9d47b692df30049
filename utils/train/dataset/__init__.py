"""A Task whose examples come from files: it says how to read one, and gets the rest."""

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
        """The examples of a file, folder or archive: a list, or a Dataset that reads on demand."""

    def collate(self, examples: list[Any]) -> Batch:
        """It may run in a loader's worker. The batch's tensors are then moved to the device."""
        batch: Batch = default_collate(examples)
        return batch

    def make_source(self, split: str, path: Path) -> None:
        """Optional: write a source for train or test, to serve when the config names no data."""

    def source_name(self, split: str) -> str:
        """The name of the file or folder that `make_source` writes."""
        return split

    def sources(self, split: str) -> Sequence[Path]:
        named = self.settings.sources
        if named.files(split) or named.train_files or split == "validation":
            return named.files(split)
        return [self._made_sources.path(split)]

    def examples(self, split: str) -> Sequence[Any]:
        if split not in self._splits:
            self._splits |= self._read_split(split)
        return self._splits[split]

    def fingerprint(self) -> str:
        """A hash of the content of the train and validation files."""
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
        """The shards divide each batch, so any number of ranks takes the same steps."""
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
        """Which examples are held out, or kept under a cap, does not depend on the run's seed."""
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
        settings, count = self.settings.sources, len(order)
        share, folds, fold = settings.validation_share, settings.folds, settings.fold
        if not folds:
            start, end = 0, min(max(round(share * count), share > 0), max(count - 1, 0))
        elif not fold:
            raise InputError(f"only iota_train goes through all folds; set {self.prefix}_fold")
        elif folds > count:
            raise InputError(f"{count} training examples are too few for {folds} folds")
        else:
            start, end = count * (fold - 1) // folds, count * fold // folds
        return {"validation": order[start:end], "train": order[:start] + order[end:]}

    def _joined(self, sources: Sequence[Path]) -> Sequence[Any]:
        has_folder = any(source.is_dir() for source in sources)
        with self._files_read.watching() if has_folder else contextlib.nullcontext():
            parts = [self.read(_existing(source)) for source in sources]
        return parts[0] if len(parts) == 1 else _view(ConcatDataset, parts or [[]])


def _view(kind: Any, *arguments: object) -> Sequence[Any]:
    """torch's views of a dataset serve as sequences, though they are not declared so."""
    view: Sequence[Any] = kind(*arguments)
    return view


def _existing(source: Path) -> Path:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    return source


def _shuffled(count: int, seed: int) -> list[int]:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed)).tolist()
