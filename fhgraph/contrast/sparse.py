"""Message passing as the product of a sparse matrix and the nodes' features."""

from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.errors import InputError
from fhgraph.hardware import to_device


class Sparse:
    """A constant matrix, held as CSR. `matrix @ x` is differentiable in `x`."""

    def __init__(self, matrix: Any, backend: str = "torch") -> None:
        self.matrix, self.backend = matrix.tocsr(), backend

    @classmethod
    def from_entries(
        cls,
        rows: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray,
        shape: tuple[int, int],
        backend: str = "torch",
    ) -> "Sparse":
        entries = (weights.astype(np.float32, copy=False), (rows, columns))
        return cls(scipy.sparse.coo_array(entries, shape), backend)

    @cached_property
    def transposed(self) -> "Sparse":
        return Sparse(self.matrix.T, self.backend)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _Product.apply(self, x)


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
    matrix, x = sparse.matrix, x.detach().contiguous()
    offsets, columns, weights = (
        to_device(array, x.device) for array in (matrix.indptr, matrix.indices, matrix.data)
    )
    if sparse.backend == "scatter":
        from torch_scatter import segment_sum_csr

        return segment_sum_csr(x[columns] * weights[:, None], offsets.long())
    return F.embedding_bag(
        columns, x, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def check_backend(backend: str) -> str:
    if backend not in ("torch", "scatter"):
        raise InputError(f"unknown back end {backend!r}; use torch or scatter")
    if backend == "scatter" and not find_spec("torch_scatter"):
        raise InputError(
            "the scatter back end needs: pip install --no-build-isolation torch-scatter"
        )
    return backend
