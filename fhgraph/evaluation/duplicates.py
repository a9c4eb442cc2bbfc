"""Finding posts that nearly repeat others: an exact similarity join by prefix filtering.

With word pairs in order of rarity, two near copies share one of their first few. Where many
posts share that pair, as those from one template do, the search is repeated among them alone.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import HashingVectorizer

_NEAR = 0.8  # cosine between two posts' sets of word pairs
_FEW = 2048  # comparisons that cost less than a search of their own
_BLOCK = 512  # posts a side that are compared at once


class _Posts(NamedTuple):
    numbers: np.ndarray
    sizes: np.ndarray  # how many pairs each has in all
    pairs: Any  # [posts, pairs]: those still to be matched

    def take(self, rows: np.ndarray, first_pair: int = 0) -> "_Posts":
        return _Posts(self.numbers[rows], self.sizes[rows], self.pairs[rows][:, first_pair:])


def word_pairs(post: Sequence[str]) -> list[str]:
    return [f"{a} {b}" for a, b in pairwise(post)]


def has_near_copy(posts: Sequence[Sequence[str]], known: Sequence[Sequence[str]]) -> np.ndarray:
    """For each post, given as its words, whether a known one is nearly the same."""
    is_copy = np.zeros(len(posts), bool)
    if len(posts) and (distinct := dict.fromkeys(tuple(post) for post in known if post)):
        _search(_hashed(posts), _hashed(distinct), 0, is_copy)
    return is_copy


def near_copies(posts: Sequence[Sequence[str]]) -> np.ndarray:
    """Which of a few posts are nearly the same: [posts, posts]."""
    own, known, common = _rarest_first(*[_hashed(posts)] * 2)
    overlaps = common + (own.pairs @ known.pairs.T).toarray()
    return overlaps >= _needed(own.sizes[:, None], own.sizes)


def _hashed(posts: Iterable[Sequence[str]]) -> _Posts:
    pairs = HashingVectorizer(
        analyzer=lambda post: word_pairs(post) or post,
        n_features=2**31 - 1,
        binary=True,
        norm=None,
        alternate_sign=False,
        dtype=np.float32,
    ).transform(posts)
    return _Posts(np.arange(pairs.shape[0]), np.maximum(1, pairs.getnnz(1)), pairs)


def _search(own: _Posts, known: _Posts, shared: int, is_copy: np.ndarray) -> None:
    """Mark the near copies among posts that all have `shared` other pairs in common."""
    own, known, common = _rarest_first(own, known)
    shared += common
    is_copy[own.numbers[shared >= _needed(own.sizes, known.sizes.min())]] = True
    comparisons = len(own.sizes) * len(known.sizes)
    if comparisons <= _BLOCK**2:
        return _compare_all(own, known, shared, is_copy)
    prefix, known_prefix = _prefix(own, known, shared), _prefix(known, own, shared)
    counts = prefix.getnnz(0).astype(np.int64) * known_prefix.getnnz(0)
    if counts.sum() > 0.9 * comparisons:  # the filter would save nothing
        return _compare_all(own, known, shared, is_copy)

    few = np.flatnonzero(counts <= _FEW)
    rare, known_rare = prefix[:, few], known_prefix[:, few].T.tocsr()
    for start in range(0, len(own.sizes), _BLOCK):
        rows, columns = (rare[start : start + _BLOCK] @ known_rare).nonzero()
        rows += start
        overlaps = shared + own.pairs[rows].multiply(known.pairs[columns]).getnnz(1)
        is_copy[own.numbers[rows[overlaps >= _needed(own.sizes[rows], known.sizes[columns])]]] = (
            True
        )

    holders, known_holders = prefix.T.tocsr(), known_prefix.T.tocsr()
    for pair in np.flatnonzero(counts > _FEW).tolist():
        rows, columns = holders[pair].indices, known_holders[pair].indices
        if len(rows := rows[~is_copy[own.numbers[rows]]]):
            # Posts that also share a rarer pair have met under that one.
            _search(own.take(rows, pair + 1), known.take(columns, pair + 1), shared + 1, is_copy)


def _needed(sizes: np.ndarray, other_sizes: np.ndarray) -> np.ndarray:
    """The pairs that near copies of these sizes share."""
    return _NEAR * np.sqrt(sizes.astype(float) * other_sizes) - 1e-9


def _rarest_first(own: _Posts, known: _Posts) -> tuple[_Posts, _Posts, int]:
    """Renumber the pairs, dropping those that a side lacks and counting those that all have."""
    names, found = np.unique(np.r_[own.pairs.indices, known.pairs.indices], return_inverse=True)
    sides = np.split(found, [own.pairs.nnz])
    counts = np.prod([np.bincount(side, minlength=len(names)) for side in sides], axis=0)
    is_common = counts == len(own.sizes) * len(known.sizes)
    kept = np.flatnonzero((counts > 0) & ~is_common)
    order = kept[np.argsort(counts[kept], kind="stable")]

    def renumbered(posts: _Posts, columns: np.ndarray) -> _Posts:
        shape = len(posts.sizes), len(names)
        pairs = csr_matrix((posts.pairs.data, columns, posts.pairs.indptr), shape)[:, order]
        return posts._replace(pairs=pairs.sorted_indices())

    return renumbered(own, sides[0]), renumbered(known, sides[1]), int(is_common.sum())


def _prefix(posts: _Posts, others: _Posts, shared: int) -> Any:
    """Each post's pairs that can be the rarest that it shares with a near copy."""
    # No near copy has fewer pairs than `_NEAR` squared of the post's.
    needed = _needed(posts.sizes, np.maximum(others.sizes.min(), _NEAR**2 * posts.sizes))
    prefix, lengths = posts.pairs.copy(), posts.pairs.getnnz(1)
    left = np.repeat(prefix.indptr[1:], lengths) - np.arange(prefix.nnz)
    prefix.data[shared + left < np.repeat(needed, lengths)] = 0
    prefix.eliminate_zeros()
    return prefix


def _compare_all(own: _Posts, known: _Posts, shared: int, is_copy: np.ndarray) -> None:
    """Block by block, and each post only until it has a near copy."""
    for start in range(0, len(known.sizes), _BLOCK):
        pairs, sizes = known.pairs[start : start + _BLOCK], known.sizes[start : start + _BLOCK]
        pairs, left = pairs.T.tocsr(), np.flatnonzero(~is_copy[own.numbers])
        for first in range(0, len(left), _BLOCK):
            rows = left[first : first + _BLOCK]
            overlaps = shared + (own.pairs[rows] @ pairs).toarray()
            is_near = overlaps >= _needed(own.sizes[rows, None], sizes)
            is_copy[own.numbers[rows[is_near.any(1)]]] = True
