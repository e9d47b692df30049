"""Training examples: states of a proof attempt, with candidates that are right and wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.steps import Step
from prooftrace.hol.substitution import keeping_results
from prooftrace.models.following import Following, best_places
from prooftrace.models.prover import Prover
from prooftrace.models.transcript import Transcript, pointers_of, token_count
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher

_CANDIDATES = 32
_MOST_RIGHT, _HARDEST_WRONG, _HARD_WRONG = 8, 14, 200
_PATIENCE = 1 / 6
"""The most of its remaining mistakes that an attempt may make in a row."""


class Examples(NamedTuple):
    """One state, or with a leading dimension, several."""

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


class Attempt(NamedTuple):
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
) -> Attempt | None:
    """Retraces the `applied` steps of a rollout. Without any, the policy tries the problem now.

    It may then make this many `mistakes`. After a run of them the teacher takes one step, so the
    attempt ends in a proof, and shows all its parts. With no mistakes it is the recorded proof.

    The problem's proof says what is right, if it has one; but in `hindsight`, an attempt that
    reaches the goal is judged by the proof that it made. A `share` of the states is kept, at
    random; if that leaves none, the result is None.
    """
    state, teacher = ProofState(problem), Teacher(problem, problem.proof)
    following, examples, shown = prover.follow(state), [], []
    leash, missing = _Leash(mistakes, generator), teacher.missing(state)
    while not state.proved and (applied is None or len(state.steps) < len(applied)):
        numbers, scores = state.open(), following()
        right = numbers.searchsorted(teacher.right_candidates(state, missing))
        if (len(right) or not problem.proof) and generator.random() < share:
            places = _sampled(scores, right, generator)
            shown.append(numbers[places])
            is_right = np.isin(places, right)
            examples.append(
                _example(state, following, shown[-1], scores[places], is_right, len(missing))
            )
        if applied is not None:
            step = applied[len(state.steps)]
        elif not len(right):
            step = teacher.next_steps(state)[0]
        else:
            chosen = scores.argmax()
            if not leash.allows(is_right=chosen in right):
                chosen = right[scores[right].argmax()]
                following.vouch_for(numbers[chosen])
            step = state.candidates[numbers[chosen]].step
        state.apply(step)
        if state.theorems[-1] in missing:
            missing = teacher.missing(state)
    if not examples:
        return None
    states = Examples.stacked(examples)
    if hindsight and state.proved:
        states = _judged_again(states, shown, state)
    reader, derived = prover.reader, state.theorems[len(problem.premises) :]
    transcript = None if reader is None else reader.transcript(problem, state.steps, derived)
    given = token_count(problem, 0)
    return Attempt(states, len(state.steps), state.proved, given, transcript)


def rules_chosen(problem: Problem, prover: Prover) -> tuple[list[int], list[int]]:
    """Along the recorded proof: the rule of the best candidate, and of the best right one."""
    state, teacher = ProofState(problem), Teacher(problem, problem.proof)
    following, chosen, wanted = prover.follow(state), [], []
    for step in problem.proof:
        numbers, scores = state.open(), following()
        right = numbers.searchsorted(teacher.right_candidates(state, teacher.missing(state)))
        if len(right):
            chosen.append(state.candidates[numbers[scores.argmax()]].step.rule)
            wanted.append(state.candidates[numbers[right[scores[right].argmax()]]].step.rule)
        state.apply(step)
    return chosen, wanted


class _Leash:
    """Lets a policy stray for a random while, and for less as its mistakes run out."""

    def __init__(self, mistakes: int, generator: np.random.Generator) -> None:
        self._mistakes, self._generator = mistakes, generator
        self._renew()

    def allows(self, is_right: bool) -> bool:
        if is_right or self._in_a_row < 1:
            self._renew()
            return is_right
        self._in_a_row -= 1
        self._mistakes -= 1
        return True

    def _renew(self) -> None:
        self._in_a_row = self._generator.random() * (_PATIENCE * self._mistakes + 1)


def _sampled(scores: np.ndarray, right: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Of thousands of wrong candidates, those that the model likes best, and some at random."""
    is_wrong = np.ones(len(scores), np.bool_)
    is_wrong[right] = False
    wrong = np.flatnonzero(is_wrong)
    hard = wrong[best_places(scores[wrong], _HARD_WRONG)]
    hard = hard[np.argsort(-scores[hard], kind="stable")]
    generator.shuffle(hard[_HARDEST_WRONG:])
    any_other = generator.choice(wrong, min(4, len(wrong)))
    wanted = [generator.permutation(right)[:_MOST_RIGHT], hard[:_HARDEST_WRONG], any_other, hard]
    return np.sort(list(dict.fromkeys(np.concatenate(wanted).tolist()))[:_CANDIDATES])


def _example(
    state: ProofState,
    following: Following,
    numbers: np.ndarray,
    scores: np.ndarray,
    is_right: np.ndarray,
    missing: int,
) -> Examples:
    pointers = pointers_of(state.problem, [state.candidates[n].step for n in numbers.tolist()])
    described = following.describe(numbers), pointers.astype(np.int32)
    columns = [padded(column) for column in (*described, is_right, ~is_right, scores)]
    return Examples._make([*columns, np.array(missing), np.array(len(state.steps))])


def _judged_again(states: Examples, shown: Sequence[np.ndarray], state: ProofState) -> Examples:
    """`shown` has the numbers of each example's candidates, and `state` has reached the goal."""
    needed = set(state.problem.replay(state.proof()))
    is_needed = np.array([candidate.theorem in needed for candidate in state.candidates])
    right = np.stack([padded(is_needed[numbers]) for numbers in shown])
    return states._replace(right=right, wrong=(states.right | states.wrong) & ~right)


def padded(column: np.ndarray, length: int = _CANDIDATES) -> np.ndarray:
    whole = np.zeros((length, *column.shape[1:]), column.dtype)
    whole[: len(column)] = column
    return whole
