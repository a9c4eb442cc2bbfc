"""Tasks, and labels: which spellings are one class, and which class a thread is in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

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
    "four-way": {name: name for name in ("non-rumour", "true", "false", "unverified")},
    # Of posts, and not of threads. Users' own labels of posts are read under this name too.
    "stance": {name: name for name in ("support", "deny", "query", "comment")},
}
ANNOTATIONS = set(TASKS["detection"])  # every label that some task knows for a thread


def task_of(labels: Collection[str]) -> str:
    """The task that these labels make up; `custom` for a user's own."""
    names = {plain(label) for label in labels}
    return next((task for task in TASKS if names and names <= set(TASKS[task].values())), "custom")


def count_labels(threads: Iterable[Thread]) -> dict[str, int]:
    counts = Counter(thread.label for thread in threads if thread.label is not None)
    return dict(sorted(counts.items()))


def count_post_labels(threads: Iterable[Thread]) -> dict[str, int]:
    counts = Counter(post.label for thread in threads for post in thread.posts if post.label)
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
                f"but the model's labels are {', '.join(labels)}; "
                "rename it with --label-names OLD=NEW"
            )
    return [number[plain(thread.label or "")] for thread in threads]


@lru_cache(1024)
def plain(label: str) -> str:
    """The form in which labels are compared: `Non_Rumors` is `non-rumour`, and `1.0` is `1`."""
    name = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    name = re.sub(r"(?<=[^\W\d_])[ _\u2010-\u2013-]+(?=[^\W\d_])", "-", name)  # not -1's sign
    name = re.sub(r"^no[nt]-?(?=rumou?rs?$)", "non-", re.sub(r"^(-?\d+)\.0+$", r"\1", name))
    return re.sub(r"\brumou?rs?$", "rumour", name)


def in_task(threads: Iterable[Thread], task: str) -> tuple[list[Thread], list[Thread]]:
    """The threads under the task's labels, unlabelled ones too; and those with other labels."""
    kept, others = [], []
    for thread in threads:
        label = thread.label and TASKS[task].get(plain(thread.label))
        if thread.label and not label:
            others.append(thread)
        elif label == thread.label and not thread.label_header:
            kept.append(thread)
        else:  # naming the task says what true and false mean
            kept.append(replace(thread, label=label, label_header=None))
    return kept, others


def training_labels(threads: Collection[Thread], classes: int = 2) -> dict[str, int]:
    """The class sizes of threads that must all be labelled, in at least so many classes."""
    for thread in threads:
        if thread.label is None:
            raise InputError(f"thread {thread.id!r} has no label; label it or leave it out")
    counts = count_labels(threads)
    if len(counts) < classes:
        raise InputError(f"{classes} or more classes are needed, but the labels are {list(counts)}")
    return counts
