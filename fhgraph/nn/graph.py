"""Adjacency, pooling and edge dropping. An edge list is [2, edges]: from, to.

What gives `Entries` has no shape that depends on values, so a CUDA graph can replay it.
"""

import numpy as np
import torch
from torch import Tensor

from fhgraph.datasets.graphs import Batch
from fhgraph.nn.sparse import Entries, Sparse
from fhgraph.runtime.hardware import to_device


def downward(parents: np.ndarray) -> np.ndarray:
    """The edges from each parent to its child."""
    children = np.flatnonzero(parents >= 0)
    return np.stack([parents[children], children])


def both_ways(edges: np.ndarray) -> np.ndarray:
    return np.concatenate([edges, edges[::-1]], 1)


def drop_edges(edges: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return edges[:, rng.random(edges.shape[1]) >= share]


def gcn_normalised(matrix: Entries) -> Entries:
    """D^-1/2 A D^-1/2, by in-degree. `matrix` already has its self-loops."""
    rows, columns, weights, (nodes, _) = matrix
    scale = weights.new_zeros(nodes).index_add(0, rows, weights).rsqrt()
    weights = weights * scale.index_select(0, rows) * scale.index_select(0, columns)
    return matrix._replace(weights=weights)


def with_self_loops(edges: np.ndarray, weights: Tensor, nodes: int) -> Entries:
    ends = np.concatenate([edges, np.tile(np.arange(nodes), (2, 1))], 1)
    columns, rows = to_device(ends, weights.device)
    return Entries(rows, columns, torch.cat([weights, weights.new_ones(nodes)]), (nodes, nodes))


def adjacency(edges: np.ndarray, nodes: int, backend: str, *, normalised: bool = True) -> Sparse:
    """A GCN's matrix or, not normalised, the plain sum that a GIN takes."""
    matrix = with_self_loops(edges, torch.ones(edges.shape[1]), nodes)
    return (gcn_normalised(matrix) if normalised else matrix).on_host(backend)


def tree_adjacency(parents: Tensor) -> Entries:
    """A GCN's matrix for undirected reply edges. A post without a parent has an entry of 0."""
    nodes, is_linked = torch.arange(len(parents), device=parents.device), parents >= 0
    above, links = parents.where(is_linked, nodes), is_linked.float()
    rows, columns = torch.cat([nodes, nodes, above]), torch.cat([above, nodes, nodes])
    weights = torch.cat([links, torch.ones_like(links), links])
    return gcn_normalised(Entries(rows, columns, weights, (len(nodes),) * 2))


def pooling(graph_of: Tensor, divisors: Tensor, graphs: int) -> Entries:
    """[graphs, nodes]: sums each graph's nodes over their divisors. One of -1 leaves a node out."""
    nodes = torch.arange(len(graph_of), device=graph_of.device)
    return Entries(graph_of, nodes, divisors.reciprocal().clamp(min=0), (graphs, len(nodes)))


def readout(sizes: np.ndarray, backend: str = "torch", *, mean: bool = True) -> Sparse:
    """`pooling` for graphs that lie one after another: each one's mean or sum."""
    graph_of = np.repeat(np.arange(len(sizes)), sizes)
    divisors = sizes[graph_of] if mean else np.ones_like(graph_of)
    matrix = pooling(torch.from_numpy(graph_of), torch.from_numpy(divisors), len(sizes))
    return matrix.on_host(backend)


def reply_mean(batch: Batch, backend: str) -> Tensor:
    """[threads, width], as if there were two more of 0, so that one or two count for less."""
    thread = batch.thread_of
    divisors = torch.from_numpy(np.where(batch.parents < 0, -1, batch.sizes[thread] + 1))
    return pooling(torch.from_numpy(thread), divisors, len(batch.sizes)).on_host(backend) @ batch.x


def take(x: Tensor, rows: np.ndarray) -> Tensor:
    return x.index_select(0, to_device(np.ascontiguousarray(rows), x.device))
