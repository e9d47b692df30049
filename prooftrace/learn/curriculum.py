"""Estimates how likely the policy is to prove each training problem, and draws problems by it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set

import numpy as np

from prooftrace.problems.dataset.splits import theorem_of


class Curriculum:
    """Keeps the latest outcomes of each training problem.

    Most problems have never been tried, so an estimate is smoothed towards those of similar
    problems. Problems of about one length are similar, and those among them that are pieces of one
    theorem's proof even more.
    """

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.names = list(lengths)
        self._indices = {name: index for index, name in enumerate(lengths)}
        self._outcomes: dict[str, Sequence[bool]] = {}
        self._wins = np.zeros(len(lengths))
        self._tries = np.zeros(len(lengths))
        bands = [(length * length).bit_length() for length in lengths.values()]  # two an octave
        pieces = zip(map(theorem_of, lengths), bands, strict=True)
        # From coarse to fine: by length, by theorem and length, and each problem alone.
        self._groupings = [_group_ids(groups) for groups in (bands, pieces, lengths)]

    def outcomes(self, name: str) -> Sequence[bool]:
        """Returns whether each of the latest attempts found a proof."""
        return self._outcomes.get(name, ())

    def set(self, name: str, outcomes: Sequence[bool]) -> None:
        index = self._indices[name]
        self._outcomes[name] = outcomes
        self._wins[index] = sum(outcomes)
        self._tries[index] = len(outcomes)

    def success_rates(self) -> np.ndarray:
        """Returns an estimate for each of `names`. The coarser group's counts as one attempt."""
        success_rates = np.full(len(self.names), 0.5)
        for groups in self._groupings:
            wins = np.bincount(groups, self._wins)[groups]
            tries = np.bincount(groups, self._tries)[groups]
            success_rates = (wins + success_rates) / (tries + 1)
        return success_rates

    def draw_uncertain(self, generator: np.random.Generator) -> str:
        """Draws a problem, most likely one that the policy proves about half the time."""
        return self._draw(self._uncertainties(), generator)

    def draw_failed(self, generator: np.random.Generator) -> str | None:
        """Draws as `draw_uncertain` does, among the problems with a recent failure."""
        weights = self._uncertainties() * (self._wins < self._tries)
        return self._draw(weights, generator) if weights.any() else None

    def draw_to_study(self, among: Set[str], floor: float, generator: np.random.Generator) -> str:
        """Draws by the failure rate plus `floor`, so that easy problems are not forgotten."""
        allowed = [name in among for name in self.names]
        return self._draw((1 - self.success_rates() + floor) * allowed, generator)

    def _uncertainties(self) -> np.ndarray:
        success_rates = self.success_rates()
        uncertainties: np.ndarray = (success_rates * (1 - success_rates)) ** 2
        return uncertainties

    def _draw(self, weights: np.ndarray, generator: np.random.Generator) -> str:
        return self.names[generator.choice(len(weights), p=weights / weights.sum())]


def _group_ids(labels: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])
