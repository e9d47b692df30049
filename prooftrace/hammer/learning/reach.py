"""Measures whether the search proposes a step that does as well as an author's, and at what rank.

A step does as well if it closes the subgoal, or if the author's proof goes on to settle each of its
subgoals. Goals are compared by their shapes, however far they have been stripped.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from prooftrace.hammer.graph import Edge
from prooftrace.hammer.guide import HammerTuning
from prooftrace.hammer.learning.networks import Policy
from prooftrace.hammer.learning.problems import AuthorsProof
from prooftrace.hammer.memory.analogy import Parts
from prooftrace.hammer.memory.families import main_family
from prooftrace.hammer.memory.features import features_of
from prooftrace.hammer.prover import StatedGoal
from prooftrace.hammer.shapes import conjuncts
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hol.terms import Term


class Reach(NamedTuple):
    """How the search fares on one of an author's steps."""

    family: str  # of the author's tactic
    rank: int | None  # of the first attempt that does as well, from 1
    kind: str | None  # of that attempt


class _Shape(NamedTuple):
    claim: int
    hypotheses: frozenset[int]

    def follows_from(self, other: "_Shape") -> bool:
        return self.claim == other.claim and self.hypotheses >= other.hypotheses


def _shapes(terms: Sequence[Term]) -> list[_Shape]:
    """Returns the shape of each conjunct that a goal claims."""
    claim, hypotheses = Parts.of(terms)
    if len(parts := list(conjuncts(claim))) > 1:
        return [shape for part in parts for shape in _shapes([part, *hypotheses])]
    known = (features_of(part).shape for each in hypotheses for part in conjuncts(each))
    return [_Shape(features_of(claim).shape, frozenset(known))]


def only_strips(proof: AuthorsProof, step: int) -> bool:
    """Whether a step leaves subgoals that are its own goal, apart from the stripping."""
    steps = proof.hammer.index.steps
    left = {shape for child in steps.children(step) for shape in _shapes(steps.goal(child))}
    return left == set(_shapes(steps.goal(step)))


def reach_of(proof: AuthorsProof, step: int, policy: Policy) -> Reach:
    """Makes the attempts on a step's goal in the search's order, until one does as well."""
    index = proof.index()
    steps = index.steps
    own = set(_shapes(steps.goal(step)))
    ahead = {shape for later in steps.subtree(step)[1:] for shape in _shapes(steps.goal(later))}

    def does_as_well(edge: Edge) -> bool:
        left = {shape for node in edge.subgoals or () for shape in _shapes(node.goal.terms)}
        if edge.subgoals is None or edge.candidate.tactic.kind in Z3_KINDS or left >= own:
            return False
        if edge.node.origin.core:  # Z3's answer counts once HOL Light has followed it.
            return not left
        return all(any(each.follows_from(other) for other in ahead) for each in left)

    hammer = replace(proof.hammer, index=index, policy=policy, tuning=HammerTuning())
    family = main_family(steps.tactic(step).text)
    attempts = hammer.first_steps(StatedGoal(proof.goals()[step], None))
    for rank, edge in enumerate(attempts, 1):
        if does_as_well(edge):
            return Reach(family, rank, edge.candidate.tactic.kind)
    return Reach(family, None, None)
