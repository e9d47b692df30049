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
from prooftrace.hammer.smt.linear import linear_question
from prooftrace.hammer.smt.selection import PremiseSelector
from prooftrace.hammer.tactics import LINEAR_PROCEDURES, Z3_KINDS, Tactic
from prooftrace.hol_light.described import Goal, goals_in
from prooftrace.hol_light.session import Limit, Reply, Session, Verdict

PARSING_LIMIT = Limit.only(seconds=10.0)

_CHECK_LIMIT = Limit.of(0.005)
_CERTAIN_FACTOR = 4.0  # on the limit of a procedure, once Z3 has proved its goal
_NO_WORK = Reply("done", [], effort=0.0, seconds=0.0)
_MAX_EXTRA_DEGREE = 2  # of a certificate, beyond that of its goal
_USERS_OWN = ("proposed", "registered")  # These may have any effect, so each gets its own fork.

ProgressCallback = Callable[[TacticSearch, float], None]
"""A function that is called after each attempt, with the share of the seconds that is spent."""


class HammerBudget(NamedTuple):
    """What the search for one goal may spend. It stops at whichever limit comes first."""

    seconds: float = math.inf  # of CPU: ours, HOL Light's and Z3's
    effort: float = math.inf  # Unlike seconds, this repeats exactly.
    pruning: bool = True
    refuting: bool = True  # whether it first looks for a counterexample


class AttemptWorker:
    """Makes one attempt at a time: a tactic in its HOL Light, or a question to its Z3."""

    def __init__(self, session: Session, selector: PremiseSelector, index: LemmaIndex) -> None:
        self.session = session
        self.selector = selector
        self._index = index
        self._quote = functools.cache(index.quote)
        self._is_asking_z3 = False
        self._preparation = _NO_WORK  # what was done before the tactic could run
        self._found: Tactic | None = None  # the tactic that this gave, if it is a new one

    def begin(self, attempt: TacticAttempt, seconds: float) -> AttemptResult | None:
        """Starts an attempt of at most `seconds`. It returns the result if it has one already."""
        effort_limit = attempt.candidate.effort_limit
        goal = attempt.node.goal
        tactic = attempt.candidate.tactic
        self._is_asking_z3 = tactic.kind in Z3_KINDS
        self._preparation, self._found = _NO_WORK, None
        if self._is_asking_z3:
            lemmas = [part for each in tactic.lemmas for part in self._index.conjuncts(each)]
            with_arithmetic = tactic.kind == "sift_arithmetic"
            self.selector.begin(goal, lemmas, with_arithmetic, _limit(effort_limit, seconds))
            return None
        if tactic.kind in LINEAR_PROCEDURES:
            is_provable = self._is_linear_truth(goal)
            if is_provable is False:
                return AttemptResult(self._preparation)
            effort_limit *= _CERTAIN_FACTOR if is_provable else 1
        if tactic.kind == "certificate":
            from prooftrace.hammer.proposers.certificate import certified

            retries = attempt.candidate.retries  # Each allows a higher degree.
            found, effort = certified(goal, self._index.builder, retries)
            verdict: Verdict = "stopped" if retries < _MAX_EXTRA_DEGREE else "failed"
            self._preparation = Reply(verdict, [], effort, seconds=0.0)
            if found is None:
                return AttemptResult(self._preparation)
            self._found = tactic = found
        limit, text = _limit(effort_limit, seconds), tactic.text(self._quote)
        if tactic.kind in _USERS_OWN:
            self.session.begin("apply", limit, goal.packed, text)
        else:
            self.session.begin_in_series(limit, goal.packed, text)
        return None

    def _is_linear_truth(self, goal: Goal) -> bool | None:
        """Whether the goal follows by linear arithmetic, or None if Z3 cannot tell."""
        if question := linear_question(goal, self._index.builder):
            self.selector.z3.begin(question.text, _CHECK_LIMIT)
            self._preparation = self.selector.z3.finish()
            verdict = self._preparation.verdict
            if verdict == "done" or (verdict == "failed" and question.is_complete):
                return verdict == "done"
        return None

    def fileno(self) -> int:
        """Returns a descriptor that is readable once the attempt can be finished."""
        return (self.selector if self._is_asking_z3 else self.session).fileno()

    def finish(self) -> AttemptResult:
        if self._is_asking_z3:
            reply, core = self.selector.finish()
            return AttemptResult(reply, core=core)
        reply = self.session.finish()
        reply = reply._replace(
            effort=reply.effort + self._preparation.effort,
            seconds=reply.seconds + self._preparation.seconds,
        )
        if reply.verdict != "done":
            return AttemptResult(reply)
        subgoals = goals_in(reply, self._index.statements.theory)
        return AttemptResult(reply, subgoals=subgoals, tactic=self._found)


def _limit(effort: float, seconds: float) -> Limit:
    return Limit(effort, min(Limit.of(effort).seconds, seconds))


class WorkerPool:
    """Keeps each worker busy with the search's best attempt, and counts the CPU time spent."""

    def __init__(self, search: TacticSearch, workers: Sequence[AttemptWorker]) -> None:
        self.search = search
        self._size = len(workers)
        self._idle = list(workers)
        self._busy: dict[AttemptWorker, TacticAttempt] = {}
        self._started = time.process_time()
        self._workers_seconds = 0.0

    @property
    def seconds(self) -> float:
        """The CPU time of this process and the workers. Cores that wait for us count too."""
        ours = time.process_time() - self._started
        if self.search.proposers:  # One that waits for a GPU or a server is charged for that too.
            ours += self.search.proposers.waiting_seconds
        return max(ours + self._workers_seconds, ours * self._size)

    def run(self, budget: HammerBudget, progress: ProgressCallback) -> Proof | None:
        """Works until the search has a proof, or has spent the budget over all calls."""
        search = self.search
        while not search.root.proof:
            self._begin_attempts(budget)
            if not self._busy:
                return None
            self._finish_one()
            progress(search, self.seconds / budget.seconds)
        return search.root.proof

    def run_aside(self, search: TacticSearch, budget: HammerBudget) -> Proof | None:
        """Works on another search for a while. Its time counts as this one's."""
        own, self.search = self.search, search
        proof = self.run(budget, lambda *_: None)
        while self._busy:
            self._finish_one()
        self.search = own
        return proof

    def attempt(self, request: str, limit: Limit, *fields: str | bytes) -> Reply:
        """Makes one request of an idle worker's HOL Light, and waits for the reply."""
        reply = self._idle[-1].session.attempt(request, limit, *fields)
        self._workers_seconds += reply.seconds
        return reply

    def find_model(self, question: str, limit: Limit) -> Reply:
        """Asks an idle worker's Z3 for values that satisfy a formula, and waits for the reply."""
        z3 = self._idle[-1].selector.z3
        z3.begin(question, limit)
        reply = z3.finish(hoped_for=b"sat")
        self._workers_seconds += reply.seconds
        return reply

    def _begin_attempts(self, budget: HammerBudget) -> None:
        while self._idle and self.search.effort_spent < budget.effort:
            attempt = self.search.next_attempt()
            seconds_left = budget.seconds - self.seconds
            if attempt is None or seconds_left <= 0:
                return
            worker = self._idle.pop()
            self._busy[worker] = attempt
            if result := worker.begin(attempt, seconds_left / len(self._busy)):
                self._tell(worker, result)

    def _finish_one(self) -> None:
        [worker, *_], _, _ = select.select(list(self._busy), [], [])
        self._tell(worker, worker.finish())

    def _tell(self, worker: AttemptWorker, result: AttemptResult) -> None:
        self._idle.append(worker)
        self._workers_seconds += result.reply.seconds
        self.search.tell(self._busy.pop(worker), result)
