"""Takes a goal to a checked script: parses it, runs the search on a pool of workers, polishes the
proof, and replays the text that will be printed."""

import functools
import math
import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from prooftrace.hammer.api.proposer import ProposerCalls, Proposers
from prooftrace.hammer.graph import Edge
from prooftrace.hammer.guide import HammerTuning
from prooftrace.hammer.learning.networks import LearnedPolicy, Policy
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.session import (
    own_procedures,
    registered,
    steered,
    with_datatype_facts,
)
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.proofs import Proof, script_of
from prooftrace.hammer.refuter import Counterexample, refuted
from prooftrace.hammer.scripts.finishing import finished
from prooftrace.hammer.scripts.known import KnownTheorem, known_theorem
from prooftrace.hammer.scripts.layout import laid_out, wrapped_statement
from prooftrace.hammer.scripts.partial import PartialProof, best_partial_script, partial_proof
from prooftrace.hammer.scripts.quoting import plain_quotation
from prooftrace.hammer.scripts.script import Script, from_proof, parsed, steps_of
from prooftrace.hammer.scripts.source import mentions
from prooftrace.hammer.search import TacticSearch
from prooftrace.hammer.smt.selection import PremiseSelector
from prooftrace.hammer.smt.smtlib import Encoding
from prooftrace.hammer.tactics import Citation, Tactic
from prooftrace.hammer.typos import typo_warnings
from prooftrace.hammer.workers import (
    PARSING_LIMIT,
    AttemptWorker,
    HammerBudget,
    ProgressCallback,
    WorkerPool,
)
from prooftrace.hol.parser import ParseError
from prooftrace.hol.pasted import unquoted
from prooftrace.hol.terms import Term, free_variables
from prooftrace.hol_light.described import Goal, axioms_in, binder_names_in, goals_in, statements_of
from prooftrace.hol_light.session import Limit, Reply, Session
from prooftrace.hol_light.tactic_proofs.reader import TacticProofs, proofs_of
from utils.errors import InputError
from utils.log import log

_MAX_GOAL_CHARACTERS = 20_000
_TURNSTILE = re.compile(r"\s(\|-|\?-|⊢)\s")
_SCRIPT_INDENT = 2  # the column of the statement and the tactic
_CITING_EFFORT = 0.5  # for a tactic that only cites a theorem

# The effort that pruning and polishing may take. A unit takes up to two seconds.
_MIN_ALLOWANCE = 5.0
_ALLOWANCE_PER_SECOND = 0.5  # of the search's budget on one core
_PARTIAL_ALLOWANCE = 1.0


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
    proof: Proof | None = None  # as it was found, with the lemmas that the script still cites
    script: str | None = None
    axiom_use: AxiomUse = AxiomUse()
    counterexample: Counterexample | None = None
    partial: PartialProof | None = None  # after a failure, if the budget is for pruning too
    known_as: str | None = None  # the theorem that states the goal, or has it as a conjunct

    @property
    def proposer_seconds(self) -> float:
        """The part of `seconds` that the user's proposers took, on one core."""
        return self.search.proposers.seconds if self.search.proposers else 0.0


@dataclass
class Hammer:
    """Proves goals in the HOL Light that `connect` reaches, on `jobs` cores."""

    connect: Callable[[], Session]
    index: LemmaIndex
    policy: Policy
    tuning: HammerTuning = HammerTuning()  # noqa: RUF009
    jobs: int = 1
    proposers: Proposers = Proposers()  # noqa: RUF009

    @classmethod
    def on(
        cls,
        connect: Callable[[], Session],
        policy: Policy,
        allow_axioms: bool = False,
        reads_proofs: bool = True,
        unread_files: Container[Path] = (),
    ) -> "Hammer":
        """Returns a hammer whose lemmas are the theorems of that HOL Light.

        Unless axioms are allowed, a theorem that rests on an added one is no lemma, and HOL Light
        refuses any tactic that uses one all the same. If it `reads_proofs`, it also tries the
        procedures that the loaded files' proofs use, and with a LearnedPolicy their steps.
        """

        def connect_as_allowed() -> Session:
            session = connect()
            if allow_axioms:
                session.send(["allow_axioms"])
            return session

        with connect() as session:
            statements = with_datatype_facts(session, statements_of(session))
            proofs = proofs_of(session).without(unread_files) if reads_proofs else TacticProofs([])
            procedures = own_procedures(session, statements, proofs)
            steering = registered(session)._replace(procedures=procedures)
            is_learned = isinstance(policy, LearnedPolicy)
            steps = RecordedSteps.of(proofs, session, statements.theory) if is_learned else None
        index = LemmaIndex(statements, allow_axioms, steps).steered(steering)
        hammer = cls(connect_as_allowed, index, policy)
        hammer.complete_index()
        return hammer

    def complete_index(self) -> None:
        """Builds the part of the index that the policy needs. That is none of a search's time."""
        if isinstance(self.policy, LearnedPolicy):
            self.index.signals()
        else:
            self.index.retriever()

    def using(self, names: Sequence[str]) -> "Hammer":
        """Returns a hammer that tries these theorems, tactics and conversions first."""
        visible = {name for name in self.index.positions if name in self.index}
        with self.connect() as session:
            steering = steered(session, self.index.steering, names, visible)
        return replace(self, index=self.index.steered(steering))

    def parse(self, text: str, label: str | None = "") -> StatedGoal:
        """Has HOL Light read a goal. Typo warnings start with `label`; None turns them off."""
        text = unquoted(text)
        if len(text) > _MAX_GOAL_CHARACTERS:
            raise GoalError(
                f"longer than the {_MAX_GOAL_CHARACTERS:,} characters that a goal may be"
            )
        with self.connect() as session:
            reply = session.attempt("parse", PARSING_LIMIT, text.encode(errors="replace"))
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
            reply = session.attempt("statement", PARSING_LIMIT, theorem.name)
        if reply.verdict != "done":
            raise InputError(f"{name}: {reply.reason}")
        return self._stated(reply)

    def current_goal(self) -> StatedGoal:
        """Returns the goal that HAMMER_TAC has been applied to."""
        with self.connect() as session:
            reply = session.attempt("current", PARSING_LIMIT)
        return StatedGoal(goals_in(reply, self.index.statements.theory)[0], quotation=None)

    def prove(
        self,
        stated: StatedGoal,
        budget: HammerBudget,
        seed: int = 0,
        progress: ProgressCallback = lambda *_: None,
    ) -> HammerResult:
        """Searches until it has a script that replays, or the budget is spent."""
        self.complete_index()
        known = known_theorem(stated.goal.conclusion, self.index)
        with ExitStack() as stack:
            calls = self._start_proposers(stack)
            search = TacticSearch(stated.goal, self.index, self.policy, self.tuning, seed, calls)
            if known and self.proposers.built_in and (cited := self._cited(stated, known, search)):
                return cited
            pool = WorkerPool(search, self._start_workers(stack))
            counterexample = refuted(stated.goal, pool, budget) if budget.refuting else None
            if counterexample and not self.index.offers_axioms:  # From those it may yet follow.
                return HammerResult(search, pool.seconds, counterexample=counterexample)
            while found := pool.run(budget, progress):
                result = HammerResult(search, pool.seconds, found, known_as=known and known.name)
                scripts = [from_proof(found, self._quote)]
                if budget.pruning:
                    seconds = min(budget.seconds, budget.effort) / self.jobs
                    allowance = max(_MIN_ALLOWANCE, _ALLOWANCE_PER_SECOND * seconds)
                    scripts = self._finished(stated, scripts[0], allowance)
                if replayed := self._first_replayed(stated, scripts, result):
                    if counterexample:
                        log.warning("the goal is false, and so is an axiom that its proof rests on")
                    return replayed
                search.reject_proof()
            seconds = pool.seconds
        if counterexample:
            return HammerResult(search, seconds, counterexample=counterexample)
        partial = self._partial(stated, search) if budget.pruning else None
        return HammerResult(search, seconds, partial=partial, known_as=known and known.name)

    def first_steps(self, stated: StatedGoal) -> Iterator[Edge]:
        """Yields the attempts on the goal itself in the search's order, each as it is made.

        The goal may be opened or stripped first, and Z3's answers are followed by one tactic.
        """
        search = TacticSearch(stated.goal, self.index, self.policy, self.tuning)
        with ExitStack() as stack:
            [worker, *_] = self._start_workers(stack)
            while attempt := search.next_attempt(only_first_steps=True):
                search.tell(attempt, worker.begin(attempt, math.inf) or worker.finish())
                yield search.edges[-1]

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
            if _TURNSTILE.search(text):
                return " (write hypotheses and assumptions with ==>)"
            return f" ({error})"
        return ""

    def _stated(self, reply: Reply) -> StatedGoal:
        statements = self.index.statements
        [goal] = goals_in(reply, statements.theory)
        text = plain_quotation(statements.parser, goal.conclusion, binder_names_in(reply))
        return StatedGoal(goal, text)

    def _start_proposers(self, stack: ExitStack) -> ProposerCalls | None:
        if self.proposers.built_in and not self.proposers.own:
            return None
        return ProposerCalls(self.proposers, self.index, stack.enter_context(self.connect()))

    def _start_workers(self, stack: ExitStack) -> list[AttemptWorker]:
        encoding = Encoding()
        constants = self.index.statements.theory.constants
        workers = []
        for _ in range(self.jobs):
            session = stack.enter_context(self.connect())
            selector = stack.enter_context(PremiseSelector(encoding, constants))
            workers.append(AttemptWorker(session, selector, self.index))
        return workers

    def _quote(self, term: Term) -> str:
        return plain_quotation(self.index.statements.parser, term)

    def _cited(
        self, stated: StatedGoal, known: KnownTheorem, search: TacticSearch
    ) -> HammerResult | None:
        """Proves a goal by the theorem that states it, with no search."""
        tactic = Tactic("apply", "MATCH_ACCEPT_TAC({lemmas})", (Citation(known.name),))
        proof = Proof(stated.goal, tactic, _CITING_EFFORT, subproofs=())
        scripts = [parsed(text, _CITING_EFFORT) for text in known.tactics()]
        result = HammerResult(search, seconds=0.0, proof=proof, known_as=known.name)
        return self._first_replayed(stated, scripts, result)

    def _finished(self, stated: StatedGoal, script: Script, allowance: float) -> list[Script]:
        own_names = {variable.name for variable in free_variables(*stated.goal.terms)}
        own_names.update(re.findall(r"[\w']+", stated.quotation or ""))
        with self.connect() as session:
            return finished(script, stated.goal, own_names, session, self.index, allowance)

    def _first_replayed(
        self, stated: StatedGoal, scripts: Sequence[Script], result: HammerResult
    ) -> HammerResult | None:
        """Completes a result that has a proof with the first of its scripts that replays."""
        assert result.proof
        for script in scripts:
            text = laid_out(script)
            if stated.quotation:
                statement = wrapped_statement(stated.quotation, _SCRIPT_INDENT)
                text = script_of(statement, laid_out(script, _SCRIPT_INDENT))
            axiom_use = self.replay(stated, text, _replay_limit(result.proof.total_effort))
            if axiom_use is not None:
                proof = result.proof.with_lemmas(functools.partial(mentions, text))
                return result._replace(proof=proof, script=text, axiom_use=axiom_use)
        return None

    def _partial(self, stated: StatedGoal, search: TacticSearch) -> PartialProof | None:
        found = best_partial_script(search.root, self._quote)
        if not found:
            return None
        limit = _replay_limit(sum(step.effort for step in steps_of(found)))
        scripts = self._finished(stated, found, _PARTIAL_ALLOWANCE)
        with self.connect() as session:
            for script in filter(None, scripts):
                if partial := partial_proof(session, stated.goal, laid_out(script), limit):
                    return partial
        return None


def _replay_limit(effort: float) -> Limit:
    """Returns a generous limit, since pruning may have made a proof slower than it was found."""
    return Limit.of(1 + 5 * effort)
