"""Finding posts that nearly repeat others."""

from collections.abc import Sequence
from itertools import pairwise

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
    own, others = hasher.transform(posts), hasher.transform(known).T.tocsr()
    nearest = [(own[i : i + 256] @ others).max(1).toarray() for i in range(0, len(posts), 256)]
    return np.concatenate(nearest).ravel() >= _NEAR
