"""Holding out labelled posts, a whole thread at a time: replies repeat each other's words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from fhgraph.errors import InputError
from fhgraph.labels import count_labels
from fhgraph.thread import Thread


def by_thread(posts: Iterable[Thread]) -> dict[str, list[Thread]]:
    """Subgraphs under the id of their thread. Any other thread stands alone, under its own."""
    groups = defaultdict(list)
    for post in posts:
        groups[_home(post)].append(post)
    return groups


def held_threads(
    posts: Sequence[Thread], share: float, seed: int
) -> tuple[list[Thread], list[Thread]]:
    """The posts that stay, and those of whole threads that hold about `share` of each class.

    The rarest class draws first. No class is ever lost to the posts that stay.
    """
    from numpy.random import RandomState  # not for --help

    counts = {name: Counter(count_labels(group)) for name, group in by_thread(posts).items()}
    order: list[str] = RandomState(seed).permutation(sorted(counts)).tolist()
    sizes, taken, held = count_labels(posts), Counter[str](), set[str]()
    for label in sorted(sizes, key=sizes.__getitem__):
        wanted = max(1, share * sizes[label])
        for name in order:
            own = counts[name]
            # The first that has the class; then those that bring its count nearer to the share.
            is_needed = own[label] and (not taken[label] or taken[label] + own[label] / 2 < wanted)
            if is_needed and name not in held and all(taken[k] + own[k] < sizes[k] for k in own):
                held.add(name)
                taken += own
        if not taken[label]:
            raise InputError(
                f"the posts labelled {label!r} are in too few threads to split; label others"
            )
    return [p for p in posts if _home(p) not in held], [p for p in posts if _home(p) in held]


def _home(post: Thread) -> str:
    return post.within.thread if post.within else post.id
