"""Node-level detection (section 6.3): a post is classified from its subgraph.

That subgraph is a `Thread` with the post at its root, so every method, the generator and the
comparisons take it as they take any other.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fhgraph.thread import Place, Post, Thread, content_key, each_thread

HOPS = 1  # docs/stance.md has what more would add
MOST_NEIGHBOURS = 12  # beside the ancestors. Else a post with n replies would cost n * n


def subgraphs(threads: Iterable[Thread], hops: int = HOPS) -> list[Thread]:
    """Every post of these threads as a thread of its own, for a model that classifies posts.

    Its id is `THREAD/POST`, and its label the post's. The post is its root. Then come the post's
    ancestors within `hops`, nearest first; its thread's source, however far up that is; and the
    first 12 other posts within `hops`.
    """
    return list(every_post(each_thread(threads), hops))


def every_post(threads: Iterable[Thread], hops: int = HOPS) -> Iterator[Thread]:
    """A subgraph stays as it is, and so does a synthetic thread, written in one's likeness."""
    for thread in threads:
        if thread.within or thread.synthetic:
            yield thread
        else:
            yield from map(Neighbourhoods(thread, hops).around, range(len(thread.posts)))


def labelled_posts(threads: Iterable[Thread]) -> Iterator[Thread]:
    """`every_post`, less those without a label."""
    for thread in threads:
        if thread.within or thread.synthetic:
            yield thread
        elif labelled := [i for i, post in enumerate(thread.posts) if post.label]:
            yield from map(Neighbourhoods(thread).around, labelled)


class Neighbourhoods:
    """Cuts subgraphs from one thread, each in a time that does not grow with the thread."""

    def __init__(self, thread: Thread, hops: int = HOPS) -> None:
        self.thread, self.hops, self.content = thread, hops, content_key(thread)
        self.parents, self.depths = thread.parents(), [0]
        self.replies: dict[int, list[int]] = defaultdict(list)
        for position, parent in enumerate(self.parents[1:], 1):
            self.replies[parent].append(position)
            self.depths.append(self.depths[parent] + 1)
        times = [post.time.timestamp() if post.time else math.inf for post in thread.posts]
        self._is_in_order = all(times[up] <= times[i] for i, up in enumerate(self.parents) if i)

    def around(self, position: int) -> Thread:
        thread, post = self.thread, self.thread.posts[position]
        edges = self._edges(position)
        pairs = [(thread.posts[i], thread.posts[inner]) for i, inner in edges]
        # A thread orders its posts by time, and the ancestors must come first.
        is_timed = self._is_in_order
        neighbours = [
            Post(p.id, inner.id, p.text, p.time if is_timed else None) for p, inner in pairs
        ]
        source = next((n for n, (i, _) in enumerate(edges, 1) if not i), 0)
        return Thread(
            f"{thread.id}/{post.id}",
            [replace(post, parent=None, label=None), *neighbours],
            post.label,
            thread.event,
            thread.split,
            source_missing=thread.source_missing,
            label_header="label",  # which does not say whether a true marks what to flag
            within=Place(thread.id, self.content, self.depths[position], source),
        )

    def _edges(self, position: int) -> list[tuple[int, int]]:
        """Each neighbour's position, with that of the next post on the way in to the root."""
        path = [position]
        while path[-1] and len(path) <= self.hops:
            path.append(self.parents[path[-1]])
        others: list[tuple[int, int]] = []
        ring: list[int] = []
        for hop in range(self.hops):
            found = [
                (reply, inner)
                for inner in [*ring, *path[hop : hop + 1]]
                for reply in self.replies[inner][: MOST_NEIGHBOURS + 1]
                if reply not in path
            ][: MOST_NEIGHBOURS - len(others)]
            others, ring = others + found, [reply for reply, _ in found]
        path += [0] * bool(path[-1])
        return [*zip(path[1:], path, strict=False), *others]
