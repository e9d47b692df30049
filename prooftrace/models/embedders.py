"""Embedders turn candidates into vectors. Each makes the Describer whose bytes it reads."""

from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout

from prooftrace.models.settings import ModelSettings
from prooftrace.problems.features.bits import FEATURE_BITS, Features
from prooftrace.problems.features.evidence import COUNTS, SYMBOLS, Evidence
from prooftrace.problems.forking import forked
from prooftrace.problems.state import ProofState

_FEATURE_BYTES = FEATURE_BITS // 8
_SYMBOL_ROWS = 4093  # Symbols share rows, as in any hashed embedding table.
_SYMBOL_SIZE = 32
_SYMBOL_OFFSETS = 1_171 * np.arange(SYMBOLS)
"""Added to a candidate's symbols, so that one symbol has another row in each of the slots."""
_LOGARITHMS = 0.4 * np.log1p(np.arange(256, dtype=np.float32))
"""Maps a count to the network's input."""
_DROPOUT = 0.15


class Describer:
    """Gives a row of feature bytes for any open candidate of one growing state."""

    def __init__(self, state: ProofState, with_evidence: bool) -> None:
        self._features = Features(state)
        self._evidence = Evidence(state) if with_evidence else None

    def fork(self, state: ProofState) -> Self:
        twin = forked(self)
        twin._features = self._features.fork(state)
        twin._evidence = self._evidence and self._evidence.fork(state)
        return twin

    def __call__(self, numbers: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Returns [candidates, bytes]. `scores` are the policy's latest, by candidate number."""
        features = self._features.describe(numbers)
        if self._evidence is None:
            return features
        return np.concatenate([features, *self._evidence.describe(numbers, scores)], axis=1)


class Embedder(nn.Module):
    """The base of every embedder. It is made from the settings and `prooftrace_embedder_args`."""

    feature_count = FEATURE_BITS + COUNTS

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.size = settings.embedding_size

    def describer(self, state: ProofState) -> Describer:
        return Describer(state, with_evidence=True)

    def features(self, described: np.ndarray) -> torch.Tensor:
        """Unpacks the binary features and the counts' logarithms: [..., feature_count]."""
        rows = described.reshape(-1, described.shape[-1])
        dense = torch.from_numpy(np.concatenate(_dense_features(rows), axis=1))
        return dense.to(next(self.parameters())).view(*described.shape[:-1], self.feature_count)

    def forward(self, described: np.ndarray) -> torch.Tensor:
        """Maps each candidate, by itself, from its bytes to a vector: [..., size]."""
        raise NotImplementedError


class FeatureEmbedder(Embedder):
    """One layer over a candidate's binary features."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.linear = nn.Linear(FEATURE_BITS, self.size)

    def describer(self, state: ProofState) -> Describer:
        return Describer(state, with_evidence=False)

    def forward(self, described: np.ndarray) -> torch.Tensor:
        """[..., bytes] -> [..., size]"""
        bits = torch.from_numpy(np.unpackbits(described, axis=-1))
        return torch.relu_(self.linear(bits.to(self.linear.weight)))


class EvidenceEmbedder(Embedder):
    """One layer over the binary features, the counts' logarithms and the symbols' embeddings."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.symbols = nn.EmbeddingBag(_SYMBOL_ROWS, _SYMBOL_SIZE, mode="sum")
        self.linear = nn.Linear(self.feature_count + _SYMBOL_SIZE, self.size)
        nn.init.normal_(self.symbols.weight, std=0.05)

    def forward(self, described: np.ndarray) -> torch.Tensor:
        """[..., bytes] -> [..., size]"""
        rows = described.reshape(-1, described.shape[-1])
        weight = self.linear.weight
        dense = self.features(rows)
        embedded = self.symbols(torch.from_numpy(_symbols(rows)).to(weight.device))
        inputs = torch.cat([dense, embedded], dim=1).view(*described.shape[:-1], weight.shape[1])
        if self.training:  # A state's candidates lose the same inputs, so that they still compare.
            inputs = inputs * dropout(torch.ones_like(inputs[..., :1, :]), _DROPOUT)
        return torch.relu_(self.linear(inputs))


EMBEDDERS: dict[str, type[Embedder]] = {
    "features": FeatureEmbedder,
    "evidence": EvidenceEmbedder,
    "treelstm": EvidenceEmbedder,  # Its TreeLSTM is part of the Reader.
}


def _dense_features(rows: np.ndarray) -> list[np.ndarray]:
    bits = rows[:, :_FEATURE_BYTES]
    counts = rows[:, _FEATURE_BYTES : -2 * SYMBOLS]
    return [np.unpackbits(bits, axis=1), _LOGARITHMS.take(counts)]


def _symbols(rows: np.ndarray) -> np.ndarray:
    symbols: np.ndarray = (rows[:, -2 * SYMBOLS :].view("<u2") + _SYMBOL_OFFSETS) % _SYMBOL_ROWS
    return symbols
