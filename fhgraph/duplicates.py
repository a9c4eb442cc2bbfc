"""Finding posts that nearly repeat others."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

_NEAR = 0.8  # cosine between two posts' sets of word pairs


def word_pairs(post: list[str]) -> list[str]:
    return [f"{a} {b}" for a, b in pairwise(post)]


def has_near_copy(posts: Sequence[list[str]], known: Sequence[list[str]]) -> np.ndarray:
    """For each post, given as its words, whether a known one is nearly the same."""
    hasher = HashingVectorizer(
        analyzer=lambda post: word_pairs(post) or post, binary=True, alternate_sign=False
    )
    own, others = hasher.transform(posts), hasher.transform(dict.fromkeys(map(tuple, known)))
    counts = np.bincount(others.indices, minlength=others.shape[1])
    # Common pairs would match every post with every other. Near copies share a rare one.
    rare, known_rare = _rarest(own, counts), _rarest(others, counts).T.tocsr()
    is_copy = np.zeros(len(posts), bool)
    for start in range(0, len(posts), 64):
        rows, columns = (rare[start : start + 64] @ known_rare).nonzero()
        cosines = own[start + rows].multiply(others[columns]).sum(1).A1
        is_copy[start + rows[cosines >= _NEAR]] = True
    return is_copy


def _rarest(bags: Any, counts: np.ndarray) -> Any:
    """Of each post's pairs, so many of the rarest that two near copies must have one in common.

    They share at least `_NEAR` squared of either's pairs, so their rarest shared one is kept.
    """
    sizes = np.diff(bags.indptr)
    post = np.repeat(np.arange(len(sizes)), sizes)
    order = np.lexsort((bags.indices, counts[bags.indices], post))
    rank = np.argsort(order) - bags.indptr[post]
    kept = bags.copy()
    kept.data[rank > (1 - _NEAR**2) * sizes[post] + 1e-9] = 0
    kept.eliminate_zeros()
    return kept
