"""A value model: how soon will the attempt that reached a state end in a proof?

The target is `discount` to the power of the steps that the attempt went on to take, or 0 if it
failed. The attempts are recorded proofs and the policy's rollouts. That policy shares the value's
network and goes on imitating as in `lm`, so that some rollouts succeed and some fail.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.learn.examples import LabelledAttempt
from prooftrace.learn.lm import LmTask
from prooftrace.learn.replay import ImitationBatch
from prooftrace.learn.settings import VSettings
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from utils.train.task import Evaluation


class VTask(LmTask):
    """Trains the value on the outcomes of attempts, while the policy goes on imitating."""

    name = "v"
    prefix = "prooftrace_v"
    settings_class = VSettings

    def value_targets(self, batch: ImitationBatch) -> np.ndarray:
        return self._discounted(batch.steps_left)

    def own_attempt(
        self, problem: Problem, generator: np.random.Generator
    ) -> LabelledAttempt | None:
        """Retraces the recorded proof. A teacher's help would bias the outcome of any other."""
        return self.attempt(problem, generator, problem.proof)

    def evaluate(self, split: str) -> Evaluation:
        """Scores the value on every state of each problem's recorded proof and of one rollout."""
        rows: list[tuple[int, float, float]] = []
        for number, problem in self.held_out(split):
            result = self.search(problem, seed=number)
            rows += self._values_along(problem, problem.proof, proved=True)
            rows += self._values_along(problem, result.applied, result.proved)
        all_rows = [row for part in self.ranks.all_gather(rows) for row in part]
        steps, values, steps_left = np.array(all_rows).T
        errors = value_errors(steps.astype(int), values, self._discounted(steps_left))
        return Evaluation(errors | {"failed": float(np.isinf(steps_left).mean())}, "explained")

    def _values_along(
        self, problem: Problem, steps: Sequence[Step], proved: bool
    ) -> Iterator[tuple[int, float, float]]:
        """Yields for each state the steps so far, its value in a search, and the steps left."""
        state = ProofState(problem)
        scorer = self.actor.follow(state)
        for taken, step in enumerate(steps):
            if len(state.open()):
                value = scorer.judge([scorer])[0].value
                yield taken, value, len(steps) - taken if proved else np.inf
            state.apply(step)

    def _discounted(self, steps_left: np.ndarray) -> np.ndarray:
        return np.where(np.isinf(steps_left), 0.0, self.settings.discount**steps_left)


def value_errors(steps: np.ndarray, values: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Returns the mean squared errors of the values and of two baselines.

    The baselines are a constant and a guess from the step count alone. Both are fitted to these
    very targets, so no constant and no step counter does better.
    """
    by_count = np.bincount(steps, targets)[steps] / np.bincount(steps)[steps]
    error = float(np.mean((values - targets) ** 2))
    constant_error = float(targets.var())
    return {
        "error": error,
        "constant_error": constant_error,
        "step_counter_error": float(np.mean((by_count - targets) ** 2)),
        "explained": 1 - error / constant_error if constant_error else 0.0,
    }
