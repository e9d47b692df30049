"""Finds the steps that are worth trying, through indexes that grow as each theorem arrives.

    REFL, ASSUME, BETA    on each hinted term that fits
    EQ_MP, TRANS          where the sides match
    MK_COMB               where the application on either side has the shape of a known subterm
    DEDUCT_ANTISYM_RULE   where the first proves a hypothesis of the second, or the result is known
    ABS                   over each hinted variable
    INST, INST_TYPE       where the substitution meets the theorem's variables

A subterm is known if it occurs in the goal, in a hint or in a theorem so far.
"""

from collections.abc import Hashable, Iterable

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Operand, Rule, Step, Substitution, TypeSubstitution
from prooftrace.hol.terms import Abs, Comb, Term, Var, sides
from prooftrace.hol.types import BOOL
from prooftrace.problems.forking import forked
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import TermIndex


def terms_of(hint: Operand) -> list[Term]:
    """Returns the terms that a hint brings in: itself, or a substitution's replacements."""
    if isinstance(hint, Term):
        return [hint]
    return list(hint.values()) if isinstance(hint, Substitution) else []


def is_redex(term: Term) -> bool:
    return type(term) is Comb and type(term.function) is Abs


class _MultiMap(dict[Hashable, tuple[int, ...]]):
    """Maps a key to integers. They are in a tuple, so that a shallow copy is independent."""

    def __missing__(self, _: Hashable) -> tuple[int, ...]:
        return ()

    def __copy__(self) -> "_MultiMap":
        return _MultiMap(self)


class _Join:
    """Pairs up theorems filed under two keys, once those keys are linked, in any order."""

    def __init__(self, rule: Rule, found: set[Step]) -> None:
        self._rule = rule
        self._found = found
        self._theorems = _MultiMap()
        self._seconds = _MultiMap()
        self._firsts = _MultiMap()

    def fork(self, found: set[Step]) -> "_Join":
        twin = forked(self, "_theorems", "_seconds", "_firsts")
        twin._found = found
        return twin

    def link(self, first: int, second: int) -> None:
        if second not in self._seconds[first]:
            self._seconds[first] += (second,)
            self._firsts[second] += (first,)
            if first in self._theorems and second in self._theorems:
                self._pair(self._theorems[first], self._theorems[second])

    def file(self, key: int, position: int) -> None:
        self._theorems[key] += (position,)
        for second in self._theorems.keys() & self._seconds.get(key, ()):
            self._pair([position], self._theorems[second])
        for first in self._theorems.keys() & self._firsts.get(key, ()):
            self._pair(self._theorems[first], [position])

    def _pair(self, lefts: Iterable[int], rights: Iterable[int]) -> None:
        self._found.update([Step(self._rule, left, right) for left in lefts for right in rights])


class LegalSteps:
    """The legal steps of one state. Each is offered once, and the kernel may still refuse it."""

    def __init__(self, problem: Problem, terms: TermIndex) -> None:
        self._terms = terms
        self._found: set[Step] = set()
        self._offered: set[Step] = set()
        self._known_shapes: set[int] = set()
        # The positions of theorems, by conclusion, hypothesis, left side and right side.
        self._concluding = _MultiMap()
        self._assuming = _MultiMap()
        self._with_left = _MultiMap()
        self._with_right = _MultiMap()
        self._left_applications = _Join(Rule.MK_COMB, self._found)
        self._right_applications = _Join(Rule.MK_COMB, self._found)
        self._equivalences = _Join(Rule.DEDUCT_ANTISYM_RULE, self._found)
        self._variables: list[int] = []  # the hints that are variables
        # Each substitution's index among the hints, with a mask of the variables that it replaces.
        self._domains: list[tuple[int, int]] = []
        self._type_domains: list[tuple[int, int]] = []
        self._add_subterms([problem.goal[1], *problem.goal[0]])
        for number, hint in enumerate(problem.hints):
            self._add_subterms(terms_of(hint))
            self._add_hint(number, hint)

    def fork(self) -> "LegalSteps":
        indexes = "_concluding", "_assuming", "_with_left", "_with_right"
        twin = forked(self, "_found", "_offered", "_known_shapes", *indexes)
        twin._left_applications = self._left_applications.fork(twin._found)
        twin._right_applications = self._right_applications.fork(twin._found)
        twin._equivalences = self._equivalences.fork(twin._found)
        return twin

    def take(self) -> list[Step]:
        """Returns the steps that have become legal since the last call, in a fixed order."""
        steps = sorted(self._found - self._offered)
        self._offered.update(steps)
        self._found.clear()
        return steps

    def add(self, position: int, theorem: Theorem) -> None:
        """Indexes a new theorem, and finds the steps that take it."""
        hypotheses, conclusion = theorem
        self._add_subterms([conclusion, *hypotheses])
        self._concluding[conclusion] += (position,)
        self._pair(Rule.EQ_MP, self._with_left.get(conclusion, ()), [position])
        if equated := sides(conclusion):
            self._add_equation(position, *equated)

        for hypothesis in hypotheses:
            self._assuming[hypothesis] += (position,)
            self._pair(Rule.DEDUCT_ANTISYM_RULE, self._concluding.get(hypothesis, ()), [position])
        self._pair(Rule.DEDUCT_ANTISYM_RULE, [position], self._assuming.get(conclusion, ()))
        self._equivalences.file(self._terms.shape(conclusion), position)

        free = self._terms.variables_of(conclusion, *hypotheses)
        mask = conclusion.mask
        for hypothesis in hypotheses:
            mask |= hypothesis.mask
        self._with_hints(Rule.INST, position, [hint for hint, bits in self._domains if bits & free])
        self._with_hints(
            Rule.INST_TYPE, position, [hint for hint, bits in self._type_domains if bits & mask]
        )

    def _add_equation(self, position: int, left: Term, right: Term) -> None:
        self._with_left[left] += (position,)
        self._with_right[right] += (position,)
        self._pair(Rule.EQ_MP, [position], self._concluding.get(left, ()))
        self._pair(Rule.TRANS, [position], self._with_left.get(right, ()))
        self._pair(Rule.TRANS, self._with_right.get(left, ()), [position])
        self._left_applications.file(self._terms.shape(left), position)
        self._right_applications.file(self._terms.shape(right), position)
        self._with_hints(Rule.ABS, position, self._variables)

    def _add_hint(self, number: int, hint: Operand) -> None:
        if isinstance(hint, Substitution):
            self._domains.append((number, self._terms.variables_of(*hint)))
        elif isinstance(hint, TypeSubstitution):
            self._type_domains.append((number, sum({variable.mask for variable in hint})))
        else:
            self._with_hints(Rule.REFL, NONE, [number])
            if hint.type is BOOL:
                self._with_hints(Rule.ASSUME, NONE, [number])
            if is_redex(hint):
                self._with_hints(Rule.BETA, NONE, [number])
            if type(hint) is Var:
                self._variables.append(number)

    def _add_subterms(self, stack: list[Term]) -> None:
        """Makes these terms' subterms known, which may allow MK_COMB and DEDUCT_ANTISYM_RULE."""
        shape_of = self._terms.shape
        while stack:
            term = stack.pop()
            shape = shape_of(term)
            if shape in self._known_shapes:
                continue
            self._known_shapes.add(shape)
            if type(term) is Abs:
                stack.append(term.body)
            elif type(term) is Comb:
                stack += (term.function, term.argument)
                function, argument = shape_of(term.function), shape_of(term.argument)
                self._left_applications.link(function, argument)
                self._right_applications.link(function, argument)
                if term.argument.type is BOOL and (equated := sides(term)):
                    self._equivalences.link(shape_of(equated[0]), argument)

    def _pair(self, rule: Rule, lefts: Iterable[int], rights: Iterable[int]) -> None:
        self._found.update([Step(rule, left, right) for left in lefts for right in rights])

    def _with_hints(self, rule: Rule, position: int, hints: Iterable[int]) -> None:
        self._found.update([Step(rule, position, NONE, hint) for hint in hints])
