"""Takes a goal to a checked script: parses it, runs the search on a pool of workers, prunes the
proof, and replays the text that will be printed."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.session import registered, steered, with_datatype_facts
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.proofs import Proof, pruned, quotation, script_of
from prooftrace.hammer.refuter import Counterexample, refuted
from prooftrace.hammer.scoring import OVERHEAD
from prooftrace.hammer.search import HammerTuning, TacticSearch
from prooftrace.hammer.smt.selection import PremiseSelector
from prooftrace.hammer.smt.smtlib import Encoding
from prooftrace.hammer.typos import typo_warnings
from prooftrace.hammer.workers import AttemptWorker, HammerBudget, ProgressCallback, WorkerPool
from prooftrace.hol.parser import ParseError
from prooftrace.hol.pasted import unquoted
from prooftrace.hol_light.described import Goal, axioms_in, binder_names_in, goals_in, statements_of
from prooftrace.hol_light.session import Limit, Reply, Session
from utils.errors import InputError
from utils.log import log

_MAX_GOAL_CHARACTERS = 20_000
_PARSING_LIMIT = Limit.only(seconds=10.0)
_MIN_PRUNING_ALLOWANCE = 10.0


class GoalError(InputError):
    """A goal that cannot be read."""


class StatedGoal(NamedTuple):
    """A goal, with the text that its script states."""

    goal: Goal
    quotation: str | None  # None under HAMMER_TAC, which wants a bare tactic


class AxiomUse(NamedTuple):
    """The added axioms that a script rests on, and the lemmas that it cites which rest on any."""

    axioms: Sequence[str] = ()
    lemmas: Sequence[str] = ()


class HammerResult(NamedTuple):
    """A finished search. It has a proof and a script only if HOL Light has replayed them."""

    search: TacticSearch
    seconds: float  # until the proof was found, or the search gave up
    proof: Proof | None = None
    script: str | None = None
    axiom_use: AxiomUse = AxiomUse()
    counterexample: Counterexample | None = None


@dataclass
class Hammer:
    """Proves goals in the HOL Light that `connect` reaches, on `jobs` cores."""

    connect: Callable[[], Session]
    index: LemmaIndex
    policy: HammerPolicy
    tuning: HammerTuning = HammerTuning()  # noqa: RUF009
    jobs: int = 1

    @classmethod
    def on(
        cls, connect: Callable[[], Session], policy: HammerPolicy, allow_axioms: bool = False
    ) -> "Hammer":
        """Returns a hammer whose lemmas are the theorems of that HOL Light.

        Unless axioms are allowed, a theorem that rests on an added one is no lemma, and HOL Light
        refuses any tactic that uses one all the same.
        """

        def connect_as_allowed() -> Session:
            session = connect()
            if allow_axioms:
                session.send(["allow_axioms"])
            return session

        with connect() as session:
            statements = with_datatype_facts(session, statements_of(session))
            index = LemmaIndex(statements, allow_axioms).steered(registered(session))
        return cls(connect_as_allowed, index, policy)

    def using(self, names: Sequence[str]) -> "Hammer":
        """Returns a hammer that tries these theorems, tactics and conversions first."""
        with self.connect() as session:
            steering = steered(session, self.index.steering, names, self.index)
        return replace(self, index=self.index.steered(steering))

    def parse(self, text: str, label: str | None = "") -> StatedGoal:
        """Has HOL Light read a goal. Typo warnings start with `label`; None turns them off."""
        text = unquoted(text)
        if len(text) > _MAX_GOAL_CHARACTERS:
            raise GoalError(
                f"longer than the {_MAX_GOAL_CHARACTERS:,} characters that a goal may be"
            )
        with self.connect() as session:
            reply = session.attempt("parse", _PARSING_LIMIT, text.encode(errors="replace"))
        if reply.verdict != "done":
            raise GoalError(f"HOL Light cannot read it: {reply.reason}{self._parse_hint(text)}")
        stated = self._stated(reply)
        if label is not None:
            for warning in typo_warnings(stated.goal.conclusion, self.index.statements.parser):
                log.warning(f"{label}{warning}")
        return stated

    def restate(self, name: str) -> StatedGoal:
        """Returns one of the library's theorems as a goal."""
        theorem = self.index.statements.theorems[name]
        with self.connect() as session:
            reply = session.attempt("statement", _PARSING_LIMIT, theorem.name)
        if reply.verdict != "done":
            raise InputError(f"{name}: {reply.reason}")
        return self._stated(reply)

    def current_goal(self) -> StatedGoal:
        """Returns the goal that HAMMER_TAC has been applied to."""
        with self.connect() as session:
            reply = session.attempt("current", _PARSING_LIMIT)
        return StatedGoal(goals_in(reply, self.index.statements.theory)[0], quotation=None)

    def prove(
        self,
        stated: StatedGoal,
        budget: HammerBudget,
        seed: int = 0,
        progress: ProgressCallback = lambda *_: None,
    ) -> HammerResult:
        """Searches until it has a script that replays, or the budget is spent."""
        search = TacticSearch(stated.goal, self.index, self.policy, self.tuning, seed)
        with ExitStack() as stack:
            pool = WorkerPool(search, self._start_workers(stack))
            if counterexample := refuted(stated.goal, pool, budget):
                return HammerResult(search, pool.seconds, counterexample=counterexample)
            while found := pool.run(budget, progress):
                seconds = pool.seconds
                shortest = self._pruned(found, budget) if budget.pruning else found
                for proof in (shortest, found):
                    script = self._script(stated, proof)
                    axiom_use = self.replay(stated, script, _replay_limit(proof))
                    if axiom_use is not None:
                        return HammerResult(search, seconds, proof, script, axiom_use)
                search.reject_proof()
            return HammerResult(search, pool.seconds)

    def replay(self, stated: StatedGoal, script: str, limit: Limit) -> AxiomUse | None:
        """Runs the very text that is printed, in a HOL Light that has done nothing else.

        It returns None unless that proves the goal.
        """
        with self.connect() as session:
            request = "replay" if stated.quotation else "apply"
            reply = session.attempt(request, limit, stated.goal.packed, script)
        if not reply.is_closed:
            return None
        statements = self.index.statements
        without_quotations = re.sub(r"`[^`]*`", " ", script)
        words = dict.fromkeys(re.findall(r"[\w']+", without_quotations))
        cited = [statements.theorems[word] for word in words if word in statements.theorems]
        axioms = statements.show_axioms(axioms_in(reply, statements.theory))
        return AxiomUse(axioms, [lemma.name for lemma in cited if lemma.axioms])

    def _parse_hint(self, text: str) -> str:
        """Returns our own parser's complaint, since HOL Light's does not say where the error is."""
        try:
            self.index.statements.parser.term(text)
        except ParseError as error:
            return f" ({error})"
        return ""

    def _stated(self, reply: Reply) -> StatedGoal:
        statements = self.index.statements
        [goal] = goals_in(reply, statements.theory)
        text = quotation(statements.parser, goal.conclusion, binder_names_in(reply))
        return StatedGoal(goal, text)

    def _start_workers(self, stack: ExitStack) -> list[AttemptWorker]:
        encoding = Encoding()
        constants = self.index.statements.theory.constants
        workers = []
        for _ in range(self.jobs):
            session = stack.enter_context(self.connect())
            selector = stack.enter_context(PremiseSelector(encoding, constants))
            workers.append(AttemptWorker(session, selector, self.index))
        return workers

    def _pruned(self, proof: Proof, budget: HammerBudget) -> Proof:
        """Prunes for about as long as the search could take, and then drops nothing more."""
        allowance = max(_MIN_PRUNING_ALLOWANCE, min(budget.seconds, budget.effort) / self.jobs)
        quote = functools.cache(self.index.quote)

        @functools.cache
        def closes(packed_goal: bytes, tactic: str, effort: float) -> bool:
            nonlocal allowance
            if allowance <= 0:
                return False
            reply = session.attempt("apply", _pruning_limit(effort), packed_goal, tactic)
            allowance -= 2 * (reply.effort + OVERHEAD)  # A unit of effort takes up to two seconds.
            return reply.is_closed

        def works(shorter: Proof) -> bool:
            return closes(shorter.goal.packed, shorter.text(quote), shorter.total_effort)

        with self.connect() as session:
            return pruned(proof, works)

    def _script(self, stated: StatedGoal, proof: Proof) -> str:
        if stated.quotation:
            return script_of(stated.quotation, proof.text(self.index.quote, indent=2))
        return proof.text(self.index.quote)


def _replay_limit(proof: Proof) -> Limit:
    """Returns a generous limit, since pruning may have made a proof slower than it was found."""
    return Limit.of(1 + 3 * proof.total_effort)


def _pruning_limit(effort: float) -> Limit:
    """Returns a tight limit: a shorter proof may take half as much effort again."""
    return Limit.of(0.02 + 1.5 * effort)
