"""Giving the threads that were read the labels of their task."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import count_labels, in_task, one_spelling, plain
from fhgraph.labels.posts import every_post, labelled_posts
from fhgraph.thread import Thread, as_label


def renamed(threads: list[Thread], names: Mapping[Any, str], report: Report) -> list[Thread]:
    """Under the user's `names`, and with one spelling for each class."""
    if not isinstance(names, Mapping):
        raise InputError('label_names must map old labels to new, as in {1: "rumour"}')
    new_name = {plain(as_label(old) or ""): new for old, new in names.items()}
    found = count_labels(threads) if names else {}
    if found and not new_name.keys() & set(map(plain, found)):
        raise InputError(f"none of the labels to rename is in the data, only {', '.join(found)}")
    threads = [
        replace(t, label=new_name[key], label_header=None)
        if t.label and (key := plain(t.label)) in new_name
        else t
        for t in threads
    ]
    merged = one_spelling(threads)
    if changed := sum(new is not old for new, old in zip(merged, threads, strict=True)):
        report.repairs["labels that differed only in case or spelling"] += changed
    return merged


def of_posts(threads: list[Thread], report: Report, every: bool) -> list[Thread]:
    """The subgraph of each labelled post; or of `every` post, where a file is yet to label them."""
    found = list((every_post if every else labelled_posts)(threads))
    if not found:
        raise InputError(
            'no post has a label; give posts a "label", or a table a post_label column'
        )
    if others := sum(len(thread.posts) for thread in threads) - len(found):
        report.skipped_posts["read only as neighbours of labelled posts"] += others
    return found


def for_task(threads: list[Thread], task: str, report: Report) -> list[Thread]:
    """`custom` keeps the labels as they were published, and so does `stance`, of posts."""
    kept, others = (threads, []) if task in ("custom", "stance") else in_task(threads, task)
    for thread in others:
        report.skip_thread(f"{thread.label!r} is no {task} label", len(thread.posts))
    if not kept:
        found = ", ".join(count_labels(threads))
        raise InputError(
            f"the data has no {task} labels, only {found}; "
            "choose another --task, or rename them with --label-names OLD=NEW"
        )
    return kept
