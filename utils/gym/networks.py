"""The default network: an MLP, after a small CNN for each image."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn

Shape = tuple[int, ...]

_IMAGE_FEATURES = 128
_LARGE_SIDE = 36
_GAIN = 2**0.5
_MINUS_ONE = torch.tensor(-1.0)


def default_network(
    shapes: Sequence[Shape], hidden_sizes: Sequence[int], outputs: int
) -> nn.Module:
    """Make a network that takes a batch of each of these shapes."""
    features = sum(shape[0] if len(shape) == 1 else _IMAGE_FEATURES for shape in shapes)
    sizes = [features, *hidden_sizes]
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise(sizes):
        layers += [_initialized(nn.Linear(before, after), _GAIN), _Tanh()]
    mlp = nn.Sequential(*layers, _initialized(nn.Linear(sizes[-1], outputs), 1))
    if all(len(shape) == 1 for shape in shapes):
        return mlp
    return _Joined([nn.Identity() if len(shape) == 1 else _cnn(shape) for shape in shapes], mlp)


class _Tanh(nn.Module):
    """tanh by way of the sigmoid, whose kernel is nine times as quick on an AMD processor."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.dtype != torch.float32:  # Too few digits would be left near 0.
            return inputs.tanh()
        return torch.add(_MINUS_ONE, (inputs + inputs).sigmoid_(), alpha=2)


class _Joined(nn.Module):
    """Encodes each input, and gives them to an MLP side by side."""

    def __init__(self, encoders: Sequence[nn.Module], mlp: nn.Module) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders)
        self.mlp = mlp

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        features = [encoder(each) for encoder, each in zip(self.encoders, inputs, strict=True)]
        outputs: torch.Tensor = self.mlp(torch.cat(features, dim=1))
        return outputs


def _cnn(shape: Shape) -> nn.Module:
    """Two convolutions: those of DQN's first paper for a large image, and finer for a small one."""
    channels, height, width = shape
    if min(height, width) >= _LARGE_SIDE:
        first = nn.Conv2d(channels, 16, kernel_size=8, stride=4)
        second = nn.Conv2d(16, 32, kernel_size=4, stride=2)
    else:
        first = nn.Conv2d(channels, 16, kernel_size=3, padding=1)
        second = nn.Conv2d(16, 32, kernel_size=3, stride=2, padding=1)
    cnn = nn.Sequential(
        _initialized(first, _GAIN), nn.ReLU(), _initialized(second, _GAIN), nn.ReLU(), nn.Flatten()
    )
    features = cnn(torch.zeros(1, *shape)).shape[1]
    return cnn.extend([_initialized(nn.Linear(features, _IMAGE_FEATURES), _GAIN), nn.ReLU()])


def _initialized(layer: nn.Linear | nn.Conv2d, gain: float) -> nn.Module:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer
