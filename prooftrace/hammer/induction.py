"""Induction, on what the goal's functions recurse on, with their equations at once."""

import itertools
from collections.abc import Iterator, Sequence

from prooftrace.hammer.lemma import Lemma, Place
from prooftrace.hammer.library import Library
from prooftrace.hammer.shapes import generalized, head_of, mentions_only, operands, spine
from prooftrace.hammer.steps import THEN_SIMPLIFY, UNDO_ALL, Cited, Step
from prooftrace.hol.substitution import body_at, primed, unused_variable
from prooftrace.hol.terms import (
    Abs,
    Term,
    Var,
    free_variables,
    is_free_in,
    mk_var,
    subterms,
)
from prooftrace.hol.types import is_instance
from prooftrace.hol_light.described import Goal

_SHORT_FORMS = {"num_INDUCTION": "INDUCT_TAC", "list_INDUCT": "LIST_INDUCT_TAC"}
_ALSO = {
    "num_INDUCTION": ("NOT_SUC",),
    "list_INDUCT": ("NOT_CONS_NIL",),
    "FINITE_INDUCT_STRONG": ("FORALL_IN_INSERT", "EXISTS_IN_INSERT", "FINITE_IMAGE"),
}
_UNDERSTOOD = {"+", "-", "*", "<", "<=", ">", ">=", "=", "SUC", "IN", "FINITE"}
"""The procedures know these without induction."""

_DOUBTFUL = 0.1  # the weight of an induction that no function asks for


def inductions(goal: Goal, variables: Sequence[Var], library: Library) -> Iterator[Step]:
    """`variables` are those that a script can name."""
    steps = [
        step
        for lemma in library.inductions()
        for step in itertools.chain(
            _on_bound(lemma, goal, library), _on_free(lemma, goal, variables, library)
        )
    ]
    yield from sorted(steps, key=lambda step: -step.weight)
    for part in subterms(goal.conclusion):
        if len(ends := operands("..", part)) != 2 or part.loose:
            continue
        if "FINITE_NUMSEG" in library and mentions_only(variables, part):
            yield _any_finite_set(part, ends, goal)


def _on_bound(lemma: Lemma, goal: Goal, library: Library) -> Iterator[Step]:
    """The later variables stay general."""
    assert lemma.induction
    over, guard, _ = lemma.induction
    binders, body = generalized(goal.conclusion)
    is_guarded = any(head_of(part) == guard for part in operands("==>", body)[:1])
    claim = goal.conclusion
    for place in range(min(4, len(binders))):
        binder = spine(claim)[1][0]
        assert type(binder) is Abs
        claim = body_at(binder, variable := unused_variable(binder))
        is_last = place == len(binders) - 1
        # On the last variable, plain induction does as well after stripping.
        if is_instance(variable.type, over) and (is_guarded and is_last if guard else not is_last):
            step = _step(lemma, variable, [claim], library)
            weight = step.weight if guard else step.weight / 3
            yield step._replace(form="GEN_TAC THEN " * place + step.form, weight=weight)


def _on_free(
    lemma: Lemma, goal: Goal, variables: Sequence[Var], library: Library
) -> Iterator[Step]:
    assert lemma.induction
    over, guard, _ = lemma.induction
    for variable in [each for each in variables if is_instance(each.type, over)][:5]:
        about = [each for each in goal.assumptions if is_free_in(variable, each)]
        guards = [each for each in about if guard and operands(guard, each) == [variable]][:1]
        parts = [*(each for each in about if each not in guards), *guards]
        if (guards or not guard) and mentions_only(variables, *parts):
            step = _step(lemma, variable, [goal.conclusion, *parts], library)
            undone = "".join(f"UNDISCH_TAC {{{n + 1}}} THEN " for n in range(len(parts)))
            form = f"{undone}SPEC_TAC({{0}},{{0}}) THEN {step.form}"
            yield step._replace(form=form, terms=(variable, *parts))


def _step(lemma: Lemma, variable: Var, terms: Sequence[Term], library: Library) -> Step:
    assert lemma.induction
    tactic = _SHORT_FORMS.get(lemma.name, f"MATCH_MP_TAC {lemma.name} THEN REPEAT CONJ_TAC")
    if not lemma.induction.constructors:
        return Step("induct", f"MATCH_MP_TAC {lemma.name}", weight=_DOUBTFUL)
    ways = [way for term in terms for way in _ways_to(variable, term, ())]
    places = dict.fromkeys(place for way in ways for place in _recursions(way, library))
    equations = dict.fromkeys(each.cited for p in places for each in library.equations(p))
    is_wanted = any(name not in _UNDERSTOOD for place in places for name, _ in place)
    return Step(
        "induct_guarded" if lemma.induction.guard else "induct",
        tactic + THEN_SIMPLIFY,
        (*equations, *library.cited(*_ALSO.get(lemma.name, ()))),
        weight=1.0 if is_wanted else _DOUBTFUL,
    )


def _ways_to(variable: Var, term: Term, above: Place) -> Iterator[Place]:
    """For each of its occurrences, the applications around it, from the outermost."""
    waiting = [(term, above)]
    while waiting:
        term, above = waiting.pop()
        if term is variable:
            yield above
        elif type(term) is Abs:
            waiting.append((term.body, ()))
        elif term.mask & variable.bit:
            name, arguments = head_of(term), spine(term)[1]
            waiting += [(each, (*above[-3:], (name, n))) for n, each in enumerate(arguments)]


def _recursions(way: Place, library: Library) -> list[Place]:
    """A constructor in the variable's place may come out of one function, and enter the next."""
    places = []
    while way:
        place = way[-2:] if library.equations(way[-2:]) else way[-1:]
        if not library.equations(place):
            break
        places.append(place)
        way = way[: -len(place)]
    is_arithmetic = all(name in _UNDERSTOOD - {"IN", "FINITE"} for p in places for name, _ in p)
    return [] if is_arithmetic else places


def _any_finite_set(segment: Term, ends: Sequence[Term], goal: Goal) -> Step:
    """What holds of `m..n` often holds of any finite set, where induction is simpler."""
    names = {each.name for each in free_variables(*goal.terms)}
    general = primed(mk_var("s", segment.type), lambda variable: variable.name in names)
    form = "REWRITE_TAC[GSYM IN_NUMSEG] THEN MP_TAC({lemmas}) THEN SPEC_TAC({0},{1})"
    form = (UNDO_ALL if goal.assumptions else "") + form
    weight = 1.0 if all(type(end) is Var for end in ends) else 0.3
    return Step(
        "generalize", form, (Cited("FINITE_NUMSEG", tuple(ends)),), (segment, general), weight
    )
