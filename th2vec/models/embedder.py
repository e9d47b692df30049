"""The encoding half of the variational autoencoder, which the premiser reuses.

A code has two parts. The content is an encoder's vector, which says what occurs in the formula.
The order says which token stands where.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from th2vec.features import Bags
from th2vec.formulas import Formulas
from th2vec.models.encoders import make_encoder
from th2vec.ragged import Ragged
from th2vec.settings import EncoderSettings
from th2vec.vocabulary import Vocabulary

_INITIAL_LOG_VARIANCE = -4.0  # Under more noise the decoder learns to do without the code.
_TOKEN_SIZE = 32
_TYPICAL_LENGTH = 32  # A formula of this length starts with an order of unit variance.
_GAIN = 16.0


class OrderShape(NamedTuple):
    """The size of a code's order part, which is 0 for none, and how many tokens it holds."""

    size: int = 0
    tokens: int = 0


class OrderCode(nn.Module):
    """A superposition code: the sum of each token's embedding times a matrix for its position.

    It is read by successive cancellation. What has been written so far is subtracted, and the rest
    is correlated with each token at the next position.
    """

    def __init__(self, vocabulary_size: int, shape: OrderShape) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(vocabulary_size, _TOKEN_SIZE) / _TOKEN_SIZE**0.5)
        self.writers = nn.Parameter(
            torch.randn(shape.tokens, _TOKEN_SIZE, shape.size) / _TYPICAL_LENGTH**0.5
        )
        self.readers = nn.Parameter(self.writers.detach().mT.contiguous())
        self.log_variances = nn.Parameter(torch.zeros(shape.size))

    def forward(self, rows: Ragged) -> Tensor:
        return self._sum(self._padded(rows))

    def evidence(self, codes: Tensor, rows: Ragged) -> Tensor:
        """Returns logits for every token of the formulas, given the tokens before it."""
        grid = self._padded(rows)
        # What each token adds to the code: [positions, formulas, size].
        terms = (self._embedded(grid).transpose(0, 1) @ self.writers[: grid.shape[1]]).float()
        read = self._read(codes - (terms.cumsum(dim=0) - terms), self.readers[: len(terms)])
        return (read.transpose(0, 1)[grid >= 0] @ functional.normalize(self.tokens).T).float()

    def next_evidence(self, codes: Tensor, written: Tensor) -> Tensor:
        """Returns logits for the token that follows `written`, [formulas, tokens so far]."""
        read = self._read(codes - self._sum(written), self.readers[written.shape[1]])
        return (read @ functional.normalize(self.tokens).T).float()

    def _read(self, rest: Tensor, readers: Tensor) -> Tensor:
        # The less that is left, the less it interferes, and the surer the reading.
        return functional.normalize(rest, dim=-1) @ readers * _GAIN

    def _sum(self, grid: Tensor) -> Tensor:
        writers = self.writers[: grid.shape[1]].flatten(0, 1)
        return (self._embedded(grid).flatten(1) @ writers).float()

    def _embedded(self, grid: Tensor) -> Tensor:
        """Returns a unit vector for each token, and zeros for the padding, which is -1."""
        units = functional.embedding(grid.clamp(min=0), functional.normalize(self.tokens))
        return units * (grid >= 0)[..., None]

    def _padded(self, rows: Ragged) -> Tensor:
        return torch.from_numpy(rows.padded(-1)).to(self.tokens.device)


class EmbedderInputs(NamedTuple):
    """What an Embedder reads of some formulas. It depends on no weights."""

    content: Bags | Ragged
    first_tokens: Ragged


class Embedder(nn.Module):
    """Maps each formula to a normal distribution of codes: its means and log variances."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary, order: OrderShape) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        self._order_tokens = order.tokens
        self.sizes = [shape.hidden_size, order.size]
        size = shape.hidden_size
        self.encoder = make_encoder(shape, vocabulary)
        self.code = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * size))
        self.order = OrderCode(len(vocabulary.tokens), order) if order.size else None

    def inputs(self, formulas: Formulas) -> EmbedderInputs:
        first = formulas.take(np.arange(len(formulas)), self._order_tokens)
        return EmbedderInputs(self.encoder.inputs(formulas), self._vocabulary.numbered(first))

    def forward(self, inputs: EmbedderInputs) -> tuple[Tensor, Tensor]:
        means, log_variances = self.code(self.encoder(inputs.content)).float().chunk(2, dim=1)
        if self.order:
            means = torch.cat([means, self.order(inputs.first_tokens)], dim=1)
            own = self.order.log_variances.expand(len(means), -1)
            log_variances = torch.cat([log_variances, own], dim=1)
        return means, log_variances + _INITIAL_LOG_VARIANCE

    def means(self, formulas: Formulas) -> Tensor:
        return self.forward(self.inputs(formulas))[0]

    def contents(self, formulas: Formulas) -> Tensor:
        return self.means(formulas)[:, : self.sizes[0]]
