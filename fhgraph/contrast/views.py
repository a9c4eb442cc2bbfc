"""A batch's views (section 4.3.3), as the sparse matrices that the GCNs multiply by.

The views lie one under another, so that one product serves them all: with N posts, post `i`
of view `v` is row `v * N + i`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from fhgraph.datasets.graphs import Batch
from fhgraph.nn.graph import drop_edges, pooling, tree_adjacency
from fhgraph.nn.sparse import Entries, Matrix, Sparse
from fhgraph.runtime.hardware import to_device

M = TypeVar("M", bound=Matrix, covariant=True)


class Views(NamedTuple, Generic[M]):  # noqa: UP046 (mypy would infer invariance)
    """With V views, N posts and B threads."""

    whole: tuple[M, M]  # the GCN over all posts: [VN, N] and [VN, VN]
    propagation: tuple[M, M]  # the GCN that ends at the masked source: [VN, N] and [VB, VN]
    mean: M  # [VB, VN]
    sources: Tensor  # [B]
    near: Tensor | None = None  # once trimmed: the only posts that `propagation` reads


def two_views(batch: Batch, edge_drop: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The posts' parents as they are, and with a random share of the edges dropped."""
    posts = np.arange(len(batch.parents))
    parents, children = drop_edges(np.stack([batch.parents, posts]), edge_drop, rng)
    perturbed = np.full_like(batch.parents, -1)
    perturbed[children] = parents
    return [batch.parents, perturbed]


def lay_out(batch: Batch, edges: Sequence[np.ndarray], posts: int) -> Tensor:
    """[V + 1, posts]: each view's parents, then each post's thread's size. Padding has -1 in all.

    The first view must be `batch.parents` itself.
    """
    layout = np.full((len(edges) + 1, posts), -1, np.int32)
    layout[:, : len(batch.parents)] = [*edges, np.repeat(batch.sizes, batch.sizes)]
    return torch.from_numpy(layout)


def make_views(layout: Tensor, threads: int) -> Views[Entries]:
    """No shape here depends on the values, so a CUDA graph can replay it. Spare entries are 0."""
    parents, sizes = layout[:-1].long(), layout[-1]
    (views, posts), nodes = parents.shape, parents.numel()
    view = torch.arange(views, device=layout.device)[:, None]
    parents = torch.where(parents < 0, parents, parents + view * posts).flatten()
    square = rows, columns, weights, _ = tree_adjacency(parents)
    shared = square._replace(columns=columns % posts, shape=(nodes, posts))

    is_source = (layout[0] < 0) & (sizes > 0)
    thread = is_source.cumsum(0) - 1
    sources = torch.searchsorted(thread, torch.arange(threads, device=layout.device))
    thread, is_source = (thread + view * threads).flatten(), is_source.repeat(views)
    # Leaving out its column masks the source.
    masked = shared._replace(weights=weights * ~is_source.index_select(0, columns))
    pooled = (views * threads, nodes)
    to_source = Entries(
        thread.index_select(0, rows), columns, weights * is_source.index_select(0, rows), pooled
    )
    mean = pooling(thread, sizes.repeat(views), views * threads)
    return Views((shared, square), (masked, to_source), mean, sources)


def trimmed(views: Views[Entries], backend: str, device: torch.device, step: int) -> Views[Sparse]:
    """The same products with less work: only posts within two replies can reach a source.

    Their number is rounded up to a multiple of `step`.
    """
    inner, outer = (matrix.on_host(backend) for matrix in views.propagation)
    hidden, place = _renumbered(outer.columns, outer.shape[1])
    kept = np.flatnonzero(place[inner.rows] >= 0)
    rows, columns = place[inner.rows[kept]], inner.columns[kept]
    outer = replace(outer, columns=place[outer.columns], shape=(outer.shape[0], len(hidden)))
    near, place = _renumbered(columns, inner.shape[1])
    near = np.resize(near, rounded_up(len(near), step))
    inner = Sparse(rows, place[columns], inner.weights[kept], (len(hidden), len(near)), backend)
    whole = views.whole[0].on_host(backend), views.whole[1].on_host(backend, symmetric=True)
    sources, near_posts = to_device(views.sources.numpy(), device), to_device(near, device)
    return Views(whole, (inner, outer), views.mean.on_host(backend), sources, near_posts)


def padded(x: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
    """A copy with rows of zeros added, converted in the same pass."""
    copy = x.new_empty(rows, x.shape[1], dtype=dtype)
    copy[: len(x)], copy[len(x) :] = x, 0
    return copy


def rounded_up(count: int, step: int) -> int:
    return max(1, -(-count // step)) * step


def _renumbered(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Those below `count` that occur, and each one's place among them, or -1."""
    occurring, place = np.flatnonzero(np.bincount(numbers, minlength=count)), np.full(count, -1)
    place[occurring] = np.arange(len(occurring))
    return occurring, place
