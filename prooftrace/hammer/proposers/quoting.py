"""Pieces that several proposers share: what a script can quote, and how it generalizes a goal."""

from collections.abc import Iterator, Sequence

from prooftrace.hammer.shapes import mentions_only
from prooftrace.hammer.tactics import UNDISCHARGE_ALL
from prooftrace.hol.terms import Term, Var, free_variables, is_free_in, subterms
from prooftrace.hol_light.described import Goal


def nameable_variables(goal: Goal) -> list[Var]:
    """Returns the free variables that a script can name.

    HOL Light numbers the variables that it makes up, and differently in each process.
    """
    return [each for each in free_variables(*goal.terms) if each.name[0].isalpha()]


def quotable_subterms(goal: Goal, *terms: Term) -> Iterator[Term]:
    """Yields the subterms of the terms, by default all the goal's, that a script can quote."""
    variables = nameable_variables(goal)
    is_all_nameable = len(variables) == len(free_variables(*goal.terms))
    for part in subterms(*(terms or goal.terms)):
        if not part.loose and (is_all_nameable or mentions_only(variables, part)):
            yield part


def undischarge_all(goal: Goal) -> str:
    """Returns the step that moves any assumptions into the conclusion, ending in THEN."""
    return UNDISCHARGE_ALL if goal.assumptions else ""


def asm_prefix(goal: Goal) -> str:
    """Returns the prefix that makes a tactic such as SIMP_TAC use the assumptions, if any."""
    return "ASM_" if goal.assumptions else ""


def assumptions_about(goal: Goal, variables: Sequence[Var]) -> list[Term]:
    return [each for each in goal.assumptions if any(is_free_in(v, each) for v in variables)]


class Template:
    """Builds a tactic's template piece by piece, and numbers the terms that it quotes."""

    def __init__(self) -> None:
        self.terms: tuple[Term, ...] = ()

    def slot(self, term: Term) -> str:
        """Returns the placeholder for a term."""
        if term not in self.terms:
            self.terms += (term,)
        return f"{{{self.terms.index(term)}}}"

    def listed(self, terms: Sequence[Term]) -> str:
        return f"[{'; '.join(map(self.slot, terms))}]"

    def undischarging(self, goal: Goal, assumptions: Sequence[Term]) -> str:
        """Returns the steps that move assumptions into the conclusion, each ending in THEN."""
        if len(assumptions) == len(goal.assumptions) > 1:
            return UNDISCHARGE_ALL
        return "".join(f"UNDISCH_TAC {self.slot(each)} THEN " for each in assumptions)

    def generalizing(self, variables: Sequence[Var]) -> str:
        """Returns the step that quantifies the variables, the first outermost, ending in THEN."""
        if len(variables) > 1:
            return f"MAP_EVERY (fun t -> SPEC_TAC(t,t)) {self.listed(variables[::-1])} THEN "
        return "".join(f"SPEC_TAC({slot},{slot}) THEN " for slot in map(self.slot, variables))
