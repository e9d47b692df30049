"""Replaces a problem's recorded hints by terms and substitutions that are guessed from its goal.

    terms           the subterms of the goal, with a binder's body opened at the binder's own name
    substitutions   those that match a premise's conclusion, side or hypothesis against a subterm
    redexes         for `(\\x. t) a`, the term `(\\x. t) x` for BETA, and `x := a` for INST

Only the goal's subterms are used. Those of the premises, and of the instances that matches give,
cover more recorded proofs, but give so many more candidates that the policy proves fewer.
"""

from collections.abc import Iterator
from dataclasses import replace

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.steps import Operand, Substitution
from prooftrace.hol.substitution import body_at
from prooftrace.hol.terms import (
    Abs,
    Comb,
    Term,
    Var,
    is_free_in,
    mk_comb,
    mk_var,
    sides,
    subterms,
)
from prooftrace.problems.matching import match
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import leaf_name

_MOST_HINTS = 256
_MOST_SUBTERMS = 400


def unhinted(problem: Problem) -> Problem:
    """Returns the problem with guessed hints and no proof, whose steps would need the old hints."""
    guesses = dict.fromkeys(filter(None, _guesses(problem)))
    return replace(problem, hints=list(guesses)[:_MOST_HINTS], proof=())


def _guesses(problem: Problem) -> Iterator[Operand]:
    """Yields the guesses. Some are repeats, and some are empty substitutions."""
    targets, bodies = _subterms(_terms(problem.goal))
    # A lone variable would match everything, so it is tried only on what may be a theorem.
    claims = {*bodies, problem.goal[1], *(premise.conclusion for premise in problem.premises)}
    patterns = [
        pattern
        for premise in problem.premises
        for pattern in (*_terms(premise), *(sides(premise.conclusion) or ()))
    ]
    for target in targets:
        if type(target) is Comb and type(target.function) is Abs:
            variable = _variable_for(target.function)
            yield mk_comb(target.function, variable)
            if variable is not target.argument:
                yield Substitution({variable: target.argument})
        for pattern in patterns:
            if type(pattern) is not Var or target in claims:
                yield from match(pattern, target) or ()
    yield from targets


def _subterms(terms: list[Term]) -> tuple[list[Term], list[Term]]:
    """Returns the subterms, outermost first, and those of them that are binders' opened bodies."""
    found: dict[Term, None] = {}
    queue = list(terms)
    bodies = []
    for term in queue:
        if term not in found and len(found) < _MOST_SUBTERMS:
            found[term] = None
            if type(term) is Comb:
                queue += (term.function, term.argument)
            elif type(term) is Abs:
                variable = _variable_for(term)
                bodies.append(body_at(term, variable))
                queue += (variable, bodies[-1])
    return list(found), bodies


def _variable_for(abstraction: Abs) -> Var:
    variable = mk_var(abstraction.name, abstraction.domain)
    while is_free_in(variable, abstraction):
        variable = mk_var(f"{variable.name}'", variable.type)
    return variable


def _terms(sequent: Sequent) -> list[Term]:
    """Returns the conclusion, then the hypotheses in an order that is the same in every process."""
    return [sequent[1], *sorted(sequent[0], key=_sort_key)]


def _sort_key(term: Term) -> list[tuple[int, int, str]]:
    return [(part.size, part.type.depth, leaf_name(part)) for part in subterms(term)]
