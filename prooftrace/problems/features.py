"""Describes each open candidate by 256 bits: its result, its parents, and how far the proof is.

No bit depends on a constant's name, so the description carries over to any library. What never
changes about a candidate is worked out once; the rest is looked up for all of them together.

    word 0      the rule, and the result by itself
    word 1      the hint, the candidate's age, and its hypotheses
    words 2-4   where else the conclusion, its left side and its right side occur
    words 5-6   the two parents
    word 7      the result's own proof, and how much of the problem is still unused

Weights depend on the meaning of every bit: a change here needs a new embedder name.
"""

from array import array
from collections.abc import Iterable

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Rule, Step, Substitution
from prooftrace.hol.terms import Abs, Comb, Term, Var, sides
from prooftrace.hol.types import BOOL
from prooftrace.problems.lineages import Lineages
from prooftrace.problems.occurrences import Occurrences
from prooftrace.problems.state import ProofState

WORDS = 8
FEATURE_BITS = 32 * WORDS

_PREMISE = len(Rule)


def _thermometer(*thresholds: int) -> np.ndarray:
    """A table from a count to one bit for each threshold that it reaches. Look up with clipping."""
    counts = np.arange(thresholds[-1] + 1)[:, None]
    return np.asarray((1 << (counts >= thresholds).sum(axis=1)) - 1)


_USES = _thermometer(1, 2, 4)
_AGE = _thermometer(1, 2, 3, 5, 9, 20)
_UNUSED = _thermometer(1, 2, 4, 8, 16)
_PROGRESS = _thermometer(1, 2, 3, 4, 6)


def _bits(*flags: object) -> int:
    word = 0
    for flag in flags:
        word = word << 1 | bool(flag)
    return word


def _is_redex(term: Term) -> bool:
    return type(term) is Comb and type(term.function) is Abs


def _table(numbers: "array[int]", width: int) -> np.ndarray:
    return np.frombuffer(numbers, dtype=np.int64).reshape(-1, width)


class Features:
    """Follows one state as it grows."""

    def __init__(self, state: ProofState) -> None:
        self._state = state
        self._terms = terms = state.terms
        problem = state.problem
        self._occurrences = Occurrences(problem, terms)
        self._goal_variables = terms.variables_of(problem.goal[1], *problem.goal[0])
        self._domains = {
            number: terms.variables_of(*hint)
            for number, hint in enumerate(problem.hints)
            if isinstance(hint, Substitution)
        }
        self._removable = terms.variables_of(*[h for h in problem.hints if type(h) is Var])
        for domain in self._domains.values():
            self._removable |= domain
        self._lineages = Lineages(len(problem.premises), len(problem.hints))
        self._variables: list[int] = []
        self._theorems = array("q")  # 6 each: word, birth, rows of 3 terms, context
        self._candidates = array("q")  # 12 each: the same, words 1 and 7, the step
        # The last entry of each stands for NONE.
        self._uses = array("q", [0])
        self._hint_uses = np.zeros((len(problem.hints) + 1, len(Rule)), dtype=np.int64)

    def describe(self) -> np.ndarray:
        """[open candidates, FEATURE_BITS / 8] bytes."""
        self._catch_up()
        state, now = self._state, len(self._state.steps)
        candidates = _table(self._candidates, 12)[state.open()]
        word, birth, _, _, _, context, detail, lineage, rule, left, right, hint = candidates.T
        theorems, uses = _table(self._theorems, 6), np.frombuffer(self._uses, dtype=np.int64)[:-1]
        hint_uses = self._hint_uses.sum(axis=1)
        of_terms, of_contexts = self._occurrences.now(theorems[:, 2:], uses, candidates[:, 2:6])
        of_theorems = np.append(
            theorems[:, 0]
            | _USES.take(uses, mode="clip") << 23
            | _AGE.take(now - theorems[:, 1], mode="clip") << 26,
            0,
        )
        words = np.empty((len(candidates), WORDS), dtype="<u4")
        words[:, 0] = word
        words[:, 1] = (
            detail
            | _USES.take(hint_uses[hint], mode="clip") << 12
            | (self._hint_uses[hint, rule] > 0) << 15
            | _AGE.take(now - birth, mode="clip") << 16
            | of_contexts[context] << 22
        )
        words[:, 2:5] = of_terms[candidates[:, 2:5]]
        words[:, 5] = of_theorems[left]
        words[:, 6] = of_theorems[right]
        words[:, 7] = lineage | self._whole_state(uses, hint_uses[:-1]) << 20
        return words.view(np.uint8)

    def _whole_state(self, uses: np.ndarray, hint_uses: np.ndarray) -> int:
        """12 bits that seldom change: a candidate is scored again whenever one of its bits does."""
        problem = self._state.problem
        given = np.concatenate([uses[: len(problem.premises)], hint_uses])
        unused = int(_UNUSED.take(len(given) - np.count_nonzero(given), mode="clip"))
        progress = int(_PROGRESS.take(len(self._state.steps) // len(given), mode="clip"))
        return _bits(sides(problem.goal[1]), problem.goal[0]) << 10 | unused << 5 | progress

    def _catch_up(self) -> None:
        """In the order in which things happened, so that it does not matter when this is called."""
        for step, theorem, birth in self._state.candidates[len(self._candidates) // 12 :]:
            self._add_theorems(up_to=birth)
            self._add_candidate(theorem, step, birth)
        self._add_theorems(up_to=len(self._state.steps))

    def _add_theorems(self, up_to: int) -> None:
        state, premises = self._state, len(self._state.problem.premises)
        for position in range(len(self._variables), premises + up_to):
            step = state.steps[position - premises] if position >= premises else None
            self._add_theorem(state.theorems[position], step, max(0, position + 1 - premises))

    def _add_theorem(self, theorem: Theorem, step: Step | None, birth: int) -> None:
        variables = self._terms.variables_of(theorem.conclusion, *theorem.hypotheses)
        self._occurrences.add(theorem, is_premise=step is None)
        word = 1 << (_PREMISE if step is None else step.rule)
        word |= self._by_itself(theorem, variables) << 11
        self._theorems.extend((word, birth, *self._occurrences.rows(theorem)))
        self._variables.append(variables)
        self._lineages.add(step)
        self._uses.append(0)
        if step is not None:
            for parent in step.parents:
                self._uses[parent] += 1
            if step.operand != NONE:
                self._hint_uses[step.operand, step.rule] += 1

    def _add_candidate(self, theorem: Theorem, step: Step, birth: int) -> None:
        hypotheses, conclusion = theorem
        problem, size = self._state.problem, conclusion.size
        variables = self._terms.variables_of(conclusion, *hypotheses)
        parents = [self._state.theorems[parent] for parent in step.parents] or [theorem]
        first, last = parents[0], parents[-1]
        compared = _bits(
            conclusion is problem.goal[1] and hypotheses <= problem.goal[0],
            size > 5,
            size > 15,
            size > 60,
            size > problem.goal[1].size,
            size < first[1].size,
            size > first[1].size,
            size < last[1].size,
            not first[0] <= hypotheses,
            not last[0] <= hypotheses,
        )
        word = 1 << step.rule | self._by_itself(theorem, variables) << 10 | compared << 22
        detail = self._hint_detail(step, theorem, variables)
        self._candidates.extend(
            (
                word,
                birth,
                *self._occurrences.rows(theorem),
                detail,
                self._lineages.describe(step),
                *step,
            )
        )

    def _by_itself(self, theorem: Theorem, variables: int) -> int:
        """12 bits."""
        hypotheses, conclusion = theorem
        foreign = variables & ~self._goal_variables
        word = _bits(
            hypotheses,
            len(hypotheses) > 1,
            not hypotheses <= self._state.problem.goal[0],
            foreign,
            foreign & ~self._removable,
        )
        if equated := sides(conclusion):
            left, right = equated
            word |= 32 * _bits(
                True,
                left is right,
                left.type is BOOL,
                left.size > right.size,
                _is_redex(left),
                _is_redex(right),
                self._occurrences.is_aligned(left, right),
            )
        return word

    def _hint_detail(self, step: Step, theorem: Theorem, variables: int) -> int:
        """12 bits on how well the hint fits the theorem that it is applied to."""
        if step.left == NONE or step.operand == NONE:
            return _bits(step.left == step.right, step.left > step.right) << 10
        before = self._variables[step.left]
        if step.rule == Rule.INST:
            domain = self._domains[step.operand]
            idle = (domain & ~before).bit_count()
            return _bits(idle, idle > 1, before & ~domain, domain.bit_count() > 1)
        if step.rule == Rule.INST_TYPE:
            return self._fit(self._domains.values(), before, variables) << 4
        variable = self._terms.variables_of(self._state.problem.hints[step.operand])  # type: ignore[arg-type]
        equated = sides(self._state.theorems[step.left].conclusion) or ()
        return _bits(*[self._terms.variables_of(side) & variable for side in equated]) << 8

    @staticmethod
    def _fit(domains: Iterable[int], before: int, after: int) -> int:
        """Whether new types have brought out the variables that some substitution replaces."""
        met = [domain for domain in domains if domain & after & ~before]
        return _bits(
            met,
            any(not domain & ~after for domain in met),
            after in met,
            not after,
        )
