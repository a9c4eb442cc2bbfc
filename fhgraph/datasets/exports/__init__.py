"""Saved responses and dumps of platforms. Each file here is one adapter, named like its format.

An adapter has `recognises(record)`, and `rows(record, report)`, which yields the record's posts.
"""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Record
from fhgraph.datasets.rows import Row
from fhgraph.errors import InputError, first_line
from fhgraph.labels import plain

ADAPTERS = {
    found.name: import_module(f"{__name__}.{found.name}")
    for found in pkgutil.iter_modules(__path__)
}


def read(format: str, records: Iterable[Record], report: Report) -> list[Row]:
    found = []
    for value, where in records:
        try:
            rows = list(ADAPTERS[format].rows(value, report))
            for field in ("label", "event", "split") if rows else ():  # added by the user
                setattr(rows[0], field, values.name(value.get(field), field))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"{where}: not a {format} record ({type(error).__name__}: {first_line(error)}); "
                "remove it, or choose another --format"
            ) from error
        for row in rows:
            row.where = where
        found += rows
    report.posts_found += len(found)
    return found


def distinct(rows: list[Row], report: Report) -> list[Row]:
    """Pages overlap, and a post may be edited or deleted between two: its first text is kept."""
    kept: dict[str, Row] = {}
    for row in rows:
        first = kept.setdefault(row.post.id, row)
        if first is not row:
            report.skipped_posts["a second copy of a post"] += 1
            if first.label and row.label and plain(first.label) != plain(row.label):
                raise InputError(f"{row.where}: the label differs from the one at {first.where}")
            first.post = first.post if first.post.text else row.post
            for field in ("thread", "label", "event", "split"):
                setattr(first, field, getattr(first, field) or getattr(row, field))
    return list(kept.values())
