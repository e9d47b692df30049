"""The hammer as a Task: WRK proves the core's theorems again, and ACK learns from the proofs."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import nn

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.lessons import Lessons, lesson_of
from prooftrace.hammer.library import Library
from prooftrace.hammer.policy import Policy, lemma_changes, shapes_of, step_changes
from prooftrace.hammer.prover import Budget, Prover, Result
from prooftrace.hammer.search import Tuning
from prooftrace.hammer.settings import HammerSettings
from prooftrace.hammer.steps import KINDS
from prooftrace.hol_light.resident import Resident
from prooftrace.learn.prover_task import rollout_metrics
from prooftrace.problems.dataset.splits import split_of
from utils.errors import InputError
from utils.log import Throttle
from utils.metrics import Metric, Metrics
from utils.train.rollouts import KeepBest, Record
from utils.train.task import Evaluation, Loss, NoDataError, Rollout, Shard, Task

_RANDOM = "lemma_features"  # With the rest at zero, nothing is changed yet.
_FOUNDATION = 4  # theorems after a constant's first, which are never hidden
_DRAWS = 20  # for a theorem that no one has attempted

_SHARPNESS = 2.0
"""The step that is tried first is the likeliest to be in the proof, and that would feed on itself.
So the search takes only the root of the odds that are fitted."""


class HammerTask(Task[HammerSettings, Lessons]):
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
        self.weights = nn.ParameterDict(
            {
                name: 0.2 * torch.randn(shape) if name == _RANDOM else torch.zeros(shape)
                for name, shape in shapes_of(self.settings.width).items()
            }
        )
        return {"policy": self.weights}

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[Lessons | None]:
        generator, is_due = random.Random(f"{seed} {shard} {position}"), Throttle(1.0)
        lessons: dict[str, Lessons] = {}
        seen: dict[str, list[str]] = {}
        owed = -float(position)
        while True:
            if self.repeatable or is_due():
                for record, *_ in self.store.changes(seen):
                    lessons[record.key] = Lessons.of(record.data)
                    owed += self.settings.batches_per_rollout / shard.of
                owed = max(owed, 0.0)
            if owed < 1:
                yield None
                continue
            owed -= 1
            drawn = generator.choices(sorted(lessons), k=self.settings.train.batch_size)
            yield Lessons.joined([lessons[key] for key in drawn], self.device)

    def loss(self, batch: Lessons) -> Mapping[str, Loss]:
        weights, (steps, lemmas) = dict(self.weights.items()), batch
        of_steps = steps.surprise(step_changes(weights, steps.names, steps.features), _SHARPNESS)
        of_lemmas = lemmas.surprise(lemma_changes(weights, lemmas.names, lemmas.features))
        return {
            "steps": Loss(of_steps, len(steps.lengths), 2.0, unit="subgoal"),
            "lemmas": Loss(of_lemmas, len(lemmas.lengths), 0.4, unit="shortlist"),
        }

    def rollout(self, seed: int) -> Rollout:
        drawn = random.Random(seed).choices(self.theorems("train"), k=_DRAWS)
        name = next((name for name in drawn if not self.store.best(name)), drawn[0])
        result = self.attempt(name, Budget(effort=self.settings.effort), self.settings.noise, seed)
        steps = list(result.proof.parts()) if result.proof else None
        metrics = {**rollout_metrics(steps), "search_seconds": Metric(result.seconds)}
        return Rollout([Record(lesson_of(result), name, float(bool(steps)))], metrics)

    def evaluate(self, split: str) -> Evaluation:
        names = self.theorems(split)[: self.settings.test_theorems][: self.batch_limit]
        own, budget = Metrics(), Budget(effort=self.settings.test_effort, pruning=False)
        for name in names[self.ranks.rank :: self.ranks.world_size]:
            result = self.attempt(name, budget)
            own.add({"proved": Metric(bool(result.proof), 1), "seconds": Metric(result.seconds, 1)})
        return Evaluation(self.ranks.sum_metrics(own).values_now(), score="proved")

    def theorems(self, split: str) -> list[str]:
        """In a fixed random order. Validation has those whose proofs th2vec has not seen."""
        library = self._prover.library
        lifted = range(library.places["int_eq"], library.places["INT_SUB"])  # from the reals
        names = [
            name
            for name, theorem in library.statements.theorems.items()
            if theorem.file in self.settings.files
            and library.places[name] not in lifted
            and name.isupper()  # The others are definitions.
            and split in ("all", "validation" if split_of(f"{name}/") == "test" else "train")
        ]
        if not names:
            raise NoDataError(f"the Task {self.name} has no {split} theorems")
        return random.Random(0).sample(names, len(names))

    def attempt(self, name: str, budget: Budget, noise: float = 0.0, seed: int = 0) -> Result:
        weights = {key: value.detach().cpu().numpy() for key, value in self.weights.items()}
        library, tuning = self._earlier(name), Tuning(noise=noise)
        prover = replace(self._prover, library=library, policy=Policy(weights), tuning=tuning)
        return prover.prove(prover.restate(name), budget, seed)

    def _earlier(self, name: str) -> Library:
        """A user's goal is often about a constant of which little is known. So of the theorems
        since the goal's constants came in, a few are as likely to be left as many."""
        library = self._prover.library
        place, first = library.places[name], library.introduction(name)
        left = _FOUNDATION * max(1, (place - first) / _FOUNDATION) ** random.Random(name).random()
        end = max(first + round(left), place - self.settings.setback)
        return library.before(library.lemmas[min(end, place)].name)

    @cached_property
    def _prover(self) -> Prover:
        """Only WRK and TST need HOL Light."""
        return Prover.on(Resident().connect, Policy())
