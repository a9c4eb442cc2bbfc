"""Changing what replies a method sees: to test whether it uses them, and how early it can tell."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread


def rewired(threads: Sequence[Thread], how: str | None, seed: int) -> list[Thread]:
    if how == "no-replies":
        return [replace(thread, posts=[thread.source]) for thread in threads]
    if how == "flat":
        return [_grafted(t, t, [-1] + [0] * (len(t.posts) - 1)) for t in threads]
    if how == "swapped":  # round one cycle, so that no thread keeps its own
        order = np.random.default_rng(seed).permutation(len(threads))
        donors = [threads[i] for i in np.roll(order, 1)[order.argsort()].tolist()]
        return [_grafted(t, d, d.parents()) for t, d in zip(threads, donors, strict=True)]
    return list(threads)


def _grafted(thread: Thread, donor: Thread, parents: list[int]) -> Thread:
    posts = zip([thread.source, *donor.posts[1:]], parents, strict=True)
    # Without times, the posts keep this order.
    renamed = [Post(str(i), str(up) if i else None, p.text) for i, (p, up) in enumerate(posts)]
    return replace(thread, posts=renamed)


def early(thread: Thread, unit: str, amount: float) -> Thread:
    """The thread after so many `replies` or `minutes`. A reply without a time comes too late."""
    if unit == "replies":
        return replace(thread, posts=thread.posts[: 1 + int(amount)])
    start = thread.source.time
    if start is None:
        raise InputError(f'thread {thread.id!r} has no "time"; use --replies, not --minutes')
    kept = {thread.source.id: thread.source}
    for post in thread.posts[1:]:
        if post.parent in kept and post.time and post.time - start <= timedelta(minutes=amount):
            kept[post.id] = post
    return replace(thread, posts=list(kept.values()))
