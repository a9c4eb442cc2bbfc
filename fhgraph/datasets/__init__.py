"""Reading threads: from PHEME, RumourEval, JSON Lines, tables and platforms' exports."""

import gc
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fhgraph.datasets import archives, folders, labelling, loose, pheme, records, rumoureval
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.columns import check as check_columns
from fhgraph.datasets.dataset import Dataset, Report
from fhgraph.datasets.downloads import DOWNLOADS, download
from fhgraph.datasets.remembered import Memory, Reading
from fhgraph.errors import InputError
from fhgraph.files import StrPath
from fhgraph.labels import TASKS, count_labels, task_of
from fhgraph.thread import BATCH, Thread, in_batches

log = logging.getLogger(__name__)

FOLDER_ADAPTERS = {"pheme": pheme, "rumoureval": rumoureval}
FORMATS = (*FOLDER_ADAPTERS, *loose.FORMATS)


def load(
    data: StrPath,
    *,
    task: str | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    label_names: Mapping[Any, str] | None = None,
) -> list[Thread]:
    """The threads of `read`, with its repairs and skips logged."""
    dataset = read(
        data, task=task, format=format, columns=columns, encoding=encoding, label_names=label_names
    )
    _note(data, dataset.report)
    return dataset.threads


def read(
    data: StrPath,
    *,
    task: str | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    label_names: Mapping[Any, str] | None = None,
) -> Dataset:
    """Read a folder, an archive, a file, `-` (standard input), `sample` or a dataset's name.

    `columns` names a table's headers, as in `{"text": "Message"}`, where ours are not recognised.
    `encoding` is that of files that are not UTF-8, as in `"cp1252"`.
    `label_names` renames labels, as in `{1: "rumour"}`.
    """
    if task not in (None, *TASKS, "custom"):
        raise InputError(f"unknown task {task!r}; choose from {', '.join(TASKS)}")
    reader = _reader(format, columns, encoding)
    path = _locate(data)
    is_packed = path.is_dir() or archives.is_archive(path)
    with _without_collections():
        may_be_folders = format in FOLDER_ADAPTERS or (is_packed and not format and not columns)
        if may_be_folders and (found := _read_folders(path, format)):
            threads, format, report = found
            task = task or FOLDER_ADAPTERS[format].DEFAULT_TASK
        else:
            report = reader.report
            threads, format = reader.read(loose.opened(path, report, encoding)), reader.format
    if not threads or not format:
        known = f" in the {format} format" if format else ""
        others = ": neither PHEME nor RumourEval, nor CSV or JSON files" * (
            is_packed and not format
        )
        summary = report.summary()
        raise InputError(f"{data} holds no threads{known}{others}{summary and '; '}{summary}")
    threads = labelling.renamed(_without_repeats(threads, report), label_names or {}, report)
    annotations = count_labels(threads)
    if task:
        threads = labelling.for_task(threads, task, report)
    return Dataset(threads, format, task or task_of(annotations), annotations, report)


def stream(
    data: StrPath,
    *,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Iterator[Sequence[Thread]]:
    """Batches of threads. Those in our format on standard input come as they arrive.

    Anything else is read to its end first, since a post's parent may come last.
    """
    if data != "-":
        rest = load(data, format=format, columns=columns, encoding=encoding)
    else:
        reader, batch = _reader(format, columns, encoding), []
        [lines] = loose.opened(Path("-"), reader.report, encoding)
        try:
            for thread in reader.whole_threads(lines):
                batch.append(thread)
                if len(batch) == BATCH or not lines.has_more:
                    yield batch
                    batch = []
        except InputError:
            yield batch  # the lines before a bad one still get their answers
            raise
        rest = batch + reader.assembled()
        _note("standard input", reader.report)
    yield from in_batches(rest)


def _read_folders(path: Path, format: str | None) -> Reading | None:
    """PHEME or RumourEval, if that is what `path` holds or what was asked for."""
    memory = Memory(path, format)
    if known := memory.recall():
        return known
    found = folders.scan(path, report := Report())
    if not format and not found.folders:
        return None
    format = format or _recognise(found, path)
    threads = FOLDER_ADAPTERS[format].read(found, report)
    threads.sort(key=lambda thread: thread.id)  # the same order, packed or not
    memory.keep(threads, format, report)
    return threads, format, report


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


def _reader(format: str | None, columns: Columns | None, encoding: str | None) -> loose.Reader:
    if format not in (None, *FORMATS):
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if columns and format in ("jsonl", *FOLDER_ADAPTERS):
        raise InputError(f"columns apply to a table, not to the {format} format")
    check_columns(columns or {})
    records.check_encoding(encoding)
    return loose.Reader(format, columns or {}, Report())


def _note(data: StrPath, report: Report) -> None:
    if summary := report.summary():
        log.warning("%s: %s (fhgraph-data lists them)", data, summary)


def _locate(data: StrPath) -> Path:
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"expected a path or a dataset's name, not {data!r:.40}")
    path = Path(data).expanduser()
    if data == "-" or path.exists():
        return path
    if data == "sample":
        return Path(__file__).with_name("sample.jsonl")
    if data in DOWNLOADS:
        return download(str(data))
    names = ", ".join(["sample", *DOWNLOADS])
    raise InputError(f"{data} does not exist; give a folder, an archive, a file or one of {names}")


def _recognise(found: folders.Scan, path: Path) -> str:
    names = [name for name, adapter in FOLDER_ADAPTERS.items() if adapter.recognises(found)]
    if not names:
        raise InputError(f"{path} holds neither PHEME nor RumourEval; give --format, or one file")
    if len(names) > 1:
        raise InputError(f"{path} holds both PHEME and RumourEval; give the path of one")
    return names[0]


def _without_repeats(threads: list[Thread], report: Report) -> list[Thread]:
    by_id: dict[str, Thread] = {}
    for thread in threads:
        first = by_id.setdefault(thread.id, thread)
        if first != thread:
            raise InputError(f"two different threads have the id {thread.id!r}; give each its own")
        if first is not thread:
            report.skip_thread("a second copy", len(thread.posts))
    return list(by_id.values())
