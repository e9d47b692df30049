"""Describes each open candidate by eight words of 32 bits.

    word   from bit 0 up
    0      rule 10, the result's traits 12, its comparison with goal and parents 10
    1      fit 12, uses of the hint 3 and by this rule 1, age 6, the hypotheses' occurrences 10
    2-4    the occurrences of the conclusion, of its left side and of its right side
    5-6    each parent's rule 11, traits 12, uses 3, age 6
    7      lineage 20, the state as a whole 12

No bit depends on a constant's name, so the description carries over to any library. Weights depend
on the meaning of every bit: a change here needs a new embedder name.
"""

from array import array

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.hol.terms import sides
from prooftrace.problems.features.lineages import Lineages
from prooftrace.problems.features.occurrences import Occurrences
from prooftrace.problems.features.traits import Traits, bits
from prooftrace.problems.forking import forked
from prooftrace.problems.state import ProofState

WORDS = 8
FEATURE_BITS = 32 * WORDS

_RULES = len(Rule)
_PREMISE = _RULES  # in place of a rule


def _thermometer(*thresholds: int) -> list[int]:
    """A table from a count to one bit for each threshold that it reaches."""
    counts = range(thresholds[-1] + 1)
    return [(1 << sum(count >= threshold for threshold in thresholds)) - 1 for count in counts]


def _reading(thermometer: list[int], count: int) -> int:
    return thermometer[min(count, len(thermometer) - 1)]


_USES = _thermometer(1, 2, 4)
_UNUSED = _thermometer(1, 2, 4, 8, 16)
_PROGRESS = _thermometer(1, 2, 3, 4, 6)
_OWN_AGE, _PARENT_AGE = (
    np.array(_thermometer(1, 2, 3, 5, 9, 20), np.uint32) << n for n in (16, 26)
)


class _Table:
    """Rows of integers, appended a few at a time and read by column."""

    def __init__(self, width: int) -> None:
        self._width, self._numbers = width, array("q")

    def __len__(self) -> int:
        return len(self._numbers) // self._width

    def __copy__(self) -> "_Table":
        return forked(self, "_numbers")

    def extend(self, numbers: list[int]) -> None:
        self._numbers.fromlist(numbers)

    def columns(self, rows: np.ndarray) -> np.ndarray:
        table = np.frombuffer(self._numbers, np.int64).reshape(-1, self._width)
        return table.take(rows, axis=0).T.copy()


class Features:
    """Follows one state as it grows. What changes is looked up for all candidates together."""

    def __init__(self, state: ProofState) -> None:
        self._state, problem = state, state.problem
        self._traits = Traits(problem, state.terms)
        self._occurrences = Occurrences(problem, state.terms)
        self._lineages = Lineages(len(problem.premises), len(problem.hints))
        self._candidates = _Table(11)
        self._uses: list[int] = []  # of each theorem
        self._of_theorems = array("I")  # as a parent, but for its age
        self._hint_uses = [0] * len(problem.hints)
        self._of_hints = np.zeros((len(problem.hints) + 1, _RULES), np.uint32)  # first: NONE
        self._unused = len(problem.premises) + len(problem.hints)

    def fork(self, state: ProofState) -> "Features":
        """To follow `state`, a fork of the state that this follows."""
        twin = forked(self, "_candidates", "_uses", "_of_theorems", "_hint_uses", "_of_hints")
        twin._state = state
        twin._occurrences, twin._lineages = self._occurrences.fork(), self._lineages.fork()
        return twin

    def describe(self, numbers: np.ndarray | None = None) -> np.ndarray:
        """[candidates, FEATURE_BITS / 8] bytes, for those with these numbers or else all open.

        The work grows with their count, and hardly with the count of the others.
        """
        self._catch_up()
        columns = self._candidates.columns(self._state.open() if numbers is None else numbers)
        rows, parents = columns[:3], columns[7:9]
        context, own, fit, lineage, _, _, hint, birth = columns[3:]
        now = len(self._state.steps)

        words = np.empty((WORDS, len(own)), np.uint32)  # numpy is fastest along the longer side
        words[0] = own
        words[1] = (
            fit
            | self._of_hints.take(hint)
            | _OWN_AGE.take(now - birth, mode="clip")
            | self._occurrences.of_contexts().take(context) << 22
        )
        words[2:5] = self._occurrences.of_rows(rows)
        words[5:7] = self._of_parents().take(parents)
        words[7] = lineage | self._whole_state() << 20
        return np.ascontiguousarray(words.T, dtype="<u4").view(np.uint8)

    def _of_parents(self) -> np.ndarray:
        """A word for each theorem, and a last one for NONE."""
        words = np.array(self._of_theorems + array("I", [0]))
        now, premises = len(self._state.steps), len(self._state.problem.premises)
        words[:premises] |= _PARENT_AGE[min(now, len(_PARENT_AGE) - 1)]
        words[premises:-1] |= _PARENT_AGE.take(np.arange(now - 1, -1, -1), mode="clip")
        return words

    def _whole_state(self) -> int:
        """12 bits that seldom change: a candidate is scored again whenever one of its bits does."""
        problem = self._state.problem
        given = max(1, len(problem.premises) + len(problem.hints))
        unused = _reading(_UNUSED, self._unused)
        progress = _reading(_PROGRESS, len(self._state.steps) // given)
        return bits(sides(problem.goal[1]), problem.goal[0]) << 10 | unused << 5 | progress

    def _catch_up(self) -> None:
        """In the order in which things happened, so that it does not matter when this is called."""
        offer, traits, lineage = self._occurrences.offer, self._traits, self._lineages.describe
        theorems, now = self._state.theorems, -1
        numbers: list[int] = []
        for step, theorem, birth in self._state.candidates[len(self._candidates) :]:
            if birth > now:
                self._add_theorems(up_to=(now := birth))
            rule, first, second, hint = step
            numbers += offer(theorem)
            numbers += traits.of_candidate(step, theorem, theorems)
            numbers += (lineage(step), first, second, (hint + 1) * _RULES + rule, birth)
        self._add_theorems(up_to=len(self._state.steps))
        self._candidates.extend(numbers)

    def _add_theorems(self, up_to: int) -> None:
        state, premises = self._state, len(self._state.problem.premises)
        for position in range(len(self._uses), premises + up_to):
            step = state.steps[position - premises] if position >= premises else None
            self._add_theorem(state.theorems[position], step)

    def _add_theorem(self, theorem: Theorem, step: Step | None) -> None:
        rule = _PREMISE if step is None else step.rule
        self._occurrences.add(theorem, is_premise=step is None)
        self._lineages.add(step)
        self._of_theorems.append(1 << rule | self._traits.of_theorem(theorem) << 11)
        self._uses.append(0)
        if step is not None:
            for parent in step.parents:
                self._use_theorem(parent)
            if step.operand != NONE:
                self._use_hint(step.operand, rule)

    def _use_theorem(self, position: int) -> None:
        if not self._uses[position]:
            self._occurrences.use(self._state.theorems[position])
            self._unused -= position < len(self._state.problem.premises)
        self._uses[position] += 1
        self._of_theorems[position] |= _reading(_USES, self._uses[position]) << 23

    def _use_hint(self, hint: int, rule: int) -> None:
        self._unused -= not self._hint_uses[hint]
        self._hint_uses[hint] += 1
        self._of_hints[hint + 1] |= _reading(_USES, self._hint_uses[hint]) << 12
        self._of_hints[hint + 1, rule] |= 1 << 15
