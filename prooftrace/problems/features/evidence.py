"""The features that the `evidence` embedder adds to the bits: counts, trust and symbols.

A long search derives more wrong theorems than right ones, until nearly every term "occurs in some
theorem" and the bits stop telling candidates apart. So the model also sees:

    trust     the score with which the policy chose a theorem. Its terms and children inherit it
    doubt     minus the log-probability of that score, plus a decayed share of the parents' doubt
    counts    how often a term or an input has been used or offered, so how often an idea was tried
    symbols   hashes of the premise that an input comes from, and of the last few rules behind it

A candidate's description is COUNTS bytes and then SYMBOLS integers of 16 bits. The bytes are the
counts of ten terms (term_counts.py), the columns of its two inputs, and its own columns. Trained
weights depend on the meaning of every byte: a change here, in term_counts.py or in patterns.py
needs a new embedder name.
"""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Operand, Rule, Step
from prooftrace.hol.terms import sides
from prooftrace.problems.features.patterns import mix_hash
from prooftrace.problems.features.term_counts import COLUMNS, INCREMENT, TermCounts
from prooftrace.problems.forking import forked
from prooftrace.problems.legal import terms_of
from prooftrace.problems.state import Candidate, ProofState

# The columns of an input: first its uses by each rule, as the first input and as the second.
_USES_AS = [
    *((rule, 0) for rule in Rule if rule not in (Rule.REFL, Rule.BETA, Rule.ASSUME)),
    *((rule, 1) for rule in Rule),
]
_USE_COLUMNS = {use: column for column, use in enumerate(_USES_AS)}
_TRUST = 17
_LEAST_TRUST = 18  # the lowest trust in its lineage
_DOUBT = 19
_BEST_CHILD = 20  # the highest trust of a theorem derived from it
_USES = 21  # by any rule
_OFFERS = 22  # how many candidates take it
_INPUT_COLUMNS = 23

_OWN_COLUMNS = 10  # three on the result's hypotheses, three on its sides, four on related inputs
_TERMS = 10  # the six rows of the result's ConclusionInfo, and two for each input
COUNTS = _TERMS * COLUMNS + 2 * _INPUT_COLUMNS + _OWN_COLUMNS
SYMBOLS = 4
_CANDIDATE_COLUMNS = _TERMS + 2 + SYMBOLS + 1  # term rows, two inputs, symbols and the rule

_PREMISE, _HINT, _KINDS = range(len(Rule), len(Rule) + 3)
_MAX_SCORE = 8.0
"""The score of a premise. Scores are logits, and are clipped at plus and minus this."""
_DOUBT_DECAY = 0.8
"""The share of its parents' doubt that a theorem inherits."""
_DOUBT_SCALE = 8
"""Doubt is multiplied by this before it is rounded to a byte."""
_LONGEST_ORIGIN = 5
"""A theorem's symbol names the premise that it comes from for this many steps."""
_LARGEST_LEMMA = 40
"""A premise with more nodes gets no symbol of its own."""
_RELATION_BYTES = [bytes(3 * (flags >> bit & 1) for bit in range(4)) for flags in range(16)]
"""Maps four flags to four bytes, each 0 or 3."""


class _StepInput(NamedTuple):
    """A hint or a theorem, as the input of a step.

    Inputs are numbered: 0 is nothing, then come the hints, then the theorems.
    """

    inputs: tuple[int, int] = (0, 0)  # those of the step that derived it
    rows: tuple[int, ...] = (0, 0)  # of its two main terms
    symbols: tuple[int, int] = (0, 0)  # the premise that it comes from, and how; the last rules
    kind: int = 0  # a rule, _PREMISE or _HINT
    distance: int = 0  # from that premise
    doubt: float = 0.0


class Evidence:
    """Computes the evidence for one state's candidates, incrementally as the state grows."""

    def __init__(self, state: ProofState) -> None:
        self._state = state
        self._term_counts = TermCounts(state.problem)
        self._inputs = [_StepInput(), *map(self._of_hint, state.problem.hints)]
        self._first_theorem = len(self._inputs)
        self._input_counts = bytearray(_INPUT_COLUMNS * len(self._inputs))
        self._candidates = array("i")  # _CANDIDATE_COLUMNS for each
        self._own_counts = bytearray()  # _OWN_COLUMNS for each
        self._numbers: dict[Step, int] = {}  # each candidate's number
        for premise in state.problem.premises:
            self._add_premise(premise)

    def fork(self, state: ProofState) -> "Evidence":
        """Returns a copy for `state`, which is a fork of this object's state."""
        twin = forked(self, "_inputs", "_input_counts", "_candidates", "_own_counts", "_numbers")
        twin._state = state
        twin._term_counts = self._term_counts.fork()
        return twin

    def describe(self, numbers: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        """Returns these candidates' bytes, as blocks of columns for the caller to join.

        `scores` are the policy's latest, by candidate number.
        """
        self._catch_up(scores)
        chosen = np.frombuffer(self._candidates, np.int32).reshape(-1, _CANDIDATE_COLUMNS)
        chosen = chosen.take(numbers, 0)
        counts = np.frombuffer(self._input_counts, np.uint8).reshape(-1, _INPUT_COLUMNS)
        rules = chosen[:, -1:]
        symbols = chosen[:, -SYMBOLS - 1 : -1] * len(Rule) + rules
        return [
            self._term_counts.take(chosen[:, :_TERMS]).reshape(-1, _TERMS * COLUMNS),
            counts.take(chosen[:, _TERMS : _TERMS + 2], 0).reshape(-1, 2 * _INPUT_COLUMNS),
            np.frombuffer(self._own_counts, np.uint8).reshape(-1, _OWN_COLUMNS).take(numbers, 0),
            symbols.astype("<u2").view(np.uint8),
        ]

    def _catch_up(self, scores: np.ndarray) -> None:
        """Adds the new theorems and candidates. A step that was never scored gets the score 0."""
        state = self._state
        premises = len(state.problem.premises)
        for position in range(len(self._inputs) - self._first_theorem, len(state.theorems)):
            step = state.steps[position - premises]
            number = self._numbers.get(step, len(scores))
            score = float(scores[number]) if number < len(scores) else 0.0
            self._add_derived(
                state.theorems[position], step, min(_MAX_SCORE, max(-_MAX_SCORE, score))
            )
        if new := state.candidates[len(self._numbers) :]:
            self._add_candidates(new)

    def _of_hint(self, hint: Operand) -> _StepInput:
        """Returns a hint as an input. A substitution's main terms are its two largest values."""
        terms = terms_of(hint)
        entry = self._term_counts.patterns.entry
        by_size = sorted(terms, key=lambda term: (term.size, entry(term).sketch))
        largest = [entry(term).row for term in reversed(by_size[-2:])]
        rows = (*largest, 0, 0)[:2]
        return _StepInput(rows=rows, symbols=(len(terms), 0), kind=_HINT)

    def _add_premise(self, theorem: Theorem) -> None:
        origin = len(theorem.hypotheses)
        trust = _trust(_MAX_SCORE)
        # A large premise is peculiar to one proof, so a symbol for it would invite overfitting.
        if theorem.conclusion.size <= _LARGEST_LEMMA:
            for term in (theorem.conclusion, *(sides(theorem.conclusion) or ())):
                origin = mix_hash(origin, self._term_counts.patterns.entry(term).sketch)
        premise = _StepInput(rows=self._main_rows(theorem), symbols=(origin, 0), kind=_PREMISE)
        self._add_theorem(theorem, premise, trust, trust)

    def _add_derived(self, theorem: Theorem, step: Step, score: float) -> None:
        inputs = self._inputs_of(step)
        trust = _trust(score)
        left, right = self._inputs[inputs[0]], self._inputs[inputs[1]]
        least = trust
        for side, used in enumerate(inputs):
            if used:
                self._use(used, _USE_COLUMNS[Rule(step.rule), side], trust)
            if used >= self._first_theorem:
                least = min(least, self._input_counts[used * _INPUT_COLUMNS + _LEAST_TRUST])
        doubt = math.log1p(math.exp(-score)) + _DOUBT_DECAY * (left.doubt + right.doubt)
        # A derived rule instantiates a lemma, and takes the same few steps from there every time.
        main = right if step.rule == Rule.DEDUCT_ANTISYM_RULE else left
        origin = main.symbols[0] if main.distance < _LONGEST_ORIGIN else 0
        last_rules = (step.rule * _KINDS + left.kind) * _KINDS + right.kind
        derived = _StepInput(
            inputs=inputs,
            rows=self._main_rows(theorem),
            symbols=(mix_hash(origin, step.rule), last_rules),
            kind=step.rule,
            distance=main.distance + 1,
            doubt=doubt,
        )
        self._add_theorem(theorem, derived, trust, least)

    def _add_theorem(
        self, theorem: Theorem, about: _StepInput, trust: int, least_trust: int
    ) -> None:
        self._term_counts.add(theorem, trust)
        self._inputs.append(about)
        doubt = round(min(255, _DOUBT_SCALE * about.doubt))
        self._input_counts += bytes(_TRUST) + bytes((trust, least_trust, doubt, 0, 0, 0))

    def _use(self, used: int, column: int, trust: int) -> None:
        counts = self._input_counts
        start = used * _INPUT_COLUMNS
        if not counts[start + _USES]:
            if used < self._first_theorem:
                self._term_counts.first_use_of_hint(used - 1)
            else:
                self._term_counts.first_use_of_theorem(
                    self._state.theorems[used - self._first_theorem]
                )
        counts[start + column] = INCREMENT[counts[start + column]]
        counts[start + _USES] = INCREMENT[counts[start + _USES]]
        counts[start + _BEST_CHILD] = max(counts[start + _BEST_CHILD], trust)

    def _add_candidates(self, candidates: Sequence[Candidate]) -> None:
        term_counts = self._term_counts
        counts = self._input_counts
        inputs = self._inputs
        numbers = self._numbers
        results = [term_counts.conclusion(candidate.theorem[1]) for candidate in candidates]
        term_counts.offer(results)
        added: list[int] = []
        for (step, theorem, _), (rows, sizes) in zip(candidates, results, strict=True):
            numbers[step] = len(numbers)
            first, second = pair = self._inputs_of(step)
            of_left, left_rows, left_symbols, _, _, _ = inputs[first]
            of_right, right_rows, right_symbols, _, _, _ = inputs[second]
            added += rows + left_rows + right_rows + pair + left_symbols + right_symbols
            added.append(step[0])
            # Whether one input was derived from the other, or both from the same second input.
            relation = (
                (of_left[0] == second)
                | (of_left[1] == second) << 1
                | (first in of_right) << 2
                | (of_left[1] == of_right[1]) << 3
            )
            self._own_counts += (
                term_counts.hypothesis_counts(theorem[0]) + sizes + _RELATION_BYTES[relation]
            )
            cell = second * _INPUT_COLUMNS + _OFFERS
            counts[cell] = INCREMENT[counts[cell]]
            if first:
                cell = first * _INPUT_COLUMNS + _OFFERS
                counts[cell] = INCREMENT[counts[cell]]
        self._candidates.fromlist(added)

    def _inputs_of(self, step: Step) -> tuple[int, int]:
        """Returns the numbers of a step's two inputs. A hint counts as the second."""
        _, left, right, hint = step
        first = self._first_theorem
        return 0 if left == NONE else first + left, 1 + hint if right == NONE else first + right

    def _main_rows(self, theorem: Theorem) -> tuple[int, int]:
        """Returns the rows of an equation's sides, or else 0 and the row of the conclusion."""
        whole, left, right = self._term_counts.conclusion(theorem.conclusion).rows[:3]
        return left, right or whole


def _trust(score: float) -> int:
    """Maps a score to a count from 1 to 55. The embedder's logarithm of counts undoes this."""
    return round(math.exp((score + _MAX_SCORE) / 4))
