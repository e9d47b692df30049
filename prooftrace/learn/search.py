"""Expert iteration: search for proofs, and learn from the shortest that are known.

WRK tries the problems that the policy only sometimes proves, and stores proofs and failures. ACK
tries problems as in `lm`, the hard ones more often, with the shortest known proof as the teacher,
and learns the proof that comes of it. The value learns how many of the teacher's steps are missing,
and is 0 throughout a failure.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import nn

from prooftrace.learn import losses
from prooftrace.learn.examples import LabelledAttempt
from prooftrace.learn.experience import KEPT, Experience
from prooftrace.learn.lm import LmTask
from prooftrace.learn.prover_task import rollout_metrics
from prooftrace.learn.replay import ImitationBatch
from prooftrace.learn.settings import ExpertSettings
from utils.metrics import Metric
from utils.train.rollouts import KeepBest
from utils.train.task import Loss, Rollout

_REFRESH_STEPS = 2_000
"""The store is read again after this many proof steps: not by time, so a serial run repeats."""


class SearchTask(LmTask):
    """Trains the prover by expert iteration, with one optimizer for policy and one for value."""

    name = "search"
    prefix = "prooftrace_search"
    settings_class = ExpertSettings
    retention = KeepBest(per_key=KEPT)
    hindsight = True

    settings: ExpertSettings
    _steps_since_refresh = _REFRESH_STEPS

    def groups(self) -> dict[str, list[nn.Parameter]]:
        groups: dict[str, list[nn.Parameter]] = {"policy": [], "value": []}
        for name, weight in self.prover.named_parameters():
            groups["value" if "value" in name.split(".") else "policy"].append(weight)
        return groups

    def rate_factor(self, group: str) -> float:
        return self.settings.value_rate_factor if group == "value" else 1.0

    def loss(self, batch: ImitationBatch) -> dict[str, Loss]:
        self.prover.embedder.eval()  # Dropout is for states that come round many times.
        terms = super().loss(batch)
        for name, term in terms.items():
            if term.groups is None:
                terms[name] = replace(term, groups=["value" if name == "value_loss" else "policy"])
        return terms

    def step_loss(
        self, scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor
    ) -> torch.Tensor:
        each = super().step_loss(scores, right, wrong)
        return each.lerp(losses.choice_loss(scores, right, wrong), self.settings.choice_share)

    def value_targets(self, batch: ImitationBatch) -> np.ndarray:
        return np.where(np.isinf(batch.steps_left), 0.0, super().value_targets(batch))

    def rollout(self, seed: int) -> Rollout:
        experience = self._recent_experience()
        problem = self.problems[experience.curriculum.draw_uncertain(np.random.default_rng(seed))]
        result = self.search(problem, seed)
        self._steps_since_refresh += 1 + result.steps
        is_shorter = result.proof is not None and len(result.proof) < len(problem.proof)
        metrics = rollout_metrics(result.proof) | {
            "shorter": Metric(is_shorter, result.proved),
            "recorded_len": Metric(len(problem.proof), 1),
            "solved": Metric(len(experience.solved), 1),
        }
        return Rollout(experience.records(problem, result), metrics)

    def attempts(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[LabelledAttempt | None]:
        """Every shard draws from all problems, and not from `names`: few may have a proof."""
        while True:
            if not self._recent_experience().solved:
                self._steps_since_refresh = _REFRESH_STEPS
                yield None
            elif attempt := self._next_attempt(generator):
                self._steps_since_refresh += attempt.length
                yield attempt

    def _next_attempt(self, generator: np.random.Generator) -> LabelledAttempt | None:
        """Retraces a stored failure, or makes a new attempt at a problem with a known proof."""
        experience = self.experience
        settings = self.settings
        retraces = generator.random() < settings.rollout_share
        name = experience.curriculum.draw_failed(generator) if retraces else None
        if name and (failure := experience.last_failure(name)):
            return self.attempt(experience.recall(name), generator, failure)
        name = experience.curriculum.draw_to_study(
            experience.solved, settings.easy_weight, generator
        )
        problem = experience.recall(name)
        if not problem.proof:  # Its file has been lost.
            experience.solved.remove(name)
            return None
        return self.own_attempt(problem, generator)

    @cached_property
    def experience(self) -> Experience:
        return Experience(self.store, self.problems, self.settings.recorded_proofs)

    def _recent_experience(self) -> Experience:
        if self._steps_since_refresh >= _REFRESH_STEPS:
            self.experience.refresh()
            self._steps_since_refresh = 0
        return self.experience
