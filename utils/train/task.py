"""The contract between what is learned and everything that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import nn

from utils.errors import InputError
from utils.metrics import Metric, Metrics
from utils.train.rollouts import Record, Retention, RolloutStore, UseOnce
from utils.train.settings import TaskSettings

OwnSettings = TypeVar("OwnSettings", bound=TaskSettings)
Batch = TypeVar("Batch")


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


@dataclass(frozen=True)
class Evaluation:
    metrics: Mapping[str, float]
    score: str  # which of the metrics picks the best checkpoint
    higher_is_better: bool = True


@dataclass(frozen=True)
class Rollout:
    records: Sequence[Record]
    metrics: Mapping[str, Metric] = field(default_factory=dict)


class Shard(NamedTuple):
    number: int = 0
    of: int = 1


class Task(ABC, Generic[OwnSettings, Batch]):
    """Says what is learned, and nothing about how it is run.

    Whatever runs it replaces `settings` when a live key changes, so read them where they are used.
    """

    name: ClassVar[str]
    """Names the run's folder."""
    prefix: ClassVar[str] = "task"
    """What its config keys start with."""
    settings_class: ClassVar[type[TaskSettings]] = TaskSettings
    retention: ClassVar[Retention] = UseOnce()
    """Which rollouts the store keeps."""

    modules: nn.ModuleDict
    store: RolloutStore

    def __init__(self, settings: OwnSettings) -> None:
        self.settings = settings
        self.device = torch.device("cpu")
        self.repeatable = False
        """If set, budgets must be in steps and never in seconds."""

    @property
    def folder(self) -> Path:
        return self.settings.run_folder(self.name)

    def prepare(self) -> None:
        """Make the data unless it exists. One process at a time calls this, before `build`."""

    def fingerprint(self) -> str:
        """Tells this data from any other, so that a run is never mixed from two."""
        return ""

    def assets(self) -> dict[str, Any]:
        """JSON, such as vocabularies, that is saved with the weights."""
        return {}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        """Called in place of `prepare` when the weights come from a checkpoint."""

    @abstractmethod
    def build(self) -> Mapping[str, nn.Module]:
        """The named modules. They become `self.modules`."""

    def groups(self) -> Mapping[str, Sequence[nn.Parameter]]:
        """One optimizer for each. A parameter in no group is frozen."""
        return {"all": [weight for weight in self.modules.parameters() if weight.requires_grad]}

    @abstractmethod
    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch | None]:
        """This shard's batches after the first `position`. None means "nothing yet".

        When the training batches end, they are asked for again with another seed.
        """

    @abstractmethod
    def loss(self, batch: Batch) -> Mapping[str, Loss]: ...

    def evaluate(self, split: str) -> Evaluation:
        """By default the loss over the split's batches, which must then come to an end."""
        terms = Metrics()
        weights: dict[str, float] = {}
        for batch in self.batches(split, self.settings.run.seed, Shard(), 0):
            for name, term in ({} if batch is None else self.loss(batch)).items():
                terms.add({name: Metric(float(term.total), term.count)})
                weights[name] = term.weight if term.groups is None or term.groups else 0.0
        means = terms.values_now()
        if not means:
            raise InputError(f"the Task {self.name} has no {split} data")
        whole = sum(mean * weights[name] for name, mean in means.items())
        return Evaluation({**means, "loss": whole}, "loss", higher_is_better=False)

    def rollout(self, seed: int) -> Rollout:
        """Optional: act with the current weights. The records reach `batches` through `store`."""
        raise NotImplementedError

    def predict(self, batch: Batch) -> Any:
        """Optional: the model's answers for a batch."""
        raise NotImplementedError

    def preview(self, batch: Batch) -> Mapping[str, Any]:
        """Optional: named pictures or texts that show a batch."""
        raise NotImplementedError

    @classmethod
    def has_actors(cls) -> bool:
        return cls.rollout is not Task.rollout


AnyTask = Task[Any, Any]
