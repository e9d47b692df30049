"""HOL Light at the level of tactics, for Python: goals, subgoals, lemmas and checked scripts."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

from prooftrace.hammer.api.expressions import ExpressionError, expression_in, is_theorem
from prooftrace.hammer.api.goals import TacticGoal
from prooftrace.hammer.api.proposer import Proposer, Proposers
from prooftrace.hammer.learning.networks import shipped_policy
from prooftrace.hammer.prover import Hammer, StatedGoal
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit, Reply, Session
from prooftrace.hol_light.sources import sources_of
from utils.errors import InputError
from utils.files import expand_home

_SYNTAX_ERROR = "Stdlib.Exit"  # what camlp5's parser raises


class TacticError(Exception):
    """A tactic or a script has failed. The message is HOL Light's reason."""

    def __init__(self, reason: str, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.timed_out = timed_out


class HolLight:
    """The resident HOL Light that has loaded the core and then the files `load`.

    It is started if it is not running, and is the one that prooftrace_prove uses. With `before`,
    only what comes before that theorem is visible. No call changes its state.
    """

    def __init__(
        self, load: Sequence[str | os.PathLike[str]] = (), before: str | None = None
    ) -> None:
        if isinstance(load, str | os.PathLike):
            raise InputError(f"load should be a list of files, such as [{os.fspath(load)!r}]")
        sources = sources_of([expand_home(os.fspath(file)) for file in load], before)
        self._policy = shipped_policy()
        hammer = Hammer.on(Resident(sources).connect, self._policy)
        if all(source.length is None for source in sources):  # No file has been cut short.
            hammer = replace(hammer, index=hammer.index.before(before))
        self._hammer = hammer
        self._index = hammer.index

    def goal(self, text: str) -> TacticGoal:
        """Reads a goal, which may be pasted with its quotes. Bad text is an InputError."""
        stated = self._hammer.parse(text)
        with self._hammer.connect() as session:
            return TacticGoal.shown(stated.goal, session)

    def apply(self, goal: TacticGoal, tactic: str, seconds: float = 10.0) -> list[TacticGoal]:
        """Returns the subgoals that a tactic leaves, or raises TacticError.

        If it leaves none, HOL Light has proved the goal with no added axiom.
        """
        with self._hammer.connect() as session:
            reply = _run(session, "apply", goal, self._expression(tactic), seconds)
            subgoals = goals_in(reply, self._index.statements.theory)
            return [TacticGoal.shown(subgoal, session) for subgoal in subgoals]

    def check(self, goal: TacticGoal, script: str, seconds: float = 120.0) -> str:
        """Returns the theorem as text, or raises TacticError unless the script proves the goal.

        The script is a tactic, or `prove (statement, tactic)`. It may rest on no added axiom.
        """
        expression = self._expression(script)
        request = "replay" if is_theorem(expression) else "apply"
        with self._hammer.connect() as session:
            reply = _run(session, request, goal, expression, seconds)
        if not reply.is_closed:
            left = goals_in(reply, self._index.statements.theory)
            raise TacticError(f"it leaves {len(left)} subgoal{'s' if len(left) > 1 else ''}")
        return f"{', '.join(goal.assumptions)} |- {goal.conclusion}".lstrip()

    def lemmas(self, goal: TacticGoal, count: int = 16) -> dict[str, str]:
        """Returns the statements of the most promising visible theorems by name, the best first."""
        best = self._policy.best_lemmas(self._index.signals().of(goal.inner.terms), count)
        names = [self._index.lemmas[position].name for position in best]
        return {name: self._index.statements.show(name) for name in names}

    def prove(
        self,
        goal: TacticGoal,
        seconds: float = 10.0,
        proposers: Sequence[Proposer] = (),
        built_in: bool = True,
    ) -> str | None:
        """Searches on one core, and returns a checked tactic that proves the goal, or None."""
        _require_positive(seconds)
        hammer = replace(self._hammer, proposers=Proposers(proposers, built_in))
        return hammer.prove(StatedGoal(goal.inner, quotation=None), HammerBudget(seconds)).script

    def _expression(self, text: str) -> str:
        try:
            return expression_in(text, self._index)
        except ExpressionError as error:
            raise TacticError(str(error)) from None


def _run(session: Session, request: str, goal: TacticGoal, source: str, seconds: float) -> Reply:
    _require_positive(seconds)
    reply = session.attempt(request, Limit.only(seconds), goal.inner.packed, f"({source})")
    if reply.verdict != "done":
        reason = "OCaml cannot parse it" if reply.reason == _SYNTAX_ERROR else reply.reason
        raise TacticError(reason, timed_out=reply.verdict == "stopped")
    return reply


def _require_positive(seconds: float) -> None:
    if not 0 < seconds < math.inf:
        raise InputError(f"seconds should be a finite number above 0, not {seconds}")
