"""The public datasets that are known by how their files are laid out.

An adapter has `DEFAULT_TASK`, `recognises(scan)` and `read(scan, report)`. Unless it has a folder
for each thread, its `FILES` say which files it needs and how to parse each.
"""

from pathlib import Path
from typing import Any

from fhgraph.datasets import ced, folders, pheme, rumoureval, twitter, weibo
from fhgraph.datasets.cache import DatasetCache, Reading
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError

ADAPTERS: dict[str, Any] = {
    "pheme": pheme,
    "rumoureval": rumoureval,
    "twitter15": twitter.Adapter("twitter15"),
    "twitter16": twitter.Adapter("twitter16"),
    "weibo": weibo,
    "ced": ced,
}
_FILES: folders.Parsers = {**twitter.Adapter.FILES, **weibo.FILES, **ced.FILES}


def read(path: Path, format: str | None) -> Reading | None:
    """One of these datasets, if that is what `path` holds or what was asked for."""
    cache = DatasetCache(path, format)
    if known := cache.get():
        return known
    found = folders.scan(path, report := Report(), _FILES)
    if not (format := format or _recognise(found, path)):
        return None
    adapter = ADAPTERS[format]
    threads = adapter.read(found, report)
    threads.sort(key=lambda thread: thread.id)  # the same order, packed or not
    folders.count_unread(found, getattr(adapter, "FILES", {}), report)
    cache.put(threads, format, report)
    return threads, format, report


def has_file(name: str) -> bool:
    """Whether this path is like that of a dataset's file."""
    return folders.kind_of(name, _FILES) is not None


def _recognise(found: folders.Scan, path: Path) -> str | None:
    names = [name for name, adapter in ADAPTERS.items() if adapter.recognises(found)]
    if found.folders and not names:
        raise InputError(f"{path} holds neither PHEME nor RumourEval; give --format, or one file")
    if len(names) > 1:
        remedy = "give the path of one" + f", or --format {names[0]}" * (not found.folders)
        raise InputError(f"{path} holds both {names[0]} and {names[1]}; {remedy}")
    return next(iter(names), None)
