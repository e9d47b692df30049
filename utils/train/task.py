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
    """One loss term: `total` summed over `count` things, so that batches can be joined.

    It trains `groups`: all of them by default, and none if that is empty, as for an accuracy. Terms
    that train one group but count different things need a `unit` each.
    """

    total: torch.Tensor
    count: int
    weight: float = 1.0
    groups: Sequence[str] | None = None
    unit: str = "example"

    @property
    def coefficient(self) -> float:
        """The term's weight in the whole loss, which is 0 for a plain metric."""
        return self.weight if self.groups is None or self.groups else 0.0


@dataclass(frozen=True)
class Evaluation:
    """The metrics of some weights on one split, with the one that picks the best checkpoint."""

    metrics: Mapping[str, float]
    score: str  # which of the metrics picks the best checkpoint
    higher_is_better: bool = True

    @property
    def value(self) -> float:
        return self.metrics[self.score]

    def gain_over(self, other: float | None) -> float:
        """Return by how much this score is better than `other`. Any number is better than None."""
        sign = 1 if self.higher_is_better else -1
        return sign * self.value - (-math.inf if other is None else sign * other)


@dataclass(frozen=True)
class Rollout:
    """What an actor made in one go: records for the store, and metrics to log."""

    records: Sequence[Record]
    metrics: Mapping[str, Metric] = field(default_factory=dict)


class Shard(NamedTuple):
    """One process's part of the data: it is shard `number` of `of`."""

    number: int = 0
    of: int = 1

    def slices(
        self, count: int, batch_size: int, position: int, smallest: int = 0
    ) -> Iterator[slice]:
        """Yield this shard's part of each batch of `count` examples, from batch `position` on.

        So any number of ranks takes the same steps. A last batch that would give some shard fewer
        than `smallest` examples joins the one before.
        """
        starts = range(0, count, batch_size)
        if len(starts) > 1 and count - starts[-1] < smallest * self.of:
            starts = starts[:-1]
        for start in starts[position:]:
            end = count if start == starts[-1] else start + batch_size
            if start + self.number < end:
                yield slice(start + self.number, end, self.of)


class Task(ABC, Generic[OwnSettings, Batch]):
    """A model with its data and its loss. The Learner and the IOTA roles can both run it.

    They replace `settings` when a live key changes, so read settings where they are used.
    """

    name: ClassVar[str]
    """The name of the run's folder."""
    prefix: ClassVar[str] = "task"
    """The prefix of its config keys."""
    settings_class: ClassVar[type[TaskSettings]] = TaskSettings
    data_keys: ClassVar[tuple[str, ...]] = ()
    """Fixed keys that only choose the data. Trained weights take these from the config."""
    retention: ClassVar[Retention] = UseOnce()
    """The rule for which rollouts the store keeps."""
    score: ClassVar[str] = "loss"
    """The metric by which the default `evaluate` picks the best checkpoint."""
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
        """If set, an evaluation may stop after this many batches."""
        self.resumed_fingerprint = ""
        """The fingerprint of the stored run's data, if this process goes on with one."""
        self.weights_version = 0
        """The optimizer steps behind the weights with which `batches` or `rollout` is called."""
        self.gradient_check = GradientCheck()

    @property
    def folder(self) -> Path:
        return self.settings.run_folder(self.name)

    def prepare(self) -> None:
        """Make the data unless it exists. One process at a time calls this, before `build`."""

    def fingerprint(self) -> str:
        """Return a text that tells this data from any other, so that no run is mixed from two."""
        return ""

    def has_data_of(self, fingerprint: str) -> bool:
        """Whether a stored fingerprint, perhaps of an earlier version, is of this Task's data."""
        return fingerprint == self.fingerprint()

    def assets(self) -> dict[str, Any]:
        """Return JSON, such as vocabularies, to be saved with the weights."""
        return {}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        """Take back the `assets` of a checkpoint, before `build`. `prepare` may not have run."""

    def vocabularies(self) -> Mapping[str, Sequence[str]]:
        """Return the token of each row of weights such as `embedder.weight`, for warm starts."""
        return {}

    @abstractmethod
    def build(self) -> Mapping[str, nn.Module]:
        """Make the named modules, which become `self.modules`."""

    def groups(self) -> Mapping[str, Sequence[nn.Parameter]]:
        """Return the parameter groups, each with an optimizer. A parameter in none is frozen."""
        return {"all": [weight for weight in self.modules.parameters() if weight.requires_grad]}

    def rate_factor(self, group: str) -> float:
        """Optional: return this group's learning rate, as a multiple of the schedule's."""
        return 1.0

    @abstractmethod
    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch | None]:
        """Yield this shard's batches after the first `position`. None means "nothing yet".

        When the training batches end, they are asked for again with another seed.
        """

    def augment(self, batch: Batch) -> Batch:
        """Optional: return a randomly varied copy of a training batch, by the global generators."""
        return batch

    @abstractmethod
    def loss(self, batch: Batch) -> Mapping[str, Loss]:
        """Compute the named terms of the loss on one batch."""

    def after_step(self) -> None:
        """Optional: change weights without a gradient, as an average or a target network needs."""

    def measure(self, batch: Batch) -> Mapping[str, Metric]:
        """Optional: compute metrics for the default `evaluate`, beside the loss terms."""
        return self.grade(batch, self.predict(batch)) if self.has("grade") else {}

    def evaluate(self, split: str) -> Evaluation:
        """Score a split: by default, the loss and `measure` over its batches, which must end."""
        own = Metrics()
        coefficients = {}
        shard = Shard(self.ranks.rank, self.ranks.world_size)
        batches = self.batches(split, self.settings.run.seed, shard, 0)
        for batch in itertools.islice(ready_batches(self, batches), self.batch_limit):
            for name, term in self.loss(batch).items():
                own.add({name: Metric(float(term.total), int(term.count))})
                coefficients[name] = term.coefficient
            own.add(self.measure(batch))
        for theirs in self.ranks.all_gather(coefficients):
            coefficients |= theirs
        metrics = self.ranks.sum_metrics(own).values_now()
        if not metrics:
            raise NoDataError(f"the Task {self.name} has no {split} data")
        metrics["loss"] = sum(metrics.get(name, 0) * c for name, c in coefficients.items() if c)
        if self.score not in metrics:
            raise InputError(f"the Task {self.name}: no metric is named {self.score}, its score")
        return Evaluation(metrics, self.score, self.higher_is_better)

    def rollout(self, seed: int) -> Rollout:
        """Optional: act with the current weights. The records reach `batches` through `store`."""
        raise NotImplementedError

    def rollouts_wanted(self, pending: int) -> int:
        """Optional: say how many rollouts may be made now, with those that wait. WRK makes no more.

        `pending` of the batches so far are not yet in the weights.
        """
        raise NotImplementedError

    def env_metrics(self, batch: Batch) -> Mapping[str, Metric]:
        """Optional: return metrics of the rollouts behind a training batch, with `env_steps`."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Any:
        """Optional: return the answer for each example, as a tensor or a list of JSON values."""
        raise NotImplementedError

    def grade(self, batch: Batch, answers: Any) -> Mapping[str, Metric]:
        """Optional: compute metrics of answers such as `predict` gives, or an ensemble's."""
        raise NotImplementedError

    def vote(self, members: Sequence[Self], batch: Batch) -> Any:
        """Optional: return an ensemble's answers, in place of its members' majority."""
        raise NotImplementedError

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        """Optional: yield batches to predict for, from the user's files, in their order."""
        raise InputError(f"the Task {self.name} reads no files; give --split in their place")

    def preview(self, batch: Batch) -> Mapping[str, Any]:
        """Optional: return named images or texts that show a batch and its predictions."""
        raise NotImplementedError

    @classmethod
    def has(cls, optional: str) -> bool:
        """Whether the Task defines one of the optional methods."""
        return getattr(cls, optional) is not getattr(Task, optional)

    @classmethod
    def has_actors(cls) -> bool:
        return cls.has("rollout")


AnyTask = Task[Any, Any]


def ready_batches(task: AnyTask, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the batches that are not None, for evaluating and predicting.

    Nothing acts then, so a wait for rollouts would not end.
    """
    for batch in batches:
        if batch is not None:
            yield batch
        elif task.has_actors():
            raise NoDataError(
                f"the Task {task.name} waits for rollouts in its batches, and only training has any"
            )
