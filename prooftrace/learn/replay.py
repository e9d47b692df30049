"""The replay buffer, which turns labelled attempts into training batches."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.learn.examples import Examples, LabelledAttempt
from prooftrace.models.prover import ProofContext


class ImitationBatch(NamedTuple):
    """Labelled states from several attempts, for one update."""

    states: Examples
    steps_left: np.ndarray  # [states]: until its attempt found a proof; infinite if it never did
    context: ProofContext | None
    new: Sequence[Examples] = ()  # the states of the attempts made since the last batch

    @classmethod
    def of(cls, picks: Sequence[tuple[LabelledAttempt, np.ndarray]]) -> "ImitationBatch":
        """Returns a batch of the picks. Each is an attempt and the rows of some of its states."""
        chosen = [[column[rows] for column in attempt.states] for attempt, rows in picks]
        states = Examples(*map(np.concatenate, zip(*chosen, strict=True)))
        attempts = [attempt for attempt, _ in picks]
        owners = np.repeat(np.arange(len(picks)), [len(rows) for _, rows in picks])
        ends = np.array([attempt.length if attempt.proved else math.inf for attempt in attempts])
        lengths = np.array([attempt.given for attempt in attempts])[owners] + states.steps
        transcripts = [attempt.transcript for attempt in attempts if attempt.transcript]
        context = (
            ProofContext(transcripts, owners, lengths, states.pointers) if transcripts else None
        )
        return cls(states, ends[owners] - states.steps, context)

    @classmethod
    def whole(cls, attempt: LabelledAttempt) -> "ImitationBatch":
        return cls.of([(attempt, np.arange(len(attempt.states.steps)))])


class ReplayBuffer:
    """Holds the newest attempts, with `capacity` states or just over."""

    def __init__(self, capacity: int) -> None:
        self._attempts: deque[LabelledAttempt] = deque()
        self._sizes: deque[int] = deque()
        self._capacity = capacity

    def add(self, attempt: LabelledAttempt) -> None:
        self._attempts.append(attempt)
        self._sizes.append(len(attempt.states.steps))
        while sum(self._sizes) - self._sizes[0] >= self._capacity:
            self._attempts.popleft()
            self._sizes.popleft()

    def reuse(self, when_full: float) -> float:
        """Returns how many states to draw for each new one: fewer while the buffer fills.

        A buffer starts empty in every process. At the full rate its first states would be drawn
        many times as often as later ones, and a trained model would overfit them.
        """
        filled = sum(self._sizes) / self._capacity
        return min(when_full, max(1.0, filled * when_full))

    def sample(self, count: int, together: int, generator: np.random.Generator) -> ImitationBatch:
        """Draws `count` states uniformly, of which `together` at a time share an attempt."""
        counts = np.diff([*range(0, count, together), count])
        sizes = np.array(self._sizes)
        owners = generator.choice(len(sizes), len(counts), p=sizes / sizes.sum())
        return ImitationBatch.of(
            [
                (self._attempts[owner], generator.integers(sizes[owner], size=rows))
                for owner, rows in zip(owners, counts, strict=True)
            ]
        )
