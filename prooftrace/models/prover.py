"""The whole model: an embedder, a torso and two heads. It only ever scores legal candidates."""

import numpy as np
import torch
from torch import nn

from prooftrace.models.embedders import FeatureEmbedder
from prooftrace.models.heads import PolicyHead, ValueHead
from prooftrace.models.settings import ModelSettings
from prooftrace.problems.features import FEATURE_BITS, Features
from prooftrace.problems.state import ProofState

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

    def follow(self, state: ProofState) -> "Following":
        """The model as a search's Policy."""
        return Following(self, state)


class Following:
    """Scores one state's candidates, and only those whose description has changed."""

    def __init__(self, prover: Prover, state: ProofState) -> None:
        self._prover, self._state, self._features = prover, state, Features(state)
        self._numbers = np.empty(0, np.int64)
        self._scores = np.empty(0, np.float32)
        self.described = np.empty((0, FEATURE_BITS // 8), np.uint8)

    def __call__(self) -> np.ndarray:
        numbers, described = self._state.open(), self._features.describe()
        # Candidates close, and new ones come last.
        old = np.searchsorted(self._numbers, numbers[numbers <= self._numbers.max(initial=-1)])
        scores, is_stale = np.empty(len(numbers), np.float32), np.ones(len(numbers), np.bool_)
        scores[: len(old)] = self._scores[old]
        changes = described[: len(old)].view(np.uint64) ^ self.described.view(np.uint64)[old]
        is_stale[: len(old)] = np.bitwise_or.reduce(changes.T.copy()) != 0
        scores[is_stale] = self._prover.score(described[is_stale])
        self._numbers, self._scores, self.described = numbers, scores, described
        return scores
