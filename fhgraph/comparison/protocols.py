"""The ways of dividing a dataset for a comparison."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fhgraph.errors import InputError, first_line
from fhgraph.labels import count_labels
from fhgraph.runtime.files import StrPath, digest
from fhgraph.splits import Split, hold_out, split
from fhgraph.splits.leakage import Seen, refuse_leaks, testable
from fhgraph.splits.posts import by_thread
from fhgraph.thread import PARTS, Thread

PROTOCOLS = ("random", "kfold", "events", "time", "official")
SEEDS = 10  # runs, where the protocol has no number of its own
FOLDS = 5


class Protocol(NamedTuple):
    """Run `n` takes split `n`, and seed `n`. A protocol with one split repeats it."""

    name: str
    splits: list[Split]


def divide(
    threads: Sequence[Thread], name: str | None, file: StrPath | None, runs: int | None
) -> Protocol:
    """Without a name or a file: the data's own split if it marks a test part, else random ones."""
    if name and file:
        raise InputError("give a protocol or a file of splits, not both")
    if name not in (None, *PROTOCOLS):
        raise InputError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    is_marked = any(thread.split == "test" for thread in threads)
    name = "file" if file else name or ("official" if is_marked else "random")
    free = {thread.id: replace(thread, split=None) for thread in threads}
    pool = list(free.values())
    if name == "random":
        splits = [split(pool, seed) for seed in range(runs or SEEDS)]
    elif name == "official":
        if not is_marked:
            raise InputError('no thread has "split": "test"; choose another --protocol')
        splits = [Split(*([free[t.id] for t in part] for part in split(threads)))]
    elif name == "kfold":
        splits = _folds(pool)
    elif name == "time":
        splits = [_by_time(pool)]
    else:
        splits = _from_file(free, Path(file)) if file else _by_event(pool)
    if len(splits) == 1:
        splits *= runs or (1 if file else SEEDS)
    if runs and runs > len(splits):
        raise InputError(f"there are only {len(splits)} splits; ask for that many seeds or fewer")
    return Protocol(name, splits[:runs])


def across(threads: Sequence[Thread], other: Sequence[Thread], runs: int | None) -> Protocol:
    """Train on one dataset and test on another. `without_copies` then removes their overlap."""
    pool, test = ([replace(t, split=None) for t in part] for part in (threads, other))
    splits = [Split(*hold_out(pool, 1 / 9, seed), test) for seed in range(runs or SEEDS)]
    return Protocol("another dataset", splits)


def thin(parts: Split, positive: str, k: float | None, seed: int) -> Split:
    """The paper's imbalance: in each part, the positive class is `k` times the largest other.

    At least one stays, and the threads kept at one `k` are among those kept at any larger.
    """
    if k is None:
        return parts

    def thinned(part: list[Thread]) -> list[Thread]:
        others = [count for label, count in count_labels(part).items() if label != positive]
        ids = sorted((t.id for t in part if t.label == positive), key=lambda i: digest([seed, i]))
        dropped = set(ids[max(1, round(k * max(others, default=0))) :])
        return [thread for thread in part if thread.id not in dropped]

    return Split(*map(thinned, parts))


def inner(parts: Split, seed: int) -> Split:
    """A split that leaves the test part unread, for choosing settings.

    If the test events are new, so is the inner test's; otherwise the validation part tests.
    """
    known = [*parts.train, *parts.validation]
    events = sorted({thread.event for thread in known if thread.event is not None})
    train, test = parts.train, parts.validation
    if len(events) > 1 and not any(thread.event in events for thread in parts.test):
        event = events[seed % len(events)]
        train, test = [t for t in known if t.event != event], [t for t in known if t.event == event]
    return Split(*hold_out(train, 1 / 9, seed), test)


def without_copies(parts: Split) -> Split:
    """The test part less its copies of training and validation threads."""
    new, _ = testable(parts.test, Seen.by([*parts.train, *parts.validation]))
    if not new:
        raise InputError("every test thread is a copy of a training thread; remove the copies")
    return parts._replace(test=new)


def _folds(threads: list[Thread]) -> list[Split]:
    """Stratified, and each thread is tested once."""
    folds, rest = [], threads
    for left in range(FOLDS, 1, -1):
        rest, fold = hold_out(rest, 1 / left, 0)
        folds.append(fold)
    folds.append(rest)
    return [
        Split(*hold_out([t for other in folds if other is not fold for t in other], 1 / 9, i), fold)
        for i, fold in enumerate(folds)
    ]


def _by_event(threads: list[Thread]) -> list[Split]:
    events = {thread.event for thread in threads}
    if None in events or len(events) < 2:
        raise InputError('leaving one event out needs two or more, and an "event" on every thread')
    return [
        Split(
            *hold_out([t for t in threads if t.event != event], 1 / 9, seed),
            [t for t in threads if t.event == event],
        )
        for seed, event in enumerate(sorted(events, key=str))
    ]


def _by_time(threads: list[Thread]) -> Split:
    """The oldest eight tenths train, the next validates, and the newest tests."""
    groups = by_thread(threads)  # a thread of labelled posts is as old as the first of them
    times = {
        name: min(known)
        for name, group in groups.items()
        if (known := [t.source.time.timestamp() for t in group if t.source.time])
    }
    if missing := len(groups) - len(times):
        raise InputError(f'splitting by time needs a "time" on every source; {missing} lack one')
    ordered, tenth = sorted(groups, key=lambda name: (times[name], name)), max(1, len(groups) // 10)
    parts = ordered[: -2 * tenth], ordered[-2 * tenth : -tenth], ordered[-tenth:]
    return Split(*([thread for name in part for thread in groups[name]] for part in parts))


def _from_file(threads: dict[str, Thread], path: Path) -> list[Split]:
    try:
        listed = [
            [list(map(str, s[part])) for part in PARTS] for s in json.loads(path.read_bytes())
        ]
        if not listed or not all(part for parts in listed for part in parts):
            raise ValueError("a list is empty")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f'{path} must be a JSON list of {{"train", "validation", "test"}} id lists '
            f"({first_line(error)})"
        ) from error
    # A thread's id stands for all of its labelled posts.
    splits, named = [], {t.id: [t] for t in threads.values()} | by_thread(threads.values())
    for number, ids in enumerate(listed, 1):
        try:
            if unknown := {name for part in ids for name in part} - named.keys():
                raise InputError(
                    f"{len(unknown)} ids, such as {min(unknown)!r}, are not labelled threads of "
                    "this data; check DATA and --task"
                )
            chosen = (sorted({t.id for name in part for t in named[name]}) for part in ids)
            parts = Split(*([threads[name] for name in part] for part in chosen))
            refuse_leaks(parts.train, [*parts.validation, *parts.test])
            if by_thread(parts.validation).keys() & by_thread(parts.test).keys():
                raise InputError("its validation and test parts share threads")
        except InputError as error:
            raise InputError(f"{path}, split {number}: {error}") from None
        splits.append(parts)
    return splits
