"""A constant sparse matrix times a dense one that is learned."""

from functools import cached_property
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag


class SparseMatrix:
    """A constant sparse matrix that multiplies dense tensors, with `@`.

    Each row is taken as a bag of embeddings, which on a CPU is torch's fastest such product.
    """

    def __init__(self, matrix: sparse.csr_array, device: torch.device) -> None:
        self._matrix = matrix
        self._device = device
        self._columns = torch.as_tensor(matrix.indices, device=device)
        self._starts = torch.as_tensor(matrix.indptr[:-1], device=device)
        self._weights = (
            None if matrix.dtype == bool else torch.as_tensor(matrix.data, device=device)
        )

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self._matrix.T.tocsr(), self._device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(self, dense)  # type: ignore[no-untyped-call]
        return product

    def _times(self, dense: Tensor) -> Tensor:
        table = dense.detach().contiguous()
        weights = None if self._weights is None else self._weights.to(table.dtype)
        return embedding_bag(
            self._columns, table, self._starts, mode="sum", per_sample_weights=weights
        )


class _Product(torch.autograd.Function):
    """The bag's own gradient sorts the entries at every call, and is far slower."""

    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix._times(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.transposed._times(gradient)
