"""Makes training examples: states of a proof attempt, with candidates labelled right or wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.steps import Step
from prooftrace.hol.substitution import keeping_results
from prooftrace.models.incremental import IncrementalScorer, top_indices
from prooftrace.models.prover import Prover
from prooftrace.models.transcript import Transcript, pointers_of, token_count
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher

_CANDIDATES = 32
"""An example keeps this many candidates. They are, in order of preference..."""
_MOST_RIGHT = 8
"""...at most this many right ones..."""
_HARDEST_WRONG = 14
"""...the wrong ones that score highest..."""
_RANDOM_WRONG = 4
"""...any wrong ones..."""
_HARD_WRONG = 200
"""...and a random choice among this many of the highest-scoring wrong ones."""
_PATIENCE = 1 / 6
"""The largest share of its remaining mistakes that an attempt may make in a row."""


class Examples(NamedTuple):
    """One labelled state, or with a leading dimension, several."""

    features: np.ndarray  # [_CANDIDATES, the embedder's bytes]
    pointers: np.ndarray  # [_CANDIDATES, 3]: the rule, and the tokens of left and right
    right: np.ndarray  # [_CANDIDATES]
    wrong: np.ndarray  # [_CANDIDATES]; padding is neither right nor wrong
    scores: np.ndarray  # [_CANDIDATES]: those that the policy gave during the attempt
    missing: np.ndarray  # []: steps that the recorded proof still needs
    steps: np.ndarray  # []: steps taken so far

    @property
    def rules(self) -> np.ndarray:
        return self.pointers[..., 0]

    @classmethod
    def stacked(cls, examples: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.stack, zip(*examples, strict=True)))


class LabelledAttempt(NamedTuple):
    """The examples that one proof attempt gave, and how it ended."""

    states: Examples
    length: int  # steps taken in all
    proved: bool
    given: int  # tokens before the first step
    transcript: Transcript | None  # for a model that reads the proof so far


@no_cycle_collection()
@keeping_results()
def attempt_of(
    problem: Problem,
    prover: Prover,
    generator: np.random.Generator,
    applied: Sequence[Step] | None = None,
    mistakes: int = 0,
    share: float = 1.0,
    hindsight: bool = False,
) -> LabelledAttempt | None:
    """Makes an attempt at the problem and labels its states, as in DAgger.

    It retraces the `applied` steps of a rollout. Without any, the policy tries the problem now, and
    may make this many `mistakes`. After a run of them the teacher takes one step, so the attempt
    ends in a proof and shows all its parts. With no mistakes it is the recorded proof.

    The problem's proof says what is right, if it has one; but in `hindsight`, an attempt that
    reaches the goal is labelled by the proof that it made. A `share` of the states is kept, at
    random; if that leaves none, the result is None.
    """
    state = ProofState(problem)
    teacher = Teacher(problem, problem.proof)
    scorer = prover.follow(state)
    examples = []
    shown = []  # the numbers of each example's candidates
    mistake_budget = _MistakeBudget(mistakes, generator)
    missing = teacher.missing(state)
    while not state.proved and (applied is None or len(state.steps) < len(applied)):
        numbers = state.open()
        scores = scorer()
        right = numbers.searchsorted(teacher.right_candidates(state, missing))
        if (len(right) or not problem.proof) and generator.random() < share:
            indices = _sample_candidates(scores, right, generator)
            shown.append(numbers[indices])
            is_right = np.isin(indices, right)
            examples.append(
                _example(state, scorer, shown[-1], scores[indices], is_right, len(missing))
            )
        if applied is not None:
            step = applied[len(state.steps)]
        elif not len(right):
            step = teacher.next_steps(state)[0]
        else:
            chosen = scores.argmax()
            if not mistake_budget.allows(is_right=chosen in right):
                chosen = right[scores[right].argmax()]
                scorer.teacher_force(numbers[chosen])
            step = state.candidates[numbers[chosen]].step
        state.apply(step)
        if state.theorems[-1] in missing:
            missing = teacher.missing(state)
    if not examples:
        return None
    states = Examples.stacked(examples)
    if hindsight and state.proved:
        states = _relabelled(states, shown, state)
    reader = prover.reader
    derived = state.theorems[len(problem.premises) :]
    transcript = None if reader is None else reader.transcript(problem, state.steps, derived)
    given = token_count(problem, 0)
    return LabelledAttempt(states, len(state.steps), state.proved, given, transcript)


def rules_chosen(problem: Problem, prover: Prover) -> tuple[list[int], list[int]]:
    """Returns the rules of the best candidates and best right ones, along the recorded proof."""
    state = ProofState(problem)
    teacher = Teacher(problem, problem.proof)
    scorer = prover.follow(state)
    chosen = []
    wanted = []
    for step in problem.proof:
        numbers = state.open()
        scores = scorer()
        right = numbers.searchsorted(teacher.right_candidates(state, teacher.missing(state)))
        if len(right):
            chosen.append(state.candidates[numbers[scores.argmax()]].step.rule)
            wanted.append(state.candidates[numbers[right[scores[right].argmax()]]].step.rule)
        state.apply(step)
    return chosen, wanted


class _MistakeBudget:
    """Allows runs of wrong steps of random length, which shorten as the mistakes run out."""

    def __init__(self, mistakes: int, generator: np.random.Generator) -> None:
        self._mistakes = mistakes
        self._generator = generator
        self._renew()

    def allows(self, is_right: bool) -> bool:
        """Returns whether the policy may take its own step. If not, the teacher takes one."""
        if is_right or self._in_a_row < 1:
            self._renew()
            return is_right
        self._in_a_row -= 1
        self._mistakes -= 1
        return True

    def _renew(self) -> None:
        self._in_a_row = self._generator.random() * (_PATIENCE * self._mistakes + 1)


def _sample_candidates(
    scores: np.ndarray, right: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Returns the indices of an example's candidates: right ones, hard negatives and others."""
    is_wrong = np.ones(len(scores), np.bool_)
    is_wrong[right] = False
    wrong = np.flatnonzero(is_wrong)
    hard = wrong[top_indices(scores[wrong], _HARD_WRONG)]
    hard = hard[np.argsort(-scores[hard], kind="stable")]
    generator.shuffle(hard[_HARDEST_WRONG:])
    any_other = generator.choice(wrong, min(_RANDOM_WRONG, len(wrong)))
    wanted = [generator.permutation(right)[:_MOST_RIGHT], hard[:_HARDEST_WRONG], any_other, hard]
    return np.sort(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:_CANDIDATES])


def _example(
    state: ProofState,
    scorer: IncrementalScorer,
    numbers: np.ndarray,
    scores: np.ndarray,
    is_right: np.ndarray,
    missing: int,
) -> Examples:
    pointers = pointers_of(state.problem, [state.candidates[n].step for n in numbers.tolist()])
    return Examples(
        features=padded(scorer.describe(numbers)),
        pointers=padded(pointers.astype(np.int32)),
        right=padded(is_right),
        wrong=padded(~is_right),
        scores=padded(scores),
        missing=np.array(missing),
        steps=np.array(len(state.steps)),
    )


def _relabelled(states: Examples, shown: Sequence[np.ndarray], state: ProofState) -> Examples:
    """Labels the examples by the proof that `state` has found.

    `shown` has the numbers of each example's candidates.
    """
    needed = set(state.problem.replay(state.proof()))
    is_needed = np.array([candidate.theorem in needed for candidate in state.candidates])
    right = np.stack([padded(is_needed[numbers]) for numbers in shown])
    return states._replace(right=right, wrong=(states.right | states.wrong) & ~right)


def padded(column: np.ndarray, length: int = _CANDIDATES) -> np.ndarray:
    """Returns the array with rows of zeros added, up to `length`."""
    whole = np.zeros((length, *column.shape[1:]), column.dtype)
    whole[: len(column)] = column
    return whole
