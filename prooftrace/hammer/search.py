"""Best-first search over an AND-OR graph of subgoals and tactics.

The search runs nothing itself: `next_attempt` says what to try, and `tell` takes what came of it.
An attempt's priority is that of its tactic, log(prior / cost), plus a term for each edge on the
path to its subgoal. Equal subgoals are one node, whichever tactics lead to them.
"""

import math
import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from prooftrace.hammer.api.proposer import ProposerCalls
from prooftrace.hammer.evaluation.testing import Tester
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.shortlist import NO_LEMMAS, shortlist_for
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.proposers.reconstruction import reconstructions
from prooftrace.hammer.scoring import OVERHEAD, ScoredTactic, SubgoalContext, SubgoalOrigin
from prooftrace.hammer.shapes import head_of
from prooftrace.hammer.smt.selection import UnsatCore
from prooftrace.hammer.tactics import (
    COMPUTED,
    INDUCTIONS,
    MAY_OVERSHOOT,
    SIMPLIFYING,
    Z3_KINDS,
    Tactic,
)
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Reply, Verdict

_MAX_SUBGOALS = 12  # of one tactic
_MAX_SUBGOAL_SIZE = 4000
_TESTING_FUEL = 40  # that the evaluator has for each new subgoal

_JUDGED_BY_SIZE = SIMPLIFYING - {"simplify_own", "simplify_cases"} | {"rewrite"}
"""These are better the smaller they make a goal. Computing with definitions need not."""

_UNEXPANDED_PRIORITY = 2.3  # stands in for the best tactic's, until a subgoal's are proposed
_EXPANSION_EFFORT = 0.008  # of proposing a subgoal's tactics
_PATIENCE = 0.3  # The effort spent in vain under an edge is measured in this unit.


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


@dataclass(eq=False)
class SubgoalNode:
    """An OR node: a subgoal, which any one of its edges may prove."""

    goal: Goal
    origin: SubgoalOrigin
    context: SubgoalContext | None = None  # None until it is expanded
    waiting: list[tuple[float, ScoredTactic]] = field(default_factory=list)  # by rising priority
    edges: list["Edge"] = field(default_factory=list)  # the attempts that made progress
    parents: list["Edge"] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)  # kinds of tactic
    from_siblings: list[Tactic] = field(default_factory=list)  # the tactics that closed those
    proof: Proof | None = None
    proved_by: "Edge | None" = None


@dataclass(eq=False)
class Edge:
    """An AND node: an attempt that has been made, which needs all its subgoals proved."""

    node: SubgoalNode
    candidate: ScoredTactic
    effort: float
    verdict: Verdict
    subgoals: list[SubgoalNode] | None  # None if it failed, or made no progress
    effort_below: float = 0.0  # spent on its subgoals
    effort_below_at_success: float = 0.0  # when one of them was last proved

    @property
    def is_proved(self) -> bool:
        return self.subgoals is not None and all(node.proof for node in self.subgoals)


EdgePath = tuple[Edge, ...]
"""The edges from the root down to a subgoal."""


class TacticAttempt(NamedTuple):
    """One tactic to run on one subgoal, or one question to Z3."""

    node: SubgoalNode
    candidate: ScoredTactic
    path: EdgePath


class AttemptResult(NamedTuple):
    """What came of an attempt. If it succeeded, a tactic gives `subgoals`, and Z3 a `core`."""

    reply: Reply
    subgoals: list[Goal] | None = None
    core: UnsatCore | None = None
    tactic: Tactic | None = None  # that was run, if the attempt had to work it out first


class TacticSearch:
    """The state of the search for one goal. It has succeeded once `root.proof` is set."""

    def __init__(
        self,
        goal: Goal,
        index: LemmaIndex,
        policy: HammerPolicy,
        tuning: HammerTuning,
        seed: int = 0,
        proposers: ProposerCalls | None = None,
    ) -> None:
        self.index = index
        self.proposers = proposers  # the user's own
        self._policy = policy
        self._tuning = tuning
        self.tester = Tester(index)
        self._random = random.Random(seed)
        self.root = SubgoalNode(goal, SubgoalOrigin())
        self.edges: list[Edge] = []  # every attempt, in the order of their results
        self.effort_spent = 0.0
        self._nodes: dict[Hashable, SubgoalNode] = {_key(goal, core=None): self.root}
        self._subgoal_sets: set[frozenset[SubgoalNode]] = set()

    def for_another(self, goal: Goal) -> "TacticSearch":
        """Returns a new search with this one's lemmas and settings."""
        return TacticSearch(goal, self.index, self._policy, self._tuning)

    @property
    def nodes(self) -> list[SubgoalNode]:
        return list(self._nodes.values())

    def proof_edges(self) -> list[Edge]:
        """Returns the attempts that the root's proof is made of, breadth first."""
        edges = [self.root.proved_by] if self.root.proof and self.root.proved_by else []
        for edge in edges:  # The list grows as it is read.
            below = [node.proved_by for node in edge.subgoals or ()]
            edges += [each for each in below if each and each not in edges]
        return edges

    def next_attempt(self) -> TacticAttempt | None:
        """Takes the attempt of the highest priority, and expands subgoals on the way to it.

        It returns None if nothing is left, at least until the attempts under way are told.
        """
        while best := max(self._frontier(), key=lambda found: found[0], default=None):
            _, node, path = best
            if node.context:
                _, candidate = node.waiting.pop()
                return TacticAttempt(node, candidate, path)
            self._expand(node)
            _charge(path, _EXPANSION_EFFORT)
        return None

    def tell(self, attempt: TacticAttempt, result: AttemptResult) -> None:
        """Adds an attempt's result to the graph, and passes any proof up towards the root."""
        node, candidate, path = attempt
        reply = result.reply
        self.effort_spent += reply.effort + OVERHEAD
        _charge(path, reply.effort + OVERHEAD)
        if result.tactic and result.subgoals is not None:
            candidate = replace(candidate, tactic=result.tactic)
        subgoals = self._subgoal_nodes(attempt, result)
        edge = Edge(node, candidate, reply.effort, reply.verdict, subgoals)
        self.edges.append(edge)
        if edge.subgoals is None:
            node.failed.add(candidate.tactic.kind)
            if node.context:
                ran_out = reply.verdict == "stopped"
                self._enqueue(node, node.context.after_failure(candidate, ran_out))
            return
        node.edges.append(edge)
        for subgoal in edge.subgoals:
            subgoal.parents.append(edge)
        self._propagate_proof(edge)

    def reject_proof(self) -> None:
        """Forgets a proof that did not replay, with the tactics at its leaves, to search on."""
        used = {part.goal for part in self.root.proof.parts()} if self.root.proof else set()
        for node in self.nodes:
            if node.goal in used:
                node.edges = [edge for edge in node.edges if edge.subgoals]
                node.proof = None

    def _frontier(self) -> Iterator[tuple[float, SubgoalNode, EdgePath]]:
        """Yields each subgoal that has work to do, with its best priority and the path to it.

        Under each edge, only the first open subgoal is worked on.
        """
        seen = {self.root}
        queue: list[tuple[float, SubgoalNode, EdgePath]] = [(0.0, self.root, ())]
        for priority, node, path in queue:  # It grows as it is read, breadth first.
            if node.context is None:
                yield priority + _UNEXPANDED_PRIORITY, node, path
            elif node.waiting:
                yield priority + node.waiting[-1][0], node, path
            for edge in node.edges:
                unproved = [subgoal for subgoal in edge.subgoals or () if not subgoal.proof]
                if unproved and unproved[0] not in seen:
                    seen.add(unproved[0])
                    below = priority + self._edge_priority(edge, unproved)
                    queue.append((below, unproved[0], (*path, edge)))

    def _edge_priority(self, edge: Edge, unproved: list[SubgoalNode]) -> float:
        """Returns what an edge adds to the priorities under the first of its unproved subgoals."""
        tuning = self._tuning
        kind = edge.candidate.tactic.kind
        count = len(edge.subgoals or unproved)
        if kind in Z3_KINDS:
            priority = tuning.core_bonus if edge.node.origin.core is None else 0.0
        else:  # Each subgoal that is proved speaks for the tactic.
            priority = tuning.prior_weight * edge.candidate.log_prior * len(unproved) / count
        if kind in _JUDGED_BY_SIZE:
            priority += tuning.shrink_bonus * _shrinkage(unproved[0].origin.growth)
        if count > 1 or kind not in ("open", "strip"):
            in_vain = edge.effort_below - edge.effort_below_at_success
            branching = 0.0 if kind in COMPUTED else math.log2(len(unproved))
            if kind in INDUCTIONS:  # A datatype's many constructors make it no less promising.
                branching = min(branching, 1.0)
            priority += tuning.computed_bonus if kind in COMPUTED else 0.0
            priority -= tuning.depth_penalty + tuning.branching_penalty * branching
            priority -= tuning.stall_penalty * math.log1p(in_vain / _PATIENCE)
        return priority

    def _expand(self, node: SubgoalNode) -> None:
        """Ranks a subgoal's lemmas, proposes its tactics, and queues them."""
        goal = node.goal
        origin = node.origin
        shortlist = NO_LEMMAS
        if origin.core is not None:
            tactics = reconstructions(origin.core, goal, self.index, origin.kinds)
        else:
            is_last = self._is_last_step(node)
            # A universal goal is only opened, which takes no lemmas. The root's go in the report.
            if node is self.root or is_last or self.proposers or head_of(goal.conclusion) != "!":
                shortlist = self._policy.rank(shortlist_for(goal, self.index))
            tactics = self.proposers.tactics(goal, shortlist) if self.proposers else []
            if not self.proposers or self.proposers.with_built_in:
                tactics += TacticProposer(goal, shortlist, self.index).tactics(is_last)
        node.context = SubgoalContext(goal, origin, shortlist, self._policy)
        self._enqueue(node, node.context.score([*node.from_siblings, *tactics]))

    def _is_last_step(self, node: SubgoalNode) -> bool:
        return node.origin.depth + 1 >= self._tuning.max_depth

    def _enqueue(self, node: SubgoalNode, candidates: list[ScoredTactic]) -> None:
        for candidate in candidates:
            noise = self._tuning.noise * self._random.gauss(0, 1)
            node.waiting.append((candidate.priority + noise, candidate))
        node.waiting.sort(key=lambda pair: pair[0])

    def _subgoal_nodes(
        self, attempt: TacticAttempt, result: AttemptResult
    ) -> list[SubgoalNode] | None:
        """Returns the nodes of the subgoals that an attempt left, or None if it made no progress.

        After Z3's answer, the one subgoal is the same goal with its core. A subgoal that fails on
        small values is no progress either.
        """
        node = attempt.node
        kind = attempt.candidate.tactic.kind
        goals = [node.goal] if result.core else result.subgoals
        if goals is None:
            return None
        if not goals:
            return []
        sizes = [_size(goal) for goal in goals]
        is_too_deep = kind not in Z3_KINDS and self._is_last_step(node)
        if is_too_deep or len(goals) > _MAX_SUBGOALS or max(sizes) > _MAX_SUBGOAL_SIZE:
            return None
        is_tested = kind in MAY_OVERSHOOT and not self.index.offers_axioms
        if is_tested and any(self.tester.is_false(x, _TESTING_FUEL) for x in goals):
            return None
        nodes = []
        for goal, size in zip(goals, sizes, strict=True):
            origin = SubgoalOrigin(
                kinds=(kind, *node.origin.kinds),
                growth=size / _size(node.goal),
                siblings=len(goals) - 1,
                failed=frozenset(node.failed),
                core=result.core or node.origin.core,
            )
            nodes.append(self._nodes.setdefault(_key(goal, origin.core), SubgoalNode(goal, origin)))
        ancestors = {node, *(edge.node for edge in attempt.path)}
        if not ancestors.isdisjoint(nodes) or frozenset(nodes) in self._subgoal_sets:
            return None
        self._subgoal_sets.add(frozenset(nodes))
        return nodes

    def _propagate_proof(self, edge: Edge) -> None:
        """Gives the edge's node its proof if all the subgoals have one, and so on upwards."""
        node = edge.node
        if node.proof or not edge.is_proved or edge not in node.edges:
            return
        subproofs = tuple(subgoal.proof for subgoal in edge.subgoals or () if subgoal.proof)
        tactic = edge.candidate.tactic
        if tactic.kind in Z3_KINDS:  # A question to Z3 leaves no trace in the script.
            node.proof = subproofs[0]
        else:
            node.proof = Proof(node.goal, tactic, edge.effort, subproofs)
        node.proved_by = edge
        for parent in node.parents:
            parent.effort_below_at_success = parent.effort_below
            if not node.proof.subproofs and tactic.kind != "certificate":
                self._offer_to_siblings(node.proof.tactic._replace(kind="as_sibling"), parent)
            self._propagate_proof(parent)

    def _offer_to_siblings(self, tactic: Tactic, parent: Edge) -> None:
        """Queues a tactic that closed one subgoal of an edge for the others too."""
        for sibling in parent.subgoals or ():
            if not sibling.proof and tactic not in sibling.from_siblings:
                sibling.from_siblings.append(tactic)
                if sibling.context:
                    self._enqueue(sibling, sibling.context.score([tactic]))


def _shrinkage(growth: float) -> float:
    """Scores a rewrite's ratio of sizes from -1 to 0.7. It breaks even at a fifth smaller."""
    return max(-1.0, min(0.7, -1.5 * math.log(growth) - 0.3))


def _charge(path: EdgePath, effort: float) -> None:
    for edge in path:
        edge.effort_below += effort


def _key(goal: Goal, core: UnsatCore | None) -> Hashable:
    return goal.conclusion, frozenset(goal.assumptions), core


def _size(goal: Goal) -> int:
    return sum(term.size for term in goal.terms)
