"""The prover's network, which scores a state's legal candidates and gives the state a value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from prooftrace.models.heads import PointerHeads, PointerLogits, PolicyHead, ValueHead
from prooftrace.models.incremental import IncrementalScorer, SearchContext
from prooftrace.models.parts import make_embedder
from prooftrace.models.reader import Reader
from prooftrace.models.settings import ModelSettings
from prooftrace.models.transcript import Transcript
from prooftrace.problems.state import ProofState

ABSENT = -1e4
"""The score of padding. It is finite, so that an empty set gives no NaN."""


class ProofContext(NamedTuple):
    """Says where a batch's states lie in their attempts, for a model that reads the proof."""

    transcripts: Sequence[Transcript]
    owners: np.ndarray  # [states]: which transcript
    lengths: np.ndarray  # [states]: how many of its tokens there were
    pointers: np.ndarray  # [states, candidates, 3]


class Prover(nn.Module):
    """The policy and the value, in one network.

    Every model scores each candidate from its own features: embedder, candidate MLP, policy head.
    One that also reads the proof so far adds its pointer heads' logits to those scores: reader
    (which ends in the torso), pointer heads.
    """

    def __init__(self, settings: ModelSettings, vocabulary: Sequence[str] = ()) -> None:
        super().__init__()
        self.embedder = make_embedder(settings)
        # The candidate MLP, under the name that checkpoints store. The torso that the config
        # chooses is `reader.torso`.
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
        context: ProofContext | SearchContext | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns scores [states, candidates], ABSENT if not `present`, and value logits [states].

        Training and search both call this, each with its own kind of context.
        """
        hidden = self.torso(self.embedder(described))
        scores = self.policy(hidden)
        pointer_logits = None
        if isinstance(context, SearchContext):
            pointer_logits = context.pointer_logits
        elif self.pointers is not None:
            assert context is not None
            pointer_logits = self._pointer_logits(context, hidden.device)
        if pointer_logits is not None:
            scores = scores + pointer_logits.scores
        if isinstance(context, SearchContext) and context.scores_only:
            return scores, scores.new_zeros(1)
        scores = scores.masked_fill(~present, ABSENT)
        values = self.value(hidden, scores)
        return scores, values if pointer_logits is None else values + pointer_logits.values

    def follow(self, state: ProofState) -> IncrementalScorer:
        """Returns a scorer for `state`. This method is the model as a search's Policy."""
        return IncrementalScorer(self, state)

    def _pointer_logits(self, context: ProofContext, device: torch.device) -> PointerLogits:
        assert self.reader is not None
        assert self.pointers is not None
        owners, lengths, pointers = (
            torch.from_numpy(array).to(device, torch.long) for array in context[1:]
        )
        tokens = self.reader(context.transcripts)
        last = tokens[owners, lengths - 1]
        logits: PointerLogits = self.pointers(last, tokens.index_select(0, owners), pointers)
        return logits
