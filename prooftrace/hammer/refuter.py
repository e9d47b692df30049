"""Finds values for which a goal is false, and has HOL Light confirm them.

The values come from testing small ones, or from Z3. A search then proves the negation of the goal
at those values. Only if that proof replays, with no added axiom, is the goal called false.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from prooftrace.hammer.evaluation.primitives import NoValueError
from prooftrace.hammer.evaluation.testing import Assignment, Claim, Tester
from prooftrace.hammer.scripts.layout import laid_out
from prooftrace.hammer.scripts.script import from_proof
from prooftrace.hammer.smt.models import model_question, model_values
from prooftrace.hammer.workers import PARSING_LIMIT, HammerBudget, WorkerPool
from prooftrace.hol.printer import Printer
from prooftrace.hol.substitution import substitute
from prooftrace.hol.terms import Term, Var
from prooftrace.hol_light.described import Goal, axioms_in, goals_in
from prooftrace.hol_light.session import Limit

_FUEL = 4000  # of the evaluator, for each claim of the goal
_MODEL_LIMIT = Limit.of(0.03)
_MAX_CANDIDATES = 2  # If HOL Light confirms neither, the goal is searched as any other.
_CONFIRMING_SHARE = 0.4  # of the budget, for each candidate,
_CONFIRMING_EFFORT = 1.5  # and no new attempt starts after so much


class Counterexample(NamedTuple):
    """The values of a goal's variables for which HOL Light has proved it false."""

    values: dict[str, str]

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.values.items())


def refuted(goal: Goal, pool: WorkerPool, budget: HammerBudget) -> Counterexample | None:
    """Returns a confirmed counterexample, or None. The work counts against the pool's budget."""
    index = pool.search.index
    for claim, values in itertools.islice(_candidates(goal, pool), _MAX_CANDIDATES):
        statement = index.builder.implication(claim.conditions, claim.conclusion)
        [instance] = substitute(values, [statement])
        if _is_proved(index.builder.negation(instance), pool, budget):
            printer = Printer(index.statements.notation)
            return Counterexample({each.name: printer.term(values[each]) for each in values})
    return None


def _candidates(goal: Goal, pool: WorkerPool) -> Iterator[tuple[Claim, dict[Var, Term]]]:
    """Yields the claims of a goal that the evaluator finds false, each with the values as terms."""
    tester = pool.search.tester
    claims = tester.claims(goal)
    small = ((claim, each) for claim in claims for each in tester.failures(claim, _FUEL))
    solved = ((claim, each) for claim in claims for each in _models(claim, tester, pool))
    term = tester.evaluator.values.term
    for claim, assignment in itertools.chain(small, solved):
        with contextlib.suppress(NoValueError):
            in_order = sorted(assignment, key=lambda variable: variable.name)
            yield claim, {each: term(assignment[each], each.type) for each in in_order}


def _models(claim: Claim, tester: Tester, pool: WorkerPool) -> Iterator[Assignment]:
    """Yields Z3's values against a claim of arithmetic, if the evaluator agrees with them."""
    statement = pool.search.index.builder.implication(claim.conditions, claim.conclusion)
    if question := model_question(statement, claim.variables):
        reply = pool.find_model(question, _MODEL_LIMIT)
        if reply.verdict == "done" and (values := model_values(reply.fields[0])):
            assignment = dict(zip(claim.variables, values, strict=True))
            yield from tester.failures_among(claim, [assignment], _FUEL)


def _is_proved(claim: Term, pool: WorkerPool, budget: HammerBudget) -> bool:
    """Whether a short search proves a claim, and its script replays with no added axiom."""
    index = pool.search.index
    theory = index.statements.theory
    reply = pool.attempt("parse", PARSING_LIMIT, index.statements.parser.unparse(claim))
    goals = goals_in(reply, theory) if reply.verdict == "done" else []
    if [goal.conclusion for goal in goals] != [claim]:
        return False
    share = HammerBudget(
        seconds=min(budget.seconds, pool.seconds + _CONFIRMING_SHARE * budget.seconds),
        effort=min(_CONFIRMING_EFFORT, _CONFIRMING_SHARE * budget.effort),
    )
    proof = pool.run_aside(pool.search.for_another(goals[0]), share)
    if proof is None:
        return False
    limit = Limit.of(1 + 3 * proof.total_effort)
    reply = pool.attempt("apply", limit, goals[0].packed, laid_out(from_proof(proof, index.quote)))
    return reply.is_closed and not axioms_in(reply, theory)
