"""The torsos: sequence networks that read the tokens of the proof so far."""

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

from prooftrace.models.settings import ModelSettings

Memory = tuple[torch.Tensor, ...]
"""What a torso keeps of earlier tokens. It is empty before the first."""


class Torso(nn.Module):
    """The base of every torso. It is made from the settings and `prooftrace_torso_args`.

    A torso is causal, so padding at the end changes nothing before it. It never changes a memory,
    so the forks of a search can share one.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.size = settings.torso_size

    def forward(self, tokens: torch.Tensor, memory: Memory, /) -> tuple[torch.Tensor, Memory]:
        """Maps tokens [proofs, length, size] to as many hidden vectors, and a memory of them all.

        Training gives whole proofs and no memory. A search gives each token once, with the memory
        of those before it.
        """
        raise NotImplementedError


def _feed_forward(size: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(size), nn.Linear(size, 4 * size), nn.GELU(), nn.Linear(4 * size, size)
    )


class _Mlp(Torso):
    """Transforms each token by itself, and keeps no memory."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        size = self.size
        self.layers = nn.ModuleList(_feed_forward(size) for _ in range(settings.torso_layers))

    def forward(self, hidden: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, Memory]:
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return hidden, memory


class _Lstm(Torso):
    """An LSTM with a residual connection, so that a pointer can still identify the token itself."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        size = self.size
        self.lstm = nn.LSTM(size, size, settings.torso_layers, batch_first=True)

    def forward(self, tokens: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, Memory]:
        # In half precision many CPUs have no LSTM, and a long recurrence drifts.
        with torch.autocast(tokens.device.type, enabled=False):
            outputs, memory = self.lstm(tokens.float(), memory or None)
        return tokens + outputs, memory


class _Block(nn.Module):
    """A pre-norm transformer block with a key-value cache."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.into_heads = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.from_heads = nn.Linear(size, size)
        self.feed_forward = _feed_forward(size)

    def forward(
        self, hidden: torch.Tensor, bias: torch.Tensor, past: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`past` and the second result are keys and values: [2, proofs, heads, length, width]"""
        parts = self.into_heads(hidden).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        keys_values = parts[1:] if past is None else torch.cat([past, parts[1:]], dim=3)
        attended = scaled_dot_product_attention(parts[0], keys_values[0], keys_values[1], bias)
        hidden = hidden + self.from_heads(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed_forward(hidden), keys_values


class _Transformer(Torso):
    """A transformer whose attention fades with distance (ALiBi), so it takes any length."""

    def __init__(self, settings: ModelSettings, distinct_blocks: int | None = None) -> None:
        super().__init__(settings)
        self.depth = settings.torso_layers
        self.heads = settings.torso_heads
        self.blocks = nn.ModuleList(
            _Block(settings.torso_size, self.heads) for _ in range(distinct_blocks or self.depth)
        )

    def forward(self, hidden: torch.Tensor, memory: Memory) -> tuple[torch.Tensor, Memory]:
        start = memory[0].shape[3] if memory else 0
        positions = torch.arange(start + hidden.shape[1], device=hidden.device)
        distances = positions[start:, None] - positions
        slopes = torch.logspace(-1, -8, self.heads, base=2, device=hidden.device)
        bias = (-slopes[None, :, None, None] * distances).masked_fill(distances < 0, -torch.inf)
        new_memory = []
        for layer in range(self.depth):
            hidden, keys_values = self._layer(
                layer, hidden, bias, memory[layer] if memory else None
            )
            new_memory.append(keys_values)
        return hidden, tuple(new_memory)

    def _layer(
        self, layer: int, hidden: torch.Tensor, bias: torch.Tensor, past: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        result: tuple[torch.Tensor, torch.Tensor] = self.blocks[layer](hidden, bias, past)
        return result


class _Universal(_Transformer):
    """A universal transformer: one block applied repeatedly, with an embedding for each pass."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, distinct_blocks=1)
        self.passes = nn.Parameter(0.1 * torch.randn(self.depth, settings.torso_size))

    def _layer(
        self, layer: int, hidden: torch.Tensor, bias: torch.Tensor, past: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        return super()._layer(0, hidden + self.passes[layer], bias, past)


TORSOS: dict[str, type[Torso]] = {
    "mlp": _Mlp,
    "lstm": _Lstm,
    "transformer": _Transformer,
    "universal": _Universal,
}
