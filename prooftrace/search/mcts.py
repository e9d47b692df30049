"""Monte Carlo tree search, with the policy as the prior and the value in place of playouts."""

import math
from dataclasses import dataclass, field

import numpy as np

from prooftrace.search.branch import Branch, judge, log_priors
from prooftrace.search.contract import Judgement, Node
from prooftrace.search.search import Search
from prooftrace.search.tuning import Tuning

_CHILDREN = 16
"""Of hundreds of candidates, only so many become a node's children."""


class Mcts(Search):
    """PUCT search, in which each visit applies one step. A move keeps its subtree and visits."""

    def explore(self, root: Branch) -> None:
        tree = _Tree(root, self.tuning)
        while True:
            while tree.root.node.visits < self.tuning.visits:
                remaining = self.tuning.visits - tree.root.node.visits
                tree.expand(min(remaining, self.tuning.leaves))
            tree.move()


@dataclass(slots=True)
class _LiveNode:
    """A Node with its state and children, which are needed only while it lies below the root."""

    node: Node
    index: int  # of the node, in the search's list
    branch: Branch
    priors: dict[int, float] = field(default_factory=dict)  # by choice; empty until it is judged
    children: dict[int, "_LiveNode"] = field(default_factory=dict)
    virtual_visits: int = 0  # those that have passed through and still wait for their value


class _Tree:
    def __init__(self, branch: Branch, tuning: Tuning) -> None:
        self._tuning = tuning
        self._nodes = branch.attempt.tree
        self._lowest = math.inf  # of the values so far
        self._highest = -math.inf
        self.root = self._new_node(Node(parent=None, step=None, prior=1.0, played=True), branch)
        self._back_up([self.root], judge([branch])[0])

    def expand(self, count: int) -> None:
        """Adds up to `count` leaves, and has them judged in one batch."""
        paths: list[list[_LiveNode]] = []
        while len(paths) < count and (path := self._select()):
            paths.append(path)
            for live in path:
                live.virtual_visits += 1
        judgements = judge([path[-1].branch for path in paths])
        for path, judgement in zip(paths, judgements, strict=True):
            for live in path:
                live.virtual_visits -= 1
            self._back_up(path, judgement)

    def move(self) -> None:
        """Makes the most visited child the root."""
        children = self.root.children.values()
        self.root = max(children, key=lambda child: (child.node.visits, child.node.total))
        self.root.node.played = True

    def _select(self) -> list[_LiveNode] | None:
        """Returns the path to a new leaf, or None if it meets a leaf that is not judged yet."""
        path = [self.root]
        while path[-1].priors:
            live = path[-1]
            choice = max(live.priors, key=lambda choice: self._puct(live, choice))
            if choice not in live.children:
                node = Node(live.index, live.branch.candidate(choice).step, live.priors[choice])
                leaf = live.children[choice] = self._new_node(node, live.branch.fork())
                leaf.branch.take(choice)
                return [*path, leaf]
            path.append(live.children[choice])
        return None

    def _puct(self, live: _LiveNode, choice: int) -> float:
        """Returns a child's PUCT score. An untried child is taken to be as good as its parent.

        A virtual visit counts as one that found the lowest value, which sends the next elsewhere.
        """
        child = live.children.get(choice)
        if child is None:
            visits = 0
            quality = self._normalized(live.node.value or 0.0)
        else:
            visits = child.node.visits + child.virtual_visits
            total = child.node.total + child.virtual_visits * self._lowest
            quality = self._normalized(total / visits)
        bonus = math.sqrt(live.node.visits + live.virtual_visits) / (1 + visits)
        return quality + self._tuning.exploration * live.priors[choice] * bonus

    def _normalized(self, value: float) -> float:
        """Scales a value to the range seen so far: far from a proof, all values are small."""
        spread = self._highest - self._lowest
        return (value - self._lowest) / spread if spread > 0 else 0.0

    def _back_up(self, path: list[_LiveNode], judgement: Judgement) -> None:
        """Gives the path's leaf its priors, and adds its value to every node on the path."""
        leaf = path[-1]
        scores = judgement.scores
        value = float(judgement.value)
        choices = leaf.branch.best(scores, _CHILDREN)
        priors = np.exp(log_priors(scores[choices], self._tuning.temperature))
        leaf.priors = dict(zip(choices, priors.tolist(), strict=True))
        leaf.node.value = value
        self._lowest = min(self._lowest, value)
        self._highest = max(self._highest, value)
        for live in path:
            live.node.visits += 1
            live.node.total += value

    def _new_node(self, node: Node, branch: Branch) -> _LiveNode:
        self._nodes.append(node)
        return _LiveNode(node, len(self._nodes) - 1, branch)
