"""PHEME-5 and PHEME-9 (Zubiaga, Kochkina, Liakata and Procter): EVENT/CLASS/THREAD folders."""

from dataclasses import replace

from fhgraph.datasets import folders, thread_folders
from fhgraph.datasets.dataset import Report
from fhgraph.thread import Thread

DEFAULT_TASK = "detection"
_CLASSES = {"rumours": "rumour", "non-rumours": "non-rumour"}


def recognises(found: folders.Scan) -> bool:
    return any(folder.above(1) in _CLASSES for folder in found.folders.values())


def read(found: folders.Scan, report: Report) -> list[Thread]:
    return [
        replace(
            thread,
            label=_label(folder),
            event=folder.above(2).removesuffix("-all-rnr-threads") or None,
        )
        for folder, thread in thread_folders.threads(found, report)
    ]


def _label(folder: folders.Folder) -> str | None:
    """A rumour's veracity where PHEME-9 gives it, else the class that its folder names."""
    label = _CLASSES.get(folder.above(1))
    if label != "rumour" or folder.annotation is None:
        return label
    # The flags come as strings or as integers, and "true" may be absent.
    if folder.annotation.get("misinformation") in (1, "1"):
        return "false"
    return "true" if folder.annotation.get("true") in (1, "1") else "unverified"
