"""Runs a search's attempts on a pool of workers, each with a HOL Light and a Z3 of its own."""

import functools
import math
import select
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.search import AttemptResult, TacticAttempt, TacticSearch
from prooftrace.hammer.smt.selection import PremiseSelector
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.session import Limit, Session

ProgressCallback = Callable[[TacticSearch, float], None]
"""A function that is called after each attempt, with the share of the seconds that is spent."""


class HammerBudget(NamedTuple):
    """What the search for one goal may spend. It stops at whichever limit comes first."""

    seconds: float = math.inf  # of CPU: ours, HOL Light's and Z3's
    effort: float = math.inf  # Unlike seconds, this repeats exactly.
    pruning: bool = True


class AttemptWorker:
    """Makes one attempt at a time: a tactic in its HOL Light, or a question to its Z3."""

    def __init__(self, session: Session, selector: PremiseSelector, index: LemmaIndex) -> None:
        self._session = session
        self._selector = selector
        self._index = index
        self._quote = functools.cache(index.quote)
        self._is_asking_z3 = False

    def begin(self, attempt: TacticAttempt, limit: Limit) -> None:
        goal = attempt.node.goal
        tactic = attempt.candidate.tactic
        self._is_asking_z3 = tactic.kind in Z3_KINDS
        if self._is_asking_z3:
            lemmas = [part for each in tactic.lemmas for part in self._index.conjuncts(each)]
            with_arithmetic = tactic.kind == "sift_arithmetic"
            self._selector.begin(goal, lemmas, with_arithmetic, limit)
        else:
            self._session.begin("apply", limit, goal.packed, tactic.text(self._quote))

    def fileno(self) -> int:
        """Returns a descriptor that is readable once the attempt can be finished."""
        return (self._selector if self._is_asking_z3 else self._session).fileno()

    def finish(self) -> AttemptResult:
        if self._is_asking_z3:
            reply, core = self._selector.finish()
            return AttemptResult(reply, core=core)
        reply = self._session.finish()
        if reply.verdict != "done":
            return AttemptResult(reply)
        return AttemptResult(reply, subgoals=goals_in(reply, self._index.statements.theory))


class WorkerPool:
    """Keeps each worker busy with the search's best attempt, and counts the CPU time spent."""

    def __init__(self, search: TacticSearch, workers: Sequence[AttemptWorker]) -> None:
        self._search = search
        self._size = len(workers)
        self._idle = list(workers)
        self._busy: dict[AttemptWorker, TacticAttempt] = {}
        self._started = time.process_time()
        self._workers_seconds = 0.0

    @property
    def seconds(self) -> float:
        """The CPU time of this process and the workers. Cores that wait for us count too."""
        ours = time.process_time() - self._started
        return max(ours + self._workers_seconds, ours * self._size)

    def run(self, budget: HammerBudget, progress: ProgressCallback) -> Proof | None:
        """Works until the search has a proof, or has spent the budget over all calls."""
        search = self._search
        while not search.root.proof:
            self._begin_attempts(budget)
            if not self._busy:
                return None
            ready, _, _ = select.select(list(self._busy), [], [])
            worker = ready[0]
            result = worker.finish()
            self._idle.append(worker)
            self._workers_seconds += result.reply.seconds
            search.tell(self._busy.pop(worker), result)
            progress(search, self.seconds / budget.seconds)
        return search.root.proof

    def _begin_attempts(self, budget: HammerBudget) -> None:
        while self._idle and self._search.effort_spent < budget.effort:
            attempt = self._search.next_attempt()
            seconds_left = budget.seconds - self.seconds
            if attempt is None or seconds_left <= 0:
                return
            worker = self._idle.pop()
            self._busy[worker] = attempt
            limit = Limit.of(attempt.candidate.effort_limit)
            seconds = min(limit.seconds, seconds_left / len(self._busy))
            worker.begin(attempt, Limit(limit.effort, seconds))
