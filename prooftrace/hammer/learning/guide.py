"""Tells a search what is worth trying, by the learned networks and the recorded proofs.

All attempts are on one scale: the probability that an attempt leads to a proof of its subgoal, over
the effort that it is expected to take, times the value of the other subgoals that the root needs.

The networks learn only from what searches have tried, and would never again try what they once
ranked low. So a fraction of the hand-set estimate is added to theirs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from prooftrace.hammer.graph import Edge, SubgoalNode
from prooftrace.hammer.guide import UNEXPANDED_PRIORITY, Guide, HammerTuning, stall
from prooftrace.hammer.learning.inputs import (
    History,
    Knowledge,
    goal_features,
    goal_token,
    kind_token,
    style_of,
)
from prooftrace.hammer.learning.networks import HORIZONS, NETWORKS, LearnedPolicy, forward
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.shortlist import NO_LEMMAS, Shortlist, ranked_shortlist
from prooftrace.hammer.memory.recall import Evidence, Recall, Recalled
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.scoring import ScoredTactic, SubgoalContext, hand_set_cost
from prooftrace.hammer.tactics import INDUCTIONS, KINDS, Tactic
from th2vec.ragged import Array

_HAND_SET_LOG_RATES = np.array([UNEXPANDED_PRIORITY, 0.7, -0.7, -2.0])  # up to each horizon
_EARLY_HORIZONS = 2  # The rates up to these decide when a subgoal is expanded.
_PATH_WEIGHT = 0.3  # on the hand-set priority of the path, in the values that are corrected
_SPANS = np.diff(HORIZONS)
_LARGEST_LOG = 8.0  # of a predicted rate or effort
_NO_EVIDENCE = Evidence()


@dataclass(eq=False)
class LearnedTactic(ScoredTactic):
    """A candidate with the network's inputs and predictions. Its `features` are a row of them."""

    tokens: Sequence[int]
    prior_logit: float  # set by hand, with the path's
    predicted_cost: float
    hand_set_priority: float  # with the path's, and the bonus
    followed: Sequence[int]  # the recorded steps that its subgoals got, if it is a recalled one

    @property
    def cost(self) -> float:
        return self.predicted_cost

    @property
    def priority(self) -> float:
        return _log_sum(self.log_prior - math.log(self.cost), self.hand_set_priority)


def _log_sum(first: float, second: float) -> float:
    return max(first, second) + math.log1p(math.exp(-abs(first - second)))


@dataclass
class SubgoalNotes:
    """What the guide knows about one subgoal, from the path on which it was first met."""

    path_prior: float = 0.0  # the priority that the hand-set values give that path
    failures: float = 0.0  # the sum of the logs of the attempts that each step took to find
    streak: int = 0  # how many steps in a row have come from one recorded proof
    followed: Sequence[int] = ()  # the steps that came next there
    used: frozenset[int] = frozenset()  # the positions of the lemmas that the path cites
    knowledge: Knowledge | None = None
    # The inputs of the network `subgoals`, and what it has predicted. The root has none.
    features: Array = field(default_factory=lambda: np.zeros(0))
    tokens: Sequence[int] = ()
    prior_log_rates: Array = field(default_factory=lambda: _HAND_SET_LOG_RATES)
    priority: float = UNEXPANDED_PRIORITY
    log_value: float = 0.0


class LearnedGuide(Guide):
    """Ranks the lemmas, the tactics and the subgoals of one search with a LearnedPolicy."""

    def __init__(self, index: LemmaIndex, policy: LearnedPolicy, tuning: HammerTuning) -> None:
        super().__init__(index, HammerPolicy(), tuning)
        self.learned = policy
        self.history = History()
        self.notes: dict[SubgoalNode, SubgoalNotes] = {}
        self._signals = index.signals()
        self._recall = Recall(index)
        self._theorem_signals: Array | None = None
        self._effort = 0.0

    def context(self, node: SubgoalNode, with_lemmas: bool) -> SubgoalContext:
        notes = self.notes.setdefault(node, SubgoalNotes())
        shortlist = NO_LEMMAS
        recalled: list[Recalled] = []
        if node.origin.core is None:  # Under Z3's answer, what was known above still holds.
            shortlist, recalled = self._consult(node, notes, with_lemmas)
        assert notes.knowledge
        shared = [
            *goal_features(node.goal),
            *self._origin_features(node),
            *notes.knowledge.features,
        ]
        return LearnedContext(node, shortlist, recalled, self, shared)

    def _consult(
        self, node: SubgoalNode, notes: SubgoalNotes, with_lemmas: bool
    ) -> tuple[Shortlist, list[Recalled]]:
        """Ranks a subgoal's lemmas, and recalls the steps on similar goals."""
        index = self._index
        found = self._signals.of(node.goal.terms, self._theorem_signals, notes.used)
        self._theorem_signals = found.theorem_signals
        logits = self.learned.lemma_logits(found)
        names = [index.lemmas[position].name for position in found.candidates.tolist()]
        notes.knowledge = Knowledge(found, names, logits, index.steps, self._signals.usages)
        steps = [*notes.followed, *found.nearest_steps.tolist()]
        cosines = dict(zip(steps, found.step_cosines[steps].tolist(), strict=True))
        recalled = self._recall.tactics(node.goal, cosines, notes.followed)
        if not with_lemmas:
            return NO_LEMMAS, recalled
        return ranked_shortlist(node.goal, index, found.candidates, logits), recalled

    def _origin_features(self, node: SubgoalNode) -> list[float]:
        origin, notes = node.origin, self.notes[node]
        parent = node.parents[0] if node.parents else None
        return [
            math.log1p(origin.depth),
            math.log(origin.growth),
            math.log1p(origin.siblings),
            notes.path_prior / 4,
            notes.failures / 6,
            math.log1p(notes.streak),
            math.log(self._effort + 0.05) / 2,
            math.log(parent.node.effort + 0.05) / 2 if parent else 0.0,
            math.log1p(len(parent.subgoals or ()) - len(parent.unproved)) if parent else 0.0,
            origin.core is not None,
            math.log1p(len(origin.core.lemmas)) if origin.core else 0.0,
            bool(origin.core and origin.core.needs_arithmetic),
            sum(kind in INDUCTIONS for kind in origin.kinds),
        ]

    def observe(self, edge: Edge, new: list[SubgoalNode]) -> None:
        self._effort += edge.effort
        self.history.add(edge.candidate.tactic, edge.subgoals)
        if not new:
            return
        notes = [self._notes_below(edge, node) for node in new]
        features = np.array([each.features for each in notes], np.float32)
        tokens = np.array([each.tokens for each in notes])
        corrections = forward(self.learned.weights["subgoals"], features, tokens)
        for each, correction in zip(notes, corrections, strict=True):
            rates = np.exp((each.prior_log_rates + correction).clip(-_LARGEST_LOG, _LARGEST_LOG))
            each.log_value = math.log(-math.expm1(-rates @ _SPANS))
            learned = math.log(rates[:_EARLY_HORIZONS].max())
            each.priority = _log_sum(learned, UNEXPANDED_PRIORITY + self.hand_set_offset(each))

    def hand_set_offset(self, notes: SubgoalNotes) -> float:
        """Returns what is added to the hand-set priorities of one subgoal's attempts."""
        return notes.path_prior + self._tuning.hand_set_bonus

    def _notes_below(self, edge: Edge, node: SubgoalNode) -> SubgoalNotes:
        above, candidate, subgoals = self.notes[edge.node], edge.candidate, edge.subgoals or []
        assert isinstance(candidate, LearnedTactic)
        followed = candidate.followed
        if len(followed) == len(subgoals):
            followed = [followed[subgoals.index(node)]]
        is_list = "{lemmas}" in candidate.tactic.template and len(candidate.tactic.lemmas) > 2
        cited = () if is_list or node.origin.core else candidate.tactic.lemmas
        positions = self._index.positions
        step_prior = self._step_priority(edge, node, math.log(candidate.base_prior))
        notes = self.notes[node] = SubgoalNotes(
            path_prior=above.path_prior + step_prior,
            failures=above.failures + math.log(edge.node.attempts),
            streak=above.streak + 1 if followed else 0,
            followed=followed[:2],
            used=above.used.union(positions[x.name] for x in cited if x.name in positions),
            knowledge=above.knowledge,
        )
        notes.prior_log_rates = _HAND_SET_LOG_RATES.copy()
        notes.prior_log_rates[:_EARLY_HORIZONS] += _PATH_WEIGHT * notes.path_prior
        goal, parent = node.goal, edge.node.goal
        change = [
            math.log(goal.conclusion.size / parent.conclusion.size),
            goal.conclusion is parent.conclusion,
            goal.conclusion.size == 1,
            math.log1p(len(set(parent.assumptions) - set(goal.assumptions))),
            math.log1p(subgoals.index(node)),
            math.log(edge.node.attempts) / 2,
            math.log(edge.effort + 0.001) / 2 + 2,
            len(candidate.followed) == len(subgoals),
            math.log(len(self._index.steps.subtree(followed[0]))) / 2 if followed else 0.0,
        ]
        own = [goal_features(goal), self._origin_features(node), change]
        notes.features = np.concatenate([candidate.features, *own])
        notes.tokens = [*candidate.tokens, (goal_token(goal) + 1) % len(self._embeddings)]
        return notes

    @property
    def _embeddings(self) -> Array:
        embeddings: Array = self.learned.weights["subgoals"]["embeddings"]
        return embeddings

    def unexpanded_priority(self, node: SubgoalNode) -> float:
        return self.notes[node].priority if node.parents else UNEXPANDED_PRIORITY

    def edge_priority(self, edge: Edge) -> float:
        others = sum(self.notes[node].log_value for node in edge.unproved[1:])
        tuning = self._tuning
        return tuning.value_weight * others - tuning.learned_stall_penalty * stall(edge)


class LearnedContext(SubgoalContext):
    """Scores one subgoal's tactics with the network `tactics`."""

    def __init__(
        self,
        node: SubgoalNode,
        shortlist: Shortlist,
        recalled: list[Recalled],
        guide: LearnedGuide,
        shared_features: list[float],
    ) -> None:
        super().__init__(node.goal, node.origin, shortlist, HammerPolicy())
        self._guide = guide
        self._notes = guide.notes[node]
        self._shared_features = np.array(shared_features, np.float32)
        last, before_last, *_ = *node.origin.kinds, "", ""
        self._shared_tokens = [goal_token(node.goal), kind_token(last), kind_token(before_last)]
        self._recalled = {each.tactic: each for each in recalled}

    def with_recalled(self, tactics: list[Tactic]) -> list[Tactic]:
        """A proposed tactic that is recalled too stands for both, and gets the evidence."""
        by_text = {_bare(each.text(str)): each for each in self._recalled}
        for tactic in tactics:
            is_short = tactic.template and not tactic.terms and len(tactic.lemmas) <= 2
            is_plain = is_short and not any(each.terms for each in tactic.lemmas)
            if is_plain and (twin := by_text.pop(_bare(tactic.text(str)), None)):
                self._recalled[tactic] = self._recalled[twin]
        return [*tactics, *by_text.values()]

    def _score(
        self, tactics: Sequence[Tactic], ranks: Sequence[int], retries: int
    ) -> list[ScoredTactic]:
        if not tactics:
            return []
        recalled = [self._recalled.get(tactic) for tactic in tactics]
        priors = [self._base_prior(*pair, retries) for pair in zip(tactics, ranks, strict=True)]
        costs = [hand_set_cost(tactic, retries) for tactic in tactics]
        own = [
            self._own_features(*row, retries)
            for row in zip(tactics, ranks, priors, costs, recalled, strict=True)
        ]
        shared = np.tile(self._shared_features, (len(tactics), 1))
        features = np.hstack([shared, np.array(own, np.float32)])
        assert features.shape[1] == NETWORKS["tactics"].features, features.shape
        tokens = [
            [*self._shared_tokens, kind_token(tactic.kind), style_of(tactic).token]
            for tactic in tactics
        ]
        outputs = forward(self._guide.learned.weights["tactics"], features, np.array(tokens))
        prior_logits = np.log(priors) + _PATH_WEIGHT * self._notes.path_prior
        log_priors = -np.logaddexp(0, -(prior_logits + outputs[:, 0]))
        hand_set = np.log(priors) - np.log(costs) + self._guide.hand_set_offset(self._notes)
        predicted_costs = costs * np.exp(outputs[:, 1].clip(-_LARGEST_LOG, _LARGEST_LOG))
        return [
            LearnedTactic(
                tactic=tactic,
                rank=ranks[row],
                retries=retries,
                features=features[row],
                base_prior=priors[row],
                correction=float(log_priors[row]) - math.log(priors[row]),
                tokens=tokens[row],
                prior_logit=float(prior_logits[row]),
                predicted_cost=float(predicted_costs[row]),
                hand_set_priority=float(hand_set[row]),
                followed=source.children if source else (),
            )
            for row, (tactic, source) in enumerate(zip(tactics, recalled, strict=True))
        ]

    def _own_features(
        self,
        tactic: Tactic,
        rank: int,
        prior: float,
        cost: float,
        recalled: Recalled | None,
        retries: int,
    ) -> list[float]:
        knowledge, style = self._notes.knowledge, style_of(tactic)
        assert knowledge
        return [
            math.log(prior) / 2 + 1,
            math.log(cost) / 2 + 1.5,
            math.log1p(rank),
            math.log(tactic.weight) / 2,
            retries,
            KINDS[tactic.kind].closes,
            math.log1p(len(tactic.lemmas)) / 2,
            math.log1p(sum(term.size for term in tactic.terms)) / 2,
            math.log1p(self._unknown_constants(tactic)),
            tactic.kind in self._origin.failed,
            tactic.kind in self._origin.kinds,
            style.log_words,
            style.reverses,
            *knowledge.of_tactic(tactic, style),
            *self._guide.history.features(tactic),
            *(recalled.evidence if recalled else _NO_EVIDENCE),
        ]


def _bare(text: str) -> str:
    return text.replace(" ", "").replace("(", "").replace(")", "")
