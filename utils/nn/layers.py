"""Small layers that are built from torch's own."""

import itertools

from torch import nn


def perceptron(*sizes: int) -> nn.Sequential:
    """Linear layers from each size to the next, with a ReLU between them."""
    layers = nn.Sequential(nn.Linear(sizes[0], sizes[1]))
    for inputs, outputs in itertools.pairwise(sizes[1:]):
        layers.extend([nn.ReLU(), nn.Linear(inputs, outputs)])
    return layers
