"""Work that several processes may share. Alone, each function just does the work.

Every process runs the same program on the same input. At a shared step each does a part, and all
get the whole result. Callers never ask which case they are in; `torchrun.distributed` decides.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice, pairwise
from typing import Any, NamedTuple

from fhgraph.errors import InputError, OutageError
from fhgraph.runtime.files import digest


class Group(NamedTuple):
    rank: int
    size: int
    all_gather: Callable[[Any], list[Any]]


_group: ContextVar[Group | None] = ContextVar("group", default=None)


@contextmanager
def shared_by(group: Group | None) -> Iterator[None]:
    token = _group.set(group)
    try:
        yield
    finally:
        _group.reset(token)


def all_gather(value: Any) -> list[Any]:
    """Every process's value, by rank. A value is made of JSON values and arrays."""
    return group.all_gather(value) if (group := _group.get()) else [value]


def check_same(what: str, describe: Callable[[], Any]) -> None:
    """Parts of different work must never be joined into one result."""
    if _group.get() and len(set(all_gather(digest(describe())))) > 1:
        raise InputError(f"the processes differ in their {what}; give each the same")


def jobs_of[T](items: list[T], most: int) -> Iterator[list[T]]:
    """The items in even lists of at most `most`, and as many lists for each process."""
    limits = all_gather(most)
    count = len(limits) * -(-len(items) // (min(limits) * len(limits)))
    ends = (len(items) * number // max(1, count) for number in range(count + 1))
    return (items[start:end] for start, end in pairwise(ends) if start < end)


def map_jobs[T](
    work: Callable[[T], Any], jobs: Iterable[T], **same: Callable[[T], Any]
) -> Iterator[tuple[T, Any]]:
    """Each job with its result, in order. `same` describes jobs for `check_same`."""
    if not (group := _group.get()):
        yield from ((job, work(job)) for job in jobs)
        return
    jobs = iter(jobs)
    while True:
        turn = list(islice(jobs, group.size))  # a turn at a time, since there may be any number
        for what, describe in same.items():
            check_same(what, list(map(describe, turn)).copy)
        if not turn:
            return
        try:
            with shared_by(None):
                own = {"result": work(turn[group.rank]) if group.rank < len(turn) else None}
        except (InputError, OutageError) as error:
            own = {"error": str(error), "is_outage": isinstance(error, OutageError)}
        for job, outcome in zip(turn, all_gather(own), strict=False):
            if "error" in outcome:
                raise (OutageError if outcome["is_outage"] else InputError)(outcome["error"])
            yield job, outcome["result"]


def broadcast[T](
    work: Callable[[], T],
    *,
    prepare: Callable[[], object] = lambda: None,
    send: Callable[[T], Any] = lambda result: result,
    receive: Callable[[Any], T] = lambda message: message,
) -> T:
    """The result of work that only the first process does, after all have helped to `prepare`."""
    if not _group.get():
        return work()
    prepare()
    [(_, message)] = map_jobs(lambda _: send(work()), [None])
    return receive(message)
