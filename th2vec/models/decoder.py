"""A decoder that generates formulas token by token. Nothing forces them to be well formed."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from th2vec.models.encoders import length_buckets, unbucket
from th2vec.ragged import Ragged
from th2vec.vocabulary import END, UNKNOWN

LstmState = tuple[torch.Tensor, torch.Tensor]

_TOKENS_AT_ONCE = 1024


class Likelihood(NamedTuple):
    """How well the decoder predicts each formula under teacher forcing, END included."""

    nll: torch.Tensor  # the negative log-likelihood
    mistakes: torch.Tensor  # tokens that are not the argmax; with none, greedy decoding gives it


class Decoder(nn.Module):
    """An LSTM language model. A latent code, if any, sets its first state and joins its inputs."""

    def __init__(self, tokens: int, size: int, code_size: int = 0) -> None:
        super().__init__()
        width = max(1, size // 3)  # Narrow, since scoring every token is much of the cost.
        self.tokens = nn.Embedding(tokens, width)
        self.lstm = nn.LSTM(width, size, batch_first=True)
        self.choice = nn.Sequential(nn.Linear(size, width), nn.Linear(width, tokens))
        self.start = nn.Linear(code_size, 2 * size + width) if code_size else None

    def likelihood(self, rows: Ragged, codes: torch.Tensor | None = None) -> Likelihood:
        groups = list(length_buckets(rows, _TOKENS_AT_ONCE))
        device = self.tokens.weight.device
        nlls = []
        mistakes = []
        for group in groups:
            chunk = rows.take(group)
            padded = torch.from_numpy(chunk.padded(END)).to(device)
            inputs = functional.pad(padded, (1, 0), value=END)
            targets = functional.pad(padded, (0, 1), value=END)
            condition, state = self._start(len(group), None if codes is None else codes[group])
            logits = self.choice(self._step(inputs, condition, state)[0]).flatten(0, 1)
            is_token = torch.from_numpy(np.arange(targets.shape[1]) <= chunk.lengths[:, None])
            losses = functional.cross_entropy(logits, targets.flatten(), reduction="none")
            nlls.append((losses.view_as(targets) * is_token.to(device)).sum(dim=1))
            likeliest = logits.detach().float().cpu().numpy().argmax(axis=1)  # torch's is slower.
            wrong = torch.from_numpy(likeliest).to(device).view_as(targets) != targets
            mistakes.append(((wrong | (targets == UNKNOWN)) & is_token.to(device)).sum(dim=1))
        return Likelihood(unbucket(nlls, groups), unbucket(mistakes, groups))

    @torch.no_grad()
    def sample(self, count: int, limit: int, codes: torch.Tensor | None = None) -> Ragged:
        """Samples `count` formulas of up to `limit` tokens. An empty one becomes the token END."""
        condition, state = self._start(count, codes)
        tokens_so_far = torch.full((count, 1 + limit), END, device=condition.device)
        active = torch.arange(count, device=condition.device)
        for position in range(limit):
            outputs, state = self._step(tokens_so_far[active, position, None], condition, state)
            cumulative = self.choice(outputs[:, 0]).float().softmax(dim=1).cumsum(dim=1)
            draws = torch.rand(len(active), 1, device=condition.device) * cumulative[:, -1:]
            drawn = torch.searchsorted(cumulative, draws)[:, 0]
            tokens_so_far[active, position + 1] = drawn
            more = drawn != END
            if not more.any():
                break
            active = active[more]
            condition = condition[more]
            state = state[0][:, more], state[1][:, more]
        grid = tokens_so_far[:, 1:].cpu().numpy()
        lengths = (grid != END).sum(axis=1).clip(1)
        return Ragged.with_lengths(grid[np.arange(limit) < lengths[:, None]], lengths)

    def _step(
        self, tokens: torch.Tensor, condition: torch.Tensor, state: LstmState
    ) -> tuple[torch.Tensor, LstmState]:
        # Most CPUs have no LSTM in 16 bits.
        with torch.autocast(condition.device.type, enabled=False):
            outputs, state = self.lstm(self.tokens(tokens) + condition, state)
        return outputs, state

    def _start(self, count: int, codes: torch.Tensor | None) -> tuple[torch.Tensor, LstmState]:
        """Returns the vector that is added to every input, and the LSTM's first state."""
        sizes = [self.lstm.input_size, self.lstm.hidden_size, self.lstm.hidden_size]
        parts = self.start(codes) if self.start else self.tokens.weight.new_zeros(count, sum(sizes))
        condition, hidden, cell = parts.float().split(sizes, dim=1)
        return condition[:, None], (hidden.tanh()[None], cell[None].contiguous())
