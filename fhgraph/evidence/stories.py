"""Grouping the threads that tell one story, by average linkage on their sources.

That is quadratic, so many sources are first put into blocks: each is compared with a few that share
a word with it, and the closest such pairs are kept together for as long as a block has room.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.sparse import csr_matrix
from scipy.spatial.distance import squareform

from fhgraph.evidence.similarity import (
    background,
    encoder_for,
    gram_counts,
    idf,
    readable,
    term_counts,
    terms,
    tfidf,
    unit,
)
from fhgraph.methods.base import Method

# docs/evidence.md has the measurements behind these.
CUT = 0.24  # the mean similarity at which two groups are still one story
BLOCK = 2048  # the most that are all compared with each other
_FEWEST_WORDS = 3  # that tell a story: "Wow" under two pictures does not
_WINDOW = 3  # of the later sources that have a word, how many a source is compared with
_PASSES = 3  # the later ones join the parts of a story that did not fit into one block
_PACKED = 256  # small blocks are clustered together, up to about this size
_PAIRS = 1 << 14  # compared at a time

Terms = tuple[str, ...]


class _Points(NamedTuple):
    """A similarity is the mean of two dot products, so two groups' is that of their means."""

    meaning: np.ndarray  # [points, width]
    spelling: Any  # [points, 4-grams], sparse


def stories(method: Method, ids: Sequence[str], sources: Sequence[str]) -> list[str]:
    """Each thread's story, named by the id of its first thread."""
    words = [*map(terms, sources)]
    # Copies count once, and sorting keeps the threads' order from mattering.
    distinct = dict(
        sorted(p for p in zip(words, sources, strict=True) if len(p[0]) >= _FEWEST_WORDS)
    )
    numbers = [0] * len(distinct)
    if len(texts := list(distinct.values())) > 1:
        encoder = encoder_for(method, texts)
        texts += background()
        vectors, is_read = encoder.encode(texts), readable(encoder, texts)
        numbers = groups(
            [*distinct, *map(terms, background())], vectors, is_read, len(distinct)
        ).tolist()
    group_of, names = dict(zip(distinct, numbers, strict=True)), dict[int, str]()
    return [
        names.setdefault(group_of[key], name) if key in group_of else name
        for key, name in zip(words, ids, strict=True)
    ]


def groups(
    words: Sequence[Terms], vectors: np.ndarray, is_read: np.ndarray, count: int
) -> np.ndarray:
    """A group's number for each of the first `count` texts. The others only show what is usual."""
    # What all the texts share, such as their event, tells none of its stories from another.
    vectors = unit(vectors[:count] - vectors[is_read].mean(0)) * is_read[:count, None]
    counts, vocabulary = term_counts(words)
    grams = gram_counts(counts, vocabulary)
    points = _Points(vectors, tfidf(grams[:count], idf(grams)))
    if count <= BLOCK:
        return _clustered(points, np.arange(count))
    pairs, found = _close_pairs(points, counts[:count]), np.arange(count)
    for _ in range(_PASSES):
        size = int(found.max()) + 1
        means = csr_matrix(
            (1 / np.bincount(found)[found], (found, np.arange(count))), dtype=np.float32
        )
        merged, joined = _Points(*(means @ part for part in points)), np.arange(size)
        for block in _blocks(size, found[pairs]):
            _, first, numbers = np.unique(_clustered(merged, block), True, True)
            joined[block] = block[first][numbers]
        found = np.unique(joined, return_inverse=True)[1][found]
        pairs = pairs[found[pairs[:, 0]] != found[pairs[:, 1]]]
    return found


def _clustered(points: _Points, rows: np.ndarray) -> np.ndarray:
    meaning, spelling = (part[rows] for part in points)
    similarity = (meaning @ meaning.T + (spelling @ spelling.T).toarray()) / 2
    tree = linkage((1 - squareform(similarity, checks=False)).clip(0), "average")
    return fcluster(tree, 1 - CUT, "distance")


def _close_pairs(points: _Points, counts: Any) -> np.ndarray:
    """[pairs, 2], closest first: those that reach the cut, of a few for each word of each text."""
    # Under each word, texts stand in order of their rarest shared word, to bring alike ones near.
    holders, found = counts.getnnz(0), counts.tocoo()
    rarity = (
        np.where(holders > 1, holders, len(holders) + counts.shape[0])
        .argsort(kind="stable")
        .argsort()
    )
    rarest = np.minimum.reduceat(rarity[counts.indices], counts.indptr[:-1])
    order = np.lexsort((rarest[found.row], found.col))
    texts, words = found.row[order].astype(np.int64), found.col[order]
    keys = [
        (texts[:-step] * counts.shape[0] + texts[step:])[words[:-step] == words[step:]]
        for step in range(1, _WINDOW + 1)
    ]
    pairs = np.stack(np.divmod(np.unique(np.concatenate(keys)), counts.shape[0]), 1)
    similarity = np.zeros(len(pairs), np.float32)
    for start in range(0, len(pairs), _PAIRS):
        a, b = pairs[start : start + _PAIRS].T
        total = np.einsum("ij,ij->i", points.meaning[a], points.meaning[b])
        total += points.spelling[a].multiply(points.spelling[b]).sum(1).A1
        similarity[start : start + _PAIRS] = total / 2
    return pairs[np.argsort(-similarity, kind="stable")[: (similarity >= CUT).sum()]]


def _blocks(count: int, pairs: np.ndarray) -> Iterator[np.ndarray]:
    """Kruskal's algorithm, which here joins no two sets that would overfill a block."""
    sets = DisjointSet(range(count))
    for a, b in pairs.tolist():
        if sets.subset_size(a) + sets.subset_size(b) <= BLOCK:
            sets.merge(a, b)
    block: list[int] = []
    for members in sorted((s for s in sets.subsets() if len(s) > 1), key=len):
        if block and len(block) + len(members) > min(_PACKED, BLOCK):
            yield np.sort(block)
            block = []
        block += members
    if block:
        yield np.sort(block)
