"""The retriever's networks. `th2vec.retrieval.shipped` computes the same without torch."""

import torch
from torch import nn
from torch.nn import functional

from th2vec.models.encoders import Encoder
from th2vec.retrieval.index import LOGIT_UNIT, Signals
from utils.nn.layers import perceptron

_INITIAL_LOG_SCALE = 2.5  # the log of the inverse temperature
_BLEND_WIDTH = 32


class Towers(nn.Module):
    """A goal tower and a lemma tower on one encoder. Often used lemmas also have an embedding."""

    def __init__(self, encoder: Encoder, size: int, known_lemmas: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.goal = nn.Linear(size, size)
        self.lemma = nn.Linear(size, 1 + size)  # a bias, and then the vector
        self.identities = nn.Parameter(torch.zeros(known_lemmas, 1 + size))
        self.log_scale = nn.Parameter(torch.tensor(_INITIAL_LOG_SCALE))
        with torch.no_grad():  # So a goal starts near the lemmas that look like it.
            for weight in self.goal.weight, self.lemma.weight[1:]:
                nn.init.eye_(weight)
            for weight in self.goal.bias, self.lemma.bias, self.lemma.weight[0]:
                weight.zero_()

    def goals(self, encoded: torch.Tensor) -> torch.Tensor:
        return functional.normalize(self.goal(encoded))

    def lemmas(
        self, encoded: torch.Tensor, is_known: torch.Tensor, rows: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns vectors and biases. `rows` are the known lemmas' indices into `identities`."""
        outputs = self.lemma(encoded).float()
        own = self.identities.index_select(0, rows)
        outputs = outputs.index_add(0, is_known.nonzero()[:, 0], own)
        vectors = self.log_scale.exp() * functional.normalize(outputs[:, 1:])
        return vectors, LOGIT_UNIT * outputs[:, 0]


class Blend(nn.Module):
    """Corrects the towers' logits by the other signals. Untrained, it changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.change = perceptron(len(Signals._fields), _BLEND_WIDTH, 1)
        self.shortcut = nn.Linear(len(Signals._fields), 1)
        for weight in *self.change[-1].parameters(), *self.shortcut.parameters():
            nn.init.zeros_(weight)

    def forward(self, signals: torch.Tensor) -> torch.Tensor:
        change = self.change(signals) + self.shortcut(signals)
        scores: torch.Tensor = LOGIT_UNIT * (signals[..., 0] + change[..., 0])
        return scores
