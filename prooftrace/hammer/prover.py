"""From a goal to a checked script: it runs a search in HOL Light, prunes, and replays."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from prooftrace.hammer.attempting import Crew, Worker
from prooftrace.hammer.choices import OVERHEAD
from prooftrace.hammer.doubts import doubts_about
from prooftrace.hammer.library import Library
from prooftrace.hammer.policy import Policy
from prooftrace.hammer.proofs import Proof, quotation, script_of
from prooftrace.hammer.pruning import pruned
from prooftrace.hammer.search import Search, Tuning
from prooftrace.hammer.sifting import Sifter
from prooftrace.hammer.smtlib import Encoding
from prooftrace.hol.parser import ParseError, unquoted
from prooftrace.hol_light.described import Goal, axioms_in, binder_names_in, goals_in, statements_of
from prooftrace.hol_light.session import Limit, Reply, Session
from utils.errors import InputError
from utils.log import log

LONGEST_GOAL = 20_000  # characters
_PARSING = Limit.only(10.0)
_SHORTEST_PRUNING = 10.0


class GoalError(InputError):
    """A goal that cannot be read."""


class Stated(NamedTuple):
    """A goal, with its quotation. With none, as under HAMMER_TAC, it gets a bare tactic."""

    goal: Goal
    quotation: str | None


class Budget(NamedTuple):
    """Seconds of CPU, ours, HOL Light's and Z3's. Effort, unlike them, repeats exactly."""

    seconds: float = math.inf
    effort: float = math.inf
    pruning: bool = True


class Reliance(NamedTuple):
    """The added axioms that a script rests on, and the lemmas that it cites which rest on any."""

    axioms: Sequence[str] = ()
    lemmas: Sequence[str] = ()


class Result(NamedTuple):
    search: Search
    seconds: float  # until the proof was found, or the search gave up
    proof: Proof | None = None
    script: str | None = None
    reliance: Reliance = Reliance()


@dataclass
class Prover:
    connect: Callable[[], Session]
    library: Library
    policy: Policy
    tuning: Tuning = Tuning()  # noqa: RUF009
    jobs: int = 1

    @classmethod
    def on(
        cls, connect: Callable[[], Session], policy: Policy, allow_axioms: bool = False
    ) -> "Prover":
        """With the theorems of the HOL Light that `connect` reaches.

        Unless axioms are allowed, a theorem that rests on an added one is no lemma, and HOL Light
        refuses any step that uses one all the same.
        """

        def connect_as_allowed() -> Session:
            session = connect()
            if allow_axioms:
                session.send(["allow_axioms"])
            return session

        with connect() as session:
            return cls(connect_as_allowed, Library(statements_of(session), allow_axioms), policy)

    def parse(self, text: str, label: str | None = "") -> Stated:
        """What looks mistyped gets a warning that starts with `label`, unless that is None."""
        text = unquoted(text)
        if len(text) > LONGEST_GOAL:
            raise GoalError(f"longer than the {LONGEST_GOAL:,} characters that a goal may be")
        with self.connect() as session:
            reply = session.attempt("parse", _PARSING, text.encode(errors="replace"))
        if reply.verdict != "done":
            raise GoalError(f"HOL Light cannot read it: {reply.reason}{self._hint(text)}")
        stated = self._stated(reply)
        if label is not None:
            for doubt in doubts_about(stated.goal.conclusion, self.library.statements.parser):
                log.warning(f"{label}{doubt}")
        return stated

    def restate(self, name: str) -> Stated:
        """One of the library's theorems, as a goal."""
        with self.connect() as session:
            reply = session.attempt(
                "statement", _PARSING, self.library.statements.theorems[name].name
            )
        if reply.verdict != "done":
            raise InputError(f"{name}: {reply.reason}")
        return self._stated(reply)

    def current(self) -> Stated:
        """The goal that HAMMER_TAC has been applied to."""
        with self.connect() as session:
            reply = session.attempt("current", _PARSING)
        return Stated(goals_in(reply, self.library.statements.theory)[0], None)

    def _hint(self, text: str) -> str:
        """HOL Light does not say where."""
        try:
            self.library.statements.parser.term(text)
        except ParseError as error:
            return f" ({error})"
        return ""

    def _stated(self, reply: Reply) -> Stated:
        statements = self.library.statements
        [goal] = goals_in(reply, statements.theory)
        return Stated(goal, quotation(statements.parser, goal.conclusion, binder_names_in(reply)))

    def prove(
        self,
        stated: Stated,
        budget: Budget,
        seed: int = 0,
        progress: Callable[[Search, float], None] = lambda *_: None,
    ) -> Result:
        search = Search(stated.goal, self.library, self.policy, self.tuning, seed)
        encoding, constants = Encoding(), self.library.statements.theory.constants
        with ExitStack() as stack:
            own = stack.enter_context
            workers = [
                Worker(own(self.connect()), own(Sifter(encoding, constants)), self.library)
                for _ in range(self.jobs)
            ]
            crew = Crew(search, workers)
            while found := crew.work(budget.seconds, budget.effort, progress):
                seconds = crew.seconds
                for proof in (self._pruned(found, budget) if budget.pruning else found, found):
                    script, limit = (
                        self._script(stated, proof),
                        Limit.of(1 + 3 * proof.whole_effort),
                    )
                    if (reliance := self.replay(stated, script, limit)) is not None:
                        return Result(search, seconds, proof, script, reliance)
                search.reject()
            return Result(search, crew.seconds)

    def _pruned(self, proof: Proof, budget: Budget) -> Proof:
        """That may take as long as the search could. After that, nothing more is left out."""
        left = max(_SHORTEST_PRUNING, min(budget.seconds, budget.effort) / self.jobs)
        quote = functools.cache(self.library.quote)

        @functools.cache
        def closes(packed: bytes, tactic: str, effort: float) -> bool:
            nonlocal left
            if left <= 0:
                return False
            reply = session.attempt("apply", Limit.of(0.02 + 1.5 * effort), packed, tactic)
            left -= 2 * (reply.effort + OVERHEAD)
            return reply.is_closed

        with self.connect() as session:
            return pruned(proof, lambda p: closes(p.goal.packed, p.tactic(quote), p.whole_effort))

    def _script(self, stated: Stated, proof: Proof) -> str:
        quote = self.library.quote
        if stated.quotation:
            return script_of(stated.quotation, proof.tactic(quote, 2))
        return proof.tactic(quote)

    def replay(self, stated: Stated, script: str, limit: Limit) -> Reliance | None:
        """Runs the very text that is printed, in a HOL Light that has done nothing else.

        It returns None unless that proves the goal.
        """
        with self.connect() as session:
            request = "replay" if stated.quotation else "apply"
            reply = session.attempt(request, limit, stated.goal.packed, script)
        if not reply.is_closed:
            return None
        statements = self.library.statements
        words = dict.fromkeys(re.findall(r"[\w']+", re.sub(r"`[^`]*`", " ", script)))
        cited = [statements.theorems[word] for word in words if word in statements.theorems]
        axioms = statements.show_axioms(axioms_in(reply, statements.theory))
        return Reliance(axioms, [lemma.name for lemma in cited if lemma.axioms])
