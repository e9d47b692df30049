"""What a proof teaches: at each subgoal, which step and which lemmas were needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from prooftrace.hammer.choices import OVERHEAD
from prooftrace.hammer.policy import STEP_NUMBERS, kind_numbers, name_numbers
from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.prover import Result
from prooftrace.hammer.search import Edge, Search
from prooftrace.hammer.shortlist import FEATURES
from prooftrace.hammer.steps import KINDS
from th2vec.ragged import Array

_EASY = 0.2  # A proof that took so little effort to find counts half.

Contest = list[list[Any]]
"""For each candidate: its name, its credit, its score by hand, its cost, and its features."""


def lesson_of(result: Result) -> dict[str, list[Contest]]:
    """As JSON."""
    search = result.search
    return {
        "steps": [_steps(search, edge) for edge in search.route()],
        "lemmas": list(_lemmas(search, result.proof)) if result.proof else [],
    }


def _steps(search: Search, needed: Edge) -> Contest:
    """Those that were still waiting are rivals too, or being last would seem a merit."""
    credit = search.effort / (search.effort + _EASY)
    costs = {e.choice: e.effort + OVERHEAD for e in search.edges if e.node is needed.node}
    costs |= {choice: choice.cost for _, choice in needed.node.waiting}
    return [
        _row(c.step.kind, credit * (c is needed.choice), c.worth - c.change, cost, *c.numbers)
        for c, cost in costs.items()
    ]


def _lemmas(search: Search, pruned: Proof) -> Iterator[Contest]:
    parts = list(pruned.parts())
    for node in search.nodes:
        steps = [part.step for part in parts if part.goal == node.goal]
        if node.situation and (used := {lemma.name for step in steps for lemma in step.lemmas}):
            lemmas, _, priors, _, features = node.situation.shortlist
            if count := sum(lemma.name in used for lemma in lemmas):
                yield [
                    _row(lemma.name, (lemma.name in used) / count, prior, 1, *row)
                    for lemma, prior, row in zip(lemmas, priors, features, strict=True)
                ]


def _row(name: str, *numbers: float) -> list[Any]:
    return [name, *(round(float(number), 4) for number in numbers)]


class Contests(NamedTuple):
    """Any number of them, as tensors."""

    names: torch.Tensor  # [candidates]
    numbers: torch.Tensor  # [candidates, credit, score, cost and features]
    lengths: torch.Tensor  # [contests]

    @classmethod
    def of(
        cls, contests: Sequence[Contest], numbered: Callable[[list[str]], Array], features: int
    ) -> "Contests":
        rows = [row for contest in contests for row in contest]
        return cls(
            torch.from_numpy(numbered([name for name, *_ in rows])),
            torch.tensor([numbers for _, *numbers in rows]).reshape(-1, 3 + features),
            torch.tensor([len(contest) for contest in contests], dtype=torch.long),
        )

    @classmethod
    def joined(cls, parts: Sequence["Contests"], device: torch.device) -> "Contests":
        return cls(*(torch.cat(tensors).to(device) for tensors in zip(*parts, strict=True)))

    @property
    def features(self) -> torch.Tensor:
        return self.numbers[:, 3:]

    def surprise(self, changes: torch.Tensor, sharpness: float = 1.0) -> torch.Tensor:
        """Were each candidate tried at the rate exp(score), the logarithm of the cost of all tries
        for one of a needed candidate. At equal costs, that is the cross-entropy."""
        credits, priors, costs = self.numbers[:, :3].T
        scores: torch.Tensor = sharpness * (priors + changes)
        if not (lengths := self.lengths.tolist()):
            return scores.sum()
        spent = pad_sequence(list((scores + costs.log()).split(lengths)), padding_value=-math.inf)
        return torch.dot(credits, spent.logsumexp(0).repeat_interleave(self.lengths) - scores)


class Lessons(NamedTuple):
    steps: Contests
    lemmas: Contests

    @classmethod
    def of(cls, lesson: dict[str, list[Contest]]) -> "Lessons":
        known = [[row for row in contest if row[0] in KINDS] for contest in lesson["steps"]]
        return cls(
            Contests.of(list(filter(None, known)), kind_numbers, STEP_NUMBERS),
            Contests.of(lesson["lemmas"], name_numbers, FEATURES),
        )

    @classmethod
    def joined(cls, parts: Sequence["Lessons"], device: torch.device) -> "Lessons":
        return cls(*(Contests.joined(each, device) for each in zip(*parts, strict=True)))
