"""Saved responses, dumps and tables of platforms. Each file here is the adapter of one format.

An adapter has `recognises(record)`, and `rows(record, report)`, which yields the record's posts.
To clean tables too, it has `recognises_row(cells, row)`, and `record(cells, row)`, which turns a
row back into a record. It may have `groups(rows, report)`, where ancestry alone will not do.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from fhgraph.datasets import columns, layouts
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells
from fhgraph.datasets.records import Record
from fhgraph.datasets.rows import THIS_FILE, Row, by_platform_ids
from fhgraph.errors import InputError, first_line
from fhgraph.runtime.registry import Registry
from fhgraph.thread import as_label


def _as_adapter(entry: Any) -> Any:
    if hasattr(entry, "recognises") and hasattr(entry, "rows"):
        return entry() if isinstance(entry, type) else entry
    if not callable(entry):
        raise InputError(
            f"{entry!r:.60} is neither a Method class, a scikit-learn classifier, "
            "an adapter with `recognises` and `rows`, nor a function from a path to threads"
        )
    return SimpleNamespace(read=entry, recognises=lambda record: False)


_BUILT_IN = ("bluesky", "convokit", "mastodon", "ragcl", "reddit", "telegram", "x", "youtube")
ADAPTERS = Registry(
    "format",
    {name: f"{__name__}.{name}" for name in _BUILT_IN},
    _as_adapter,
    reserved=(*layouts.ADAPTERS, "jsonl", "table"),
)


def of_table(sample: list[tuple[Cells, Row]]) -> str | None:
    """The platform that these rows of a table come from, if they show one."""
    for name, adapter in ADAPTERS.items():
        if hasattr(adapter, "record") and any(adapter.recognises_row(*one) for one in sample):
            return name
    return None


def read(format: str, records: Iterable[Record], file: str, report: Report) -> Iterator[Row]:
    adapter = ADAPTERS[format]
    for value, where, array in records:
        with _blamed(format, where):
            rows = list(adapter.rows(value, report))
            if not all(isinstance(row.post.text, str) for row in rows):
                raise TypeError("a post's text is no string")
            for field, key in columns.added(tuple(value)) if rows else ():
                setattr(rows[0], field, as_label(value[key], field))
                if field == "label":
                    rows[0].label_header = key
        yield from _placed(rows, where, f"{file}:{array}" if array > 1 else file, report)


def read_table(
    format: str, table: Iterable[tuple[Cells, Row]], file: str, report: Report
) -> list[Row]:
    adapter, found = ADAPTERS[format], []
    for cells, plain in table:
        with _blamed(format, plain.where):
            rows = list(adapter.rows(adapter.record(cells, plain), report))
        for field in (*columns.ADDED, "thread", "label_header") if rows else ():
            setattr(rows[0], field, getattr(rows[0], field) or getattr(plain, field))
        found += _placed(rows, plain.where, file, report)
    return found


def groups(format: str, rows: list[Row], report: Report) -> dict[str, list[Row]]:
    return getattr(ADAPTERS[format], "groups", by_platform_ids)(rows, report)


def _placed(rows: list[Row], where: str, file: str, report: Report) -> list[Row]:
    for row in rows:
        row.where = where
        row.thread = file if row.thread == THIS_FILE else row.thread
    report.posts_found += len(rows)
    return rows


@contextmanager
def _blamed(format: str, where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except (
        LookupError,
        TypeError,
        AttributeError,
        ValueError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{where}: not a {format} record ({type(error).__name__}: {first_line(error)}); "
            "remove it, or choose another --format"
        ) from error
