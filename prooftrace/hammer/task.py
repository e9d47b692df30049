"""The hammer as a Task: WRK proves the core's theorems again, and ACK learns from the proofs."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import nn

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.examples import HammerExamples, record_of
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import (
    HammerPolicy,
    lemma_corrections,
    tactic_corrections,
    weight_shapes,
)
from prooftrace.hammer.prover import Hammer, HammerResult
from prooftrace.hammer.search import HammerTuning
from prooftrace.hammer.settings import HammerSettings
from prooftrace.hammer.tactics import KINDS
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.resident import Resident
from prooftrace.learn.prover_task import rollout_metrics
from prooftrace.problems.dataset.splits import split_of
from utils.errors import InputError
from utils.log import Throttle
from utils.metrics import Metric, Metrics
from utils.train.rollouts import KeepBest, Record
from utils.train.task import Evaluation, Loss, NoDataError, Rollout, Shard, Task

_RANDOM_WEIGHT = "lemma_features"  # The others start at zero, so nothing is corrected at first.
_INITIAL_SCALE = 0.2
_POLL_SECONDS = 1.0  # between ACK's looks for new rollouts
_FOUNDATION = 4  # theorems after a constant's first, which are never hidden
_DRAWS = 20  # to find a theorem that no one has attempted

_SHARPNESS = 2.0
"""The tactic that is tried first is the likeliest to be in the proof, which would feed on itself.
So the loss doubles the scores, and the search uses only the square root of the fitted odds."""


class HammerTask(Task[HammerSettings, HammerExamples]):
    """Learns the weights of `HammerPolicy` by expert iteration on the core's theorems."""

    name = "hammer"
    prefix = "prooftrace_hammer"
    settings_class = HammerSettings
    retention = KeepBest()

    def prepare(self) -> None:
        files = {theorem.file for theorem in core_statements().theorems.values()}
        if unknown := sorted(set(self.settings.files) - files):
            raise InputError(f"{self.prefix}_files: the core has no theorems from {unknown[0]}")

    def assets(self) -> dict[str, Any]:
        return {"kinds": list(KINDS)}

    def build(self) -> Mapping[str, nn.Module]:
        shapes = weight_shapes(self.settings.width)
        initial = {name: torch.zeros(shape) for name, shape in shapes.items()}
        initial[_RANDOM_WEIGHT] = _INITIAL_SCALE * torch.randn(shapes[_RANDOM_WEIGHT])
        self.weights = nn.ParameterDict(initial)
        return {"policy": self.weights}

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[HammerExamples | None]:
        """Samples the stored proofs. Each new rollout earns `batches_per_rollout` batches."""
        generator = random.Random(f"{seed} {shard} {position}")
        is_due = Throttle(_POLL_SECONDS)
        examples: dict[str, HammerExamples] = {}
        seen: dict[str, list[str]] = {}
        earned = -float(position)
        while True:
            if self.repeatable or is_due():
                for record, *_ in self.store.changes(seen):
                    examples[record.key] = HammerExamples.of(record.data)
                    earned += self.settings.batches_per_rollout / shard.of
                earned = max(earned, 0.0)
            if earned < 1:
                yield None
                continue
            earned -= 1
            drawn = generator.choices(sorted(examples), k=self.settings.train.batch_size)
            yield HammerExamples.joined([examples[key] for key in drawn], self.device)

    def loss(self, batch: HammerExamples) -> Mapping[str, Loss]:
        weights = dict(self.weights.items())
        tactics, lemmas = batch
        corrections = tactic_corrections(weights, tactics.ids, tactics.features)
        tactic_loss = tactics.loss(corrections, _SHARPNESS)
        lemma_loss = lemmas.loss(lemma_corrections(weights, lemmas.ids, lemmas.features))
        return {
            "steps": Loss(tactic_loss, len(tactics.lengths), weight=2.0, unit="subgoal"),
            "lemmas": Loss(lemma_loss, len(lemmas.lengths), weight=0.4, unit="shortlist"),
        }

    def rollout(self, seed: int) -> Rollout:
        drawn = random.Random(seed).choices(self.theorems("train"), k=_DRAWS)
        name = next((name for name in drawn if not self.store.best(name)), drawn[0])
        budget = HammerBudget(effort=self.settings.effort)
        result = self.attempt(name, budget, self.settings.noise, seed)
        steps = list(result.proof.parts()) if result.proof else None
        metrics = {**rollout_metrics(steps), "search_seconds": Metric(result.seconds)}
        return Rollout([Record(record_of(result), name, float(bool(steps)))], metrics)

    def evaluate(self, split: str) -> Evaluation:
        names = self.theorems(split)[: self.settings.test_theorems][: self.batch_limit]
        own = Metrics()
        budget = HammerBudget(effort=self.settings.test_effort, pruning=False)
        for name in names[self.ranks.rank :: self.ranks.world_size]:
            result = self.attempt(name, budget)
            own.add({"proved": Metric(bool(result.proof), 1), "seconds": Metric(result.seconds, 1)})
        return Evaluation(self.ranks.sum_metrics(own).values_now(), score="proved")

    def theorems(self, split: str) -> list[str]:
        """Returns the names in a split, in a fixed random order.

        Validation has the theorems whose proofs th2vec has not seen.
        """
        index = self._hammer.index
        # These theorems about integers are lifted from the reals.
        lifted = range(index.positions["int_eq"], index.positions["INT_SUB"])
        names = [
            name
            for name, theorem in index.statements.theorems.items()
            if theorem.file in self.settings.files
            and index.positions[name] not in lifted
            and name.isupper()  # The others are definitions.
            and split in ("all", "validation" if split_of(f"{name}/") == "test" else "train")
        ]
        if not names:
            raise NoDataError(f"the Task {self.name} has no {split} theorems")
        return random.Random(0).sample(names, len(names))

    def attempt(
        self, name: str, budget: HammerBudget, noise: float = 0.0, seed: int = 0
    ) -> HammerResult:
        """Tries to prove one of the core's theorems from earlier ones, with the current weights."""
        weights = {key: value.detach().cpu().numpy() for key, value in self.weights.items()}
        hammer = replace(
            self._hammer,
            index=self._earlier(name),
            policy=HammerPolicy(weights),
            tuning=HammerTuning(noise=noise),
        )
        return hammer.prove(hammer.restate(name), budget, seed)

    def _earlier(self, name: str) -> LemmaIndex:
        """Returns the lemmas for a theorem: the earlier ones, without some of the nearest.

        A user's goal is often about a constant of which little is known. So the number of theorems
        that are kept, of those since the goal's constants came in, is drawn log-uniformly.
        """
        index = self._hammer.index
        position = index.positions[name]
        first = index.introduction(name)
        span = max(1, (position - first) / _FOUNDATION)
        kept = _FOUNDATION * span ** random.Random(name).random()
        end = max(first + round(kept), position - self.settings.setback)
        return index.before(index.lemmas[min(end, position)].name)

    @cached_property
    def _hammer(self) -> Hammer:
        """The connection to HOL Light, made on first use, since only WRK and TST need it."""
        return Hammer.on(Resident().connect, HammerPolicy())
