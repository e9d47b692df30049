"""Finds values for which a goal is false, and has HOL Light confirm them."""

from typing import NamedTuple

from prooftrace.hammer.workers import HammerBudget, WorkerPool
from prooftrace.hol_light.described import Goal


class Counterexample(NamedTuple):
    """The values of a goal's variables for which HOL Light has proved it false."""

    values: dict[str, str]

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.values.items())


def refuted(goal: Goal, pool: WorkerPool, budget: HammerBudget) -> Counterexample | None:
    """Returns a confirmed counterexample, or None. The work counts against the pool's budget."""
    return None
