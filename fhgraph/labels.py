"""Tasks, their labels, and the class to flag."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from fhgraph.errors import InputError
from fhgraph.thread import Thread

# For each task, the label that an annotation stands for. Other annotations are left out of it.
TASKS = {
    "detection": {
        "non-rumour": "non-rumour",
        **dict.fromkeys(["rumour", "true", "false", "unverified"], "rumour"),
    },
    "true-false": {"true": "true", "false": "false"},
    "veracity": {"true": "true", "false": "false", "unverified": "unverified"},
}


def task_of(labels: Collection[str]) -> str:
    """The task that these labels make up; `custom` for a user's own."""
    names = {label.casefold() for label in labels}
    return next((task for task in TASKS if names and names <= set(TASKS[task].values())), "custom")


def count_labels(threads: Iterable[Thread]) -> dict[str, int]:
    counts = Counter(thread.label for thread in threads if thread.label is not None)
    return dict(sorted(counts.items()))


def one_spelling(threads: Sequence[Thread]) -> list[Thread]:
    """`Rumour` beside `rumour` is one class, under its commonest spelling."""
    spelling: dict[str, str] = {}
    for label, _ in Counter(count_labels(threads)).most_common():
        spelling.setdefault(plain(label), label)
    return [
        replace(t, label=label) if t.label and t.label != (label := spelling[plain(t.label)]) else t
        for t in threads
    ]


def class_numbers(threads: Sequence[Thread], labels: list[str]) -> list[int]:
    number = {plain(label): i for i, label in enumerate(labels)}
    for thread in threads:
        if plain(thread.label or "") not in number:
            raise InputError(
                f"thread {thread.id!r} is labelled {thread.label!r}, "
                f"but the model's labels are {', '.join(labels)}"
            )
    return [number[plain(thread.label or "")] for thread in threads]


def plain(label: str) -> str:
    """What is left of a label without its case and its extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def training_labels(threads: Collection[Thread], classes: int = 2) -> dict[str, int]:
    """The class sizes of threads that must all be labelled, in at least so many classes."""
    for thread in threads:
        if thread.label is None:
            raise InputError(f"thread {thread.id!r} has no label; label it or leave it out")
    counts = count_labels(threads)
    if len(counts) < classes:
        raise InputError(f"{classes} or more classes are needed, but the labels are {list(counts)}")
    return counts


def positive_label(counts: dict[str, int], asked: str | None = None) -> str:
    """The class to flag: the one asked for, else one named like a fake, else the rarest."""
    if asked is not None:
        if asked not in counts:
            raise InputError(f"no thread is labelled {asked!r}; choose from {', '.join(counts)}")
        return asked
    by_name = {label.casefold(): label for label in counts}
    usual = [by_name[name] for name in ("rumour", "rumor", "false", "fake") if name in by_name]
    return usual[0] if usual else min(counts, key=counts.__getitem__)
