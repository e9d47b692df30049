"""A decoder that writes formulas token by token, under their grammar."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from th2vec.drafts import Draft, Grammar
from th2vec.formulas import Formulas
from th2vec.models.encoders import length_buckets, unbucket
from th2vec.ragged import Array, Ragged
from th2vec.settings import DecoderSettings
from th2vec.vocabulary import END, UNKNOWN, Vocabulary

LstmState = tuple[Tensor, Tensor]
Evidence = Callable[[Array, Tensor], Tensor]
"""Gives logits to add for the next token, from the formulas' indices and their tokens so far."""

_TOKENS_AT_ONCE = 1024
_SLOTS = 4  # Later arguments share the last one's embedding.
_KEY_SIZE = 32


class Likelihood(NamedTuple):
    """How well some logits predict each formula under teacher forcing."""

    nll: Tensor  # the negative log-likelihood
    mistakes: Tensor  # tokens that are not the argmax

    @classmethod
    def of(cls, logits: Tensor, rows: Ragged) -> "Likelihood":
        """`logits` has a row for each token of `rows`."""
        targets = torch.as_tensor(rows.values, dtype=torch.long, device=logits.device)
        owners = torch.as_tensor(rows.owners, device=logits.device)
        losses = functional.cross_entropy(logits, targets, reduction="none")
        chosen = logits.detach().gather(1, targets[:, None])[:, 0]
        is_wrong = (chosen < logits.detach().amax(dim=1)) | (targets == UNKNOWN)
        zeros = losses.new_zeros(len(rows))
        return cls(zeros.index_add(0, owners, losses), zeros.index_add(0, owners, is_wrong.float()))


class TreeReader(nn.Module):
    """What the design `tree` adds to the LSTM: each token's place, and a bonus for copying.

    The place tells which type is wanted. The bonus is attention to the earlier tokens: it compares
    their states with the present one, so a variable recurs where its type fits.
    """

    def __init__(self, tokens: int, width: int, size: int) -> None:
        super().__init__()
        self.parents = nn.Embedding(tokens, width)
        self.slots = nn.Embedding(_SLOTS, width)
        self.elders = nn.Embedding(tokens, width)
        self.query = nn.Linear(size, _KEY_SIZE)
        self.key = nn.Linear(size + width, _KEY_SIZE)

    def embed(self, parents: Tensor, slots: Tensor, elders: Tensor) -> Tensor:
        bound = self.parents(parents) * self.slots(slots.clamp(max=_SLOTS - 1))
        places: Tensor = bound + self.elders(elders)
        return places

    def keys(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        """Returns each token's key, from the state that chose it and from its embedding."""
        keys: Tensor = self.key(torch.cat([outputs, embedded], dim=1))
        return keys

    def bonuses(self, outputs: Tensor, keys: Tensor) -> Tensor:
        """Returns [count, earlier] for the keys of earlier tokens, [count, earlier, key size]."""
        return functional.elu((keys * self.query(outputs)[:, None]).sum(dim=2)).float()


class Decoder(nn.Module):
    """An LSTM language model. A latent code, if any, sets its first state and joins its inputs."""

    def __init__(self, vocabulary: Vocabulary, shape: DecoderSettings, code_size: int = 0) -> None:
        super().__init__()
        self._vocabulary = vocabulary
        self._grammar = Grammar(vocabulary)
        tokens = len(vocabulary.tokens)
        size = shape.decoder_size
        width = max(1, size // 3)  # Narrow, since scoring every token is much of the cost.
        self.tokens = nn.Embedding(tokens, width)
        self.lstm = nn.LSTM(width, size, batch_first=True)
        self.choice = nn.Sequential(nn.Linear(size, width), nn.Linear(width, tokens))
        self.start = nn.Linear(code_size, 2 * size + width) if code_size else None
        self.tree = TreeReader(tokens, width, size) if shape.decoder_design == "tree" else None
        self.dropout = nn.Dropout(shape.decoder_dropout)

    def forward(self, formulas: Formulas, codes: Tensor | None = None) -> Tensor:
        """Returns the logits for every token of the formulas, given the tokens before it."""
        rows = self._vocabulary.numbered(formulas)
        forest = formulas.forest
        positions = rows.positions
        inputs = self._inputs(
            previous=np.where(positions > 0, np.roll(rows.values, 1), END),
            parents=np.where(forest.slots > 0, rows.values[forest.parents], END),
            slots=forest.slots,
            elders=np.where(forest.slots > 1, rows.values[forest.elders], END),
        )
        outputs = self.dropout(self._read(rows, self.dropout(inputs), codes))
        logits: Tensor = self.choice(outputs).float()
        if self.tree:
            tokens = self._tensor(rows.values)
            distances = np.arange(1, 1 + positions.max())
            earlier = self._tensor((forest.nodes[:, None] - distances).clip(0))
            keys = functional.embedding(earlier, self.tree.keys(outputs, self.tokens(tokens)))
            is_own = self._tensor(distances <= positions[:, None])
            logits.scatter_add_(1, tokens[earlier], self.tree.bonuses(outputs, keys) * is_own)
        return logits

    @torch.no_grad()
    def write(
        self,
        count: int,
        limit: int,
        temperature: float,
        codes: Tensor | None = None,
        evidence: Evidence | None = None,
    ) -> Formulas:
        """Writes well-formed formulas of up to `limit` tokens. A temperature of 0 is greedy."""
        condition, (hidden, cell) = self._start(count, codes)
        keys = condition.new_zeros(count, limit, _KEY_SIZE)

        def choose(active: Array, drafts: list[Draft], allowed: Array) -> Array:
            written = self._tensor(np.array([draft.tokens for draft in drafts]))
            parents, slots, elders, _ = np.array([draft.places[-1] for draft in drafts]).T
            previous = np.array([draft.tokens[-1] if draft.tokens else END for draft in drafts])
            inputs = self._inputs(previous, parents, slots, elders)[:, None] + condition[active]
            outputs, state = self._lstm(inputs, (hidden[:, active], cell[:, active]))
            hidden[:, active], cell[:, active] = state
            outputs = outputs[:, 0]
            logits = self.choice(outputs).float()
            position = written.shape[1]
            if self.tree:
                logits.scatter_add_(1, written, self.tree.bonuses(outputs, keys[active, :position]))
            if evidence:
                logits += evidence(active, written)
            tokens = _drawn(logits, torch.from_numpy(allowed).to(logits.device), temperature)
            if self.tree:
                keys[active, position] = self.tree.keys(outputs, self.tokens(tokens)).float()
            return tokens.cpu().numpy()

        return self._grammar.write(count, limit, choose)

    def nll_of_samples(self, samples: Formulas, limit: int) -> Tensor:
        """Returns each sample's negative log-likelihood under `write`, with the grammar's mask."""
        rows = samples.rows
        logits = self(samples)
        is_allowed = np.zeros(logits.shape, bool)

        def replay(active: Array, drafts: list[Draft], allowed: Array) -> Array:
            positions = rows.offsets[active] + len(drafts[0].tokens)
            is_allowed[positions] = allowed
            tokens: Array = rows.values[positions]
            return tokens

        self._grammar.write(len(rows), limit, replay)
        masked = logits.masked_fill(~torch.from_numpy(is_allowed).to(logits.device), -torch.inf)
        return Likelihood.of(masked, rows).nll

    def _inputs(self, previous: Array, parents: Array, slots: Array, elders: Array) -> Tensor:
        inputs: Tensor = self.tokens(self._tensor(previous))
        if self.tree:
            inputs = inputs + self.tree.embed(*map(self._tensor, (parents, slots, elders)))
        return inputs

    def _read(self, rows: Ragged, inputs: Tensor, codes: Tensor | None) -> Tensor:
        """Runs the LSTM over formulas of like lengths, and returns its output for each token."""
        nodes = Ragged(np.arange(len(rows.values)), rows.offsets)
        outputs = []
        order = []
        for group in length_buckets(rows, _TOKENS_AT_ONCE):
            grid = nodes.take(group).padded(-1)
            condition, state = self._start(len(group), None if codes is None else codes[group])
            padded = functional.embedding(self._tensor(grid.clip(0)), inputs) + condition
            outputs.append(self._lstm(padded, state)[0][torch.from_numpy(grid >= 0)])
            order.append(grid[grid >= 0])
        return unbucket(outputs, order)

    def _lstm(self, inputs: Tensor, state: LstmState) -> tuple[Tensor, LstmState]:
        # Most CPUs have no LSTM in 16 bits.
        with torch.autocast(inputs.device.type, enabled=False):
            outputs, state = self.lstm(inputs, state)
        return outputs, state

    def _start(self, count: int, codes: Tensor | None) -> tuple[Tensor, LstmState]:
        """Returns the vector that is added to every input, and the LSTM's first state."""
        sizes = [self.lstm.input_size, self.lstm.hidden_size, self.lstm.hidden_size]
        parts = self.start(codes) if self.start else self.tokens.weight.new_zeros(count, sum(sizes))
        condition, hidden, cell = parts.float().split(sizes, dim=1)
        return condition[:, None], (hidden.tanh()[None], cell[None].contiguous())

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.tokens.weight.device)


def _drawn(logits: Tensor, allowed: Tensor, temperature: float) -> Tensor:
    """Draws one of the allowed tokens for each row."""
    logits = logits.nan_to_num().masked_fill(~allowed, -torch.inf)
    if not temperature:
        return logits.argmax(dim=1)
    weights = ((logits - logits.amax(dim=1, keepdim=True)) / temperature).exp()
    cumulative = weights.cumsum(dim=1)
    # A draw is above 0, so the first token that reaches it has some weight.
    draws = (1 - torch.rand(len(logits), 1, device=logits.device)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, draws)[:, 0]
