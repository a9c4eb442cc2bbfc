"""Threads and posts: the one type that goes in and out of everything."""

import heapq
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from numbers import Integral, Real
from types import NoneType
from typing import Any

from fhgraph.errors import InputError
from fhgraph.runtime.files import digest
from fhgraph.text import content_words

PARTS = ("train", "validation", "test")
MAX_POSTS = 200_000  # in one thread
BATCH = 256  # threads scored together,
_BATCH_POSTS = 32_768  # or fewer, once they have this many posts
_TELLING = 5  # words; unrelated threads may well open with the same four


@dataclass(frozen=True, slots=True)
class Post:
    """One post. `parent` is the id of the post that it replies to, and None for the source.

    `label` is the post's own class, such as its stance. Only the task `stance` reads it.
    """

    id: str
    parent: str | None
    text: str
    time: datetime | None = None
    label: str | None = None


@dataclass(frozen=True, slots=True)
class Place:
    """Where the post at the root of a subgraph stands in its own thread."""

    thread: str  # that thread's id,
    content: str  # and its `content_key`
    depth: int  # 0 for its source
    source: int  # that source's position in the subgraph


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
    # The `content_key` of each thread in `fitted_on`. Files of thread format 1 have none.
    fitted_content: frozenset[str] | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Thread:
    """A source post and its replies.

    Posts may be given in any order. They are kept oldest first, those without a time last and as
    given, but each behind its parent: so the source is first, and every prefix is itself a tree.

    Args:
        id: Its name in predictions and messages.
        posts: Exactly one of them, the source, has no parent.
        label: Its class, if that is known. A number or a boolean becomes a string.
        event: The story that it belongs to, for testing on new events.
        split: `train`, `validation` or `test`, where the data fixes its part.
        synthetic: How it was made, if a generator made it.
        labelled_by: The LLM that gave the label, if no person did. It is then never tested on.
        confidence: That LLM's in the label, from 0 to 1.
        within: Where it comes from, if it is one post's subgraph. The label is then that post's.
    """

    id: str
    posts: Sequence[Post]
    label: str | None = None
    event: str | None = None
    split: str | None = None
    synthetic: Provenance | None = None
    source_missing: bool = False  # the first post is a reply, standing in for the absent source
    # The column that the label stood in. It is what tells whether TRUE or 1 marks a fake.
    label_header: str | None = field(default=None, compare=False, repr=False)
    labelled_by: str | None = None
    confidence: float | None = None
    within: Place | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.label, str | None):
            object.__setattr__(self, "label_header", self.label_header or "label")
        object.__setattr__(self, "label", as_label(self.label))
        for name in ("id", "event", "labelled_by"):
            object.__setattr__(self, name, as_name(getattr(self, name), f"a thread's {name}"))
        if self.id is None:
            raise InputError("a thread needs an id")
        if self.split not in (None, *PARTS):
            raise InputError(f"split is {self.split!r}; use one of {', '.join(PARTS)}")
        if not (self.confidence is None or _is_share(self.confidence)):
            raise InputError(f"confidence is {self.confidence!r:.40}; give a number from 0 to 1")
        try:
            object.__setattr__(self, "posts", _parents_first(_checked(self.posts)))
        except InputError as error:
            raise InputError(f"thread {self.id!r}: {error}") from None

    def __repr__(self) -> str:
        return (
            f"<Thread {self.id!r}, {self.label or 'unlabelled'}, {len(self.posts) - 1} replies: "
            f"{self.source.text[:60]!r}>"
        )

    @property
    def source(self) -> Post:
        return self.posts[0]

    def parents(self) -> list[int]:
        """The position of each post's parent; -1 for the source."""
        return parents_of(self.posts)


def parents_of(posts: Sequence[Post]) -> list[int]:
    position: dict[str | None, int] = {post.id: i for i, post in enumerate(posts)}
    return [position.get(post.parent, -1) for post in posts]


def pruned(posts: Sequence[Post], kept: Container[int]) -> list[Post]:
    """The source and the replies at these positions, each under its nearest kept ancestor."""
    heir: dict[str | None, str | None] = {}  # for a post that is left out, what takes its place
    found = []
    for position, post in enumerate(posts):
        parent = heir.get(post.parent, post.parent)
        if position and position not in kept:
            heir[post.id] = parent
        else:
            found.append(post if parent == post.parent else replace(post, parent=parent))
    return found


def spread(count: int, most: int) -> list[int]:
    """At most `most` of the numbers from 1 to `count`, evenly spaced and ending with the last."""
    taken = min(count, most)
    return [number * count // taken for number in range(1, taken + 1)]


def as_name(value: Any, what: str) -> str | None:
    """An id as text, or None for a gap. Whole numbers will do, and floats while they are exact."""
    if value is None or isinstance(value, str):
        return (value or "").strip() or None
    if isinstance(value, Real) and value != value:  # NaN, as pandas writes a gap
        return None
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    if isinstance(value, bool) or not (is_exact or isinstance(value, Integral)):
        raise InputError(f"{what} is {value!r:.40}; write it as a string")
    return str(int(value))


def as_label(value: Any, what: str = "a label") -> str | None:
    """A label as text, from Python as from a file. It may also be a boolean, or any number."""
    value = value.item() if getattr(value, "shape", None) == () else value  # NumPy's scalars
    if isinstance(value, bool) or (isinstance(value, float) and 0 < value % 1 < 1):
        return str(value).lower()
    return as_name(value, what)


def each_thread(threads: Iterable[Any], *, texts: bool = False) -> Iterator[Thread]:
    """A caller's threads, checked as they come. With `texts`, a string is a thread of one post."""
    is_table = hasattr(threads, "columns")  # iterating over a DataFrame gives its headers
    if is_table or isinstance(threads, str | bytes | dict) or not isinstance(threads, Iterable):
        raise InputError(
            f"expected a list of threads, such as fhgraph.load gives, not {threads!r:.40}"
        )
    for number, item in enumerate(threads):
        if texts and isinstance(item, str):
            item = Thread(str(number), [Post(str(number), None, item)])
        if not isinstance(item, Thread):
            raise InputError(
                f"expected fhgraph.Thread objects, such as fhgraph.load gives, not {item!r:.40}"
            )
        yield item


def as_threads(threads: Iterable[Any], *, texts: bool = False) -> list[Thread]:
    return list(each_thread(threads, texts=texts))


def in_batches(threads: Iterable[Thread]) -> Iterator[Sequence[Thread]]:
    batch, posts = [], 0
    for thread in threads:
        batch.append(thread)
        posts += len(thread.posts)
        if len(batch) == BATCH or posts >= _BATCH_POSTS:
            yield batch
            batch, posts = [], 0
    if batch:
        yield batch


def content_key(thread: Thread) -> str:
    """The same for copies of a thread, whatever their ids, case, links, handles and later replies.

    It is a hash of the source's words. Replies are added only until there are enough to tell by.
    A post's subgraph has its thread's key, a slash and its own: "thanks" is no copy of "thanks"
    in another thread.
    """
    if place := thread.within:
        own = [place.depth, *(content_words(post.text) for post in thread.posts[:2])]
        return f"{place.content}/{digest(own)[:8]}"
    opening: list[str] = []
    for post in thread.posts:
        opening += content_words(post.text)
        if len(opening) >= _TELLING:
            break
    return digest(opening)[:16]


def whole(thread: Thread) -> tuple[str, str]:
    """The id and the `content_key` of the whole thread, which stays on one side of any split."""
    place = thread.within
    return (place.thread, place.content) if place else (thread.id, content_key(thread))


def fingerprint(threads: Iterable[Thread]) -> str:
    """Stands for all that a detector reads of these threads."""

    def read(t: Thread) -> list[Any]:
        depth = [t.within.depth] if t.within else []
        return [t.id, t.label, t.parents(), [post.text for post in t.posts], *depth]

    return digest(list(map(read, threads)))


def fitted_on_lists(threads: Iterable[Thread]) -> dict[str, Provenance]:
    """For each generator, by its `fit` digest, a provenance that lists what it saw."""
    origins = (thread.synthetic for thread in threads if thread.synthetic)
    return {origin.fit: origin for origin in origins if origin.fitted_on is not None}


def share_fitted_on(threads: list[Thread]) -> list[Thread]:
    """A file holds each such list once; this gives it to all of that generator's threads."""
    lists = fitted_on_lists(threads)

    def shared(origin: Provenance) -> Provenance:
        full = lists.get(origin.fit, origin)
        return replace(origin, fitted_on=full.fitted_on, fitted_content=full.fitted_content)

    return [replace(t, synthetic=shared(t.synthetic)) if t.synthetic else t for t in threads]


def part_named(name: str | None) -> str | None:
    name = name and name.lower()
    return "validation" if name in ("dev", "val", "valid") else name


def _is_share(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _checked(posts: Iterable[Post]) -> list[Post]:
    if isinstance(posts, str) or not isinstance(posts, Iterable):
        raise InputError("its posts must be a list of fhgraph.Post objects")
    return [
        post
        if type(post) is Post
        and type(post.id) is type(post.text) is str
        and type(post.parent) in (str, NoneType)
        and type(post.time) in (datetime, NoneType)
        and (post.label is None or (type(post.label) is str and post.label.strip() == post.label))
        and post.label != ""
        else _converted(post)
        for post in posts
    ]


def _converted(post: Post) -> Post:
    if not isinstance(post, Post):
        raise InputError(f"its posts must be fhgraph.Post objects, not {post!r:.40}")
    if not isinstance(post.text, str):
        raise InputError(f'the text of post {post.id!r} is {post.text!r:.40}; give "" for none')
    if not isinstance(post.time, datetime | None) or post.time != post.time:
        raise InputError(f"the time of post {post.id!r} must be a datetime or None")
    if (name := as_name(post.id, "a post's id")) is None:
        raise InputError("a post needs an id")
    parent, label = as_name(post.parent, "a post's parent"), as_label(post.label, "a post's label")
    return replace(post, id=name, parent=parent, label=label)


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
