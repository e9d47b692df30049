"""The bits that never change about a theorem or a candidate, and so are worked out once."""

from collections.abc import Sequence

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Rule, Step, Substitution
from prooftrace.hol.terms import Abs, Comb, Term, Var, sides
from prooftrace.hol.types import BOOL
from prooftrace.problems.legal import is_redex
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import TermIndex

_OF_THEOREM = 0xFFF


def bits(*flags: object) -> int:
    """The last flag is bit 0."""
    word = 0
    for flag in flags:
        word = word << 1 | bool(flag)
    return word


class Traits:
    """Of one problem. Candidates share conclusions and hypotheses, so each is described once."""

    def __init__(self, problem: Problem, terms: TermIndex) -> None:
        self._terms = terms
        self._granted, self._goal = problem.goal
        self._conclusions: dict[Term, int] = {}
        self._hypotheses: dict[frozenset[Term], int] = {}
        self._goal_variables = self._terms.variables_of(self._goal, *self._granted)
        self._domains: dict[int, int] = {}  # the variables that each substitution replaces
        self._binders: dict[int, int] = {}  # the variable that each hint for ABS would bind
        self._removable = 0
        for number, hint in enumerate(problem.hints):
            if isinstance(hint, Substitution):
                self._domains[number] = self._terms.variables_of(*hint)
            elif isinstance(hint, Var):
                self._binders[number] = self._terms.variables_of(hint)
        for variables in (*self._domains.values(), *self._binders.values()):
            self._removable |= variables
        self._aligned = self._aligned_shapes(*(sides(self._goal) or (self._goal, self._goal)))

    def of_theorem(self, theorem: Theorem) -> int:
        """12 bits."""
        return self._of_parts(*theorem) & _OF_THEOREM

    def of_candidate(
        self, step: Step, result: Theorem, theorems: Sequence[Theorem]
    ) -> tuple[int, int]:
        """The whole of word 0, and 12 bits on how well the step's inputs fit each other."""
        rule, left, right, hint = step
        hypotheses, conclusion = result
        word = self._of_parts(hypotheses, conclusion) << 10 | 1 << rule
        if conclusion is self._goal and hypotheses <= self._granted:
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

    def _of_parts(self, hypotheses: frozenset[Term], conclusion: Term) -> int:
        """A theorem's 12 bits, and from bit 17 up, four on its size."""
        if (of_hypotheses := self._hypotheses.get(hypotheses)) is None:
            of_hypotheses = self._hypotheses[hypotheses] = self._of_hypotheses(hypotheses)
        if (of_conclusion := self._conclusions.get(conclusion)) is None:
            of_conclusion = self._conclusions[conclusion] = self._of_conclusion(conclusion)
        return of_hypotheses | of_conclusion

    def _of_hypotheses(self, hypotheses: frozenset[Term]) -> int:
        word = bits(hypotheses, len(hypotheses) > 1, not hypotheses <= self._granted)
        return word << 2 | self._of_variables(self._terms.variables_of(*hypotheses))

    def _of_conclusion(self, term: Term) -> int:
        size, terms = term.size, self._terms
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
        return 2 | (foreign & ~self._removable != 0) if foreign else 0

    def _of_fit(self, rule: int, parent: Theorem, hint: int, result: Theorem) -> int:
        """Each rule that takes a theorem and a hint has bits of its own."""
        if rule == Rule.ABS:
            bound, equated = self._binders[hint], sides(parent.conclusion) or ()
            return bits(*[self._terms.variables_of(side) & bound for side in equated]) << 8
        before = self._variables(parent)
        if rule == Rule.INST_TYPE:
            # The right types bring out the variables that some substitution replaces.
            after = self._variables(result)
            met = [domain for domain in self._domains.values() if domain & after & ~before]
            whole = any(not domain & ~after for domain in met)
            return bits(met, whole, after in met, not after) << 4
        domain = self._domains[hint]
        idle = (domain & ~before).bit_count()
        return bits(idle, idle > 1, before & ~domain, domain.bit_count() > 1)

    def _variables(self, theorem: Theorem) -> int:
        return self._terms.variables_of(theorem.conclusion, *theorem.hypotheses)

    def _aligned_shapes(self, left: Term, right: Term) -> set[tuple[int, int]]:
        """The pairs of shapes that stand at the same place in two terms."""
        aligned, stack = set(), [(left, right)]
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
