"""A batch of formulas as one sparse graph, with an edge from each clause to its literals."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sat.formula import Array, Formula
from utils.nn.sparse import SparseMatrix


class FormulaGraph:
    """The bipartite graph of a batch's clauses and literals.

    A tensor over literals has a row for each positive one, and then for their negations in the
    same order. A literal that a clause repeats has one edge.
    """

    def __init__(self, formulas: Sequence[Formula], device: torch.device) -> None:
        self._count = len(formulas)
        self.device = device
        sizes = [formula.variables for formula in formulas]
        numbers = np.arange(len(formulas))
        self.variables = sum(sizes)
        literals = np.concatenate([formula.literals for formula in formulas])
        widths = np.concatenate([formula.widths for formula in formulas])
        firsts = np.repeat(np.cumsum(sizes) - sizes, [len(f.literals) for f in formulas])
        rows = firsts + np.abs(literals) - 1 + self.variables * (literals < 0)
        edges = sparse.csr_array(
            (np.ones(len(rows), bool), rows, np.append(0, widths.cumsum())),
            shape=(len(widths), 2 * self.variables),
        )
        edges.sum_duplicates()
        self.clauses = len(widths)
        self._edges = SparseMatrix(edges, device)
        # The index of the formula that each variable, and each clause, belongs to.
        self.variable_owners = self._tensor(np.repeat(numbers, sizes))
        self.clause_owners = self._tensor(np.repeat(numbers, [len(f.widths) for f in formulas]))

    def __len__(self) -> int:
        return self._count

    def to_clauses(self, literals: Tensor) -> Tensor:
        """Returns, for each clause, the sum of its literals' rows."""
        return self._edges @ literals

    def to_literals(self, clauses: Tensor) -> Tensor:
        """Returns, for each literal, the sum of its clauses' rows."""
        return self._edges.transposed @ clauses

    def total(self, clauses: Tensor) -> Tensor:
        """Returns, for each formula, the sum of its clauses' rows."""
        zeros = clauses.new_zeros(len(self), *clauses.shape[1:])
        return zeros.index_add(0, self.clause_owners, clauses)

    def unsatisfied(self, logits: Tensor) -> Tensor:
        """Counts each formula's false clauses, if the variables with positive logits are true."""
        is_true = torch.cat([logits > 0, logits <= 0]).float()[:, None]
        return self.total((self.to_clauses(is_true)[:, 0] == 0).long())

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)
