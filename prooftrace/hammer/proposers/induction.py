"""Proposes inductions on the variables that a goal's functions recurse on.

Each tactic also simplifies with those functions' recursion equations.
"""

from collections.abc import Iterator, Sequence

from prooftrace.hammer.building import fresh_variable
from prooftrace.hammer.lemmas.definitions import relation_name
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import ArgumentPath, Lemma
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.quoting import (
    Template,
    assumptions_about,
    nameable_variables,
    quotable_subterms,
    undischarge_all,
)
from prooftrace.hammer.proposers.recursion import RecursionProposer
from prooftrace.hammer.shapes import claim_of, generalized, head_of, mentions_only, operands, spine
from prooftrace.hammer.tactics import THEN_SIMPLIFY, Citation, Tactic
from prooftrace.hol.substitution import body_at, unused_variable
from prooftrace.hol.terms import Abs, Term, Var
from prooftrace.hol.types import is_instance
from prooftrace.hol_light.described import Goal

_OWN_TACTICS = {"num_INDUCTION": "INDUCT_TAC", "list_INDUCT": "LIST_INDUCT_TAC"}
_EXTRA_REWRITES = {
    "num_INDUCTION": ("NOT_SUC",),
    "list_INDUCT": ("NOT_CONS_NIL",),
    "FINITE_INDUCT_STRONG": ("FORALL_IN_INSERT", "EXISTS_IN_INSERT", "FINITE_IMAGE"),
}
_ARITHMETIC = {"+", "-", "*", "<", "<=", ">", ">=", "=", "SUC"}
_NEED_NO_INDUCTION = _ARITHMETIC | {
    "IN",
    "FINITE",
    "DIV",
    "MOD",
}  # The decision procedures know these.

_UNCALLED_FOR = 0.1  # the weight of an induction on a variable that no function recurses on
_IN_RELATION = 0.5  # and of one for a goal that is an inductive relation
_MAX_BOUND_VARIABLES = 4
_MAX_FREE_VARIABLES = 5
_MAX_PATH_LENGTH = 4  # Only so many applications around a variable are looked at.


class InductionProposer:
    """Proposes the structural inductions for one goal."""

    def __init__(self, goal: Goal, theory: OwnTheory, index: LemmaIndex) -> None:
        self._goal = goal
        self._theory = theory
        self._index = index
        self._variables = nameable_variables(goal)
        self._recursion = RecursionProposer(goal, theory, index)

    def tactics(self) -> Iterator[Tactic]:
        """Yields inductions, the likeliest first."""
        goal = self._goal
        tactics: list[Tactic] = []
        for theorem in self._index.inductions():
            tactics += self._on_bound_variables(theorem)
            tactics += self._on_free_variables(theorem)
        yield from sorted(tactics, key=lambda tactic: -tactic.weight)
        if "FINITE_NUMSEG" in self._index:
            for part in quotable_subterms(goal, goal.conclusion):
                if len(ends := operands("..", part)) == 2:
                    yield _generalized_to_finite_set(part, ends, goal)

    def _on_bound_variables(self, theorem: Lemma) -> Iterator[Tactic]:
        """Yields inductions on a leading quantifier, which keep the later variables general."""
        assert theorem.induction
        ty, guard, _ = theorem.induction
        binders, body = generalized(self._goal.conclusion)
        is_guarded = any(head_of(part) == guard for part in operands("==>", body)[:1])
        claim = self._goal.conclusion
        for position in range(min(_MAX_BOUND_VARIABLES, len(binders))):
            binder = spine(claim)[1][0]
            assert type(binder) is Abs
            variable = unused_variable(binder)
            claim = body_at(binder, variable)
            is_last = position == len(binders) - 1
            # On the last variable, plain induction does as well after stripping.
            is_suited = (is_guarded and is_last) if guard else not is_last
            if is_suited and is_instance(variable.type, ty):
                tactic = self._induction(theorem, variable, [claim])
                yield tactic._replace(
                    template="GEN_TAC THEN " * position + tactic.template,
                    weight=tactic.weight if guard else tactic.weight / 3,
                )

    def _on_free_variables(self, theorem: Lemma) -> Iterator[Tactic]:
        """Yields inductions that first move the assumptions about a variable into the conclusion.

        The variables that change as the goal's functions recurse are generalized too.
        """
        assert theorem.induction
        ty, guard, _ = theorem.induction
        goal = self._goal
        if guard in self._theory.relations:  # relations.py has those inductions.
            return
        candidates = [each for each in self._variables if is_instance(each.type, ty)]
        for variable in candidates[:_MAX_FREE_VARIABLES]:
            others = self._recursion.accumulators([variable])
            for general in [others, []] if others and not guard else [[]]:
                about = assumptions_about(goal, [variable, *general])
                guards = [x for x in about if guard and operands(guard, x) == [variable]][:1]
                moved = [
                    *(each for each in about if each not in guards),
                    *guards,
                ]  # The guard last.
                if (guards or not guard) and mentions_only(self._variables, *moved):
                    tactic = self._induction(theorem, variable, [goal.conclusion, *moved])
                    template = Template()
                    template.slot(variable)
                    steps = "".join(f"UNDISCH_TAC {template.slot(each)} THEN " for each in moved)
                    steps += template.generalizing([variable, *general])
                    yield tactic._replace(
                        template=steps + tactic.template,
                        terms=template.terms,
                        weight=tactic.weight * (0.5 if others and not general else 1.0),
                    )

    def _induction(self, theorem: Lemma, variable: Var, terms: Sequence[Term]) -> Tactic:
        """Returns the tactic for a goal that starts with `!variable` and is made of `terms`."""
        assert theorem.induction
        index = self._index
        apply = f"MATCH_MP_TAC {theorem.name}"
        if not theorem.induction.constructors:
            return Tactic("induct", apply, weight=_UNCALLED_FOR)
        paths = [path for term in terms for path in _paths_to(variable, term)]
        recursions = dict.fromkeys(each for path in paths for each in _recursions(path, index))
        computing = [path for path in recursions if path[-1][0] != "="]
        lemmas = [lemma.citation for path in computing for lemma in index.equations(path)]
        lemmas += index.cite(*_EXTRA_REWRITES.get(theorem.name, ()))
        lemmas += self._theory.rewrites()
        recursing = {name for path in recursions for name, _ in path} - _NEED_NO_INDUCTION
        is_called_for = recursing or self._recursion.recurses_on(variable)
        in_relation = relation_name(claim_of(terms[0])) in self._theory.relations
        template = _OWN_TACTICS.get(theorem.name, f"{apply} THEN REPEAT CONJ_TAC") + THEN_SIMPLIFY
        return Tactic(
            kind="induct_guarded" if theorem.induction.guard else "induct",
            template=template,
            lemmas=tuple(dict.fromkeys(lemmas)),
            weight=1.0 if is_called_for else _IN_RELATION if in_relation else _UNCALLED_FOR,
        )


def _paths_to(variable: Var, term: Term) -> Iterator[ArgumentPath]:
    """Yields, for each occurrence of the variable, the innermost applications around it."""
    waiting: list[tuple[Term, ArgumentPath]] = [(term, ())]
    while waiting:
        term, path = waiting.pop()
        if term is variable:
            yield path
        elif type(term) is Abs:
            waiting.append((term.body, ()))
        elif term.mask & variable.bit:  # The variable may be free in it.
            name = head_of(term)
            for position, argument in enumerate(spine(term)[1]):
                waiting.append((argument, (*path, (name, position))[-_MAX_PATH_LENGTH:]))


def _recursions(path: ArgumentPath, index: LemmaIndex) -> list[ArgumentPath]:
    """Cuts a path, from the inside, into the pieces that have recursion equations.

    A constructor in the variable's place may come out of one function, and enter the next. Pieces
    of plain arithmetic alone do not count.
    """
    pieces = []
    while path:
        piece = path[-2:] if index.equations(path[-2:]) else path[-1:]
        if not index.equations(piece):
            break
        pieces.append(piece)
        path = path[: -len(piece)]
    is_arithmetic = all(name in _ARITHMETIC for piece in pieces for name, _ in piece)
    return [] if is_arithmetic else pieces


def _generalized_to_finite_set(segment: Term, ends: Sequence[Term], goal: Goal) -> Tactic:
    """Returns a tactic that puts any finite set in place of `m..n`, where induction is simpler."""
    any_set = fresh_variable("s", segment.type, *goal.terms)
    template = "REWRITE_TAC[GSYM IN_NUMSEG] THEN MP_TAC({lemmas}) THEN SPEC_TAC({0},{1})"
    return Tactic(
        kind="generalize",
        template=undischarge_all(goal) + template,
        lemmas=(Citation("FINITE_NUMSEG", tuple(ends)),),
        terms=(segment, any_set),
        weight=1.0 if all(type(end) is Var for end in ends) else 0.3,
    )
