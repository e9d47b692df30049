"""A transformer over clauses. They have no positions: shared literals bias the attention."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sat.formula import Formula
from sat.settings import HEADS

_MAX_WIDTH = 15  # Wider clauses share one embedding.
_TYPICAL_LOG_SHARED = 3  # centres the log count of the literals that a clause shares
_INITIAL_BIASES = [0.0, 4.0], [4.0, 0.0], [-2.0, 4.0], [0.0, 0.0]
"""What each head adds to attention for a literal that agrees, and for one that clashes."""


class ClauseTransformer(nn.Module):
    """Classifies formulas as satisfiable or not, with one token for each clause."""

    def __init__(self, size: int, layers: int) -> None:
        super().__init__()
        self.widths = nn.Embedding(_MAX_WIDTH + 1, size)
        self.company = nn.Linear(2, size)
        self.biases = nn.Parameter(torch.tensor(_INITIAL_BIASES).repeat(layers, 1, 1))
        # With ReLU or GELU, torch's fast path for inference would take the biases for a mask.
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                size,
                HEADS,
                2 * size,
                dropout=0,
                activation=nn.SiLU(),
                batch_first=True,
                norm_first=True,
            )
            for _ in range(layers)
        )
        self.verdict = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 1))

    def forward(self, formulas: Sequence[Formula]) -> Tensor:
        """Returns the logit that each formula is satisfiable."""
        shared, padding = (part.to(self.biases.device) for part in _relations(formulas))
        widths = shared[:, 0].diagonal(dim1=1, dim2=2)
        tokens = self.widths(widths.long().clamp(max=_MAX_WIDTH))
        widths.zero_()  # Or a clause would attend to little but itself.
        agreeing, clashing = shared.sum(dim=3).unbind(dim=1)
        both = 1 + agreeing + clashing
        balance = (agreeing - clashing) / both.sqrt()
        tokens = tokens + self.company(
            torch.stack([balance, both.log() - _TYPICAL_LOG_SHARED], dim=2)
        )
        for block, weights in zip(self.blocks, self.biases, strict=True):
            bias = torch.einsum("hr,brij->bhij", weights, shared) + padding[:, None, None]
            tokens = block(tokens, bias.flatten(0, 1))
        logits: Tensor = self.verdict((padding.softmax(dim=1)[..., None] * tokens).sum(dim=1))
        return logits[:, 0].float()


def _relations(formulas: Sequence[Formula]) -> tuple[Tensor, Tensor]:
    """Counts the literals in which two clauses agree, and clash: [formulas, 2, tokens, tokens].

    It also returns an additive mask, [formulas, tokens], that keeps attention off the padding. A
    formula with no clause has one blank token.
    """
    length = max(1, *(len(formula.widths) for formula in formulas))
    shared = torch.zeros(len(formulas), 2, length, length)
    padding = torch.zeros(len(formulas), length)
    for number, formula in enumerate(formulas):
        rows = formula.owners()
        shape = length, 2 * formula.variables + 1
        has, has_negated = (
            sparse.csr_array((np.ones(len(rows), bool), (rows, formula.variables + signed)), shape)
            for signed in (formula.literals, -formula.literals)
        )
        for relation, other in enumerate((has, has_negated)):
            shared[number, relation] = torch.from_numpy((has.astype(int) @ other.T).toarray())
        padding[number, max(1, len(formula.widths)) :] = -torch.inf
    return shared, padding
