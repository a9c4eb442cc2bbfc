"""A batch's views (section 4.3.3), as the sparse matrices that the GCNs multiply by.

The views lie one under another, so that one product serves them all: with N posts, post `i`
of view `v` is row `v * N + i`.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fhgraph.contrast.sparse import Sparse
from fhgraph.datasets.forest import Batch


class Views(NamedTuple):
    """With V views, N posts and B threads. K counts the sources and their direct replies."""

    whole: tuple[Sparse, Sparse]  # the GCN over all posts: [VN, N] and [VN, VN]
    propagation: tuple[Sparse, Sparse]  # the GCN that ends at the masked source: [K, N], [VB, K]
    mean: Sparse  # [VB, VN]


def drop_edges(batch: Batch, share: float, rng: np.random.Generator) -> np.ndarray:
    """The batch's parents, with a random share of replies cut loose."""
    return np.where(rng.random(len(batch.parents)) < share, -1, batch.parents)


def make_views(batch: Batch, edges: Sequence[np.ndarray], backend: str = "torch") -> Views:
    """`edges` holds each view's parents; the first is usually `batch.parents` itself."""
    sparse = partial(Sparse.from_entries, backend=backend)
    posts, nodes = len(batch.parents), len(edges) * len(batch.parents)
    parents = np.concatenate([np.where(p < 0, -1, p + v * posts) for v, p in enumerate(edges)])
    rows, columns, weights = normalised_adjacency(parents)
    whole = (
        sparse(rows, columns % posts, weights, (nodes, posts)),
        sparse(rows, columns, weights, (nodes, nodes)),
    )

    # Only the source's row of this GCN is used, and that needs the hidden rows next to it alone.
    is_source = np.tile(batch.parents < 0, len(edges))
    is_near = is_source | (is_source[parents] & (parents >= 0))
    thread, near = is_source.cumsum() - 1, is_near.cumsum() - 1
    threads, nears = thread[-1] + 1, near[-1] + 1
    inner = is_near[rows] & ~is_source[columns]  # leaving out its column masks the source
    outer = is_source[rows]
    propagation = (
        sparse(near[rows[inner]], columns[inner] % posts, weights[inner], (nears, posts)),
        sparse(thread[rows[outer]], near[columns[outer]], weights[outer], (threads, nears)),
    )

    shares = 1 / np.tile(batch.sizes, len(edges))[thread]
    return Views(whole, propagation, sparse(thread, np.arange(nodes), shares, (threads, nodes)))


def normalised_adjacency(parents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of D^-1/2 (A + I) D^-1/2, for undirected reply edges."""
    nodes, children = np.arange(len(parents)), np.flatnonzero(parents >= 0)
    # Parents come before their children, so this order leaves each row's columns sorted.
    rows = np.concatenate([children, nodes, parents[children]])
    columns = np.concatenate([parents[children], nodes, children])
    return rows, columns, gcn_weights(rows, columns)


def gcn_weights(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each message's weight: one over the root of its two ends' in-degrees, self-loops included."""
    scale = np.bincount(rows).astype(np.float32) ** -0.5
    return scale[rows] * scale[columns]
