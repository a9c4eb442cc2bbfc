"""Graph operations that several baselines share. An edge list is [2, edges]: from, to."""

import numpy as np
import torch
from torch import Tensor, nn

from fhgraph.contrast.sparse import Sparse
from fhgraph.datasets.forest import Batch
from fhgraph.hardware import to_device


def downward(parents: np.ndarray) -> np.ndarray:
    """The edges from each parent to its child."""
    children = np.flatnonzero(parents >= 0)
    return np.stack([parents[children], children])


def both_ways(edges: np.ndarray) -> np.ndarray:
    return np.concatenate([edges, edges[::-1]], 1)


def thinned(edges: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return edges[:, rng.random(edges.shape[1]) >= share]


def adjacency(edges: np.ndarray, nodes: int, backend: str, *, normalised: bool = True) -> Sparse:
    """With self-loops: a GCN's matrix or, not normalised, the plain sum that a GIN takes."""
    columns, rows = (np.concatenate([ends, np.arange(nodes)]) for ends in edges)
    scale = np.bincount(rows).astype(np.float32) ** (-0.5 if normalised else 0)  # by in-degree
    return Sparse(rows, columns, scale[rows] * scale[columns], (nodes, nodes), backend)


def pooling(sizes: np.ndarray, backend: str, *, mean: bool = True) -> Sparse:
    """[graphs, nodes]: each graph's mean or sum."""
    graph = np.repeat(np.arange(len(sizes)), sizes)
    weights = 1 / sizes[graph] if mean else np.ones(len(graph))
    shape = (len(sizes), len(graph))
    return Sparse(graph, np.arange(len(graph)), weights, shape, backend)


def take(x: Tensor, rows: np.ndarray) -> Tensor:
    return x.index_select(0, to_device(np.ascontiguousarray(rows), x.device))


def zeroed(x: Tensor, share: float, rng: np.random.Generator) -> Tensor:
    """`x` with a random share of its rows blanked."""
    return x * to_device(rng.random(len(x)) >= share, x.device)[:, None]


def undirected_sums(batch: Batch, backend: str) -> Sparse:
    edges = both_ways(downward(batch.parents))
    return adjacency(edges, len(batch.parents), backend, normalised=False)


class Convolution(nn.Linear):
    """One GCN layer, before its activation."""

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def over(self, matrix: Sparse, x: Tensor) -> Tensor:
        return (matrix @ (x @ self.weight.T)).add_(self.bias)


class GIN(nn.Module):
    """Layers of sum, Linear, ReLU, Linear, ReLU and batch norm."""

    def __init__(self, width: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.first = nn.ModuleList(
            nn.Linear(hidden if depth else width, hidden) for depth in range(layers)
        )
        self.rest = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.BatchNorm1d(hidden))
            for _ in range(layers)
        )

    def forward(self, x: Tensor, sums: Sparse) -> list[Tensor]:
        """Each layer's output: [nodes, hidden]."""
        outputs = [x]
        for first, rest in zip(self.first, self.rest, strict=True):
            # Projecting before the sum gives the same result on narrower rows.
            summed = sums @ torch.nn.functional.linear(outputs[-1], first.weight)  # type: ignore[arg-type]
            outputs.append(rest(summed + first.bias))
        return outputs[1:]
