"""RAGCL's layout (Cui and Jia 2024), as of DRWeibo: a record is a source with its comments."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import sina
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.rows import Row, by_thread
from fhgraph.thread import Post, as_label, as_name


def recognises(record: dict[str, Any]) -> bool:
    source = record.get("source")
    return isinstance(source, dict) and "tweet id" in source and "comment" in record


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    source = record["source"]
    name = _id(source, "tweet id")
    label = as_label(source.get("label"))
    yield Row(_post(source, name, None, report), name, label, label_header="label")
    for comment in record["comment"]:
        # Comments count from 0 in each thread, so they take its id before their own.
        own, parent = (f"{name}:{_id(comment, key)}" for key in ("comment id", "parent"))
        yield Row(_post(comment, own, name if parent == f"{name}:-1" else parent, report), name)


def groups(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    """Of two classes, 1 is the rumour. Sets with four do not say which is which."""
    labelled = [row for row in rows if row.label]
    if all(row.label in sina.LABELS for row in labelled):
        for row in labelled:
            row.label, row.label_header = sina.LABELS[str(row.label)], None
    return by_thread(rows)


def _id(record: dict[str, Any], key: str) -> str:
    if (name := as_name(record[key], key)) is None:
        raise ValueError(f"a post has no {key}")
    return name


def _post(record: dict[str, Any], name: str, parent: str | None, report: Report) -> Post:
    time = sina.time(record.get("time"))
    if time is None and record.get("time"):
        report.repairs[sina.UNDATED] += 1
    return Post(name, parent, record["content"] or "", time)
