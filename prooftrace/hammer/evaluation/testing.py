"""Tests a goal on small values of its variables, as QuickCheck does."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prooftrace.hammer.building import opened
from prooftrace.hammer.evaluation.evaluator import Evaluator
from prooftrace.hammer.evaluation.primitives import NoValueError, Value
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.shapes import bound_by, conjuncts, constants_of, operands
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import Term, Var, free_variables, type_variables_in
from prooftrace.hol_light.described import Goal

Assignment = dict[Var, Value]

_MAX_CLAIMS = 8  # of one goal
_MAX_VARIABLES = 12
_FUEL_OF_A_TEST = 400
_MAX_WITHOUT_VALUE = 12  # After so many tests in a row that have no value, the others are skipped.


class Claim(NamedTuple):
    """A part of a goal, `conditions ==> conclusion`, that is to hold for all its free variables."""

    conditions: tuple[Term, ...]
    conclusion: Term

    @property
    def variables(self) -> list[Var]:
        return free_variables(*self.conditions, self.conclusion)


class Tester:
    """Looks for values that make a goal false. Any that it finds are still to be confirmed."""

    def __init__(self, index: LemmaIndex) -> None:
        self._build = index.builder
        self.evaluator = Evaluator(index)

    def claims(self, goal: Goal) -> list[Claim]:
        """Splits a goal at its quantifiers and connectives. A type variable becomes `num`."""
        variables = set().union(*map(type_variables_in, goal.terms))
        types = dict.fromkeys(variables, self._build.type("num"))
        conclusion, *assumptions = instantiate(types, goal.terms)
        parts = _split(tuple(reversed(assumptions)), conclusion)
        return list(itertools.islice(parts, _MAX_CLAIMS))

    def is_false(self, goal: Goal, fuel: int) -> bool:
        return any(
            next(self.failures(claim, fuel), None) is not None for claim in self.claims(goal)
        )

    def failures(self, claim: Claim, fuel: int) -> Iterator[Assignment]:
        """Yields assignments that make a claim false, the smallest first, while the fuel lasts."""
        variables = claim.variables
        is_known = all(map(self.evaluator.knows, constants_of(claim.conditions)))
        if is_known and len(variables) <= _MAX_VARIABLES:
            tuples = self.evaluator.values.tuples([each.type for each in variables])
            assignments = (dict(zip(variables, each, strict=True)) for each in tuples)
            yield from self.failures_among(claim, assignments, fuel)

    def failures_among(
        self, claim: Claim, assignments: Iterable[Assignment], fuel: int
    ) -> Iterator[Assignment]:
        """Yields those of the assignments that make a claim false."""
        statement = self._build.implication(claim.conditions, claim.conclusion)
        without_value = 0
        for assignment in assignments:
            allowed = min(fuel, _FUEL_OF_A_TEST) if assignment else fuel
            holds, before = None, self.evaluator.fuel_spent
            with contextlib.suppress(NoValueError):
                holds = self.evaluator.value(statement, assignment, allowed)
            fuel -= 1 + self.evaluator.fuel_spent - before
            without_value = without_value + 1 if holds is None else 0
            if holds is False:
                yield assignment
            if fuel <= 0 or without_value >= _MAX_WITHOUT_VALUE:
                return


def _split(conditions: tuple[Term, ...], conclusion: Term) -> Iterator[Claim]:
    if binder := bound_by("!", conclusion):
        yield from _split(conditions, opened(binder, *conditions)[1])
    elif pair := operands("==>", conclusion):
        yield from _split((*conditions, *conjuncts(pair[0])), pair[1])
    elif pair := operands("/\\", conclusion):
        for half in pair:
            yield from _split(conditions, half)
    else:
        yield Claim(conditions, conclusion)
