"""A binary TreeLSTM (Tai, Socher and Manning, 2015) over a TermGraph's nodes."""

import numpy as np
import torch
from torch import nn

from prooftrace.models.term_graph import FIRST_NAME, UNKNOWN

_NAME_DROPOUT = 0.05
"""In training this share of names is UNKNOWN, so that the model can take a user's own constants."""


class TreeLstm(nn.Module):
    """Embeds each node of a TermGraph from its label and its two children."""

    def __init__(self, label_count: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.labels = nn.Embedding(label_count, 5 * size)
        self.from_children = nn.Linear(2 * size, 5 * size, bias=False)

    def forward(self, nodes: np.ndarray, states: torch.Tensor, start: int) -> None:
        """Fills in `states[start:]`, output and cell, for `nodes`: one pass for each depth.

        nodes: [count, 3]    states: [at least start + count, 2, size], zero for node 0
        """
        depths = [0] * len(nodes)
        for index, (first, second) in enumerate((nodes[:, 1:] - start).tolist()):
            depths[index] = 1 + max(
                depths[first] if first >= 0 else 0, depths[second] if second >= 0 else 0
            )
        order = np.argsort(depths, kind="stable")
        counts = np.bincount(depths)[1:].tolist()
        numbers = torch.from_numpy(order + start).to(states.device)
        labels, children = torch.from_numpy(nodes[order]).to(states.device).split([1, 2], dim=1)
        if self.training:
            hidden = torch.rand(labels.shape, device=labels.device) < _NAME_DROPOUT
            labels = labels.masked_fill(hidden & (labels >= FIRST_NAME), UNKNOWN)
        own = self.labels(labels.squeeze(1))
        levels = zip(numbers.split(counts), own.split(counts), children.split(counts), strict=True)
        for level, embedded, below in levels:
            states.index_copy_(0, level, self._cell(embedded, states[below]))

    def _cell(self, own: torch.Tensor, children: torch.Tensor) -> torch.Tensor:
        """[nodes, 5 * size], [nodes, 2 children, 2, size] -> [nodes, 2, size]"""
        outputs, cells = children.unbind(2)
        gates = (own + self.from_children(outputs.flatten(1))).unflatten(1, (5, -1))
        new, gates = gates.split([1, 4], dim=1)
        input_and_forget, output_gate = gates.sigmoid().split([3, 1], dim=1)
        cell = (input_and_forget * torch.cat([new.tanh(), cells], dim=1)).sum(dim=1, keepdim=True)
        return torch.cat([output_gate * cell.tanh(), cell], dim=1)
