"""From the torso's vectors to answers."""

import torch
from torch import nn


class PolicyHead(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, 1, bias=False)

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """[..., candidates, size] -> a score for each: [..., candidates]"""
        scores: torch.Tensor = self.linear(hidden)
        return scores.squeeze(-1)


class ValueHead(nn.Module):
    """How near a state is to a proof, from 0 to 1, judged by the policy's favourites."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1))

    def forward(self, hidden: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """[states, candidates, size], [states, candidates] -> logits: [states]"""
        pooled = torch.einsum("sc,sch->sh", scores.detach().softmax(dim=-1), hidden)
        logits: torch.Tensor = self.layers(pooled)
        return logits.squeeze(-1)
