"""The contract between what is learned and everything that runs it."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import torch
from torch import nn

from utils.errors import InputError
from utils.metrics import Metric, Metrics
from utils.train.distributed import Ranks
from utils.train.optimization.gradient_check import GradientCheck
from utils.train.rollouts import Record, Retention, RolloutStore, UseOnce
from utils.train.settings import TaskSettings

OwnSettings = TypeVar("OwnSettings", bound=TaskSettings)
Batch = TypeVar("Batch")


class NoDataError(InputError):
    """A split is empty. Training can do without validation data."""


@dataclass(frozen=True)
class Loss:
    """One term: `total` summed over `count` things, so that batches of any size can be joined.

    It trains `groups`: all of them by default, and none if that is empty, as for an accuracy.
    Terms that train one group but count different things need a `unit` each.
    """

    total: torch.Tensor
    count: int
    weight: float = 1.0
    groups: Sequence[str] | None = None
    unit: str = "example"

    @property
    def coefficient(self) -> float:
        """Its part in the whole loss."""
        return self.weight if self.groups is None or self.groups else 0.0


@dataclass(frozen=True)
class Evaluation:
    metrics: Mapping[str, float]
    score: str  # which of the metrics picks the best checkpoint
    higher_is_better: bool = True

    @property
    def value(self) -> float:
        return self.metrics[self.score]

    def gain_over(self, other: float | None) -> float:
        """Above zero if this score is the better one. Any number is better than none."""
        sign = 1 if self.higher_is_better else -1
        return sign * self.value - (-math.inf if other is None else sign * other)


@dataclass(frozen=True)
class Rollout:
    records: Sequence[Record]
    metrics: Mapping[str, Metric] = field(default_factory=dict)


class Shard(NamedTuple):
    number: int = 0
    of: int = 1

    def slices(
        self, count: int, batch_size: int, position: int, smallest: int = 0
    ) -> Iterator[slice]:
        """Its part of each batch of `count` examples, so all numbers of ranks step alike.

        A last batch that would give some shard fewer than `smallest` joins the one before.
        """
        starts = range(0, count, batch_size)
        if len(starts) > 1 and count - starts[-1] < smallest * self.of:
            starts = starts[:-1]
        for start in starts[position:]:
            end = count if start == starts[-1] else start + batch_size
            if start + self.number < end:
                yield slice(start + self.number, end, self.of)


class Task(ABC, Generic[OwnSettings, Batch]):
    """Says what is learned, and nothing about how it is run.

    Whatever runs it replaces `settings` when a live key changes, so read them where they are used.
    """

    name: ClassVar[str]
    """Names the run's folder."""
    prefix: ClassVar[str] = "task"
    """What its config keys start with."""
    settings_class: ClassVar[type[TaskSettings]] = TaskSettings
    data_keys: ClassVar[tuple[str, ...]] = ()
    """Fixed keys that only choose the data. Trained weights take these from the config."""
    retention: ClassVar[Retention] = UseOnce()
    """Which rollouts the store keeps."""
    score: ClassVar[str] = "loss"
    """The figure by which the default `evaluate` picks the best checkpoint."""
    higher_is_better: ClassVar[bool] = False

    modules: nn.ModuleDict
    trained: dict[str, list[nn.Parameter]]  # what `groups` returned
    store: RolloutStore
    late_buffers: dict[str, tuple[nn.Module, str]]  # stored buffers that were built as None
    buffer_shapes: dict[str, torch.Size]  # of the stored buffers, once the modules are ready

    def __init__(self, settings: OwnSettings) -> None:
        self.settings = settings
        self.device = torch.device("cpu")
        self.repeatable = False
        """If set, budgets must be in steps and never in seconds."""
        self.ranks = Ranks()
        """The processes that evaluate together."""
        self.batch_limit: int | None = None
        """If set, a glance at so many batches will do for an evaluation."""
        self.resumed_fingerprint = ""
        """That of the stored run's data, if this process goes on with one."""
        self.gradient_check = GradientCheck()

    @property
    def folder(self) -> Path:
        return self.settings.run_folder(self.name)

    def prepare(self) -> None:
        """Make the data unless it exists. One process at a time calls this, before `build`."""

    def fingerprint(self) -> str:
        """Tells this data from any other, so that a run is never mixed from two."""
        return ""

    def has_data_of(self, fingerprint: str) -> bool:
        """Whether a stored fingerprint, perhaps of an earlier version, is of this Task's data."""
        return fingerprint == self.fingerprint()

    def assets(self) -> dict[str, Any]:
        """JSON, such as vocabularies, that is saved with the weights."""
        return {}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        """Called before `build` when the weights come from a file; `prepare` may not have been."""

    def vocabularies(self) -> Mapping[str, Sequence[str]]:
        """The token of each row, for weights such as `"embedder.weight"`. For warm starts."""
        return {}

    @abstractmethod
    def build(self) -> Mapping[str, nn.Module]:
        """The named modules. They become `self.modules`."""

    def groups(self) -> Mapping[str, Sequence[nn.Parameter]]:
        """One optimizer for each. A parameter in no group is frozen."""
        return {"all": [weight for weight in self.modules.parameters() if weight.requires_grad]}

    def rate_factor(self, group: str) -> float:
        """Optional: this group's learning rate, as a multiple of the schedule's."""
        return 1.0

    @abstractmethod
    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch | None]:
        """This shard's batches after the first `position`. None means "nothing yet".

        When the training batches end, they are asked for again with another seed.
        """

    def augment(self, batch: Batch) -> Batch:
        """Optional: a randomly varied copy of a training batch, by the global generators."""
        return batch

    @abstractmethod
    def loss(self, batch: Batch) -> Mapping[str, Loss]: ...

    def after_step(self) -> None:
        """Optional: change weights without a gradient, as an average or a target network needs."""

    def measure(self, batch: Batch) -> Mapping[str, Metric]:
        """Optional: figures for the default `evaluate`, beside the loss terms."""
        return self.grade(batch, self.predict(batch)) if self.has("grade") else {}

    def evaluate(self, split: str) -> Evaluation:
        """By default the loss and `measure` over the split's batches, which must then end."""
        own, coefficients = Metrics(), {}
        shard = Shard(self.ranks.rank, self.ranks.world_size)
        batches = self.batches(split, self.settings.run.seed, shard, 0)
        for batch in itertools.islice(ready_batches(self, batches), self.batch_limit):
            for name, term in self.loss(batch).items():
                own.add({name: Metric(float(term.total), int(term.count))})
                coefficients[name] = term.coefficient
            own.add(self.measure(batch))
        for theirs in self.ranks.all_gather(coefficients):
            coefficients |= theirs
        if not (figures := self.ranks.sum_metrics(own).values_now()):
            raise NoDataError(f"the Task {self.name} has no {split} data")
        figures["loss"] = sum(figures.get(name, 0) * c for name, c in coefficients.items() if c)
        if self.score not in figures:
            raise InputError(f"the Task {self.name}: no figure is named {self.score}, its score")
        return Evaluation(figures, self.score, self.higher_is_better)

    def rollout(self, seed: int) -> Rollout:
        """Optional: act with the current weights. The records reach `batches` through `store`."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Any:
        """Optional: the model's answer for each example, as a tensor or a list of JSON values."""
        raise NotImplementedError

    def grade(self, batch: Batch, answers: Any) -> Mapping[str, Metric]:
        """Optional: figures for answers such as `predict` gives. An ensemble is scored by them."""
        raise NotImplementedError

    def vote(self, members: Sequence[Self], batch: Batch) -> Any:
        """Optional: an ensemble's answers, in place of the majority of what its members predict."""
        raise NotImplementedError

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        """Optional: batches to predict for, from files that the user names, in their order."""
        raise InputError(f"the Task {self.name} reads no files; give --split in their place")

    def preview(self, batch: Batch) -> Mapping[str, Any]:
        """Optional: named pictures or texts that show a batch, and what is predicted for it."""
        raise NotImplementedError

    @classmethod
    def has(cls, optional: str) -> bool:
        """Whether it defines one of the optional methods."""
        return getattr(cls, optional) is not getattr(Task, optional)

    @classmethod
    def has_actors(cls) -> bool:
        return cls.has("rollout")


AnyTask = Task[Any, Any]


def ready_batches(task: AnyTask, batches: Iterable[Any]) -> Iterator[Any]:
    """For evaluating and predicting, where nothing acts: a wait for rollouts would not end."""
    for batch in batches:
        if batch is not None:
            yield batch
        elif task.has_actors():
            raise NoDataError(
                f"the Task {task.name} waits for rollouts in its batches, and only training has any"
            )
