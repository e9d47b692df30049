"""The head that predicts, from a step's vector and its conjecture's, whether the step is useful."""

import torch
from torch import nn

from utils.nn.layers import perceptron

_INTERACTION_SIZE = 32


class UsefulnessHead(nn.Module):
    """An MLP on the step, its product with the conjecture, and any extra `features`.

    The product has few dimensions, because with more the head memorizes each training proof.
    """

    def __init__(self, size: int, features: int = 0) -> None:
        super().__init__()
        self.step = nn.Linear(size, _INTERACTION_SIZE)
        self.conjecture = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(size, _INTERACTION_SIZE), nn.Tanh()
        )
        self.judge = perceptron(size + _INTERACTION_SIZE + features, 2 * size, size // 2, 1)

    def forward(
        self, steps: torch.Tensor, conjectures: torch.Tensor, *features: torch.Tensor
    ) -> torch.Tensor:
        interaction = self.step(steps) * self.conjecture(conjectures)
        logits: torch.Tensor = self.judge(torch.cat([steps, interaction, *features], dim=1))[:, 0]
        return logits
