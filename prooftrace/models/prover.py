"""The whole model. It only ever scores legal candidates.

Every model judges each candidate by its own description. One that also reads the proof so far adds
its pointer heads' logits to those scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from prooftrace.models.embedders import EvidenceEmbedder, FeatureEmbedder
from prooftrace.models.following import Following, SearchContext
from prooftrace.models.heads import PointerHeads, PointerLogits, PolicyHead, ValueHead
from prooftrace.models.reader import Reader
from prooftrace.models.settings import ModelSettings
from prooftrace.models.transcript import Transcript
from prooftrace.problems.state import ProofState

ABSENT = -1e4
"""The score of padding. It is finite, so that an empty set gives no NaN."""


class Context(NamedTuple):
    """Where some states are, in the attempts that they come from."""

    transcripts: Sequence[Transcript]
    owners: np.ndarray  # [states]: which transcript
    lengths: np.ndarray  # [states]: how many of its tokens there were
    pointers: np.ndarray  # [states, candidates, 3]


class Prover(nn.Module):
    def __init__(self, settings: ModelSettings, vocabulary: Sequence[str] = ()) -> None:
        super().__init__()
        embedder = FeatureEmbedder if settings.embedder == "features" else EvidenceEmbedder
        self.embedder = embedder(settings.embedding_size)
        self.torso = nn.Sequential(
            nn.Linear(settings.embedding_size, settings.hidden_size), nn.ReLU()
        )
        self.policy = PolicyHead(settings.hidden_size)
        self.value = ValueHead(settings.hidden_size)
        self.reader = Reader(settings, vocabulary) if settings.reads_proof else None
        self.pointers = PointerHeads(settings.torso_size) if settings.reads_proof else None

    def forward(
        self,
        described: np.ndarray,
        present: torch.Tensor,
        context: Context | SearchContext | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Scores [states, candidates], ABSENT where not `present`, and value logits [states].

        Training and search both call this, each with its own kind of context.
        """
        hidden = self.torso(self.embedder(described))
        scores, pointed = self.policy(hidden), None
        if isinstance(context, SearchContext):
            pointed = context.pointed
        elif self.pointers is not None:
            assert context is not None
            pointed = self._point(context, hidden.device)
        if pointed is not None:
            scores = scores + pointed.scores
        if isinstance(context, SearchContext) and context.scores_only:
            return scores, scores.new_zeros(1)
        scores = scores.masked_fill(~present, ABSENT)
        values = self.value(hidden, scores)
        return scores, values if pointed is None else values + pointed.values

    def follow(self, state: ProofState) -> Following:
        """The model as a search's Policy."""
        return Following(self, state)

    def _point(self, context: Context, device: torch.device) -> PointerLogits:
        assert self.reader is not None
        assert self.pointers is not None
        owners, lengths, pointers = (
            torch.from_numpy(array).to(device, torch.long) for array in context[1:]
        )
        tokens = self.reader(context.transcripts)
        now = tokens[owners, lengths - 1]
        logits: PointerLogits = self.pointers(now, tokens.index_select(0, owners), pointers)
        return logits
