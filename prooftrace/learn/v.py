"""A value model: how soon will the attempt that reached a state end in a proof?

The target is `discount` to the power of the steps that the attempt went on to take, or 0 if it
failed. The attempts are recorded proofs and the policy's rollouts. That policy shares the value's
torso and goes on imitating as in `lm`, so that some rollouts succeed and some fail.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.learn.examples import Attempt
from prooftrace.learn.lm import LmTask
from prooftrace.learn.replay import Batch
from prooftrace.learn.settings import VSettings
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from utils.train.task import Evaluation


class VTask(LmTask):
    name = "v"
    prefix = "prooftrace_v"
    settings_class = VSettings

    def value_targets(self, batch: Batch) -> np.ndarray:
        return self._worth(batch.steps_left)

    def own_attempt(self, problem: Problem, generator: np.random.Generator) -> Attempt | None:
        """The recorded proof. A teacher's help would spoil the outcome of any other."""
        return self.attempt(problem, generator, problem.proof)

    def evaluate(self, split: str) -> Evaluation:
        """On every state of each problem's recorded proof and of one rollout."""
        own: list[tuple[int, float, float]] = []
        for number, problem in self.held_out(split):
            result = self.search(problem, seed=number)
            own += self._judged(problem, problem.proof, proved=True)
            own += self._judged(problem, result.applied, result.proved)
        steps, values, steps_left = np.array(
            [s for part in self.ranks.all_gather(own) for s in part]
        ).T
        errors = value_errors(steps.astype(int), values, self._worth(steps_left))
        return Evaluation(errors | {"failed": float(np.isinf(steps_left).mean())}, "explained")

    def _judged(
        self, problem: Problem, steps: Sequence[Step], proved: bool
    ) -> Iterator[tuple[int, float, float]]:
        """For each state: the steps so far, its value as a search sees it, and the steps left."""
        state = ProofState(problem)
        following = self.actor.follow(state)
        for taken, step in enumerate(steps):
            if len(state.open()):
                value = following.judge([following])[0].value
                yield taken, value, len(steps) - taken if proved else np.inf
            state.apply(step)

    def _worth(self, steps_left: np.ndarray) -> np.ndarray:
        return np.where(np.isinf(steps_left), 0.0, self.settings.discount**steps_left)


def value_errors(steps: np.ndarray, values: np.ndarray, targets: np.ndarray) -> dict[str, float]:
    """Mean squared errors of the values, of a constant, and of a guess from the step count alone.

    Both rivals are fitted to these very targets, so no constant and no step counter does better.
    """
    by_count = np.bincount(steps, targets)[steps] / np.bincount(steps)[steps]
    error, constant_error = float(np.mean((values - targets) ** 2)), float(targets.var())
    return {
        "error": error,
        "constant_error": constant_error,
        "step_counter_error": float(np.mean((by_count - targets) ** 2)),
        "explained": 1 - error / constant_error if constant_error else 0.0,
    }
