"""What speaks for and against a candidate, beyond its features: counts, and degrees of trust.

A long search makes more wrong theorems than right ones, until nearly every term "occurs in some
theorem". So each theorem here carries the score with which the policy chose it, and lends that
much trust to its terms and to its children. Counts tell when one idea has been tried often enough.

A description is COUNTS bytes and then SYMBOLS numbers of 16 bits, which name the last few rules
behind each input. Weights depend on the meaning of every byte: a change here, in tallies.py or in
patterns.py needs a new embedder name.
"""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Operand, Rule, Step
from prooftrace.hol.terms import sides
from prooftrace.problems.features.patterns import mixed
from prooftrace.problems.features.tallies import COLUMNS, MORE, Tallies
from prooftrace.problems.forking import forked
from prooftrace.problems.legal import terms_of
from prooftrace.problems.state import Candidate, ProofState

# The columns of an input: first its uses by each rule, as the first input and as the second.
_USES_AS = [
    *((rule, 0) for rule in Rule if rule not in (Rule.REFL, Rule.BETA, Rule.ASSUME)),
    *((rule, 1) for rule in Rule),
]
_USE_COLUMNS = {use: column for column, use in enumerate(_USES_AS)}
_TRUST, _LEAST_TRUST, _DOUBT, _BEST_CHILD, _USES, _OFFERS, _INPUT_COLUMNS = range(17, 24)

_OWN_COLUMNS = 10
_TERMS = 10  # the six rows of the result's Conclusion, and two for each input
COUNTS = _TERMS * COLUMNS + 2 * _INPUT_COLUMNS + _OWN_COLUMNS
SYMBOLS = 4

_PREMISE, _HINT, _KINDS = range(len(Rule), len(Rule) + 3)
_CERTAIN = 8.0
"""The score of a premise. Scores are logits, and are cut off at plus and minus this."""
_FADING = 0.8
"""The share of its parents' doubt that a theorem inherits."""
_LONGEST_ORIGIN, _LARGEST_LEMMA = 5, 40
_KINSHIPS = [bytes(3 * (flags >> bit & 1) for bit in range(4)) for flags in range(16)]


class _Input(NamedTuple):
    """What a step can take. Input 0 is nothing, then come the hints, then the theorems."""

    inputs: tuple[int, int] = (0, 0)  # its own
    rows: tuple[int, ...] = (0, 0)  # of its two main terms
    symbols: tuple[int, int] = (0, 0)  # the premise that it comes from, and how; the last rules
    kind: int = 0  # a rule, _PREMISE or _HINT
    distance: int = 0  # from that premise
    doubt: float = 0.0


class Evidence:
    """Follows one state as it grows."""

    def __init__(self, state: ProofState) -> None:
        self._state, self._tallies = state, Tallies(state.problem)
        self._inputs = [_Input(), *map(self._of_hint, state.problem.hints)]
        self._first_theorem = len(self._inputs)
        self._counts = bytearray(_INPUT_COLUMNS * len(self._inputs))
        # For each candidate: the rows of _TERMS, two inputs, SYMBOLS and the rule; its own counts.
        self._candidates, self._own = array("i"), bytearray()
        self._numbers: dict[Step, int] = {}
        for premise in state.problem.premises:
            self._add_premise(premise)

    def fork(self, state: ProofState) -> "Evidence":
        """To follow `state`, a fork of the state that this follows."""
        twin = forked(self, "_inputs", "_counts", "_candidates", "_own", "_numbers")
        twin._state, twin._tallies = state, self._tallies.fork()
        return twin

    def describe(self, numbers: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
        """Columns of bytes for these candidates. `scores` are the policy's last, by number."""
        self._catch_up(scores)
        chosen = np.frombuffer(self._candidates, np.int32).reshape(-1, _TERMS + 3 + SYMBOLS)
        chosen = chosen.take(numbers, 0)
        counts = np.frombuffer(self._counts, np.uint8).reshape(-1, _INPUT_COLUMNS)
        symbols = chosen[:, -SYMBOLS - 1 : -1] * len(Rule) + chosen[:, -1:]
        return [
            self._tallies.take(chosen[:, :_TERMS]).reshape(-1, _TERMS * COLUMNS),
            counts.take(chosen[:, _TERMS : _TERMS + 2], 0).reshape(-1, 2 * _INPUT_COLUMNS),
            np.frombuffer(self._own, np.uint8).reshape(-1, _OWN_COLUMNS).take(numbers, 0),
            symbols.astype("<u2").view(np.uint8),
        ]

    def _catch_up(self, scores: np.ndarray) -> None:
        """A step that the policy never scored gets even odds."""
        state, premises = self._state, len(self._state.problem.premises)
        for position in range(len(self._inputs) - self._first_theorem, len(state.theorems)):
            step = state.steps[position - premises]
            number = self._numbers.get(step, len(scores))
            score = float(scores[number]) if number < len(scores) else 0.0
            self._add_derived(state.theorems[position], step, min(_CERTAIN, max(-_CERTAIN, score)))
        if new := state.candidates[len(self._numbers) :]:
            self._add_candidates(new)

    def _of_hint(self, hint: Operand) -> _Input:
        """Of a substitution, the two largest replacements."""
        terms, entry = terms_of(hint), self._tallies.patterns.entry
        largest = sorted(terms, key=lambda term: (term.size, entry(term)[4]))[:-3:-1]
        rows = (*(entry(term)[0] for term in largest), 0, 0)[:2]
        return _Input(rows=rows, symbols=(len(terms), 0), kind=_HINT)

    def _add_premise(self, theorem: Theorem) -> None:
        origin, trust = len(theorem.hypotheses), _trust(_CERTAIN)
        # A large premise is peculiar to one proof, which its name would help to learn by heart.
        if theorem.conclusion.size <= _LARGEST_LEMMA:
            for term in (theorem.conclusion, *(sides(theorem.conclusion) or ())):
                origin = mixed(origin, self._tallies.patterns.entry(term)[4])
        premise = _Input(rows=self._main_rows(theorem), symbols=(origin, 0), kind=_PREMISE)
        self._add_theorem(theorem, premise, trust, trust)

    def _add_derived(self, theorem: Theorem, step: Step, score: float) -> None:
        inputs, trust = self._inputs_of(step), _trust(score)
        left, right = self._inputs[inputs[0]], self._inputs[inputs[1]]
        least = trust
        for side, used in enumerate(inputs):
            if used:
                self._use(used, _USE_COLUMNS[Rule(step.rule), side], trust)
            if used >= self._first_theorem:
                least = min(least, self._counts[used * _INPUT_COLUMNS + _LEAST_TRUST])
        doubt = math.log1p(math.exp(-score)) + _FADING * (left.doubt + right.doubt)
        # A derived rule instantiates a lemma, and takes the same few steps from there every time.
        main = right if step.rule == Rule.DEDUCT_ANTISYM_RULE else left
        origin = main.symbols[0] if main.distance < _LONGEST_ORIGIN else 0
        symbols = mixed(origin, step.rule), (step.rule * _KINDS + left.kind) * _KINDS + right.kind
        rows = self._main_rows(theorem)
        derived = _Input(inputs, rows, symbols, step.rule, main.distance + 1, doubt)
        self._add_theorem(theorem, derived, trust, least)

    def _add_theorem(self, theorem: Theorem, about: _Input, trust: int, least_trust: int) -> None:
        self._tallies.add(theorem, trust)
        self._inputs.append(about)
        doubt = round(min(255, 8 * about.doubt))
        self._counts += bytes(_TRUST) + bytes((trust, least_trust, doubt, 0, 0, 0))

    def _use(self, used: int, column: int, trust: int) -> None:
        counts, start = self._counts, used * _INPUT_COLUMNS
        if not counts[start + _USES]:
            if used < self._first_theorem:
                self._tallies.first_use_of_hint(used - 1)
            else:
                self._tallies.first_use_of_theorem(self._state.theorems[used - self._first_theorem])
        counts[start + column] = MORE[counts[start + column]]
        counts[start + _USES] = MORE[counts[start + _USES]]
        counts[start + _BEST_CHILD] = max(counts[start + _BEST_CHILD], trust)

    def _add_candidates(self, candidates: Sequence[Candidate]) -> None:
        tallies, counts, inputs, numbers = self._tallies, self._counts, self._inputs, self._numbers
        results = [tallies.conclusion(candidate.theorem[1]) for candidate in candidates]
        tallies.offer(results)
        added: list[int] = []
        for (step, theorem, _), (rows, sizes) in zip(candidates, results, strict=True):
            numbers[step] = len(numbers)
            first, second = pair = self._inputs_of(step)
            of_left, left_rows, left_symbols, _, _, _ = inputs[first]
            of_right, right_rows, right_symbols, _, _, _ = inputs[second]
            added += rows + left_rows + right_rows + pair + left_symbols + right_symbols
            added.append(step[0])
            kinship = (
                (of_left[0] == second)
                | (of_left[1] == second) << 1
                | (first in of_right) << 2
                | (of_left[1] == of_right[1]) << 3
            )
            self._own += tallies.context(theorem[0]) + sizes + _KINSHIPS[kinship]
            place = second * _INPUT_COLUMNS + _OFFERS
            counts[place] = MORE[counts[place]]
            if first:
                place = first * _INPUT_COLUMNS + _OFFERS
                counts[place] = MORE[counts[place]]
        self._candidates.fromlist(added)

    def _inputs_of(self, step: Step) -> tuple[int, int]:
        _, left, right, hint = step
        first = self._first_theorem
        return 0 if left == NONE else first + left, 1 + hint if right == NONE else first + right

    def _main_rows(self, theorem: Theorem) -> tuple[int, int]:
        """An equation's sides; otherwise nothing and the conclusion."""
        whole, left, right = self._tallies.conclusion(theorem.conclusion).rows[:3]
        return left, right or whole


def _trust(score: float) -> int:
    """From 1 to 55. The embedder takes the logarithm of every count, which undoes this."""
    return round(math.exp((score + _CERTAIN) / 4))
