"""Reading threads: from the public datasets, JSON Lines, tables and platforms' exports."""

import gc
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from fhgraph.datasets import (
    archives,
    data_files,
    exports,
    label_files,
    labelling,
    layouts,
    overlap,
    post_files,
    records,
    table,
)
from fhgraph.datasets.cache import Reading
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.columns import check as check_columns
from fhgraph.datasets.dataset import Dataset, Report
from fhgraph.datasets.downloads import DOWNLOADS, download
from fhgraph.errors import InputError
from fhgraph.labels import TASKS, count_labels, task_of
from fhgraph.runtime.files import StrPath
from fhgraph.thread import Thread, as_threads

log = logging.getLogger(__name__)

Data = StrPath | table.DataFrame
FORMATS = (*exports.ADAPTERS.reserved, *exports.ADAPTERS.built_in)


def load(
    data: Data | Sequence[Data],
    *,
    task: str | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    label_names: Mapping[Any, str] | None = None,
    labels: StrPath | Sequence[StrPath] = (),
) -> list[Thread]:
    """The threads that `read` gives for the same arguments, with its repairs and skips logged."""
    options: dict[str, Any] = {"format": format, "columns": columns, "encoding": encoding}
    dataset = read(data, task=task, label_names=label_names, labels=labels, **options)
    note(data, dataset.report)
    return dataset.threads


def read(
    data: Data | Sequence[Data],
    *,
    task: str | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    label_names: Mapping[Any, str] | None = None,
    labels: StrPath | Sequence[StrPath] = (),
) -> Dataset:
    """Read threads, and account for every post.

    Args:
        data: A folder, an archive, a file, `-` (standard input), `sample`, a dataset's name, or a
            pandas DataFrame with one post to a row. Or a list of those, whose overlap counts once.
        task: `detection`, `true-false`, `veracity` or `four-way`; `custom` keeps the labels as
            published. `stance` gives each labelled post as a thread of its own: its subgraph.
        format: By default, it is recognised from the content.
        columns: A table's headers where ours are not recognised, as in `{"text": "Message"}`.
        encoding: That of files that are not UTF-8, as in `"cp1252"`.
        label_names: New names for labels, as in `{1: "rumour"}`.
        labels: One or more tables of thread ids and labels, to be joined to the threads.

    Returns:
        The threads, their format and task, and a report of all that was repaired or skipped.
    """
    if task not in (None, *TASKS, "custom"):
        raise InputError(f"unknown task {task!r}; choose from {', '.join(TASKS)}")
    if not (sources := _listed(data)):
        raise InputError("expected a path, a dataset's name or a DataFrame, not an empty list")
    found = [_read_one(source, task, format, columns, encoding) for source in sources]
    if task == "stance":
        found = [(labelling.of_posts(ts, own, bool(labels)), f, own) for ts, f, own in found]
    parts, formats, reports = zip(*found, strict=True)
    report, threads = sum(reports[1:], reports[0]), [thread for part in parts for thread in part]
    threads, blank = label_files.join(threads, _listed(labels))
    threads = labelling.renamed(threads, label_names or {}, report)
    annotations, remaining = count_labels(threads), iter(threads)
    tasks = [task or getattr(layouts.ADAPTERS.get(name), "DEFAULT_TASK", None) for name in formats]
    parts = tuple(
        labelling.for_task(own, name, report) if name else own
        for part, name in zip(parts, tasks, strict=True)
        for own in [list(islice(remaining, len(part)))]
    )
    threads = overlap.combined(parts, list(map(_name, sources)), report)
    format, task = ", ".join(dict.fromkeys(formats)), tasks[0] or task_of(count_labels(threads))
    return Dataset(threads, format, task, annotations, report, blank)


def _listed(given: Any) -> list[Any]:
    return [*given] if isinstance(given, list | tuple) else [] if given is None else [given]


def _read_one(
    data: Data,
    task: str | None,
    format: str | None,
    columns: Columns | None,
    encoding: str | None,
) -> Reading:
    reader = reader_for(format, columns, encoding, of_posts=task == "stance")
    report, is_packed = reader.report, False
    with _without_collections():
        if isinstance(data, table.DataFrame):
            threads, format = reader.read_frame(data), reader.format
        elif hasattr(own := exports.ADAPTERS.get(format or "jsonl"), "read"):
            threads = as_threads(own.read(locate(data)))  # type: ignore[union-attr]
            report.posts_found = sum(len(thread.posts) for thread in threads)
        else:
            path = locate(data)
            is_packed = path.is_dir() or archives.is_archive(path)
            may_be_folders = format in layouts.ADAPTERS or (
                is_packed and not format and not columns
            )
            if may_be_folders and (found := layouts.read(path, format)):
                threads, format, report = found
            else:
                threads = list(reader.threads(data_files.opened(path, report, encoding)))
                format = reader.format
    if not threads or not format:
        raise no_threads(data, format, report, is_packed)
    return list(without_repeats(threads, report)), format, report


def no_threads(data: Data, format: str | None, report: Report, is_packed: bool) -> InputError:
    known = f" in the {format} format" if format else ""
    others = ": neither a dataset that is known, nor tables or JSON files" * (
        is_packed and not format
    )
    summary = report.summary()
    return InputError(f"{_name(data)} holds no threads{known}{others}{summary and '; '}{summary}")


@contextmanager
def _without_collections() -> Iterator[None]:
    """Posts form no cycles, and looking for cycles among them takes up to half of a read."""
    if was_on := gc.isenabled():  # else it is another thread's to switch on again
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def reader_for(
    format: str | None, columns: Columns | None, encoding: str | None, of_posts: bool = False
) -> post_files.Reader:
    if format is not None and format not in FORMATS:
        exports.ADAPTERS.find(format)
    if columns and format in ("jsonl", *layouts.ADAPTERS):
        raise InputError(f"columns apply to a table, not to the {format} format")
    check_columns(columns or {})
    records.check_encoding(encoding)
    return post_files.Reader(format, columns or {}, Report(), of_posts)


def _name(data: Data | Sequence[Data]) -> StrPath:
    if isinstance(data, Sequence) and not isinstance(data, str):
        return ", ".join(str(_name(one)) for one in data)
    return "the DataFrame" if isinstance(data, table.DataFrame) else data


def note(data: Data | Sequence[Data], report: Report) -> None:
    if summary := report.summary():
        log.warning("%s: %s (fhgraph-data lists them)", _name(data), summary)


def locate(data: StrPath) -> Path:
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"expected a path, a dataset's name or a DataFrame, not {data!r:.40}")
    path = Path(data).expanduser()
    if data == "-" or path.exists():
        return path
    if data == "sample":
        return Path(__file__).with_name("sample.jsonl")
    if data in DOWNLOADS:
        return download(str(data))
    names = ", ".join(["sample", *DOWNLOADS])
    raise InputError(f"{data} does not exist; give a folder, an archive, a file or one of {names}")


def without_repeats(threads: Iterable[Thread], report: Report) -> Iterator[Thread]:
    hashes: dict[str, int] = {}  # and not the threads, which may be more than memory holds
    for thread in threads:
        if thread.id not in hashes:
            hashes[thread.id] = hash(thread)
            yield thread
        elif hashes[thread.id] != hash(thread):
            raise InputError(f"two different threads have the id {thread.id!r}; give each its own")
        else:
            report.skip_thread("a second copy", len(thread.posts))
