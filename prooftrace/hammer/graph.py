"""The AND-OR graph of a search, and the queue of its subgoals that have work to do."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.scoring import ScoredTactic, SubgoalContext, SubgoalOrigin
from prooftrace.hammer.tactics import Tactic
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Verdict

_SLACK = 0.05  # A subgoal keeps its place in the queue until its priority has fallen by so much.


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
    attempts: int = 0
    effort: float = 0.0  # spent on it and below it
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

    @property
    def unproved(self) -> list[SubgoalNode]:
        return [node for node in self.subgoals or () if not node.proof]


EdgePath = tuple[Edge, ...]
"""The edges from the root down to a subgoal."""


class Frontier:
    """Finds the subgoal with the highest priority. Under each edge, only the first open one counts.

    A priority is the sum of `edge_priority` along the path, and of the subgoal's best tactic's, or
    its `unexpanded_priority`. Between two calls of `rebuild`, priorities may only fall.
    """

    def __init__(
        self,
        root: SubgoalNode,
        edge_priority: Callable[[Edge], float],
        unexpanded_priority: Callable[[SubgoalNode], float],
    ) -> None:
        self._root = root
        self._edge_priority = edge_priority
        self._unexpanded_priority = unexpanded_priority
        self._numbers = itertools.count()
        self._heap: list[tuple[float, int, SubgoalNode, EdgePath]] = []
        self._latest: dict[SubgoalNode, int] = {}  # the number of each subgoal's entry
        self._is_stale = True

    def rebuild(self) -> None:
        """Has the whole graph looked at again, as is needed once a subgoal is proved."""
        self._is_stale = True

    def update(self, node: SubgoalNode, path: EdgePath) -> None:
        """Queues a subgoal that is new, or has new tactics."""
        if not self._is_stale:
            self._push(node, path, self._path_priority(node, path))

    def drop(self, node: SubgoalNode) -> None:
        """Takes a subgoal out of the queue, until the next `rebuild`."""
        self._latest[node] = -1

    def best(self) -> tuple[SubgoalNode, EdgePath] | None:
        if self._is_stale:
            self._scan()
        while self._heap:
            negated, number, node, path = self._heap[0]
            above = self._path_priority(node, path) if self._latest[node] == number else None
            own = self._own_priority(node)
            if above is not None and own is not None and above + own >= -negated - _SLACK:
                return node, path
            heapq.heappop(self._heap)
            self._push(node, path, above)
        return None

    def _scan(self) -> None:
        self._is_stale = False
        self._heap = []
        seen = {self._root}
        queue: list[tuple[SubgoalNode, EdgePath, float]] = [(self._root, (), 0.0)]
        for node, path, priority in queue:  # It grows as it is read, breadth first.
            self._push(node, path, priority)
            for edge in node.edges:
                for first in edge.unproved[:1]:
                    if first not in seen:
                        seen.add(first)
                        queue.append((first, (*path, edge), priority + self._edge_priority(edge)))

    def _push(self, node: SubgoalNode, path: EdgePath, above: float | None) -> None:
        own = self._own_priority(node)
        if above is not None and own is not None:
            self._latest[node] = next(self._numbers)
            heapq.heappush(self._heap, (-(above + own), self._latest[node], node, path))

    def _own_priority(self, node: SubgoalNode) -> float | None:
        if node.context is None:
            return self._unexpanded_priority(node)
        return node.waiting[-1][0] if node.waiting else None

    def _path_priority(self, node: SubgoalNode, path: EdgePath) -> float | None:
        """Returns None if another worker has meanwhile proved a subgoal on the path."""
        if node.proof or any(edge.node.proof for edge in path):
            return None
        return sum(map(self._edge_priority, path))
