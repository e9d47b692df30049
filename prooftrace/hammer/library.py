"""The theorems that a proof may cite."""

import bisect
import copy
import itertools
import re
from collections.abc import Set
from typing import Self

import numpy as np

from prooftrace.formats.statements import Statements
from prooftrace.hammer.lemma import Lemma, Place
from prooftrace.hammer.proofs import quotation
from prooftrace.hammer.shapes import LOGIC, NUMERALS
from prooftrace.hammer.steps import KINDS, NUM, Cited
from prooftrace.hammer.suggesting import Suggester
from prooftrace.hol.terms import Term, mk_comb, mk_const
from prooftrace.hol_light.described import Goal
from th2vec.ragged import Array
from utils.errors import InputError

_PLUMBING = LOGIC | NUMERALS | {"IN", "GSPEC", "SETSPEC", "GABS", "GEQ", "ARB", ",", "SUC"}
"""Their definitions only get in the way."""

_SCAFFOLDING = re.compile(
    r"[th]real_.*|nadd_.*|is_nadd|(mk|dest)_(h?real|nadd|num|pair)|_(mk|dest)_.*|IND_.*|NUM_REP"
    r"|(ABS|REP)_prod|FINREC|ITSET|INJ[NAFP]|NUM(PAIR|SUM)|Z(BOT|CONSTR|RECSPACE)|ISO"
    r"|real_of_int|int_of_real"
)
"""What the core builds its types and operators from, and never needs again."""

_SUPERSEDED = {"FINITE_INDUCT", "FINITE_INDUCT_DELETE", "BINARY_INDUCT", "bool_INDUCT"}
_SUPERSEDED |= {"SET_PROVE_CASES", "FINITE_RULES"}
"""Inductions and equations that a later theorem does better."""


class Library:
    """A theorem that rests on an added axiom is left out, unless axioms are allowed."""

    def __init__(self, statements: Statements, allow_axioms: bool = False) -> None:
        self.statements = statements
        theorems = {
            name: theorem
            for name, theorem in statements.theorems.items()
            if allow_axioms or not theorem.axioms
        }
        self.suggester = Suggester(theorems, allow_axioms=allow_axioms)
        self.lemmas = [Lemma(name, each.conclusion) for name, each in theorems.items()]
        self.places = {name: place for place, name in enumerate(theorems)}
        self.count = len(theorems)  # of those that are visible
        ages = {name: age for age, name in enumerate(statements.theory.constants)}
        self._scaffolding = set(filter(_SCAFFOLDING.fullmatch, ages))
        self._definitions: dict[str, list[int]] = {}
        self._mentions: dict[str, list[int]] = {}
        for place, lemma in enumerate(self.lemmas):
            for name in lemma.constants:
                self._mentions.setdefault(name, []).append(place)
            # Not one in terms of a later constant, such as that of `pow` by `zpow`.
            is_latest = lemma.defines == max(lemma.constants, key=ages.__getitem__, default="")
            if is_latest and lemma.defines not in NUM and self.may_help(lemma, {lemma.defines}):
                self._definitions.setdefault(lemma.defines, []).append(place)
        current = [lemma for lemma in self.lemmas if lemma.name not in _SUPERSEDED]
        self._inductions = [lemma for lemma in current if lemma.induction]
        made = {name for each in current if each.induction for name in each.induction.constructors}
        self._equations: dict[Place, dict[str, Lemma]] = {}
        for lemma in [lemma for lemma in current if made.intersection(lemma.constants)]:
            for where, constructor in lemma.recursions(made):
                if lemma.terminates and self.may_help(lemma, set()):
                    self._equations.setdefault(where, {}).setdefault(constructor, lemma)

    def before(self, name: str | None) -> Self:
        if name is None:
            return self
        if name not in self.statements.theorems:
            raise InputError(f"no theorem is named {name}")
        earlier = copy.copy(self)
        names = itertools.takewhile(lambda other: other != name, self.statements.theorems)
        earlier.count = sum(other in self.places for other in names)
        return earlier

    def __getitem__(self, name: str) -> Lemma:
        return self.lemmas[self.places[name]]

    def __contains__(self, name: str) -> bool:
        return self.places.get(name, self.count) < self.count

    def offers(self, kind: str) -> bool:
        """A procedure that comes later in the core rests on theorems that are not yet proved."""
        return self.places.get(KINDS[kind].since, 0) <= self.count

    def quote(self, term: Term) -> str:
        return quotation(self.statements.parser, term)

    def cited(self, *names: str) -> tuple[Cited, ...]:
        return tuple(Cited(name) for name in names if name in self)

    def parts(self, cited: Cited) -> list[Lemma]:
        """The conjuncts that it stands for."""
        parts = self[cited.name].conjuncts
        return parts if cited.conjunct is None else [parts[cited.conjunct[0]]]

    def inductions(self) -> list[Lemma]:
        return [lemma for lemma in self._inductions if lemma.name in self]

    def equations(self, place: Place) -> list[Lemma]:
        """For each constructor, the first theorem that says what becomes of it there."""
        return [lemma for lemma in self._equations.get(place, {}).values() if lemma.name in self]

    def definitions(self, constant: str) -> list[int]:
        return [place for place in self._definitions.get(constant, ()) if place < self.count]

    def mentions(self, constant: str) -> int:
        """The more theorems there are about it, the less reason there is to unfold it."""
        return bisect.bisect_left(self._mentions.get(constant, ()), self.count)

    def introduction(self, name: str) -> int:
        """The first place by which all of a theorem's constants have been mentioned."""
        return max(self._mentions[each][0] for each in self[name].constants)

    def may_help(self, lemma: Lemma, constants: Set[str]) -> bool:
        """With a goal that has these constants."""
        hidden = self._scaffolding.intersection(lemma.constants)
        return lemma.defines not in _PLUMBING and hidden <= constants

    def retrieved(self, goal: Goal) -> tuple[Array, Array]:
        """Each theorem's score, and its signals."""
        statement, constant = goal.conclusion, self.statements.theory.constants["==>"]
        implies = mk_const(constant, constant.generic_type)
        for assumption in goal.assumptions:  # The retriever knows theorems, which have none.
            statement = mk_comb(mk_comb(implies, assumption), statement)
        scores, signals = self.suggester.scores(statement, np.arange(len(self.lemmas)) < self.count)
        return scores, signals.stacked()[0]
