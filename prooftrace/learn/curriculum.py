"""How likely the policy is to prove each training problem, and so which deserve the time."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set

import numpy as np

from prooftrace.problems.dataset.splits import theorem_of


class Curriculum:
    """Most problems have never been tried, so an estimate leans on those of their kin.

    Problems of about one length are alike, and those among them that are pieces of one theorem's
    proof even more.
    """

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.names = list(lengths)
        self._places = {name: place for place, name in enumerate(lengths)}
        self._outcomes: dict[str, Sequence[bool]] = {}
        self._wins, self._tries = np.zeros(len(lengths)), np.zeros(len(lengths))
        bands = [(length * length).bit_length() for length in lengths.values()]  # two an octave
        pieces = zip(map(theorem_of, lengths), bands, strict=True)
        self._kinships = [_numbered(kin) for kin in (bands, pieces, lengths)]

    def outcomes(self, name: str) -> Sequence[bool]:
        """Whether each of the latest attempts found a proof."""
        return self._outcomes.get(name, ())

    def set(self, name: str, outcomes: Sequence[bool]) -> None:
        place, self._outcomes[name] = self._places[name], outcomes
        self._wins[place], self._tries[place] = sum(outcomes), len(outcomes)

    def chances(self) -> np.ndarray:
        """For each of `names`. What the wider kin say counts as one more attempt."""
        chances = np.full(len(self.names), 0.5)
        for kin in self._kinships:
            wins, tries = np.bincount(kin, self._wins)[kin], np.bincount(kin, self._tries)[kin]
            chances = (wins + chances) / (tries + 1)
        return chances

    def at_the_edge(self, generator: np.random.Generator) -> str:
        """A problem that could go either way, most likely."""
        return self._drawn(self._doubts(), generator)

    def failed(self, generator: np.random.Generator) -> str | None:
        """The same, of those with a failure among their latest attempts."""
        weights = self._doubts() * (self._wins < self._tries)
        return self._drawn(weights, generator) if weights.any() else None

    def to_study(self, among: Set[str], floor: float, generator: np.random.Generator) -> str:
        """By its chance of failure plus `floor`, which keeps the easy ones from being forgotten."""
        allowed = [name in among for name in self.names]
        return self._drawn((1 - self.chances() + floor) * allowed, generator)

    def _doubts(self) -> np.ndarray:
        chances = self.chances()
        doubts: np.ndarray = (chances * (1 - chances)) ** 2
        return doubts

    def _drawn(self, weights: np.ndarray, generator: np.random.Generator) -> str:
        return self.names[generator.choice(len(weights), p=weights / weights.sum())]


def _numbered(labels: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])
