"""Imitation: learn which steps the recorded proofs take, in the policy's own states too.

WRK lets the policy try training problems. ACK retraces each attempt with the recorded proof as
the teacher, so the policy is corrected exactly where it strays.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot, softplus

from prooftrace.hol.steps import Rule, Step
from prooftrace.learn.examples import Examples, ReplayBuffer, examples_of
from prooftrace.learn.settings import LmSettings
from prooftrace.models.prover import ABSENT, Prover
from prooftrace.problems.benchmarks import sample
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget
from utils.errors import InputError
from utils.metrics import Metric
from utils.train.rollouts import Record, UseOnce
from utils.train.task import Evaluation, Loss, Rollout, Shard, Task

_DISCOUNT = 0.95
"""A state's value is this to the power of the steps that it still lacks."""

_FIRST_STATES = 1_000
"""So that the first batches do not all come from one proof."""


class LmTask(Task[LmSettings, Examples]):
    name = "lm"
    prefix = "prooftrace_lm"
    settings_class = LmSettings
    retention = UseOnce(capacity=8)

    def prepare(self) -> None:
        self.problems = self.settings.problems()
        self._training = self.problems.names("train")
        for split in ("train", "validation"):
            if not self.problems.names(split):
                corpus = self.settings.data.corpus_path
                raise InputError(f"{corpus}: no problem falls in the {split} split")

    def fingerprint(self) -> str:
        return self.problems.path.stem

    def build(self) -> dict[str, nn.Module]:
        self.prover = Prover(self.settings.model)
        return dict(self.prover.named_children())

    def loss(self, batch: Examples) -> dict[str, Loss]:
        rules, right, wrong, missing = (torch.from_numpy(x).to(self.device) for x in batch[1:])
        scores, values = self.prover(batch.features, right | wrong)

        def total_of(chosen: torch.Tensor) -> torch.Tensor:
            return torch.logsumexp(scores.masked_fill(~chosen, ABSENT), dim=1)

        # Each right candidate must beat all the wrong ones, since each must be taken in the end.
        against_wrong = softplus(total_of(wrong)[:, None] - scores)
        step = (against_wrong * right).sum(dim=1) / right.sum(dim=1)

        right_rules = (one_hot(rules.long(), len(Rule)) * right[..., None]).any(dim=1)
        has_right_rule = right_rules.gather(1, rules.long()) & (right | wrong)
        rule = total_of(right | wrong) - total_of(has_right_rule)

        value = binary_cross_entropy_with_logits(values, _DISCOUNT**missing, reduction="sum")
        hits = right.gather(1, scores.argmax(dim=1, keepdim=True))
        return {
            "step_loss": Loss(step.sum(), len(step)),
            "action_loss": Loss(rule.sum(), len(step), self.settings.action_coeff),
            "value_loss": Loss(value, len(step), self.settings.value_coeff),
            "accuracy": Loss(hits.sum(), len(step), groups=()),
        }

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Examples]:
        """Training batches are an endless random stream, so `position` starts a new stretch."""
        generator = np.random.default_rng([seed, shard.number, position])
        names = self.problems.names(split)[shard.number :: shard.of]
        if split == "train":
            return self._replayed(self._training_states(names, generator), generator)
        states = (state for name in names for state in self._states(name, None, generator))
        chunks = iter(lambda: list(itertools.islice(states, self.settings.train.batch_size)), [])
        return itertools.islice(map(Examples.stacked, chunks), position, None)

    def rollout(self, seed: int) -> Rollout:
        search = self.settings.search
        problem = self.problems[self._training[seed % len(self._training)]]
        steps = min(search.depth, math.ceil(search.step_factor * len(problem.proof)))
        result = search.strategy(problem, self.prover.follow, Budget(steps))
        record = Record({"data": self.fingerprint(), "steps": result.applied}, problem.name)
        metrics = {
            "rll_cnt": Metric(1),
            "pos_cnt": Metric(result.proved),
            "neg_cnt": Metric(not result.proved),
            "demo_len": Metric(len(result.proof or ()), result.proved),
            "proved": Metric(result.proved, 1),
        }
        return Rollout([record], metrics)

    def evaluate(self, split: str) -> Evaluation:
        settings = self.settings.evaluation
        seconds = math.inf if self.repeatable else settings.seconds
        results = []
        for name in sample(self.problems.names(split), settings.problem_count):
            problem = self.problems[name]
            budget = Budget(math.ceil(settings.step_factor * len(problem.proof)), seconds)
            results.append(best_first(problem, self.prover.follow, budget))
        metrics = {
            "proved": sum(result.proved for result in results) / len(results),
            "steps_applied": sum(len(result.applied) for result in results) / len(results),
        }
        return Evaluation(metrics, score="proved")

    def _replayed(
        self, states: Iterator[Examples], generator: np.random.Generator
    ) -> Iterator[Examples]:
        buffer, owed = ReplayBuffer(self.settings.buffer_size), float(_FIRST_STATES)
        while True:
            owed += self.settings.train.batch_size / self.settings.reuse
            for state in itertools.islice(states, int(owed)):
                buffer.add(state)
            owed %= 1
            yield buffer.sample(self.settings.train.batch_size, generator)

    def _training_states(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[Examples]:
        while True:
            records = self.store.take() if generator.random() < self.settings.rollout_share else []
            records = [record for record in records if record.data["data"] == self.fingerprint()]
            for record in records:
                applied = [Step(*step) for step in record.data["steps"]]
                yield from self._states(record.key, applied, generator)
            if not records:
                yield from self._states(names[generator.integers(len(names))], None, generator)

    def _states(
        self, name: str, applied: list[Step] | None, generator: np.random.Generator
    ) -> Iterator[Examples]:
        return examples_of(self.problems[name], applied, self.prover, generator)
