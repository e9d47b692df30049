"""The index of the theorems that a proof may cite."""

import bisect
import copy
import functools
import itertools
import re
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Self

import numpy as np

from prooftrace.formats.statements import Statement, Statements
from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.lemmas.citations import core_citations
from prooftrace.hammer.lemmas.definitions import Function, Relation, functions_of, relations_of
from prooftrace.hammer.lemmas.lemma import ArgumentPath, Lemma, lemma_of
from prooftrace.hammer.lemmas.retrieval import TheoremRetriever
from prooftrace.hammer.lemmas.session import Steering
from prooftrace.hammer.lemmas.signals import LemmaSignals, LibraryTables
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.proofs import quotation
from prooftrace.hammer.shapes import head_of, type_name
from prooftrace.hammer.tactics import KINDS, Citation
from prooftrace.hammer.theories import INT, LOGIC, NUM, NUMERALS, REAL
from prooftrace.hol.terms import Constant, Term, mk_comb, mk_const, sides, subterms
from prooftrace.hol_light.described import Goal
from th2vec.ragged import Array
from utils.errors import InputError

_NEVER_UNFOLDED = LOGIC | NUMERALS | {"IN", "GSPEC", "SETSPEC", "GABS", "GEQ", "ARB", ",", "SUC"}
"""The definitions of these constants only get in the way."""

_INTERNAL = re.compile(
    r"[th]real_.*|nadd_.*|is_nadd|(mk|dest)_(h?real|nadd|num|pair)|_(mk|dest)_.*|IND_.*|NUM_REP"
    r"|(ABS|REP)_prod|FINREC|ITSET|INJ[NAFP]|NUM(PAIR|SUM)|Z(BOT|CONSTR|RECSPACE)|ISO"
    r"|real_of_int|int_of_real"
)
"""The constants that the core builds its types and operators from, and never needs again."""

_OPERATORS = (NUM | INT | REAL) - {"SUC"}  # The rules of a relation may build with these.
_END_OF_BASICS = "CARD"  # The decision procedures and the set rules know what comes before.

WELL_DEVELOPED = 40
"""With so many theorems about a constant, there is little reason to unfold it."""

_SUPERSEDED = {"FINITE_INDUCT", "FINITE_INDUCT_DELETE", "BINARY_INDUCT", "bool_INDUCT"}
_SUPERSEDED |= {"SET_PROVE_CASES", "FINITE_RULES"}
"""Inductions and equations that a later theorem does better."""


class LemmaIndex:
    """A library's theorems, found by name, by constant, or by th2vec's score for a goal.

    A theorem's position counts the theorems proved before it. Only the first `visible` theorems
    are offered. One that rests on an added axiom is left out, unless axioms are allowed.
    """

    def __init__(
        self, statements: Statements, allow_axioms: bool = False, steps: RecordedSteps | None = None
    ) -> None:
        self.statements = statements
        self.steps = RecordedSteps.none(statements.theory) if steps is None else steps
        self.visible_proofs = len(self.steps.proofs)
        self.steering = Steering()
        self._allow_axioms = allow_axioms
        theorems = {
            name: theorem
            for name, theorem in statements.theorems.items()
            if allow_axioms or not theorem.axioms
        }
        self.lemmas = [lemma_of(name, each.conclusion) for name, each in theorems.items()]
        self.positions = {name: position for position, name in enumerate(theorems)}
        self.visible = len(theorems)
        self.offers_axioms = any(each.axioms for each in theorems.values())
        self._undefined: set[str] = set()  # kinds of tactic, beside those that are hidden
        # A search needs only one of these two. All views share them.
        self._retriever = functools.cache(lambda: TheoremRetriever(theorems))
        self._tables = functools.cache(self._make_tables)
        self._signals = functools.lru_cache(maxsize=1)(self._make_signals)
        self._internal = set(filter(_INTERNAL.fullmatch, statements.theory.constants))
        self._mentions = self._index_mentions()
        self._definitions = self._index_definitions()
        current = [lemma for lemma in self.lemmas if lemma.name not in _SUPERSEDED]
        self._inductions = [lemma for lemma in current if lemma.induction]
        self._equations = self._index_equations(current)
        self.builder = TermBuilder(statements.theory)
        self._datatypes = self._index_datatypes()
        self.constructors = {each.name for listed in self._datatypes.values() for each in listed}
        honest = [lemma for lemma in self.lemmas if not theorems[lemma.name].axioms]
        self._functions = functions_of(honest, self.constructors)
        self._relations = relations_of(honest)

    def _index_mentions(self) -> dict[str, list[int]]:
        mentions: dict[str, list[int]] = {}
        for position, lemma in enumerate(self.lemmas):
            for name in lemma.constants:
                mentions.setdefault(name, []).append(position)
        return mentions

    def _index_definitions(self) -> dict[str, list[int]]:
        order = {name: index for index, name in enumerate(self.statements.theory.constants)}
        definitions: dict[str, list[int]] = {}
        for position, lemma in enumerate(self.lemmas):
            # An equation in terms of a later constant, such as `pow` by `zpow`, is no definition.
            is_latest = lemma.defines == max(lemma.constants, key=order.__getitem__, default="")
            if is_latest and lemma.defines not in NUM and self.may_help(lemma, {lemma.defines}):
                definitions.setdefault(lemma.defines, []).append(position)
        return definitions

    def _index_equations(self, lemmas: list[Lemma]) -> dict[ArgumentPath, dict[str, Lemma]]:
        inductions = [lemma.induction for lemma in lemmas if lemma.induction]
        constructors = {name for each in inductions for name in each.constructors} - _OPERATORS
        equations: dict[ArgumentPath, dict[str, Lemma]] = {}
        for lemma in lemmas:
            if constructors.isdisjoint(lemma.constants):
                continue
            for path, constructor in lemma.recursions(constructors):
                if lemma.terminates and self.may_help(lemma, set()):
                    equations.setdefault(path, {}).setdefault(constructor, lemma)
        return equations

    def _index_datatypes(self) -> dict[str, list[Constant]]:
        """Returns each datatype's constructors, as its theorem of cases lists them."""
        listed = {"num": ["SUC"], "list": ["NIL", "CONS"], "prod": [","], "1": ["one"]}
        for lemma in self.lemmas:
            if lemma.name.startswith('cases "'):  # That of mutual types has the cases of them all.
                ty = lemma.name.split('"')[1]
                values = [right for _, right in filter(None, map(sides, subterms(lemma.statement)))]
                listed[ty] = [head_of(each) for each in values if type_name(each.type) == ty]
        constants = self.statements.theory.constants
        return {
            ty: [constants[name] for name in names]
            for ty, names in listed.items()
            if constants.keys() >= set(names)
        }

    def _make_tables(self) -> LibraryTables:
        return LibraryTables(self.lemmas, core_citations(), self.steps)

    def _make_signals(self, lemmas: int, proofs: int) -> LemmaSignals:
        return LemmaSignals(self._tables(), lemmas, self.steps.starts[proofs])

    def signals(self) -> LemmaSignals:
        """Returns the learned ranker's input. The first call takes about a second."""
        return self._signals(self.visible, self.visible_proofs)

    def retriever(self) -> TheoremRetriever:
        """Returns th2vec's retriever, which ranks lemmas where there are no weights."""
        return self._retriever()

    def before(self, name: str | None) -> Self:
        """Returns a view that hides the theorem `name` and all later ones."""
        if name is None:
            return self
        if name not in self.statements.theorems:
            raise InputError(f"no theorem is named {name}")
        earlier = copy.copy(self)
        names = list(itertools.takewhile(lambda other: other != name, self.statements.theorems))
        earlier.visible = sum(other in self.positions for other in names)
        proofs = self.steps.proofs.count_before([*names, name])
        earlier.visible_proofs = min(self.visible_proofs, proofs)
        return earlier

    def without_proofs(self) -> Self:
        """Returns a view that has no recorded steps, as under HAMMER_TAC."""
        view = copy.copy(self)
        view.visible_proofs = 0
        return view

    def steered(self, steering: Steering) -> Self:
        """Returns a view in which the search tries these lemmas and tactics first."""
        view = copy.copy(self)
        view.steering = steering
        return view

    def with_theorems(self, added: Sequence[Statement]) -> Self:
        """Returns an index of the visible theorems, and after them the added ones."""
        first_hidden = [lemma.name for lemma in self.lemmas[self.visible :][:1]]
        names = itertools.takewhile(lambda name: name not in first_hidden, self.statements.theorems)
        theorems = {name: self.statements.theorems[name] for name in names}
        theorems |= {each.name: each for each in added}
        statements = replace(self.statements, theorems=theorems)
        index = type(self)(statements, self._allow_axioms, self.steps)
        index.visible_proofs = self.visible_proofs
        index._undefined = {kind for kind in KINDS if not self.offers(kind)}
        return index.steered(self.steering)

    def __getitem__(self, name: str) -> Lemma:
        return self.lemmas[self.positions[name]]

    def __contains__(self, name: object) -> bool:
        """Whether a visible theorem has this name."""
        return self.positions.get(str(name), self.visible) < self.visible

    def offers(self, kind: str) -> bool:
        """Whether a kind of tactic is defined by now. A later one rests on hidden theorems."""
        is_hidden = self.positions.get(KINDS[kind].since, 0) > self.visible
        return not is_hidden and kind not in self._undefined

    def quote(self, term: Term) -> str:
        return quotation(self.statements.parser, term)

    def cite(self, *names: str) -> tuple[Citation, ...]:
        """Cites those of the named theorems that are visible."""
        return tuple(Citation(name) for name in names if name in self)

    def conjuncts(self, citation: Citation) -> list[Lemma]:
        """Returns the conjuncts that a citation stands for: one of a theorem's, or all."""
        parts = self[citation.name].conjuncts
        return parts if citation.conjunct is None else [parts[citation.conjunct[0]]]

    def inductions(self) -> list[Lemma]:
        return [lemma for lemma in self._inductions if lemma.name in self]

    def equations(self, path: ArgumentPath) -> list[Lemma]:
        """Returns, for each constructor, the first theorem that rewrites it at this path."""
        return [lemma for lemma in self._equations.get(path, {}).values() if lemma.name in self]

    def function(self, constant: str) -> Function | None:
        """Returns the equations that define a constant, if they are visible."""
        function = self._functions.get(constant)
        return function if function and function.lemma.name in self else None

    def relation(self, constant: str) -> Relation | None:
        """Returns an inductive relation's theorems, if they are all visible."""
        relation = self._relations.get(constant)
        lemmas = [relation.induction, relation.rules, relation.cases] if relation else []
        return relation if all(each.name in self for each in lemmas if each) else None

    def constructors_of(self, datatype: str) -> list[Constant]:
        return self._datatypes.get(datatype, [])

    def mentioning(self, constant: str) -> list[Lemma]:
        """Returns the visible theorems that have this constant, the earliest first."""
        positions = self._mentions.get(constant, [])[: self.mentions(constant)]
        return [self.lemmas[position] for position in positions]

    def is_own(self, constant: str) -> bool:
        """Whether a constant is little known, and first stated after the core's arithmetic."""
        first = self._mentions.get(constant, [0])[0]
        return self.is_little_known(constant) and first > self.positions.get(_END_OF_BASICS, 0)

    def is_little_known(self, constant: str) -> bool:
        """Whether so few theorems have a constant that a proof is likely to need its definition."""
        return self.mentions(constant) < WELL_DEVELOPED

    def definitions(self, constant: str) -> list[int]:
        """Returns the positions of the visible theorems that define a constant."""
        return [each for each in self._definitions.get(constant, ()) if each < self.visible]

    def mentions(self, constant: str) -> int:
        """Counts the visible theorems that have this constant."""
        return bisect.bisect_left(self._mentions.get(constant, ()), self.visible)

    def introduction(self, name: str) -> int:
        """Returns the first position by which all of a theorem's constants have been mentioned."""
        return max(self._mentions[each][0] for each in self[name].constants)

    def may_help(self, lemma: Lemma, constants: Set[str]) -> bool:
        """Whether the lemma could be of use for a goal that has these constants."""
        internal = self._internal.intersection(lemma.constants)
        return lemma.defines not in _NEVER_UNFOLDED and internal <= constants

    def retrieve(self, goal: Goal) -> tuple[Array, Array]:
        """Returns th2vec's score of each theorem for a goal, and its signals [theorems, 11]."""
        constant = self.statements.theory.constants["==>"]
        implies = mk_const(constant, constant.generic_type)
        statement = goal.conclusion
        for assumption in goal.assumptions:  # The retriever knows theorems, which have none.
            statement = mk_comb(mk_comb(implies, assumption), statement)
        is_visible = np.arange(len(self.lemmas)) < self.visible
        scores, signals = self.retriever().scores(statement, is_visible)
        return scores, signals.stacked()[0]
