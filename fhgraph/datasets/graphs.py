"""Threads as arrays: a table of features, from which a batch is gathered by index."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fhgraph.runtime.hardware import has_room, to_device

_SCORED_POSTS = 8192  # a batch, when scoring


@dataclass(frozen=True)
class Batch:
    """Some threads, their posts numbered one thread after another."""

    x: Tensor  # [posts, width]
    parents: np.ndarray  # [posts], -1 for a source
    sizes: np.ndarray  # [threads]
    inner: Tensor | None = None  # [threads, width], the source's inner-layer mean

    @property
    def sources(self) -> np.ndarray:
        return np.flatnonzero(self.parents < 0)

    @property
    def thread_of(self) -> np.ndarray:
        """[posts]: the position of each post's thread."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


class GraphDataset:
    """Trees as parent lists, and each post's row in a table of features that posts may share.

    The table moves to `device` if it fits. If not, it stays, and each batch is sent over.
    """

    def __init__(
        self,
        trees: Sequence[Sequence[int]],
        features: Tensor,
        rows: np.ndarray | None = None,
        inner: Tensor | None = None,
        device: torch.device | None = None,
    ) -> None:
        self.sizes = np.array([len(tree) for tree in trees], np.int64)
        self.starts = self.sizes.cumsum() - self.sizes
        self.parents = np.fromiter(chain.from_iterable(trees), np.int64)
        self.device, self.inner = device or features.device, inner
        self.features = features.to(self.device) if has_room(self.device, features) else features
        self.rows = np.arange(len(self.parents)) if rows is None else rows

    def __len__(self) -> int:
        return len(self.sizes)

    def batch(self, threads: np.ndarray) -> Batch:
        posts, source = self._posts(threads)
        parents = self.parents[posts]
        parents = np.where(parents < 0, -1, parents + source)
        inner = None if self.inner is None else self.inner[to_device(threads, self.device)]
        return Batch(self._gathered(posts), parents, self.sizes[threads], inner)

    def without(self, threads: np.ndarray, replies: np.ndarray) -> Self:
        """A copy of each thread less one reply, whose own replies move up to its parent."""
        posts, source = self._posts(threads)
        reply, parents = np.repeat(replies, self.sizes[threads]), self.parents[posts]
        parents = np.where(parents == reply, parents[source + reply], parents)
        is_kept = np.arange(len(posts)) != source + reply
        less = copy.copy(self)
        less.parents, less.rows = (parents - (parents > reply))[is_kept], self.rows[posts[is_kept]]
        less.sizes = self.sizes[threads] - 1
        less.starts = less.sizes.cumsum() - less.sizes
        if self.inner is not None:
            less.inner = self.inner[to_device(threads, self.device)]
        return less

    def sources(self) -> Tensor:
        """Every source's features: [threads, width]."""
        return self._gathered(self.starts)

    def batches(self) -> Iterator[Batch]:
        """Every thread in order, in batches of a bounded number of posts."""
        cuts = np.flatnonzero(np.diff(self.starts // _SCORED_POSTS)) + 1
        return map(self.batch, np.split(np.arange(len(self)), cuts))

    def _posts(self, threads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These threads' posts one after another, and where each one's source is among them."""
        sizes = self.sizes[threads]
        source = np.repeat(sizes.cumsum() - sizes, sizes)
        return np.repeat(self.starts[threads], sizes) + np.arange(len(source)) - source, source

    def _gathered(self, posts: np.ndarray) -> Tensor:
        rows = to_device(self.rows[posts], self.features.device)
        return self.features.index_select(0, rows).to(self.device, non_blocking=True)


def shuffled_batches(count: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Batches of at most `size`, evened out so that the last has others to contrast with."""
    return np.array_split(rng.permutation(count), -(-count // size))


def standardiser(features: Tensor) -> tuple[Tensor, Tensor]:
    """What to subtract from each column, and then to multiply it by."""
    variance, centre = torch.var_mean(features, 0, correction=0)
    # The floor keeps a constant dimension, which some encoders have, from blowing up.
    return centre, (variance + 0.01 * variance.mean() + 1e-12).rsqrt()
