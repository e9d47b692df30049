"""The features of a theorem or a candidate that never change, and so are computed once.

A theorem has 12 bits:

    0      it has a foreign variable (one that the goal lacks) that no hint can replace or bind
    1      it has any foreign variable
    2-4    it has a hypothesis that the goal lacks; more than one hypothesis; any hypothesis
    5      its two sides have the shapes of two subterms at one position in the goal's two sides
    6-7    its right side is a beta redex; its left side is
    8-10   its left side is the larger; its sides are Boolean; they are the same term
    11     it is an equation

A candidate has a word of 32:

    0-9    its rule, one-hot
    10-21  the 12 bits of its result
    22-23  the result has dropped a hypothesis of the last parent; of the first parent
    24-26  the result is smaller than the last parent; larger than the first; smaller than the first
    27-30  the result is larger than the goal; has over 60 nodes; over 15; over 5
    31     the result is the goal

and 12 bits of *fit*, which say how well its inputs suit each other:

    0-3    INST: it replaces several variables; leaves some of the parent's alone; replaces more
           than one that the parent lacks; replaces any that the parent lacks
    4-7    INST_TYPE: the result has no variable; has exactly those of a hinted substitution that
           it newly meets; has all those of one; newly meets any
    8-9    ABS: the variable is free in the right side; in the left side
    10     the first parent is newer than the second
    11     the two parents are one theorem, or there is no parent
"""

from collections.abc import Sequence

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Rule, Step, Substitution
from prooftrace.hol.terms import Abs, Comb, Term, Var, sides
from prooftrace.hol.types import BOOL
from prooftrace.problems.legal import is_redex
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import TermIndex

_THEOREM_BITS = 0xFFF


def pack_bits(*flags: object) -> int:
    """Returns the flags' truth values as the bits of an integer. The last flag is bit 0."""
    word = 0
    for flag in flags:
        word = word << 1 | bool(flag)
    return word


class StaticBits:
    """Computes the static features for one problem.

    Candidates share conclusions and hypotheses, so the bits of each are cached. A set of variables
    is a bit mask, as TermIndex gives it.
    """

    def __init__(self, problem: Problem, terms: TermIndex) -> None:
        self._terms = terms
        self._goal_hypotheses, self._goal = problem.goal
        self._conclusions: dict[Term, int] = {}
        self._hypotheses: dict[frozenset[Term], int] = {}
        self._goal_variables = self._terms.variables_of(self._goal, *self._goal_hypotheses)
        self._domains: dict[int, int] = {}  # the variables that each substitution replaces
        self._binders: dict[int, int] = {}  # the variable that each hint for ABS would bind
        self._removable = 0  # the variables that some hint can replace or bind
        for number, hint in enumerate(problem.hints):
            if isinstance(hint, Substitution):
                self._domains[number] = self._terms.variables_of(*hint)
            elif isinstance(hint, Var):
                self._binders[number] = self._terms.variables_of(hint)
        for variables in (*self._domains.values(), *self._binders.values()):
            self._removable |= variables
        self._aligned = self._aligned_shapes(*(sides(self._goal) or (self._goal, self._goal)))

    def of_theorem(self, theorem: Theorem) -> int:
        """Returns the theorem's 12 bits."""
        return self._of_sequent(*theorem) & _THEOREM_BITS

    def of_candidate(
        self, step: Step, result: Theorem, theorems: Sequence[Theorem]
    ) -> tuple[int, int]:
        """Returns the candidate's word of 32 bits, and its 12 bits of fit."""
        rule, left, right, hint = step
        hypotheses, conclusion = result
        word = self._of_sequent(hypotheses, conclusion) << 10 | 1 << rule
        if conclusion is self._goal and hypotheses <= self._goal_hypotheses:
            word |= 1 << 31
        if left == NONE:
            return word, 1 << 11
        first_hypotheses, first = theorems[left]
        last_hypotheses, last = theorems[left if right == NONE else right]
        size = conclusion.size
        word |= (
            (size < first.size) << 4
            | (size > first.size) << 3
            | (size < last.size) << 2
            | (not first_hypotheses <= hypotheses) << 1
            | (not last_hypotheses <= hypotheses)
        ) << 22
        if hint == NONE:
            return word, (left == right) << 11 | (left > right) << 10
        return word, self._of_fit(rule, theorems[left], hint, result)

    def _of_sequent(self, hypotheses: frozenset[Term], conclusion: Term) -> int:
        """Returns a theorem's 12 bits, with four on its size from bit 17 up."""
        if (of_hypotheses := self._hypotheses.get(hypotheses)) is None:
            of_hypotheses = self._hypotheses[hypotheses] = self._of_hypotheses(hypotheses)
        if (of_conclusion := self._conclusions.get(conclusion)) is None:
            of_conclusion = self._conclusions[conclusion] = self._of_conclusion(conclusion)
        return of_hypotheses | of_conclusion

    def _of_hypotheses(self, hypotheses: frozenset[Term]) -> int:
        word = pack_bits(hypotheses, len(hypotheses) > 1, not hypotheses <= self._goal_hypotheses)
        return word << 2 | self._of_variables(self._terms.variables_of(*hypotheses))

    def _of_conclusion(self, term: Term) -> int:
        size = term.size
        terms = self._terms
        word = (size > 5) << 3 | (size > 15) << 2 | (size > 60) << 1 | (size > self._goal.size)
        word = word << 17 | self._of_variables(terms.variables[terms.row(term)])
        if equated := sides(term):
            left, right = equated
            word |= (
                1 << 6
                | (left is right) << 5
                | (left.type is BOOL) << 4
                | (left.size > right.size) << 3
                | is_redex(left) << 2
                | is_redex(right) << 1
                | ((terms.shape(left), terms.shape(right)) in self._aligned)
            ) << 5
        return word

    def _of_variables(self, variables: int) -> int:
        foreign = variables & ~self._goal_variables
        if not foreign:
            return 0
        return 0b11 if foreign & ~self._removable else 0b10

    def _of_fit(self, rule: int, parent: Theorem, hint: int, result: Theorem) -> int:
        """Returns the fit of a step that takes a theorem and a hint. Each rule has its own bits."""
        if rule == Rule.ABS:
            bound = self._binders[hint]
            equated = sides(parent.conclusion) or ()
            return pack_bits(*[self._terms.variables_of(side) & bound for side in equated]) << 8
        before = self._variables(parent)
        if rule == Rule.INST_TYPE:
            # The right types bring out the variables that some substitution replaces.
            after = self._variables(result)
            matched = [domain for domain in self._domains.values() if domain & after & ~before]
            whole = any(not domain & ~after for domain in matched)
            return pack_bits(matched, whole, after in matched, not after) << 4
        domain = self._domains[hint]
        absent = (domain & ~before).bit_count()
        return pack_bits(absent, absent > 1, before & ~domain, domain.bit_count() > 1)

    def _variables(self, theorem: Theorem) -> int:
        return self._terms.variables_of(theorem.conclusion, *theorem.hypotheses)

    def _aligned_shapes(self, left: Term, right: Term) -> set[tuple[int, int]]:
        """Returns the pairs of shapes that stand at the same position in the two terms."""
        aligned = set()
        stack = [(left, right)]
        while stack:
            left, right = stack.pop()
            pair = self._terms.shape(left), self._terms.shape(right)
            if left.type is right.type and pair not in aligned:
                aligned.add(pair)
                if type(left) is Comb and type(right) is Comb:
                    stack += [(left.function, right.function), (left.argument, right.argument)]
                elif type(left) is Abs and type(right) is Abs:
                    stack.append((left.body, right.body))
        return aligned
