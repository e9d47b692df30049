"""Runs scripts in HOL Light step by step, and remembers what each step did to each goal.

So to check an edit costs only the steps that it has changed, or has given other goals.
"""

from collections.abc import Sequence

from prooftrace.hammer.scoring import OVERHEAD
from prooftrace.hammer.scripts.script import Branches, Script, ScriptStep
from prooftrace.hol.kernel import Theory
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import Goal, goals_in
from prooftrace.hol_light.session import Limit, Session

# A step of an edited script may take half as much effort again as before, and a little more.
_SLOWDOWN = 1.5
_SPARE_EFFORT = 0.02


class ScriptRunner:
    """Applies scripts to goals. Once its `allowance` of effort is spent, any new step fails.

    Goals that differ only in their bound names count as one, so a script that it accepts must
    still be replayed as a whole.
    """

    def __init__(self, session: Session, theory: Theory, allowance: float) -> None:
        self._allowance = allowance
        self._session = session
        self._theory = theory
        self._results: dict[tuple[tuple[Term, ...], str], list[Goal] | None] = {}

    def grant(self, effort: float) -> None:
        """Adds to what is left of the allowance."""
        self._allowance = max(self._allowance, 0.0) + effort

    def subgoals(
        self, script: Script, goals: Sequence[Goal], must_close: bool = False
    ) -> list[Goal] | None:
        """Returns the goals that a script leaves, or None if it fails.

        If it `must_close` them all, it fails as soon as one is sure to be left.
        """
        for position, part in enumerate(script):
            is_closing = must_close and position == len(script) - 1
            left: list[Goal] = []
            if isinstance(part, Branches) and goals and len(part.scripts) not in (1, len(goals)):
                return None
            for number, goal in enumerate(goals):
                if isinstance(part, ScriptStep):
                    result = self.apply(part, goal)
                else:
                    result = self.subgoals(part.script_for(number), [goal], is_closing)
                if result is None or (is_closing and result):
                    return None
                left += result
            goals = left
        return None if must_close and goals else list(goals)

    def apply(self, step: ScriptStep, goal: Goal) -> list[Goal] | None:
        """Returns the subgoals that one step leaves of one goal, or None if it fails."""
        key = goal.terms, step.text
        if key not in self._results:
            if self._allowance <= 0:
                return None
            limit = Limit.of(_SPARE_EFFORT + _SLOWDOWN * step.effort)
            reply = self._session.attempt("apply", limit, goal.packed, step.text)
            self._allowance -= reply.effort + OVERHEAD
            self._results[key] = goals_in(reply, self._theory) if reply.verdict == "done" else None
        return self._results[key]
