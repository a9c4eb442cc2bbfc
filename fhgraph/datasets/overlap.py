"""Several datasets as one."""

import logging
from collections.abc import Sequence

from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import count_labels, plain
from fhgraph.thread import Thread, content_key

log = logging.getLogger(__name__)


def combined(
    parts: Sequence[list[Thread]], names: Sequence[object], report: Report
) -> list[Thread]:
    """Their threads, less those that an earlier dataset has too."""
    if len(parts) == 1:
        return parts[0]
    classes = [set(map(plain, count_labels(part))) for part in parts]
    widest = max(classes, key=len)
    for own, name in zip(classes, names, strict=True):
        if not own <= widest:
            raise InputError(
                f"{name} has the labels {', '.join(sorted(own))}, but "
                f"{names[classes.index(widest)]} has {', '.join(sorted(widest))}; "
                "choose one --task, or use --label-names OLD=NEW"
            )
    threads: list[Thread] = []
    places: dict[str, int] = {}
    for part, name in zip(parts, names, strict=True):
        earlier, shared, differing = dict(places), 0, 0
        for thread in part:
            if (place := earlier.get(key := content_key(thread))) is None:
                places.setdefault(key, len(threads))
                threads.append(thread)
                continue
            shared, first = shared + 1, threads[place]
            if thread.label and (not first.label or (first.labelled_by and not thread.labelled_by)):
                threads[place], thread = thread, first
            elif thread.label:
                differing += plain(thread.label) != plain(first.label or "")
            report.skip_thread("also in another dataset", len(thread.posts))
        if earlier:
            log.warning(
                "%s: %d of its %d threads are in an earlier dataset, and count once; "
                "%d of those keep a different label from there",
                *(name, shared, len(part), differing),
            )
    return threads
