"""Turns a proof into training examples, and computes their loss.

An example is a ranking: all the tactics, or all the lemmas, of one subgoal of the proof, with a
positive target for those that the proof needed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

import torch
from torch.nn.utils.rnn import pad_sequence

from prooftrace.hammer.lemmas.shortlist import LEMMA_FEATURES
from prooftrace.hammer.policy import TACTIC_FEATURES, kind_ids, name_ids
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.prover import HammerResult
from prooftrace.hammer.scoring import OVERHEAD
from prooftrace.hammer.search import Edge, TacticSearch
from prooftrace.hammer.tactics import KINDS
from th2vec.ragged import Array

_EASY_EFFORT = 0.2  # A proof that took so little effort to find counts half.
_DECIMALS = 4
_FIRST_FEATURE = 3  # the column, after the target, the score and the cost

Ranking = list[list[Any]]
"""A row for each candidate: its name, its target, its hand-set score, its cost, its features."""


class ProofRecord(TypedDict):
    """What a rollout stores, as JSON. Both lists are empty if the search failed."""

    steps: list[Ranking]  # of tactics
    lemmas: list[Ranking]


def record_of(result: HammerResult) -> ProofRecord:
    search = result.search
    return ProofRecord(
        steps=[_tactic_ranking(search, edge) for edge in search.proof_edges()],
        lemmas=list(_lemma_rankings(search, result.proof)) if result.proof else [],
    )


def _tactic_ranking(search: TacticSearch, needed: Edge) -> Ranking:
    """Ranks the needed tactic against the others of its subgoal.

    Those that were still waiting count too, or being tried last would seem a merit.
    """
    node = needed.node
    credit = search.effort_spent / (search.effort_spent + _EASY_EFFORT)
    costs = {edge.candidate: edge.effort + OVERHEAD for edge in search.edges if edge.node is node}
    costs |= {candidate: candidate.cost for _, candidate in node.waiting}
    rows = []
    for candidate, cost in costs.items():
        target = credit if candidate is needed.candidate else 0.0
        score = candidate.priority - candidate.correction
        rows.append(_row(candidate.tactic.kind, target, score, cost, *candidate.features))
    return rows


def _lemma_rankings(search: TacticSearch, pruned: Proof) -> Iterator[Ranking]:
    """Yields each shortlist that has a lemma which the pruned proof cites at that subgoal."""
    parts = list(pruned.parts())
    for node in search.nodes:
        if not node.context:
            continue
        shortlist = node.context.shortlist
        tactics = [part.tactic for part in parts if part.goal == node.goal]
        cited = {lemma.name for tactic in tactics for lemma in tactic.lemmas}
        names = [lemma.name for lemma in shortlist.lemmas]
        if count := sum(name in cited for name in names):
            rows = zip(names, shortlist.priors, shortlist.features, strict=True)
            cost = 1.0
            yield [
                _row(name, 1 / count if name in cited else 0.0, prior, cost, *features)
                for name, prior, features in rows
            ]


def _row(name: str, *values: float) -> list[Any]:
    return [name, *(round(float(value), _DECIMALS) for value in values)]


class Rankings(NamedTuple):
    """Any number of rankings as tensors, with their candidates end to end."""

    ids: torch.Tensor  # [candidates], of a tactic's kind or a lemma's name
    values: torch.Tensor  # [candidates, 3 + features]: target, score, cost and features
    lengths: torch.Tensor  # [rankings]

    @classmethod
    def of(
        cls, rankings: Sequence[Ranking], ids_of: Callable[[list[str]], Array], features: int
    ) -> "Rankings":
        rows = [row for ranking in rankings for row in ranking]
        return cls(
            torch.from_numpy(ids_of([name for name, *_ in rows])),
            torch.tensor([values for _, *values in rows]).reshape(-1, _FIRST_FEATURE + features),
            torch.tensor([len(ranking) for ranking in rankings], dtype=torch.long),
        )

    @classmethod
    def joined(cls, parts: Sequence["Rankings"], device: torch.device) -> "Rankings":
        return cls(*(torch.cat(tensors).to(device) for tensors in zip(*parts, strict=True)))

    @property
    def features(self) -> torch.Tensor:
        return self.values[:, _FIRST_FEATURE:]

    def loss(self, corrections: torch.Tensor, sharpness: float = 1.0) -> torch.Tensor:
        """Returns the sum of a cost-weighted cross-entropy over the rankings.

        Were each candidate tried at the rate exp(score), it is the logarithm of the cost of all
        tries for each try of a needed candidate. At equal costs that is the usual cross-entropy.
        """
        targets, priors, costs = self.values[:, :_FIRST_FEATURE].T
        scores: torch.Tensor = sharpness * (priors + corrections)
        lengths = self.lengths.tolist()
        if not lengths:
            return scores.sum()
        log_costs = (scores + costs.log()).split(lengths)
        log_totals = pad_sequence(list(log_costs), padding_value=-math.inf).logsumexp(0)
        return torch.dot(targets, log_totals.repeat_interleave(self.lengths) - scores)


class HammerExamples(NamedTuple):
    """The examples of one proof, or of a batch of proofs, for both of the policy's models."""

    tactics: Rankings
    lemmas: Rankings

    @classmethod
    def of(cls, record: ProofRecord) -> "HammerExamples":
        """Reads a stored record, without the tactics of any kind that no longer exists."""
        known = [[row for row in ranking if row[0] in KINDS] for ranking in record["steps"]]
        return cls(
            Rankings.of([ranking for ranking in known if ranking], kind_ids, TACTIC_FEATURES),
            Rankings.of(record["lemmas"], name_ids, LEMMA_FEATURES),
        )

    @classmethod
    def joined(cls, parts: Sequence["HammerExamples"], device: torch.device) -> "HammerExamples":
        return cls(*(Rankings.joined(each, device) for each in zip(*parts, strict=True)))
