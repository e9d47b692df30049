"""The output heads, which turn hidden vectors into scores and values."""

from typing import NamedTuple

import torch
from torch import nn

from prooftrace.hol.steps import Rule


class PolicyHead(nn.Module):
    """Scores each candidate from its hidden vector."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, 1, bias=False)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """[..., candidates, size] -> a score for each: [..., candidates]"""
        scores: torch.Tensor = self.linear(hidden)
        return scores.squeeze(-1)


class ValueHead(nn.Module):
    """Predicts how near a state is to a proof, from its candidates' vectors pooled by score."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))

    def forward(self, hidden: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """[states, candidates, size], [states, candidates] -> logits: [states]"""
        pooled = torch.bmm(scores.detach().softmax(dim=-1).unsqueeze(1), hidden)
        logits: torch.Tensor = self.layers(pooled.squeeze(1))
        return logits.squeeze(-1)


class PointerLogits(NamedTuple):
    """What the pointer heads add to the scores and to the value logits."""

    scores: torch.Tensor  # [states, candidates]
    values: torch.Tensor  # [states]


class PointerHeads(nn.Module):
    """Gives logits for the rule, and given the rule, for the tokens that are its left and right.

    A candidate's score is the sum of its three. Only the legal candidates are ever looked up,
    which masks every other combination, and every token of padding or of the future.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.rule = nn.Linear(size, len(Rule))
        self.queries = nn.Linear(size, len(Rule) * 2 * size)
        self.value = nn.Linear(size, 1)

    def forward(
        self, last: torch.Tensor, tokens: torch.Tensor, candidates: torch.Tensor
    ) -> PointerLogits:
        """Returns the logits of states whose last tokens are `last`.

        last: [states, size]    tokens: [states, length, size]
        candidates: [states, candidates, 3], as `pointers_of` gives them
        """
        _, length, size = tokens.shape
        queries = self.queries(last).unflatten(1, (-1, size))
        logits = (queries @ tokens.transpose(1, 2)).flatten(1) / size  # by rule, side and token
        rules, lefts, rights = candidates.unbind(2)
        scores = (
            self.rule(last).gather(1, rules)
            + logits.gather(1, 2 * rules * length + lefts)
            + logits.gather(1, (2 * rules + 1) * length + rights)
        )
        return PointerLogits(scores, self.value(last).squeeze(1))
