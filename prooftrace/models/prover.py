"""The whole model: an embedder, a torso and two heads. It only ever scores legal candidates."""

import numpy as np
import torch
from torch import nn

from prooftrace.models.embedders import FeatureEmbedder
from prooftrace.models.heads import PolicyHead, ValueHead
from prooftrace.models.settings import ModelSettings
from prooftrace.problems.features import Features
from prooftrace.problems.state import ProofState
from prooftrace.search.contract import Scorer

ABSENT = -1e4
"""The score of padding. It is finite, so that an empty set gives no NaN."""


def _mlp(settings: ModelSettings) -> nn.Module:
    return nn.Sequential(nn.Linear(settings.embedding_size, settings.hidden_size), nn.ReLU())


_EMBEDDERS = {"features": FeatureEmbedder}
_TORSOS = {"mlp": _mlp}


class Prover(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.embedder = _EMBEDDERS[settings.embedder](settings.embedding_size)
        self.torso = _TORSOS[settings.torso](settings)
        self.policy = PolicyHead(settings.hidden_size)
        self.value = ValueHead(settings.hidden_size)

    def forward(self, features: np.ndarray, present: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Scores [states, candidates], ABSENT where not `present`, and value logits."""
        hidden = self.torso(self.embedder(features))
        scores = self.policy(hidden).masked_fill(~present, ABSENT)
        return scores, self.value(hidden, scores)

    @torch.inference_mode()
    def score(self, features: np.ndarray) -> np.ndarray:
        scores: torch.Tensor = self.policy(self.torso(self.embedder(features)))
        return scores.cpu().numpy()

    def follow(self, state: ProofState) -> Scorer:
        """The model as a search's Policy."""
        features = Features(state)
        return lambda: self.score(features.describe())
