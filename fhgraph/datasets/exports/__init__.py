"""Saved responses, dumps and tables of platforms. Each file here is the adapter of one format.

An adapter has `recognises(record)`, and `rows(record, report)`, which yields the record's posts.
To clean tables too, it has `recognises_row(cells, row)`, and `record(cells, row)`, which turns a
row back into a record. It may have `groups(rows, report)`, where ancestry alone will not do.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module

from fhgraph.datasets import columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.flat import Cells
from fhgraph.datasets.records import Record
from fhgraph.datasets.rows import THIS_FILE, Row, by_platform_ids
from fhgraph.errors import InputError, first_line
from fhgraph.thread import as_label

ADAPTERS = {
    found.name: import_module(f"{__name__}.{found.name}")
    for found in pkgutil.iter_modules(__path__)
}
_ADDED = ("label", "event", "split")  # by the user


def of_table(sample: list[tuple[Cells, Row]]) -> str | None:
    """The platform that these rows of a table come from, if they show one."""
    for name, adapter in ADAPTERS.items():
        if hasattr(adapter, "record") and any(adapter.recognises_row(*one) for one in sample):
            return name
    return None


def read(format: str, records: Iterable[Record], file: str, report: Report) -> list[Row]:
    found = []
    for value, where, array in records:
        with _blamed(format, where):
            rows = list(ADAPTERS[format].rows(value, report))
            for field, key in _added(tuple(value)) if rows else ():
                setattr(rows[0], field, as_label(value[key], field))
                if field == "label":
                    rows[0].label_header = key
        found += _placed(rows, where, f"{file}:{array}" if array > 1 else file, report)
    return found


def read_table(
    format: str, table: Iterable[tuple[Cells, Row]], file: str, report: Report
) -> list[Row]:
    adapter, found = ADAPTERS[format], []
    for cells, plain in table:
        with _blamed(format, plain.where):
            rows = list(adapter.rows(adapter.record(cells, plain), report))
        for field in (*_ADDED, "thread", "label_header") if rows else ():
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


@lru_cache
def _added(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    found = columns.locate(keys, {})
    return [(field, keys[found[field][0]]) for field in _ADDED if found[field]]


@contextmanager
def _blamed(format: str, where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{where}: not a {format} record ({type(error).__name__}: {first_line(error)}); "
            "remove it, or choose another --format"
        ) from error
