"""Which replies moved a thread's score, measured by scoring it again without each one."""

from collections.abc import Callable, Iterator

import numpy as np

from fhgraph.thread import spread

TRIED = 32  # replies, across a thread's whole length; each costs one more scoring
NAMED = 3
LEAST = 0.05  # in log-odds; a smaller effect is not worth a reader's time


def reply_effects(
    sizes: np.ndarray, scores: np.ndarray, without: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> list[list[tuple[int, float]]]:
    """For each thread, its replies' positions and how much they raise its log-odds; largest first.

    `sizes` counts each thread's posts, and `without` scores some threads, each less one reply.
    """
    effects: list[list[tuple[int, float]]] = [[] for _ in sizes]
    for threads, replies in _trials(sizes):
        changes = scores[threads] - without(threads, replies)
        for thread, reply, change in zip(threads, replies, changes.tolist(), strict=True):
            if abs(change) >= LEAST:
                effects[thread].append((int(reply), change))
    return [sorted(found, key=lambda pair: -abs(pair[1]))[:NAMED] for found in effects]


def _trials(sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every (thread, reply) to try, in batches of a bounded number of posts."""
    threads = np.repeat(np.arange(len(sizes)), np.minimum(sizes - 1, TRIED))
    replies = np.array([reply for size in sizes.tolist() for reply in spread(size - 1, TRIED)])
    cuts = np.flatnonzero(np.diff(sizes[threads].cumsum() // 65536)) + 1
    if len(threads):
        yield from zip(np.split(threads, cuts), np.split(replies, cuts), strict=True)
