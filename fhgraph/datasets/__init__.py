"""Reading threads: from PHEME, RumourEval or JSON Lines, packed or not."""

import logging
from dataclasses import replace
from pathlib import Path

from fhgraph.datasets import archives, folders, jsonl, pheme, rumoureval
from fhgraph.datasets.dataset import Dataset, Report
from fhgraph.datasets.downloads import DOWNLOADS, download
from fhgraph.errors import InputError
from fhgraph.files import StrPath
from fhgraph.labels import TASKS, count_labels, one_spelling, task_of
from fhgraph.thread import Thread

log = logging.getLogger(__name__)

FOLDER_ADAPTERS = {"pheme": pheme, "rumoureval": rumoureval}
FORMATS = (*FOLDER_ADAPTERS, "jsonl")


def load(data: StrPath, *, task: str | None = None, format: str | None = None) -> list[Thread]:
    """The threads of `read`, with its repairs and skips logged."""
    dataset = read(data, task=task, format=format)
    if summary := dataset.report.summary():
        log.warning("%s: %s", data, summary)
    return dataset.threads


def read(data: StrPath, *, task: str | None = None, format: str | None = None) -> Dataset:
    """Read a folder, an archive, a file, `-` (standard input), `sample` or a dataset's name."""
    if task not in (None, *TASKS):
        raise InputError(f"unknown task {task!r}; choose from {', '.join(TASKS)}")
    if format not in (None, *FORMATS):
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    path, report = _locate(data), Report()
    if format == "jsonl" or not (format or path.is_dir() or archives.is_archive(path)):
        format, threads = "jsonl", jsonl.read(path, report)
    else:
        found = folders.scan(path, report)
        format = format or _recognise(found, path)
        threads = FOLDER_ADAPTERS[format].read(found, report)
        threads.sort(key=lambda thread: thread.id)  # the same order, packed or not
        task = task or FOLDER_ADAPTERS[format].DEFAULT_TASK
    if not threads:
        raise InputError(f"{data} holds no threads in the {format} format")
    threads = _one_spelling(_without_repeats(threads, report), report)
    annotations = count_labels(threads)
    if task:
        threads = _for_task(threads, task, report)
    return Dataset(threads, format, task or task_of(annotations), annotations, report)


def _locate(data: StrPath) -> Path:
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
        raise InputError(
            f"{path} holds neither PHEME nor RumourEval; for JSON Lines, give the unpacked file"
        )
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


def _one_spelling(threads: list[Thread], report: Report) -> list[Thread]:
    merged = one_spelling(threads)
    if changed := sum(new is not old for new, old in zip(merged, threads, strict=True)):
        report.repairs["labels that differed only in case or spaces"] += changed
    return merged


def _for_task(threads: list[Thread], task: str, report: Report) -> list[Thread]:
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
