"""Threads and posts: the one type that goes in and out of everything."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from fhgraph.errors import InputError
from fhgraph.files import digest

PARTS = ("train", "validation", "test")
MAX_POSTS = 200_000  # in one thread
BATCH = 256  # threads scored together


@dataclass(frozen=True, slots=True)
class Post:
    id: str
    parent: str | None  # None for the source
    text: str
    time: datetime | None = None


@dataclass(frozen=True, slots=True)
class Provenance:
    """How a synthetic thread was made."""

    strategy: str
    model: str
    seed: int
    derived_from: tuple[str, ...]  # the threads whose text went into this one
    fit: str  # digest of the ids in `fitted_on`
    fitted_on: frozenset[str] | None = field(default=None, repr=False)  # all the generator saw
    real_posts: bool = False  # holds real posts word for word, so it is as private as they are


@dataclass(frozen=True, slots=True)
class Thread:
    """A source post and its replies.

    Posts may be given in any order. They are kept oldest first, those without a time last and as
    given, but each behind its parent: so the source is first, and every prefix is itself a tree.
    """

    id: str
    posts: Sequence[Post]
    label: str | None = None
    event: str | None = None
    split: str | None = None
    synthetic: Provenance | None = None
    source_missing: bool = False  # the first post is a reply, standing in for the absent source

    def __post_init__(self) -> None:
        if self.split not in (None, *PARTS):
            raise InputError(f"split is {self.split!r}; use one of {', '.join(PARTS)}")
        try:
            object.__setattr__(self, "posts", _parents_first(self.posts))
        except InputError as error:
            raise InputError(f"thread {self.id!r}: {error}") from None

    @property
    def source(self) -> Post:
        return self.posts[0]

    def parents(self) -> list[int]:
        """The position of each post's parent; -1 for the source."""
        position: dict[str | None, int] = {post.id: i for i, post in enumerate(self.posts)}
        return [position.get(post.parent, -1) for post in self.posts]


def in_batches(threads: Sequence[Thread]) -> Iterator[Sequence[Thread]]:
    return (threads[start : start + BATCH] for start in range(0, len(threads), BATCH))


def fingerprint(threads: Iterable[Thread]) -> str:
    """Stands for all that a detector reads of these threads."""
    return digest([(t.id, t.label, t.parents(), [p.text for p in t.posts]) for t in threads])


def fitted_on_lists(threads: Iterable[Thread]) -> dict[str, frozenset[str]]:
    """The id lists that these threads' generators left, by their `fit` digest."""
    origins = (thread.synthetic for thread in threads if thread.synthetic)
    return {origin.fit: origin.fitted_on for origin in origins if origin.fitted_on is not None}


def share_fitted_on(threads: list[Thread]) -> list[Thread]:
    """A file holds each such list once; this gives it to all of that generator's threads."""
    lists = fitted_on_lists(threads)
    return [
        replace(t, synthetic=replace(t.synthetic, fitted_on=lists.get(t.synthetic.fit)))
        if t.synthetic
        else t
        for t in threads
    ]


def part_named(name: str | None) -> str | None:
    name = name and name.lower()
    return "validation" if name in ("dev", "val", "valid") else name


def _parents_first(posts: Sequence[Post]) -> tuple[Post, ...]:
    if len(posts) > MAX_POSTS:
        raise InputError(
            f"{len(posts):,} posts are over the limit of {MAX_POSTS:,}; keep the first"
        )
    ids = {post.id for post in posts}
    if len(ids) < len(posts):
        raise InputError("two different posts share an id; give each its own")
    children: dict[str | None, list[tuple[float, int]]] = defaultdict(list)
    for position, post in enumerate(posts):
        children[post.parent].append((post.time.timestamp() if post.time else math.inf, position))
    ready = children.pop(None, [])
    if len(ready) != 1:
        raise InputError(f"{len(ready)} posts have a null parent; exactly one, the source, must")
    ordered = []
    while ready:
        ordered.append(posts[heapq.heappop(ready)[1]])
        for child in children.pop(ordered[-1].id, ()):
            heapq.heappush(ready, child)
    if missing := [parent for parent in children if parent not in ids]:
        raise InputError(f"the parent {missing[0]!r} is not among its posts")
    if children:
        raise InputError(f"replies form a cycle at or above post {next(iter(children))!r}")
    return tuple(ordered)
