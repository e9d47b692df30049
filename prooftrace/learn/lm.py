"""Imitation: learn which steps the recorded proofs take, in the policy's own states too.

WRK lets the policy try training problems. ACK retraces each attempt with the recorded proof as
the teacher, so the policy is corrected exactly where it strays. While no rollout waits, ACK makes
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
from prooftrace.learn.examples import Attempt, Examples, attempt_of
from prooftrace.learn.prover_task import ProverTask, rollout_metrics
from prooftrace.learn.replay import Batch, ReplayBuffer
from prooftrace.learn.settings import ImitationSettings, LmSettings
from prooftrace.models.prover import ABSENT
from prooftrace.problems.problem import Problem
from utils.train.rollouts import Record, Retention, UseOnce
from utils.train.task import Loss, Rollout, Shard

_FIRST_STATES = 1_000
"""So that the first batches do not all come from one proof."""


class LmTask(ProverTask[ImitationSettings, Batch]):
    name = "lm"
    prefix = "prooftrace_lm"
    settings_class: ClassVar[type[ImitationSettings]] = LmSettings
    retention: ClassVar[Retention] = UseOnce(capacity=8)
    hindsight = False
    """Whether an attempt that reaches the goal is judged by the proof that it made."""

    def loss(self, batch: Batch) -> dict[str, Loss]:
        states, settings = batch.states, self.settings
        right, wrong, rules, targets = (
            torch.from_numpy(array).to(self.device)
            for array in (states.right, states.wrong, states.rules, self.value_targets(batch))
        )
        scores, values = self.prover(states.features, right | wrong, batch.context)
        if not (taught := right.any(dim=1)).all():  # The other states train only the value.
            scores, right, wrong, rules = (rows[taught] for rows in (scores, right, wrong, rules))
        terms = {
            "step_loss": (self.step_loss(scores, right, wrong), 1.0),
            "action_loss": (
                losses.action_loss(scores, right, wrong, rules.long()),
                settings.action_coeff,
            ),
            "trust_loss": (losses.trust_loss(scores, right, wrong), settings.trust_coeff),
            "value_loss": (
                binary_cross_entropy_with_logits(values, targets.to(values), reduction="none"),
                settings.value_coeff,
            ),
        }
        hits = right.gather(1, scores.argmax(dim=1, keepdim=True))
        return {
            **{name: Loss(each.sum(), len(each), weight) for name, (each, weight) in terms.items()},
            "accuracy": Loss(hits.sum(), len(hits), groups=()),
            "new_step_loss": self._new_step_loss(batch.new),
        }

    def step_loss(
        self, scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor
    ) -> torch.Tensor:
        """[states, candidates] -> [states]. A subclass may put another in its place."""
        return losses.step_loss(scores, right, wrong)

    def value_targets(self, batch: Batch) -> np.ndarray:
        return np.asarray(self.settings.discount**batch.states.missing)

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch | None]:
        """Training batches are an endless random stream, so `position` starts a new stretch.

        In the other splits a batch is the states of one recorded proof.
        """
        generator = np.random.default_rng([seed, shard.number, position])
        names = self.problems.names(split)[shard.number :: shard.of]
        if split == "train":
            names = names or self.training  # There may be more shards than problems.
            return self._replayed(self.attempts(names, generator), generator)
        attempts = (self.attempt(self.problems[name], generator) for name in names)
        return itertools.islice(map(Batch.whole, filter(None, attempts)), position, None)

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
    ) -> Attempt | None:
        self.modules.eval()  # All of them: that is how the next update knows to turn them back.
        share = self.settings.state_share
        return attempt_of(problem, self.actor, generator, applied, mistakes, share, self.hindsight)

    def own_attempt(self, problem: Problem, generator: np.random.Generator) -> Attempt | None:
        """What ACK learns from while no rollout waits."""
        mistakes = round(self.settings.mistakes * len(problem.proof))
        return self.attempt(problem, generator, mistakes=mistakes)

    def attempts(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[Attempt | None]:
        """All that ACK learns from, without end. None means "nothing yet"."""
        return filter(None, self._attempts(names, generator))

    def _new_step_loss(self, new: Sequence[Examples]) -> Loss:
        """Returns the step loss of states as they were made, which no replay has yet lowered."""
        total, count = torch.zeros((), device=self.device), 0
        for states in new:
            taught = states.right.any(axis=1)
            scores, right, wrong = (
                torch.from_numpy(column[taught]).to(self.device)
                for column in (states.scores, states.right, states.wrong)
            )
            scores = scores.masked_fill(~(right | wrong), ABSENT)
            total = total + self.step_loss(scores, right, wrong).sum().detach()
            count += len(scores)
        return Loss(total, count, groups=())

    def _replayed(
        self, attempts: Iterator[Attempt | None], generator: np.random.Generator
    ) -> Iterator[Batch | None]:
        buffer, owed = ReplayBuffer(self.settings.buffer_size), float(_FIRST_STATES)
        # Reading an attempt costs the same for one of its states as for many.
        together = 16 if self.settings.model.reads_proof else 2
        # From random weights, more steps on fewer states learn faster.
        may_overfit = self.is_trained()
        while True:
            reuse = buffer.reuse(self.settings.reuse) if may_overfit else self.settings.reuse
            owed += self.settings.train.batch_size / reuse
            new = []
            while owed > 0:
                while (attempt := next(attempts)) is None:
                    yield None
                buffer.add(attempt)
                new.append(attempt.states)
                owed -= len(attempt.states.steps)
            batch = buffer.sample(self.settings.train.batch_size, together, generator)
            yield batch._replace(new=new)

    def _attempts(
        self, names: list[str], generator: np.random.Generator
    ) -> Iterator[Attempt | None]:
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
