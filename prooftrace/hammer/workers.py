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
from prooftrace.hammer.tactics import Z3_KINDS, Tactic
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.session import Limit, Reply, Session, Verdict

_MAX_EXTRA_DEGREE = 2  # of a certificate, beyond that of its goal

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
        self.session = session
        self.selector = selector
        self._index = index
        self._quote = functools.cache(index.quote)
        self._is_asking_z3 = False
        self._certified: tuple[Tactic | None, float] = None, 0.0  # with the effort of finding it

    def begin(self, attempt: TacticAttempt, limit: Limit) -> AttemptResult | None:
        """Starts an attempt. It returns the result if that is known already."""
        goal = attempt.node.goal
        tactic = attempt.candidate.tactic
        self._is_asking_z3 = tactic.kind in Z3_KINDS
        self._certified = None, 0.0
        if self._is_asking_z3:
            lemmas = [part for each in tactic.lemmas for part in self._index.conjuncts(each)]
            with_arithmetic = tactic.kind == "sift_arithmetic"
            self.selector.begin(goal, lemmas, with_arithmetic, limit)
            return None
        if tactic.kind == "certificate":
            from prooftrace.hammer.proposers.certificate import certified

            retries = attempt.candidate.retries  # Each allows a higher degree.
            self._certified = found, effort = certified(goal, self._index.builder, retries)
            if found is None:
                verdict: Verdict = "stopped" if retries < _MAX_EXTRA_DEGREE else "failed"
                return AttemptResult(Reply(verdict, [], effort, seconds=0.0))
            tactic = found
        self.session.begin("apply", limit, goal.packed, tactic.text(self._quote))
        return None

    def fileno(self) -> int:
        """Returns a descriptor that is readable once the attempt can be finished."""
        return (self.selector if self._is_asking_z3 else self.session).fileno()

    def finish(self) -> AttemptResult:
        if self._is_asking_z3:
            reply, core = self.selector.finish()
            return AttemptResult(reply, core=core)
        tactic, effort = self._certified
        reply = self.session.finish()
        reply = reply._replace(effort=reply.effort + effort)
        if reply.verdict != "done":
            return AttemptResult(reply)
        subgoals = goals_in(reply, self._index.statements.theory)
        return AttemptResult(reply, subgoals=subgoals, tactic=tactic)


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
            limit = Limit.of(attempt.candidate.effort_limit)
            seconds = min(limit.seconds, seconds_left / len(self._busy))
            if result := worker.begin(attempt, Limit(limit.effort, seconds)):
                self._tell(worker, result)

    def _finish_one(self) -> None:
        [worker, *_], _, _ = select.select(list(self._busy), [], [])
        self._tell(worker, worker.finish())

    def _tell(self, worker: AttemptWorker, result: AttemptResult) -> None:
        self._idle.append(worker)
        self._workers_seconds += result.reply.seconds
        self.search.tell(self._busy.pop(worker), result)
