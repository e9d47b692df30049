"""Best-first search over goals and subgoals. It says what to attempt, and is told what came of it.

An attempt's worth is its chance over its cost, times the worth of the way to its subgoal. Equal
subgoals are one node, whichever steps lead to them.
"""

import math
import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from prooftrace.hammer.choices import OVERHEAD, Choice, Origin, Situation
from prooftrace.hammer.library import Library
from prooftrace.hammer.policy import Policy
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.proposals import Proposer
from prooftrace.hammer.reconstruction import steps_with
from prooftrace.hammer.shapes import head_of
from prooftrace.hammer.shortlist import NONE, shortlist_for
from prooftrace.hammer.sifting import Sifted
from prooftrace.hammer.steps import SIFTING, SIMPLIFYING, Step
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Reply

MOST_SUBGOALS = 8
LARGEST_SUBGOAL = 4000

_UNSEEN = 2.3  # the worth of a subgoal whose steps have not been proposed
_OPENING = 0.008  # the effort of proposing a subgoal's steps


class Tuning(NamedTuple):
    depth: int = 12  # steps on one branch
    trust: float = 0.6  # the power of a step's chance that its subgoals inherit
    descent: float = 0.2  # what each step down costs, as a logarithm
    breadth: float = 0.6  # the same, for a step with twice as many subgoals still open
    fatigue: float = 0.5  # the power of the effort spent under a step that its worth is divided by
    progress: float = 1.0  # what a rewriting gains by making the goal smaller, or loses
    sifted: float = 1.5  # what a subgoal gains by being known to follow from a few lemmas
    noise: float = 0.0


@dataclass(eq=False)
class Node:
    goal: Goal
    origin: Origin
    situation: Situation | None = None
    waiting: list[tuple[float, Choice]] = field(default_factory=list)  # the worthiest last
    edges: list["Edge"] = field(default_factory=list)
    parents: list["Edge"] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)
    lent: list[Step] = field(default_factory=list)  # what proved its siblings
    proof: Proof | None = None
    proved_by: "Edge | None" = None


class Attempt(NamedTuple):
    node: Node
    choice: Choice
    way: tuple["Edge", ...]


class Answer(NamedTuple):
    """What came of an attempt. A tactic leaves `subgoals`; Z3 says what the goal follows from."""

    reply: Reply
    subgoals: list[Goal] | None = None
    sifted: Sifted | None = None


@dataclass(eq=False)
class Edge:
    """An attempt that has been made. With no `subgoals` at all, it failed or got nowhere."""

    node: Node
    choice: Choice
    effort: float
    subgoals: list[Node] | None
    spent: float = 0.0  # on its subgoals
    spent_at_success: float = 0.0  # when one of them was last proved

    @property
    def is_proved(self) -> bool:
        return self.subgoals is not None and all(node.proof for node in self.subgoals)


class Search:
    def __init__(
        self, goal: Goal, library: Library, policy: Policy, tuning: Tuning, seed: int = 0
    ) -> None:
        self._library, self._policy, self._tuning = library, policy, tuning
        self._random = random.Random(seed)
        self.root = Node(goal, Origin())
        self.edges: list[Edge] = []
        self.effort = 0.0
        self._nodes: dict[Hashable, Node] = {_key(goal, None): self.root}
        self._seen: set[frozenset[Node]] = set()

    @property
    def nodes(self) -> list[Node]:
        return list(self._nodes.values())

    def route(self) -> list[Edge]:
        """The attempts that the goal's proof is made of."""
        edges = [self.root.proved_by] if self.root.proof and self.root.proved_by else []
        for edge in edges:  # It grows.
            below = [node.proved_by for node in edge.subgoals or ()]
            edges += [each for each in below if each and each not in edges]
        return edges

    def next(self) -> Attempt | None:
        """None if nothing is left, at least until the attempts under way are told."""
        while best := max(self._frontier(), key=lambda found: found[0], default=None):
            _, node, way = best
            if node.situation:
                return Attempt(node, node.waiting.pop()[1], way)
            self._open(node)
            _charge(way, _OPENING)
        return None

    def tell(self, attempt: Attempt, answer: Answer) -> None:
        node, choice, way = attempt
        kind, reply = choice.step.kind, answer.reply
        self.effort += reply.effort + OVERHEAD
        _charge(way, reply.effort + OVERHEAD)
        edge = Edge(node, choice, reply.effort, self._new(node, kind, answer, way))
        self.edges.append(edge)
        if edge.subgoals is None:
            node.failed.add(kind)
            if node.situation:
                self._queue(node, node.situation.after_failure(choice, reply.verdict == "stopped"))
            return
        node.edges.append(edge)
        for subgoal in edge.subgoals:
            subgoal.parents.append(edge)
        self._conclude(edge)

    def reject(self) -> None:
        """The proof did not replay: search on without the steps that it ends with."""
        used = {part.goal for part in self.root.proof.parts()} if self.root.proof else set()
        for node in self.nodes:
            if node.goal in used:
                node.edges, node.proof = [edge for edge in node.edges if edge.subgoals], None

    def _frontier(self) -> Iterator[tuple[float, Node, tuple[Edge, ...]]]:
        seen = {self.root}
        level: list[tuple[float, Node, tuple[Edge, ...]]] = [(0.0, self.root, ())]
        for worth, node, way in level:  # It grows, breadth first.
            if node.situation is None:
                yield worth + _UNSEEN, node, way
            elif node.waiting:
                yield worth + node.waiting[-1][0], node, way
            for edge in node.edges:
                left = [subgoal for subgoal in edge.subgoals or () if not subgoal.proof]
                if left and left[0] not in seen:
                    seen.add(left[0])
                    level.append((worth + self._inherited(edge, left), left[0], (*way, edge)))

    def _inherited(self, edge: Edge, left: list[Node]) -> float:
        """What a step adds to the worth of the first of its subgoals that are `left`."""
        tuning, kind, count = self._tuning, edge.choice.step.kind, len(edge.subgoals or left)
        if kind in SIFTING:
            own = tuning.sifted if edge.node.origin.sifted is None else 0.0
        else:  # Each subgoal that is proved speaks for the step.
            own = tuning.trust * edge.choice.log_chance * len(left) / count
        if kind in SIMPLIFYING or kind == "rewrite":
            own += tuning.progress * _progress(left[0].origin.growth)
        if count > 1 or kind not in ("open", "strip"):
            own -= tuning.descent + tuning.breadth * math.log2(len(left))
            own -= tuning.fatigue * math.log1p((edge.spent - edge.spent_at_success) / 0.3)
        return own

    def _open(self, node: Node) -> None:
        if (sifted := node.origin.sifted) is not None:
            node.situation = Situation(node.goal, node.origin, NONE, self._policy)
            steps = steps_with(sifted, node.goal, self._library, node.origin.kinds)
            self._queue(node, node.situation.choices([*node.lent, *steps]))
            return
        is_last = node.origin.depth + 1 >= self._tuning.depth
        is_wanted = node is self.root or is_last or head_of(node.goal.conclusion) != "!"
        shortlist = (
            self._policy.ranked(shortlist_for(node.goal, self._library)) if is_wanted else NONE
        )
        node.situation = Situation(node.goal, node.origin, shortlist, self._policy)
        steps = Proposer(node.goal, shortlist, self._library).steps(is_last)
        self._queue(node, node.situation.choices([*node.lent, *steps]))

    def _queue(self, node: Node, choices: list[Choice]) -> None:
        for choice in choices:
            luck = self._tuning.noise * self._random.gauss(0, 1)
            node.waiting.append((choice.worth + luck, choice))
        node.waiting.sort(key=lambda pair: pair[0])

    def _new(
        self, node: Node, kind: str, answer: Answer, way: tuple[Edge, ...]
    ) -> list[Node] | None:
        """The nodes of the subgoals, if they are any progress. A sifted goal is its own subgoal."""
        goals = [node.goal] if answer.sifted else answer.subgoals
        sifted = answer.sifted or node.origin.sifted
        if not goals:
            return None if goals is None else []
        sizes = [_size(goal) for goal in goals]
        is_deep = kind not in SIFTING and node.origin.depth + 1 >= self._tuning.depth
        if is_deep or len(goals) > MOST_SUBGOALS or max(sizes) > LARGEST_SUBGOAL:
            return None
        kinds, failed, nodes = (kind, *node.origin.kinds), frozenset(node.failed), []
        for goal, size in zip(goals, sizes, strict=True):
            origin = Origin(kinds, size / _size(node.goal), len(goals) - 1, failed, sifted)
            nodes.append(self._nodes.setdefault(_key(goal, sifted), Node(goal, origin)))
        above = {node, *(edge.node for edge in way)}
        if not above.isdisjoint(nodes) or frozenset(nodes) in self._seen:
            return None
        self._seen.add(frozenset(nodes))
        return nodes

    def _conclude(self, edge: Edge) -> None:
        node = edge.node
        if node.proof or not edge.is_proved or edge not in node.edges:
            return
        proofs = tuple(subgoal.proof for subgoal in edge.subgoals or () if subgoal.proof)
        step = edge.choice.step
        is_tactic = step.kind not in SIFTING
        node.proof = Proof(node.goal, step, edge.effort, proofs) if is_tactic else proofs[0]
        node.proved_by = edge
        for parent in node.parents:
            parent.spent_at_success = parent.spent
            if not node.proof.subproofs:
                self._lend(node.proof.step._replace(kind="as_sibling"), parent)
            self._conclude(parent)

    def _lend(self, step: Step, parent: Edge) -> None:
        for sibling in parent.subgoals or ():
            if not sibling.proof and step not in sibling.lent:
                sibling.lent.append(step)
                if sibling.situation:
                    self._queue(sibling, sibling.situation.choices([step]))


def _progress(growth: float) -> float:
    return max(-1.0, min(0.7, -1.5 * math.log(growth) - 0.3))


def _charge(way: tuple[Edge, ...], effort: float) -> None:
    for edge in way:
        edge.spent += effort


def _key(goal: Goal, sifted: Sifted | None) -> Hashable:
    return goal.conclusion, frozenset(goal.assumptions), sifted


def _size(goal: Goal) -> int:
    return sum(term.size for term in goal.terms)
