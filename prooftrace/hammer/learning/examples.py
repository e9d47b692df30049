"""Turns authors' steps and finished searches into training examples, and computes their losses.

Each of the three networks has a table of examples, with a row for each lemma, attempt or subgoal.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from prooftrace.hammer.graph import Edge
from prooftrace.hammer.learning.guide import LearnedGuide, LearnedTactic
from prooftrace.hammer.learning.networks import HORIZONS, NETWORKS, Weights, forward
from prooftrace.hammer.lemmas.signals import GoalSignals
from prooftrace.hammer.scoring import OVERHEAD, hand_set_cost
from prooftrace.hammer.search import TacticSearch
from prooftrace.hol.terms import Term
from th2vec.ragged import Array
from utils.train.task import Loss

_ALL_KEPT = 16  # Beyond so many candidates, an uncited one is kept at a rate of this over its rank.
_AUTHOR_CREDIT = 0.25  # for an attempt that reaches the author's own subgoals, and stops there
_MAX_EFFORT_BELOW = 1.0  # One long dead end would otherwise outweigh a hundred short ones.

_L2_WEIGHTS = {"tactics": 1.5e-4, "subgoals": 4e-3}
"""Searches give few examples. Without these, the value network soon starves most subgoals."""

Tables = dict[str, Array]
"""Arrays by names such as `tactics.features`. This is what a rollout stores."""

PARTS = ("features", "tokens", "targets")


def _tables(name: str, features: object, tokens: object, targets: Sequence[object]) -> Tables:
    network = NETWORKS[name]
    if not len(targets):
        return {}
    return {
        f"{name}.features": np.array(features, np.float16),
        f"{name}.tokens": np.array(tokens, np.int16).reshape(len(targets), network.tokens),
        f"{name}.targets": np.array(targets, np.float32),
    }


def joined(parts: Sequence[Tables]) -> Tables:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([x[name] for x in parts if name in x]) for name in names}


def lemma_examples(
    goal: GoalSignals, later: Collection[int], right_away: Collection[int], rng: np.random.Generator
) -> Tables:
    """Labels a goal's candidates by whether the rest of its proof, and the next step, cite them."""
    is_cited = np.isin(goal.candidates, list(later))
    is_next = np.isin(goal.candidates, list(right_away))
    rates = np.minimum(1, _ALL_KEPT / np.arange(1, len(is_cited) + 1))
    rates[is_cited] = 1
    is_kept = rng.random(len(rates)) < rates
    weights = 1 / rates / np.sqrt(1 + len(later))  # A long proof counts less for each lemma.
    targets = np.column_stack([goal.priors, weights, is_cited, is_next])[is_kept]
    return _tables("lemmas", goal.signals[is_kept], [], list(targets))


def search_examples(search: TacticSearch, authors_goals: Collection[tuple[Term, ...]]) -> Tables:
    """Labels each attempt and each subgoal of a search by what came of it, failures included."""
    guide = search.guide
    assert isinstance(guide, LearnedGuide)
    candidates = [edge.candidate for edge in search.edges]
    attempts = _tables(
        "tactics",
        [each.features for each in candidates],
        [each.tokens for each in candidates if isinstance(each, LearnedTactic)],
        [_attempt_targets(edge, authors_goals) for edge in search.edges],
    )
    worked_on = [node for node in search.nodes if node.parents and node.effort]
    targets = []
    for node in worked_on:
        # A search stops somewhere, so an open subgoal only says that it takes longer than that.
        exposures = np.clip(node.effort, HORIZONS[:-1], HORIZONS[1:]) - HORIZONS[:-1]
        events = (HORIZONS[:-1] < node.effort) & (node.effort <= HORIZONS[1:]) & bool(node.proof)
        targets.append([*guide.notes[node].prior_log_rates, *exposures, *events])
    notes = [guide.notes[node] for node in worked_on]
    features, tokens = [each.features for each in notes], [each.tokens for each in notes]
    return attempts | _tables("subgoals", features, tokens, targets)


def _attempt_targets(edge: Edge, authors_goals: Collection[tuple[Term, ...]]) -> list[float]:
    candidate = edge.candidate
    assert isinstance(candidate, LearnedTactic)
    success = float(edge.is_proved)
    is_new = edge.node.goal.terms not in [node.goal.terms for node in edge.unproved]
    if edge.unproved and is_new and all(x.goal.terms in authors_goals for x in edge.unproved):
        success = _AUTHOR_CREDIT
    effort = edge.effort + OVERHEAD + min(edge.effort_below, _MAX_EFFORT_BELOW)
    relative_effort = effort / hand_set_cost(candidate.tactic, candidate.retries)
    return [
        candidate.prior_logit,
        success,
        relative_effort,
        edge.subgoals == [],
        bool(edge.subgoals),
    ]


class Rows(NamedTuple):
    """Some examples for one network."""

    features: torch.Tensor
    tokens: torch.Tensor
    targets: torch.Tensor


HammerBatch = Mapping[str, Rows]
"""Examples by the name of their network. One that has none yet is absent."""


def losses(weights: Mapping[str, Weights], batch: HammerBatch) -> dict[str, Loss]:
    terms: dict[str, Loss] = {}
    for name, rows in batch.items():
        outputs = forward(
            weights[name], rows.features, rows.tokens if rows.tokens.numel() else None
        )
        for term, (values, weight) in _LOSSES[name](outputs, rows.targets).items():
            terms[term] = Loss(values.sum(), len(values), weight, groups=[name], unit=name)
        if name in _L2_WEIGHTS:
            squares = [x.square().sum() for part, x in weights[name].items() if "bias" not in part]
            count = len(outputs)
            total = torch.stack(squares).sum() * count
            terms[f"{name}_l2"] = Loss(total, count, _L2_WEIGHTS[name], groups=[name], unit=name)
    return terms


_Terms = dict[str, tuple[torch.Tensor, float]]
"""Each term's value for each row, and the term's weight."""


def _cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return binary_cross_entropy_with_logits(logits, targets, reduction="none")


def _lemma_losses(outputs: torch.Tensor, targets: torch.Tensor) -> _Terms:
    priors, weights, later, right_away = targets.T
    return {
        "cited": (weights * _cross_entropy(priors + outputs[:, 0], later), 1.0),
        "cited_next": (weights * _cross_entropy(priors + outputs[:, 1], right_away), 0.5),
    }


def _tactic_losses(outputs: torch.Tensor, targets: torch.Tensor) -> _Terms:
    prior_logits, success, relative_effort, closes, progresses = targets.T
    log_effort = outputs[:, 1]
    return {
        "success": (_cross_entropy(prior_logits + outputs[:, 0], success), 1.0),
        # The deviance of a gamma regression, which is least at the mean.
        "cost": (relative_effort * torch.exp(-log_effort) + log_effort, 0.1),
        "closes": (_cross_entropy(outputs[:, 2], closes), 0.5),
        "progresses": (_cross_entropy(outputs[:, 3], progresses), 0.1),
    }


def _subgoal_losses(outputs: torch.Tensor, targets: torch.Tensor) -> _Terms:
    """The negative log-likelihood of a piecewise exponential time to a proof, with censoring."""
    prior_log_rates, exposures, events = targets.chunk(3, dim=1)
    log_rates = prior_log_rates + outputs
    return {"value": ((exposures * log_rates.exp() - events * log_rates).sum(dim=1), 1.0)}


_LOSSES = {"lemmas": _lemma_losses, "tactics": _tactic_losses, "subgoals": _subgoal_losses}


class ReplayBuffer:
    """Holds every example that it is given, and draws batches of them."""

    def __init__(self) -> None:
        self._arrays: Tables = {}
        self._lengths: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self._arrays)

    def add(self, tables: Tables) -> None:
        for name, rows in tables.items():
            start = self._lengths.get(name, 0)
            end = self._lengths[name] = start + len(rows)
            array = self._arrays.get(name, rows[:0])
            if end > len(array):
                array = np.empty((2 * end, *rows.shape[1:]), rows.dtype)
                array[:start] = self._arrays.get(name, rows)[:start]
            array[start:end] = rows
            self._arrays[name] = array

    def sample(
        self,
        counts: Mapping[str, int],
        recency: float,
        rng: np.random.Generator,
        device: torch.device,
    ) -> HammerBatch:
        """Draws so many rows for each network. Of the searches', newer ones are likelier."""
        batch = {}
        for name, count in counts.items():
            if length := self._lengths.get(f"{name}.targets"):
                power = 1.0 if name == "lemmas" else 1 / (1 + recency)
                rows = (length * rng.random(count) ** power).astype(int).clip(max=length - 1)
                arrays = (torch.from_numpy(self._arrays[f"{name}.{x}"][rows]) for x in PARTS)
                features, tokens, targets = (each.to(device) for each in arrays)
                batch[name] = Rows(features.float(), tokens.long(), targets)
        return batch
