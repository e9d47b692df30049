"""Best-first search over an AND-OR graph of subgoals and tactics.

The search runs nothing itself: `next_attempt` says what to try, and `tell` takes what came of it.
An attempt's priority is that of its tactic, log(prior / cost), plus a term for each edge on the
path to its subgoal. Equal subgoals are one node, whichever tactics lead to them.
"""

import random
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from prooftrace.hammer.api.proposer import ProposerCalls
from prooftrace.hammer.evaluation.testing import Tester
from prooftrace.hammer.graph import Edge, EdgePath, Frontier, SubgoalNode
from prooftrace.hammer.guide import Guide, HammerTuning
from prooftrace.hammer.learning.guide import LearnedGuide
from prooftrace.hammer.learning.networks import LearnedPolicy, Policy
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.proposers.reconstruction import reconstructions
from prooftrace.hammer.scoring import OVERHEAD, ScoredTactic, SubgoalOrigin
from prooftrace.hammer.shapes import head_of
from prooftrace.hammer.smt.selection import UnsatCore
from prooftrace.hammer.tactics import MAY_OVERSHOOT, Z3_KINDS, Tactic
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Reply

_MAX_SUBGOALS = 12  # of one tactic
_MAX_SUBGOAL_SIZE = 4000
_TESTING_FUEL = 40  # that the evaluator has for each new subgoal
_EXPANSION_EFFORT = 0.012  # of proposing a subgoal's tactics
_PRELIMINARY = Z3_KINDS | {"open", "strip"}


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
        policy: Policy,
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
        if isinstance(policy, LearnedPolicy):
            self.guide: Guide = LearnedGuide(index, policy, tuning)
        else:
            self.guide = Guide(index, policy, tuning)
        guide = self.guide
        self._frontier = Frontier(self.root, guide.edge_priority, guide.unexpanded_priority)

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

    def next_attempt(self, only_first_steps: bool = False) -> TacticAttempt | None:
        """Takes the attempt of the highest priority, and expands subgoals on the way to it.

        It returns None if nothing is left, at least until the attempts under way are told. With
        `only_first_steps`, it goes below no tactic that does more than strip, and retries none.
        """
        while best := self._frontier.best():
            node, path = best
            if only_first_steps and not _PRELIMINARY.issuperset(node.origin.kinds):
                self._frontier.drop(node)
                continue
            if node.context:
                _, candidate = node.waiting.pop()
                if only_first_steps and candidate.retries:
                    continue
                return TacticAttempt(node, candidate, path)
            self._expand(node)
            self._charge(node, path, _EXPANSION_EFFORT)
            self._frontier.update(node, path)
        return None

    def tell(self, attempt: TacticAttempt, result: AttemptResult) -> None:
        """Adds an attempt's result to the graph, and passes any proof up towards the root."""
        node, candidate, path = attempt
        reply = result.reply
        node.attempts += 1
        self._charge(node, path, reply.effort + OVERHEAD)
        if result.tactic and result.subgoals is not None:
            candidate = replace(candidate, tactic=result.tactic)
        subgoals = self._subgoal_nodes(attempt, result)
        edge = Edge(node, candidate, reply.effort, reply.verdict, subgoals)
        self.edges.append(edge)
        new = [each for each in dict.fromkeys(subgoals or ()) if not each.parents]
        for subgoal in subgoals or ():
            subgoal.parents.append(edge)
        self.guide.observe(edge, new)
        if subgoals is None:
            node.failed.add(candidate.tactic.kind)
            if node.context:
                ran_out = reply.verdict == "stopped"
                self._enqueue(node, node.context.after_failure(candidate, ran_out))
                self._frontier.update(node, path)
            return
        node.edges.append(edge)
        self._propagate_proof(edge)
        if edge.unproved and edge.unproved[0] in new:
            self._frontier.update(edge.unproved[0], (*path, edge))
        else:
            self._frontier.rebuild()

    def _charge(self, node: SubgoalNode, path: EdgePath, effort: float) -> None:
        self.effort_spent += effort
        node.effort += effort
        for edge in path:
            edge.effort_below += effort
            edge.node.effort += effort

    def reject_proof(self) -> None:
        """Forgets a proof that did not replay, with the tactics at its leaves, to search on."""
        used = {part.goal for part in self.root.proof.parts()} if self.root.proof else set()
        for node in self.nodes:
            if node.goal in used:
                node.edges = [edge for edge in node.edges if edge.subgoals]
                node.proof = None
        self._frontier.rebuild()

    def _expand(self, node: SubgoalNode) -> None:
        """Ranks a subgoal's lemmas, proposes its tactics, and queues them."""
        goal, origin = node.goal, node.origin
        if origin.core is not None:
            context = self.guide.context(node, with_lemmas=False)
            tactics = reconstructions(origin.core, goal, self.index, origin.kinds)
        else:
            is_last = self._is_last_step(node)
            # A universal goal is only opened, which takes no lemmas. The root's go in the report.
            is_opened = head_of(goal.conclusion) == "!" and not (is_last or self.proposers)
            context = self.guide.context(node, with_lemmas=node is self.root or not is_opened)
            shortlist = context.shortlist
            tactics = self.proposers.tactics(goal, shortlist) if self.proposers else []
            if not self.proposers or self.proposers.with_built_in:
                proposed = TacticProposer(goal, shortlist, self.index).tactics(is_last)
                tactics += context.with_recalled(proposed)
        node.context = context
        self._enqueue(node, context.score([*node.from_siblings, *tactics]))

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


def _key(goal: Goal, core: UnsatCore | None) -> Hashable:
    return goal.conclusion, frozenset(goal.assumptions), core


def _size(goal: Goal) -> int:
    return sum(term.size for term in goal.terms)
