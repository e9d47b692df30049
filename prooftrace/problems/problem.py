"""A problem, and what it means to have proved one."""

from collections.abc import Sequence
from dataclasses import dataclass

from prooftrace.hol.kernel import Sequent, Theorem
from prooftrace.hol.limits import LogicError
from prooftrace.hol.steps import Operand, Step, derive


@dataclass(frozen=True)
class Problem:
    """The task of deriving `goal` from `premises`. `hints` are the recorded proof's operands.

    In a proof, theorem positions count the premises first and operands are positions in `hints`.
    `proof` is for teaching and for budgets: no search may read its steps.
    """

    name: str
    goal: Sequent
    premises: Sequence[Theorem]
    premise_names: Sequence[str]  # empty for a theorem that has no name
    hints: Sequence[Operand]
    proof: Sequence[Step]

    def is_goal(self, theorem: Theorem) -> bool:
        hypotheses, conclusion = self.goal
        return theorem.conclusion is conclusion and theorem.hypotheses <= hypotheses

    def replay(self, steps: Sequence[Step]) -> list[Theorem]:
        """Returns the theorem that each step gives, as the kernel derives it."""
        return list(derive(self.premises, self.hints, steps))

    def is_proved_by(self, steps: Sequence[Step]) -> bool:
        """Returns whether a fresh replay from the premises ends in the goal."""
        try:
            return bool(steps) and self.is_goal(self.replay(steps)[-1])
        except LogicError:
            return False
