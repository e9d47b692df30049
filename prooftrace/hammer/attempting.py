"""Making a search's attempts, on each core, and counting what they spend."""

import functools
import select
import time
from collections.abc import Callable, Sequence

from prooftrace.hammer.library import Library
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.search import Answer, Attempt, Search
from prooftrace.hammer.sifting import Sifter
from prooftrace.hammer.steps import SIFTING
from prooftrace.hol_light.described import goals_in
from prooftrace.hol_light.session import Limit, Session


class Worker:
    """One attempt at a time: a tactic in its HOL Light, or a question to its Z3."""

    def __init__(self, session: Session, sifter: Sifter, library: Library) -> None:
        self._session, self._sifter, self._library = session, sifter, library
        self._quote = functools.cache(library.quote)
        self._is_sifting = False

    def begin(self, attempt: Attempt, limit: Limit) -> None:
        goal, step = attempt.node.goal, attempt.choice.step
        self._is_sifting = step.kind in SIFTING
        if self._is_sifting:
            lemmas = [part for cited in step.lemmas for part in self._library.parts(cited)]
            self._sifter.begin(goal, lemmas, step.kind == "sift_arithmetic", limit)
        else:
            self._session.begin("apply", limit, goal.packed, step.text(self._quote))

    def fileno(self) -> int:
        return (self._sifter if self._is_sifting else self._session).fileno()

    def finish(self) -> Answer:
        if self._is_sifting:
            reply, sifted = self._sifter.finish()
            return Answer(reply, sifted=sifted)
        reply = self._session.finish()
        is_done = reply.verdict == "done"
        return Answer(reply, goals_in(reply, self._library.statements.theory) if is_done else None)


class Crew:
    """Keeps each worker busy with the search's best attempt."""

    def __init__(self, search: Search, workers: Sequence[Worker]) -> None:
        self._search, self._size = search, len(workers)
        self._idle, self._busy = list(workers), dict[Worker, Attempt]()
        self._started, self._theirs = time.process_time(), 0.0

    @property
    def seconds(self) -> float:
        """Cores that wait for us count too."""
        ours = time.process_time() - self._started
        return max(ours + self._theirs, ours * self._size)

    def work(
        self, seconds: float, effort: float, progress: Callable[[Search, float], None]
    ) -> Proof | None:
        """Until the search has a proof, or has spent either amount in all."""
        search = self._search
        while not search.root.proof:
            while self._idle and search.effort < effort and (attempt := search.next()):
                if (left := seconds - self.seconds) <= 0:
                    break
                self._busy[worker := self._idle.pop()] = attempt
                own = Limit.of(attempt.choice.effort)
                worker.begin(attempt, Limit(own.effort, min(own.seconds, left / len(self._busy))))
            if not self._busy:
                return None
            self._idle.append(worker := select.select(list(self._busy), [], [])[0][0])
            answer = worker.finish()
            self._theirs += answer.reply.seconds
            search.tell(self._busy.pop(worker), answer)
            progress(search, self.seconds / seconds)
        return search.root.proof
