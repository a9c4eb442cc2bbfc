"""Giving the threads that were read the labels of their task."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import TASKS, count_labels, one_spelling, plain
from fhgraph.thread import Thread


def renamed(threads: list[Thread], names: Mapping[Any, str], report: Report) -> list[Thread]:
    """Under the user's `names`, and with one spelling for each class."""
    new_name = {plain(str(old)): new for old, new in names.items()}
    threads = [
        replace(t, label=new_name[key]) if t.label and (key := plain(t.label)) in new_name else t
        for t in threads
    ]
    merged = one_spelling(threads)
    if changed := sum(new is not old for new, old in zip(merged, threads, strict=True)):
        report.repairs["labels that differed only in case or spaces"] += changed
    return merged


def for_task(threads: list[Thread], task: str, report: Report) -> list[Thread]:
    kept = []
    for thread in threads:
        label = thread.label and TASKS[task].get(thread.label.casefold())
        if label == thread.label:
            kept.append(thread)
        elif label:
            kept.append(replace(thread, label=label))
        else:
            report.skip_thread(f"{thread.label!r} is no {task} label", len(thread.posts))
    if not kept:
        found = ", ".join(count_labels(threads))
        raise InputError(f"the data has no {task} labels, only {found}; choose another --task")
    return kept
