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

from fhgraph.nn.graph import kept_edges, pooling, tree_adjacency
from fhgraph.nn.sparse import Forest, Matrix, Readout, Sparse
from fhgraph.runtime.hardware import to_device

M = TypeVar("M", bound=Matrix, covariant=True)


class Views(NamedTuple, Generic[M]):  # noqa: UP046 (mypy would infer invariance)
    """With V views, N posts and B threads."""

    whole: tuple[M, M]  # the GCN over all posts: [VN, N] and [VN, VN]
    propagation: tuple[M, M]  # the GCN that ends at the masked source: [VN, N] and [VB, VN]
    mean: M  # [VB, VN]
    sources: Tensor  # [B]
    near: Tensor | None = None  # once trimmed: the only posts that `propagation` reads


def two_views(parents: np.ndarray, edge_drop: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The posts' parents as they are, and with a random share of the edges dropped."""
    return [parents, np.where(kept_edges(len(parents), edge_drop, rng), parents, -1)]


def lay_out(edges: Sequence[np.ndarray], sizes: np.ndarray, posts: int) -> np.ndarray:
    """[V + 1, posts]: each view's parents, then each post's thread's size. Padding has -1 in all.

    The first view must have every edge.
    """
    layout = np.full((len(edges) + 1, posts), -1, np.int32)
    layout[:, : len(edges[0])] = [*edges, np.repeat(sizes, sizes)]
    return layout


def make_views(layout: Tensor, threads: int) -> Views[Forest | Readout]:
    """No shape here depends on the values, so a CUDA graph can replay it. Spare entries are 0."""
    parents, sizes = layout[:-1].long(), layout[-1]
    views, posts = parents.shape
    view = torch.arange(views, device=layout.device)[:, None]
    is_root = parents < 0
    square = tree_adjacency(parents.where(is_root, parents + view * posts).flatten())
    shared = square._replace(copies=torch.ones_like(is_root))

    is_source = is_root[0] & (sizes > 0)
    thread = is_source.cumsum(0) - 1
    sources = torch.searchsorted(thread, torch.arange(threads, device=layout.device))
    thread, is_source = (thread + view * threads).flatten(), is_source.repeat(views)
    masked = square._replace(copies=~is_source.view(views, posts))
    # The source's row of the matrix: itself, and the replies that still link to it.
    row = square.own.where(is_source, square.link) * is_source.index_select(0, square.above)
    to_source = Readout(thread, row, views * threads)
    mean = pooling(thread, sizes.repeat(views), views * threads)
    return Views((shared, square), (masked, to_source), mean, sources)


def trimmed(
    views: Views[Forest | Readout], backend: str, device: torch.device, step: int
) -> Views[Sparse]:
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
    whole = (
        views.whole[0].on_host(backend),
        replace(views.whole[1].on_host(backend), symmetric=True),
    )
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
