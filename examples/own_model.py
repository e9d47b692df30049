"""A torso and an embedder of your own. docs/study.md trains with the torso, and compares it.

Name one in the config, or by `--set prooftrace_torso=examples/own_model.py:Gru`.
"""

import numpy as np
import torch
from torch import nn

from prooftrace.models.embedders import Embedder
from prooftrace.models.settings import ModelSettings
from prooftrace.models.torsos import Memory, Torso


class Gru(Torso):
    """A GRU with a residual connection. Its memory is its last hidden state."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.gru = nn.GRU(self.size, self.size, settings.torso_layers, batch_first=True)

    def forward(self, tokens: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, Memory]:
        outputs, state = self.gru(tokens, memory[0] if memory else None)
        return tokens + outputs, (state,)


class Gated(Embedder):
    """A gated linear unit over the features. `prooftrace_embedder_args` sets `dropout`."""

    def __init__(self, settings: ModelSettings, dropout: float = 0.0) -> None:
        super().__init__(settings)
        self.layers = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.feature_count, 2 * self.size), nn.GLU()
        )

    def forward(self, described: np.ndarray) -> torch.Tensor:
        vectors: torch.Tensor = self.layers(self.features(described))
        return vectors
