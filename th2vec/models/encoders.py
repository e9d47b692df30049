"""The encoders from formulas to vectors: a bag of tree features, a CNN and a transformer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from th2vec.features import Bags
from th2vec.formulas import Formulas
from th2vec.ragged import Array, Ragged
from th2vec.settings import HEADS, EncoderSettings
from th2vec.trees import ZONES
from th2vec.vocabulary import END, UNKNOWN, Vocabulary
from utils.nn.layers import perceptron
from utils.nn.sparse import SparseMatrix

_KERNEL_SIZE = 5


class Encoder(nn.Module, ABC):
    """The base of the encoders. `table` is the embedding table, with a row for each of `keys`."""

    def __init__(self, keys: list[str], width: int, init_std: float, dropout: float) -> None:
        super().__init__()
        self.keys = keys
        self.dropout = dropout
        self.table = nn.Parameter(torch.randn(len(keys), width) * init_std)

    @abstractmethod
    def inputs(self, formulas: Formulas) -> Bags | Ragged:
        """Returns the input of `forward`. It depends on no weights, so it can be cached."""

    def encode(self, formulas: Formulas) -> torch.Tensor:
        vectors: torch.Tensor = self(self.inputs(formulas))
        return vectors


def make_encoder(shape: EncoderSettings, vocabulary: Vocabulary, zoned: bool = True) -> Encoder:
    if shape.encoder == "tree":
        return TreeEncoder(shape, vocabulary, zoned)
    return {"cnn": CnnEncoder, "transformer": TransformerEncoder}[shape.encoder](shape, vocabulary)


class TreeEncoder(Encoder):
    """Sums an embedding for each tree feature. With `zoned`, each zone has a slice of the width."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary, zoned: bool) -> None:
        size = shape.hidden_size
        zones = ZONES if zoned else 1
        keys = list(map(str, vocabulary.features))
        super().__init__(keys, width=size // zones, init_std=0.05, dropout=shape.dropout)
        self._known = np.array(vocabulary.features, np.uint32)
        self._zoned = zoned
        self.sizes = nn.Linear(2 * zones, size)
        for weight in self.sizes.parameters():
            nn.init.zeros_(weight)
        self.blocks = nn.ModuleList(perceptron(size, 2 * size, size) for _ in range(shape.layers))

    def inputs(self, formulas: Formulas) -> Bags:
        return Bags.of(formulas, self._known, self._zoned)

    def forward(self, bags: Bags) -> torch.Tensor:
        matrix = bags.matrix
        if self.training and self.dropout:
            matrix = matrix / np.float32(1 - self.dropout)
            matrix.data *= (torch.rand(matrix.nnz) >= self.dropout).numpy()
            matrix.eliminate_zeros()
        sizes = self.sizes(torch.from_numpy(bags.sizes).to(self.table.device))
        sums = SparseMatrix(matrix, self.table.device) @ self.table
        vectors: torch.Tensor = sums.view(sizes.shape) + sizes
        for block in self.blocks:
            vectors = vectors + block(vectors)
        return vectors


class SequenceEncoder(Encoder):
    """The base of the encoders that read the tokens in order, and max-pool over them."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary.tokens, shape.hidden_size, init_std=1.0, dropout=shape.dropout)
        self._vocabulary = vocabulary
        self.norm = nn.LayerNorm(shape.hidden_size)

    def inputs(self, formulas: Formulas) -> Ragged:
        return self._vocabulary.numbered(formulas)

    def forward(self, rows: Ragged) -> torch.Tensor:
        groups = list(length_buckets(rows))
        vectors = []
        for group in groups:
            tokens = torch.from_numpy(rows.take(group).padded(-1)).to(self.table.device)
            is_padding = tokens < 0
            if self.training:
                tokens[torch.rand(tokens.shape, device=tokens.device) < self.dropout] = UNKNOWN
            embedded = functional.embedding(tokens.clamp(min=END), self.table)
            states = self.contextualize(embedded, is_padding)  # [formulas, tokens, size]
            vectors.append(states.masked_fill(is_padding[..., None], -torch.inf).max(dim=1).values)
        pooled: torch.Tensor = self.norm(unbucket(vectors, groups))
        return pooled

    @abstractmethod
    def contextualize(self, states: torch.Tensor, is_padding: torch.Tensor) -> torch.Tensor:
        """Maps embeddings of shape [formulas, tokens, size] to states of the same shape."""


class CnnEncoder(SequenceEncoder):
    """A stack of 1-D convolutions over the tokens, residual after the first."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary) -> None:
        super().__init__(shape, vocabulary)
        size = shape.hidden_size
        self.blocks = nn.ModuleList(
            nn.Conv1d(size, size, _KERNEL_SIZE, padding=_KERNEL_SIZE // 2)
            for _ in range(1 + shape.layers)
        )

    def contextualize(self, states: torch.Tensor, is_padding: torch.Tensor) -> torch.Tensor:
        states = states.mT
        is_token = ~is_padding[:, None]
        for number, block in enumerate(self.blocks):
            change = block(states * is_token).relu()
            states = states + change if number else change
        return states.mT


class TransformerEncoder(SequenceEncoder):
    """A transformer over the tokens. A first convolution stands in for positional embeddings."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary) -> None:
        super().__init__(shape, vocabulary)
        size = shape.hidden_size
        self.neighbours = nn.Conv1d(size, size, kernel_size=3, padding=1)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size, HEADS, 2 * size, dropout=0, batch_first=True, norm_first=True
            )
            for _ in range(1 + shape.layers)
        )

    def contextualize(self, states: torch.Tensor, is_padding: torch.Tensor) -> torch.Tensor:
        mixed: torch.Tensor = self.neighbours(states.mT * ~is_padding[:, None]).mT.relu()
        for block in self.blocks:
            mixed = block(mixed, src_key_padding_mask=is_padding)
        return mixed


def length_buckets(rows: Ragged, tokens_at_once: int = 4096) -> Iterator[Array]:
    """Yields the indices of groups of rows of similar length, which need little padding."""
    order: Array = np.argsort(-rows.lengths, kind="stable")
    while len(order):
        group, order = np.split(order, [max(1, tokens_at_once // len(rows[order[0]]))])
        yield group


def unbucket(parts: list[torch.Tensor], groups: list[Array]) -> torch.Tensor:
    """Joins the outputs for the groups of `length_buckets`, in the rows' original order."""
    return torch.cat(parts)[torch.from_numpy(np.argsort(np.concatenate(groups)))]
