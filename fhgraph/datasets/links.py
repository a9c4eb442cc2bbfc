"""A table's ids and parents, whose meaning shows only across the whole column."""

import re
import unicodedata
from dataclasses import replace

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.rows import Row, rename

SOURCE_MARKS = ("0", "-1", "root")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*")  # shown with thousands separators
_OUTLINE = re.compile(r"\d+(?:[.,]\d+)+")


def undo_number_formats(*files: list[Row]) -> None:
    """`12.0` is 12 and `1,004` is 1004, unless other ids are like `1.1` or two would merge."""
    rows = [row for rows in files for row in rows]
    ids = {row.post.id for row in rows}
    names = ids | {name for row in rows for name in (row.post.parent, row.thread) if name}
    odd = {name: _number(name) for name in names if not (name.isascii() and name.isalnum())}
    plain = {name: number for name, number in odd.items() if number != name}
    if not plain:
        return
    # 1.100 may be a reply to 1. It is 1100 only if a parent and an id spell one number two ways.
    dotted = {name for name in plain if "." in name and _GROUPED.fullmatch(name)}
    spelled_otherwise = {plain.get(name, name) for name in names - dotted}
    is_literal = any(_OUTLINE.fullmatch(name) for name in odd.keys() - plain.keys())
    is_literal |= bool(dotted) and not any(plain[name] in spelled_otherwise for name in dotted)
    for file in files:
        for column in ({row.post.id for row in file}, {row.thread or "" for row in file}):
            is_literal |= len({plain.get(name, name) for name in column}) < len(column)
    if is_literal:  # all that is left is a parent that pandas made a float
        floats = {name for name in plain.keys() - ids if name.endswith(".0")}
        plain = {name: plain[name] for name in floats if plain[name] in ids}
    rename(rows, plain)


def mark_sources(rows: list[Row], report: Report) -> None:
    """Follow the other ways in which tables say that a post has no parent."""
    marks = set(SOURCE_MARKS) - {row.post.id for row in rows}
    headed = {row.thread for row in rows if row.post.parent is None}
    for row in rows:
        # In a named thread that has its source, such a mark is on a direct reply.
        is_marked = row.post.parent in marks and not (row.thread and row.thread in headed)
        if is_marked or (row.post.parent == row.post.id and not headed):
            report.repairs["sources whose parent was 0, -1, root or themselves"] += 1
            row.post = replace(row.post, parent=None)


def strip_prefixes(rows: list[Row]) -> None:
    """Reddit puts `t1_` or `t3_` before a parent's id, and not before a post's own."""
    ids = {row.post.id for row in rows}
    absent = {name for row in rows for name in (row.post.parent, row.thread) if name} - ids
    rename(
        rows, {name: name[3:] for name in absent if name[:3] in ("t1_", "t3_") and name[3:] in ids}
    )


def _number(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    return re.sub(r"\D", "", name) if _GROUPED.fullmatch(name) else values.whole(name)
