"""The expert for imitation learning, which labels steps by a known proof."""

from collections.abc import Sequence

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import NONE, Step
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState


class Teacher:
    """Says which steps are right in any state, also in one that has left the known proof."""

    def __init__(self, problem: Problem, proof: Sequence[Step]) -> None:
        derived = problem.replay(proof)
        self._theorems = [*problem.premises, *derived]
        self._steps = dict(zip(derived, proof, strict=True))

    def missing(self, state: ProofState) -> list[Theorem]:
        """Returns the proof's theorems that the state still needs. The goal comes first."""
        missing = [] if state.proved or not self._steps else [self._theorems[-1]]
        seen = set(missing)
        for theorem in missing:
            for parent in self._steps[theorem].parents:
                needed = self._theorems[parent]
                if needed not in state.known and needed not in seen:
                    seen.add(needed)
                    missing.append(needed)
        return missing

    def right_candidates(self, state: ProofState, missing: Sequence[Theorem]) -> list[int]:
        """Returns the numbers of the candidates that give a missing theorem, by whatever rule."""
        return [number for theorem in missing for number in state.offering.get(theorem, ())]

    def next_steps(self, state: ProofState) -> list[Step]:
        """Returns the proof's own steps that the state can take now, candidates or not."""
        in_state = {theorem: position for position, theorem in enumerate(state.theorems)}
        steps = []
        for theorem in self.missing(state):
            step = self._steps[theorem]
            positions = {old: in_state.get(self._theorems[old], NONE) for old in step.parents}
            if NONE not in positions.values():
                steps.append(step.renumbered(positions, step.operand))
        return steps
