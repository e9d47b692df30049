"""Tells a search what is worth trying, by values that are set by hand.

`learning/guide.py` has the subclass that asks the learned networks instead.
"""

import math
from typing import NamedTuple

from prooftrace.hammer.graph import Edge, SubgoalNode
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.shortlist import NO_LEMMAS, shortlist_for
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.scoring import SubgoalContext
from prooftrace.hammer.tactics import COMPUTED, INDUCTIONS, SIMPLIFYING, Z3_KINDS

UNEXPANDED_PRIORITY = 2.3
"""It stands in for the best tactic's priority, until a subgoal's tactics are proposed."""

_PATIENCE = 0.3  # The effort spent in vain under an edge is measured in this unit.
_JUDGED_BY_SIZE = SIMPLIFYING - {"simplify_own", "simplify_cases"} | {"rewrite"}
"""These are better the smaller they make a goal. Computing with definitions need not."""


class HammerTuning(NamedTuple):
    """The search's hyperparameters. Bonuses and penalties are added to priorities."""

    max_depth: int = 12  # tactics on one branch
    prior_weight: float = 0.6  # on the log prior of each tactic on the path
    depth_penalty: float = 0.2  # for each tactic on the path
    branching_penalty: float = 0.6  # for each doubling of the subgoals that it still has open
    stall_penalty: float = 0.5  # on the log of the effort spent under it since its last success
    shrink_bonus: float = 1.0  # for a rewrite that makes the goal smaller; a penalty if larger
    core_bonus: float = 1.5  # for a subgoal that Z3 has derived from a few lemmas
    computed_bonus: float = 1.0  # for a subgoal that is left to computation
    noise: float = 0.0  # the standard deviation of Gaussian noise on each tactic's priority
    # With learned weights, these take the place of all that is added for a path.
    value_weight: float = 1.0  # on the log value of each other subgoal that is still open
    learned_stall_penalty: float = 0.3
    hand_set_bonus: float = -2.0  # on the hand-set priority, as it is mixed with the learned one


class Guide:
    """Ranks the lemmas, the tactics and the subgoals of one search."""

    def __init__(self, index: LemmaIndex, policy: HammerPolicy, tuning: HammerTuning) -> None:
        self._index = index
        self._policy = policy
        self._tuning = tuning

    def context(self, node: SubgoalNode, with_lemmas: bool) -> SubgoalContext:
        """Returns what scores a subgoal's tactics, with its shortlist if that is wanted."""
        shortlist = NO_LEMMAS
        if with_lemmas:
            shortlist = self._policy.rank(shortlist_for(node.goal, self._index))
        return SubgoalContext(node.goal, node.origin, shortlist, self._policy)

    def observe(self, edge: Edge, new: list[SubgoalNode]) -> None:
        """Is told of each attempt, and of its subgoals that the search had not met before."""

    def unexpanded_priority(self, node: SubgoalNode) -> float:
        return UNEXPANDED_PRIORITY

    def edge_priority(self, edge: Edge) -> float:
        """Returns what an edge adds to the priorities under the first of its unproved subgoals."""
        tuning = self._tuning
        unproved = edge.unproved
        count = len(edge.subgoals or unproved)
        # Each subgoal that is proved speaks for the tactic.
        log_prior = edge.candidate.log_prior * len(unproved) / count
        priority = self._step_priority(edge, unproved[0], log_prior)
        kind = edge.candidate.tactic.kind
        branching = 0.0 if kind in COMPUTED else math.log2(len(unproved))
        if kind in INDUCTIONS:  # A datatype's many constructors make it no less promising.
            branching = min(branching, 1.0)
        return priority - tuning.branching_penalty * branching - tuning.stall_penalty * stall(edge)

    def _step_priority(self, edge: Edge, subgoal: SubgoalNode, log_prior: float) -> float:
        """Returns the part of an edge's priority that its tactic and one subgoal decide."""
        tuning = self._tuning
        kind = edge.candidate.tactic.kind
        if kind in Z3_KINDS:
            priority = tuning.core_bonus if edge.node.origin.core is None else 0.0
        else:
            priority = tuning.prior_weight * log_prior
        if kind in _JUDGED_BY_SIZE:
            priority += tuning.shrink_bonus * _shrinkage(subgoal.origin.growth)
        if kind in COMPUTED:
            priority += tuning.computed_bonus
        return priority if _only_strips(edge) else priority - tuning.depth_penalty


def stall(edge: Edge) -> float:
    """Returns the log of the effort that has been spent under an edge since its last success."""
    in_vain = edge.effort_below - edge.effort_below_at_success
    return 0.0 if _only_strips(edge) else math.log1p(in_vain / _PATIENCE)


def _only_strips(edge: Edge) -> bool:
    return edge.candidate.tactic.kind in ("open", "strip") and len(edge.subgoals or ()) == 1


def _shrinkage(growth: float) -> float:
    """Scores a rewrite's ratio of sizes from -1 to 0.7. It breaks even at a fifth smaller."""
    return max(-1.0, min(0.7, -1.5 * math.log(growth) - 0.3))
