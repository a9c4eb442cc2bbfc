"""Keeping what a model has learnt from out of its scores. Threads are told apart by content, since
a copy may have another id, and two files may number different threads alike."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from fhgraph.errors import InputError
from fhgraph.labels.posts import labelled_posts
from fhgraph.runtime.files import digest
from fhgraph.thread import Provenance, Thread, content_key, fitted_on_lists, whole


@dataclass(frozen=True)
class Seen:
    """The real threads that shaped a model. `thread in seen` holds for their copies too.

    To have learnt from one post is to have seen its whole thread.
    """

    content: frozenset[str]  # each one's `content_key`; for a post, up to and with the slash
    ids: frozenset[str] = frozenset()  # of those that an older file knows only by id

    @classmethod
    def by(cls, threads: Collection[Thread]) -> Self:
        """What training on these threads learns from, directly or through a generator."""
        content, ids = {content_key(t) for t in threads if not t.synthetic}, set[str]()
        for origin in _generators(threads):
            if origin.fitted_content is None:
                ids |= origin.fitted_on or set()
            else:
                content |= origin.fitted_content
        kept = ("".join(key.partition("/")[:2]) for key in content)
        return cls(frozenset(kept), frozenset(ids))

    @property
    def has_posts(self) -> bool:
        """Whether it was posts that had the labels, so that the model classifies posts."""
        return any(key.endswith("/") for key in self.content)

    def __or__(self, other: Self) -> Self:
        return type(self)(self.content | other.content, self.ids | other.ids)

    def __contains__(self, thread: Thread) -> bool:
        return self.has(*whole(thread))

    def has(self, name: str, key: str) -> bool:
        """By what `whole` gives for a thread."""
        return name in self.ids or key in self.content or f"{key}/" in self.content


def fit_digest(ids: Iterable[str], content: Iterable[str] = ()) -> str:
    """Stands for a generator's training threads."""
    return digest(sorted(ids) + sorted(content))


def testable(threads: Iterable[Thread], seen: Seen) -> tuple[list[Thread], dict[str, int]]:
    """The real, labelled threads that a model has not `seen`, and counts of the others."""
    kept, left_out = [], {"seen_in_training": 0, "synthetic": 0, "unlabelled": 0}
    for thread in labelled_posts(threads) if seen.has_posts else threads:
        if thread.synthetic:
            left_out["synthetic"] += 1
        elif thread.label is None:
            left_out["unlabelled"] += 1
        elif thread.labelled_by:
            left_out["model_labelled"] = left_out.get("model_labelled", 0) + 1
        elif thread in seen:
            left_out["seen_in_training"] += 1
        else:
            kept.append(thread)
    return kept, left_out


def refuse_leaks(train: Collection[Thread], held_out: Collection[Thread]) -> None:
    """Raise if held-out threads are synthetic, or were given to `train` or to its generators.

    That is a mistake in splitting. Mere copies are the data's own, and are left out by `Seen`.
    """
    if any(thread.synthetic for thread in held_out):
        raise InputError("synthetic threads cannot validate or test; use real ones")
    wholes = set(map(whole, held_out))
    ids = {name for name, _ in wholes}
    if shared := wholes.intersection(whole(t) for t in train if t.within or t.id in ids):
        raise InputError(
            f"{len(shared)} held-out threads, such as {min(shared)[0]!r}, "
            "are in the training part too"
        )
    held = {(thread.id, content_key(thread)) for thread in held_out}
    for origin in _generators(train):
        if saw := [name for name, key in held if generator_saw(origin, name, key)]:
            raise InputError(
                f"the generator of the synthetic threads saw {len(saw)} validation or test "
                f"threads, such as {min(saw)!r}; "
                "generate again with the same data, --task and --split-seed"
            )


def generator_saw(origin: Provenance, name: str, key: str) -> bool:
    """Whether it was fitted on the thread with this id and `content_key`."""
    is_named = origin.fitted_on is None or name in origin.fitted_on
    return is_named and (origin.fitted_content is None or key in origin.fitted_content)


def _generators(threads: Collection[Thread]) -> list[Provenance]:
    listed = fitted_on_lists(threads)
    # A file that lost its lists can still be matched to this very training part.
    if unlisted := {t.synthetic.fit for t in threads if t.synthetic} - listed.keys():
        real = [thread for thread in threads if not thread.synthetic]
        ids, content = {t.id for t in real}, set(map(content_key, real))
        if unlisted - {fit_digest(ids), fit_digest(ids, content)}:
            raise InputError(
                "cannot tell which threads the generator of these synthetic threads saw: keep the "
                'line that holds "fitted_on" in their file, or generate them again'
            )
    return list(listed.values())
