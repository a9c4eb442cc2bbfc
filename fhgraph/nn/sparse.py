"""Message passing as the product of a sparse matrix and the nodes' features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.runtime.hardware import to_device


class Entries(NamedTuple):
    """A matrix whose entries lie on the device, in any order. Nothing about it needs the host."""

    rows: Tensor
    columns: Tensor
    weights: Tensor
    shape: tuple[int, int]

    def times(self, x: Tensor) -> Tensor:
        """Not `@`, which torch.compile cannot follow in torch 2.11."""
        messages = x.index_select(0, self.columns) * self.weights[:, None]
        return x.new_zeros(self.shape[0], x.shape[1]).index_add_(0, self.rows, messages)

    def on_host(self, backend: str = "torch", *, symmetric: bool = False) -> "Sparse":
        """Without its zeros."""
        rows, columns, weights = self.rows.numpy(), self.columns.numpy(), self.weights.numpy()
        kept = np.flatnonzero(weights != 0)
        return Sparse(rows[kept], columns[kept], weights[kept], self.shape, backend, symmetric)


@dataclass
class Sparse:
    """A matrix made on the host, and multiplied as CSR. `matrix @ x` is differentiable in `x`."""

    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    shape: tuple[int, int]
    backend: str = "torch"
    symmetric: bool = False

    @cached_property
    def csr(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each row starts, and the columns and weights by row."""
        # NumPy sorts 16-bit keys by radix, which is several times quicker than SciPy's conversion.
        order = self.rows.astype(np.min_scalar_type(self.shape[0])).argsort(kind="stable")
        offsets = np.bincount(self.rows + 1, minlength=self.shape[0] + 1).cumsum()
        return (
            offsets,
            self.columns.take(order).astype(np.int64, copy=False),
            self.weights.take(order),
        )

    @property
    def transposed(self) -> "Sparse":
        if self.symmetric:
            return self
        return Sparse(self.columns, self.rows, self.weights, self.shape[::-1], self.backend)

    def times(self, x: Tensor) -> Tensor:
        return _Product.apply(self, x)

    __matmul__ = times


Matrix = Entries | Sparse


class _Product(torch.autograd.Function):
    """The gradient is the same product with the transpose: far quicker than embedding_bag's own."""

    @staticmethod
    def forward(ctx: Any, sparse: Sparse, x: Tensor) -> Tensor:
        ctx.sparse = sparse
        return aggregate(sparse, x)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, aggregate(ctx.sparse.transposed, gradients[0])


def aggregate(sparse: Sparse, x: Tensor) -> Tensor:
    """Each row's weighted sum of its neighbours: [columns, width] -> [rows, width]."""
    offsets, columns, weights = (to_device(array, x.device) for array in sparse.csr)
    x, weights = x.detach().contiguous(), weights.to(x.dtype)
    if sparse.backend == "scatter":
        from torch_scatter import segment_sum_csr

        return segment_sum_csr(x[columns] * weights[:, None], offsets)
    return F.embedding_bag(
        columns, x, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
