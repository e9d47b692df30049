"""Beam search: keeps the few sequences of steps that the policy finds likeliest."""

from typing import NamedTuple

from prooftrace.hol.kernel import Theorem
from prooftrace.search.branch import Branch, judge, log_priors, successors
from prooftrace.search.search import Search


class _Extension(NamedTuple):
    log_probability: float  # of the whole sequence
    parent: int
    choice: int


class Beam(Search):
    """Ranks the beam's extensions before it applies them, so a round costs `width` steps."""

    def explore(self, root: Branch) -> None:
        beam = [root]
        log_probabilities = [0.0]
        while True:
            kept = self._extensions(beam, log_probabilities)
            beam = successors(beam, [extension.parent for extension in kept])
            log_probabilities = [extension.log_probability for extension in kept]
            for branch, extension in zip(beam, kept, strict=True):
                branch.take(extension.choice)

    def _extensions(self, beam: list[Branch], log_probabilities: list[float]) -> list[_Extension]:
        """Returns the best extensions, no two of which reach the same set of theorems."""
        extensions = []
        for parent, (scores, _) in enumerate(judge(beam)):
            logs = log_probabilities[parent] + log_priors(scores, self.tuning.temperature)
            for choice in beam[parent].best(scores, self.tuning.width):
                extensions.append(_Extension(logs[choice], parent, choice))
        kept: dict[frozenset[Theorem], _Extension] = {}
        for extension in sorted(extensions, key=lambda extension: -extension.log_probability):
            branch = beam[extension.parent]
            theorems = branch.state.known | {branch.candidate(extension.choice).theorem}
            kept.setdefault(frozenset(theorems), extension)
            if len(kept) == self.tuning.width:
                break
        return list(kept.values())
