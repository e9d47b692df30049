"""Imitation learning with DAgger: learn the recorded steps, in the policy's own states too.

WRK lets the policy try training problems. ACK retraces each attempt with the recorded proof as the
teacher, so the policy is corrected exactly where it goes wrong. While no rollout waits, ACK makes
attempts of its own.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from prooftrace.hol.steps import Step
from prooftrace.learn import losses
from prooftrace.learn.examples import Examples, LabelledAttempt, attempt_of
from prooftrace.learn.prover_task import ProverTask, rollout_metrics
from prooftrace.learn.replay import ImitationBatch, ReplayBuffer
from prooftrace.learn.settings import ImitationSettings, LmSettings
from prooftrace.models.prover import ABSENT
from prooftrace.problems.problem import Problem
from utils.train.rollouts import Record, Retention, UseOnce
from utils.train.task import Loss, Rollout, Shard

_FIRST_STATES = 1_000
"""The buffer starts with this many states, so that the first batches are not all from one proof."""


class LmTask(ProverTask[ImitationSettings, ImitationBatch]):
    """Trains the prover to imitate recorded proofs. `v` and `search` build on it."""

    name = "lm"
    prefix = "prooftrace_lm"
    settings_class: ClassVar[type[ImitationSettings]] = LmSettings
    retention: ClassVar[Retention] = UseOnce(capacity=8)
    hindsight = False
    """Whether an attempt that reaches the goal is labelled by the proof that it made."""

    def loss(self, batch: ImitationBatch) -> dict[str, Loss]:
        states = batch.states
        settings = self.settings
        right, wrong, rules, targets = (
            torch.from_numpy(array).to(self.device)
            for array in (states.right, states.wrong, states.rules, self.value_targets(batch))
        )
        scores, values = self.prover(states.features, right | wrong, batch.context)
        has_right = right.any(dim=1)
        if not has_right.all():  # The other states train only the value.
            scores, right, wrong, rules = (
                rows[has_right] for rows in (scores, right, wrong, rules)
            )
        step = self.step_loss(scores, right, wrong)
        action = losses.action_loss(scores, right, wrong, rules.long())
        trust = losses.trust_loss(scores, right, wrong)
        value = binary_cross_entropy_with_logits(values, targets.to(values), reduction="none")
        hits = right.gather(1, scores.argmax(dim=1, keepdim=True))
        return {
            "step_loss": Loss(step.sum(), len(step), 1.0),
            "action_loss": Loss(action.sum(), len(action), settings.action_coeff),
            "trust_loss": Loss(trust.sum(), len(trust), settings.trust_coeff),
            "value_loss": Loss(value.sum(), len(value), settings.value_coeff),
            "accuracy": Loss(hits.sum(), len(hits), groups=()),
            "new_step_loss": self._new_step_loss(batch.new),
        }

    def step_loss(
        self, scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor
    ) -> torch.Tensor:
        """Returns the main loss: [states, candidates] -> [states]. A subclass may replace it."""
        return losses.step_loss(scores, right, wrong)

    def value_targets(self, batch: ImitationBatch) -> np.ndarray:
        """Returns each state's target: the discount to the power of the steps still needed."""
        return np.asarray(self.settings.discount**batch.states.missing)

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[ImitationBatch | None]:
        """Training batches are an endless random stream, so `position` starts a new stretch.

        In the other splits a batch is the states of one recorded proof.
        """
        generator = np.random.default_rng([seed, shard.number, position])
        names = self.problems.names(split)[shard.number :: shard.of]
        if split == "train":
            names = names or self.training  # There may be more shards than problems.
            return self._replayed(self.attempts(names, generator), generator)
        attempts = (self.attempt(self.problems[name], generator) for name in names)
        return itertools.islice(map(ImitationBatch.whole, filter(None, attempts)), position, None)

    def rollout(self, seed: int) -> Rollout:
        problem = self.problems[self.training[seed % len(self.training)]]
        result = self.search(problem, seed)
        record = Record({"data": self.fingerprint(), "steps": result.applied}, problem.name)
        return Rollout([record], rollout_metrics(result.proof))

    def attempt(
        self,
        problem: Problem,
        generator: np.random.Generator,
        applied: Sequence[Step] | None = None,
        mistakes: int = 0,
    ) -> LabelledAttempt | None:
        """Returns `attempt_of` with this Task's network and settings."""
        self.modules.eval()  # All of them, so that the next update sees it and calls train().
        share = self.settings.state_share
        return attempt_of(problem, self.actor, generator, applied, mistakes, share, self.hindsight)

    def own_attempt(
        self, problem: Problem, generator: np.random.Generator
    ) -> LabelledAttempt | None:
        """Returns the attempt that ACK learns from while no rollout waits."""
        mistakes = round(self.settings.mistakes * len(problem.proof))
        return self.attempt(problem, generator, mistakes=mistakes)

    def attempts(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[LabelledAttempt | None]:
        """Yields all that ACK learns from, without end. None means "nothing yet"."""
        return filter(None, self._attempts(names, generator))

    def _new_step_loss(self, new: Sequence[Examples]) -> Loss:
        """Returns the step loss of states as they were made, which no replay has yet lowered."""
        total = torch.zeros((), device=self.device)
        count = 0
        for states in new:
            has_right = states.right.any(axis=1)
            scores, right, wrong = (
                torch.from_numpy(column[has_right]).to(self.device)
                for column in (states.scores, states.right, states.wrong)
            )
            scores = scores.masked_fill(~(right | wrong), ABSENT)
            total = total + self.step_loss(scores, right, wrong).sum().detach()
            count += len(scores)
        return Loss(total, count, groups=())

    def _replayed(
        self, attempts: Iterator[LabelledAttempt | None], generator: np.random.Generator
    ) -> Iterator[ImitationBatch | None]:
        """Yields batches from a replay buffer, and adds attempts at the rate that `reuse` sets."""
        buffer = ReplayBuffer(self.settings.buffer_size)
        states_due = float(_FIRST_STATES)
        # Reading an attempt costs the same for one of its states as for many.
        together = 16 if self.settings.model.reads_proof else 2
        # From random weights, more steps on fewer states learn faster.
        may_overfit = self.is_trained()
        while True:
            reuse = buffer.reuse(self.settings.reuse) if may_overfit else self.settings.reuse
            states_due += self.settings.train.batch_size / reuse
            new = []
            while states_due > 0:
                while (attempt := next(attempts)) is None:
                    yield None
                buffer.add(attempt)
                new.append(attempt.states)
                states_due -= len(attempt.states.steps)
            batch = buffer.sample(self.settings.train.batch_size, together, generator)
            yield batch._replace(new=new)

    def _attempts(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[LabelledAttempt | None]:
        while True:
            for name in generator.permutation(names).tolist():
                for record in self._waiting_rollouts(generator):
                    applied = [Step(*step) for step in record.data["steps"]]
                    yield self.attempt(self.problems[record.key], generator, applied)
                yield self.own_attempt(self.problems[name], generator)

    def _waiting_rollouts(self, generator: np.random.Generator) -> Iterator[Record]:
        while generator.random() < self.settings.rollout_share and (records := self.store.take()):
            for record in records:
                # An older version also cut problems from proofs that rest on an added axiom.
                if (
                    record.data["data"] == self.fingerprint()
                    and record.key in self.problems.entries
                ):
                    yield record
