"""The 256 binary features of a candidate step, as eight words of 32 bits.

    word   bits    what they say
    0      0-31    the rule, and the form and size of the result (static_bits.py)
    1      0-11    how well the step's inputs fit each other (static_bits.py)
           12-15   how often its hint has been used, and whether by this rule
           16-21   how many steps ago the candidate was offered
           22-31   where the result's hypotheses occur (occurrences.py)
    2-4    0-31    where the conclusion, its left side and its right side occur (occurrences.py)
    5-6    0-10    for each parent: the rule that derived it, or that it is a premise
           11-22   its form (static_bits.py)
           23-31   how often it has been used, and how many steps ago it was derived
    7      0-19    what the candidate's own proof has used (lineages.py)
           20-31   the whole state: steps taken, premises and hints unused, the goal's form

A count is in thermometer code: one bit for each threshold that it reaches. No bit depends on a
constant's name, so the features carry over to any library. Trained weights depend on the meaning
of every bit: a change here needs a new embedder name.
"""

from array import array

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.hol.terms import sides
from prooftrace.problems.features.lineages import Lineages
from prooftrace.problems.features.occurrences import Occurrences
from prooftrace.problems.features.static_bits import StaticBits, pack_bits
from prooftrace.problems.forking import forked
from prooftrace.problems.state import ProofState

WORDS = 8
FEATURE_BITS = 32 * WORDS

_RULES = len(Rule)
_PREMISE = _RULES  # in place of a rule


def _thermometer(*thresholds: int) -> list[int]:
    """Returns a table from a count to its code, with a bit for each threshold that it reaches."""
    counts = range(thresholds[-1] + 1)
    return [(1 << sum(count >= threshold for threshold in thresholds)) - 1 for count in counts]


def _encode(thermometer: list[int], count: int) -> int:
    return thermometer[min(count, len(thermometer) - 1)]


_USES = _thermometer(1, 2, 4)
_UNUSED = _thermometer(1, 2, 4, 8, 16)
_PROGRESS = _thermometer(1, 2, 3, 4, 6)
_AGE = np.array(_thermometer(1, 2, 3, 5, 9, 20), np.uint32)
_OWN_AGE = _AGE << 16
_PARENT_AGE = _AGE << 26

_CANDIDATE_COLUMNS = 11
"""What is kept of a candidate: three term rows, its hypothesis set, its static word, fit and
lineage bits, two parents, its index in the hints' words, and its birth."""


class _IntTable:
    """A table of integers that grows by a few rows at a time and is read by column."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._values = array("q")

    def __len__(self) -> int:
        return len(self._values) // self._width

    def __copy__(self) -> "_IntTable":
        return forked(self, "_values")

    def extend(self, values: list[int]) -> None:
        self._values.fromlist(values)

    def columns(self, rows: np.ndarray) -> np.ndarray:
        table = np.frombuffer(self._values, np.int64).reshape(-1, self._width)
        return table.take(rows, axis=0).T.copy()


class Features:
    """Computes the binary features of one state's candidates, incrementally as the state grows.

    Bits that never change are stored with each candidate. The others are looked up in tables, for
    all candidates at once.
    """

    def __init__(self, state: ProofState) -> None:
        problem = state.problem
        self._state = state
        self._static_bits = StaticBits(problem, state.terms)
        self._occurrences = Occurrences(problem, state.terms)
        self._lineages = Lineages(len(problem.premises), len(problem.hints))
        self._candidates = _IntTable(_CANDIDATE_COLUMNS)
        self._uses: list[int] = []  # of each theorem
        self._parent_words = array("I")  # each theorem's word as a parent, without its age
        self._hint_uses = [0] * len(problem.hints)
        # The use bits, by hint and rule. Row 0 is for a step that takes no hint.
        self._hint_words = np.zeros((len(problem.hints) + 1, _RULES), np.uint32)
        self._unused_count = len(problem.premises) + len(problem.hints)

    def fork(self, state: ProofState) -> "Features":
        """Returns a copy for `state`, which is a fork of this object's state."""
        twin = forked(self, "_candidates", "_uses", "_parent_words", "_hint_uses", "_hint_words")
        twin._state = state
        twin._occurrences = self._occurrences.fork()
        twin._lineages = self._lineages.fork()
        return twin

    def describe(self, numbers: np.ndarray | None = None) -> np.ndarray:
        """Returns the packed bits of these candidates, or by default of all open ones.

        The shape is [candidates, FEATURE_BITS / 8]. The work grows with their count, and hardly
        with the count of the other candidates.
        """
        self._catch_up()
        columns = self._candidates.columns(self._state.open() if numbers is None else numbers)
        rows = columns[:3]
        hypothesis_set, own, fit, lineage = columns[3:7]
        parents = columns[7:9]
        hint, birth = columns[9:]
        now = len(self._state.steps)

        words = np.empty((WORDS, len(own)), np.uint32)  # numpy is fastest along the longer side
        words[0] = own
        words[1] = (
            fit
            | self._hint_words.take(hint)
            | _OWN_AGE.take(now - birth, mode="clip")
            | self._occurrences.of_hypothesis_sets().take(hypothesis_set) << 22
        )
        words[2:5] = self._occurrences.of_rows(rows)
        words[5:7] = self._aged_parent_words().take(parents)
        words[7] = lineage | self._state_bits() << 20
        return np.ascontiguousarray(words.T, dtype="<u4").view(np.uint8)

    def _aged_parent_words(self) -> np.ndarray:
        """Returns each theorem's word as a parent, and a last word of 0 for no parent."""
        words = np.array(self._parent_words + array("I", [0]))
        now = len(self._state.steps)
        premises = len(self._state.problem.premises)
        words[:premises] |= _PARENT_AGE[min(now, len(_PARENT_AGE) - 1)]
        words[premises:-1] |= _PARENT_AGE.take(np.arange(now - 1, -1, -1), mode="clip")
        return words

    def _state_bits(self) -> int:
        """Returns the 12 bits that describe the whole state. They are coarse, and seldom change."""
        problem = self._state.problem
        given = max(1, len(problem.premises) + len(problem.hints))
        unused = _encode(_UNUSED, self._unused_count)
        progress = _encode(_PROGRESS, len(self._state.steps) // given)
        hypotheses, conclusion = problem.goal
        return pack_bits(sides(conclusion), hypotheses) << 10 | unused << 5 | progress

    def _catch_up(self) -> None:
        """Adds the new theorems and candidates.

        It takes them in the order in which they arose, so it does not matter when it is called.
        """
        offer = self._occurrences.offer
        static_bits = self._static_bits.of_candidate
        lineage = self._lineages.describe
        theorems = self._state.theorems
        now = -1
        values: list[int] = []
        for step, theorem, birth in self._state.candidates[len(self._candidates) :]:
            if birth > now:
                now = birth
                self._add_theorems(up_to=now)
            rule, first, second, hint = step
            values += offer(theorem)
            values += static_bits(step, theorem, theorems)
            values += (lineage(step), first, second, (hint + 1) * _RULES + rule, birth)
        self._add_theorems(up_to=len(self._state.steps))
        self._candidates.extend(values)

    def _add_theorems(self, up_to: int) -> None:
        state = self._state
        premises = len(state.problem.premises)
        for position in range(len(self._uses), premises + up_to):
            step = state.steps[position - premises] if position >= premises else None
            self._add_theorem(state.theorems[position], step)

    def _add_theorem(self, theorem: Theorem, step: Step | None) -> None:
        rule = _PREMISE if step is None else step.rule
        self._occurrences.add(theorem, is_premise=step is None)
        self._lineages.add(step)
        self._parent_words.append(1 << rule | self._static_bits.of_theorem(theorem) << 11)
        self._uses.append(0)
        if step is not None:
            for parent in step.parents:
                self._use_theorem(parent)
            if step.operand != NONE:
                self._use_hint(step.operand, rule)

    def _use_theorem(self, position: int) -> None:
        if not self._uses[position]:
            self._occurrences.use(self._state.theorems[position])
            if position < len(self._state.problem.premises):
                self._unused_count -= 1
        self._uses[position] += 1
        self._parent_words[position] |= _encode(_USES, self._uses[position]) << 23

    def _use_hint(self, hint: int, rule: int) -> None:
        if not self._hint_uses[hint]:
            self._unused_count -= 1
        self._hint_uses[hint] += 1
        self._hint_words[hint + 1] |= _encode(_USES, self._hint_uses[hint]) << 12
        self._hint_words[hint + 1, rule] |= 1 << 15
