"""From candidates to vectors."""

import numpy as np
import torch
from torch import nn

from prooftrace.problems.features import FEATURE_BITS


class FeatureEmbedder(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(FEATURE_BITS, size)

    def forward(self, features: np.ndarray) -> torch.Tensor:
        """[..., FEATURE_BITS / 8] bytes -> [..., size]"""
        bits = torch.from_numpy(np.unpackbits(features, axis=-1))
        return torch.relu_(self.linear(bits.to(self.linear.weight)))
