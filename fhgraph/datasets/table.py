"""A table of posts, one to a row: CSV, TSV or JSON."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from fhgraph.datasets import columns, values
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import MAX_RECORD_BYTES, Record
from fhgraph.datasets.rows import Row
from fhgraph.errors import InputError
from fhgraph.thread import Post

log = logging.getLogger(__name__)

_GAPS = {"", "null", "none", "na", "n/a", "#n/a", "nan", "<na>", "nat", "\\n", "-"}
_ABOVE_HEADER = 20  # lines of titles and notes, at most
Cells = tuple[Sequence[Any], str]  # a row, and where it is


def from_text(text: str, name: str, mapped: Columns, report: Report) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    above, delimiter = _find_header(text, mapped)
    try:
        table = _split(text, name, above, delimiter, csv.QUOTE_MINIMAL)
    except InputError:
        if delimiter != "\t":
            raise
        table = _split(text, name, above, delimiter, csv.QUOTE_NONE)  # plain TSV has no quoting
    return _rows(table[0][0], table[1:], name, mapped, report)


def from_records(records: list[Record], name: str, mapped: Columns, report: Report) -> list[Row]:
    for value, where in records:
        if not isinstance(value, dict):
            raise InputError(f"{where}: a record must be one object, for a thread or for a post")
    keys = list(dict.fromkeys(key for record in records for key in record.value))
    header = [keys[place] for place in columns.positions(keys, mapped, name).values()]
    table = [([value.get(key) for key in header], where) for value, where in records]
    return _rows(header, table, name, mapped, report)


def _find_header(text: str, mapped: Columns) -> tuple[int, str]:
    """The line and the delimiter that give the most of the columns we need."""
    lines = islice(io.StringIO(text[: 1 << 20], newline=""), _ABOVE_HEADER)

    def fit(line: str, delimiter: str) -> tuple[int, int]:
        header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        absent = columns.missing(columns.locate(header, mapped), mapped)
        return len(absent), -sum(map(bool, header))

    tried = [(fit(line, mark), n, mark) for n, line in enumerate(lines) for mark in ",\t;|"]
    return min(tried, key=lambda one: (one[0][0], one[0][1] > -2, one[1], one[0][1]))[1:]


def _split(text: str, name: str, above: int, delimiter: str, quoting: Any) -> list[Cells]:
    lines = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
    )
    table: list[Cells] = []
    try:
        for cells in reader:  # numbered as a spreadsheet would, where a cell may span lines
            table.append((cells, f"{name}, row {above + len(table) + 1}"))
    except csv.Error:
        raise InputError(
            f"{name}, row {above + len(table) + 1}: a quotation mark is unclosed or stray; "
            'quote the whole cell, and double each " inside it'
        ) from None
    return table


def _rows(
    header: Sequence[str], table: Iterable[Cells], name: str, mapped: Columns, report: Report
) -> list[Row]:
    places = columns.positions(header, mapped, name)
    log.info("Columns: %s", ", ".join(f"{f}={header[i]!r}" for f, i in places.items()))
    filled = []
    for cells, where in table:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header)} headers; "
                "quote any cell that holds the delimiter"
            )
        fields = {field: cells[i] for field, i in places.items() if i < len(cells)}
        is_header = all(
            str(cell).lstrip("\ufeff") == header[places[f]] for f, cell in fields.items()
        )
        if not is_header and any(_filled(cell) is not None for cell in fields.values()):
            filled.append((fields, where))
    day_first = values.is_day_first([fields.get("time") for fields, _ in filled])
    report.posts_found += len(filled)
    if len(filled) > 1 and _is_footer(filled[-1][0], [fields for fields, _ in filled[:-1]]):
        report.skipped_posts["a last row with no text and no link to a post, such as a total"] += 1
        filled.pop()
    rows = [_row(fields, where, day_first) for fields, where in filled]
    if rows and not any(row.post.text.strip() for row in rows):
        raise InputError(
            f"{name}: the text column is empty; name another with --columns text=HEADER"
        )
    return rows


def _is_footer(last: dict[str, Any], others: list[dict[str, Any]]) -> bool:
    def names(fields: dict[str, Any]) -> set[str]:
        return {str(fields.get(field) or "") for field in ("id", "parent", "thread")} - {""}

    return not last.get("text") and not any(names(last) & names(fields) for fields in others)


def _row(fields: dict[str, Any], where: str, day_first: bool | None) -> Row:
    try:
        name = values.cell(fields.get("id"), "id")
        parent, thread = (values.cell(_filled(fields.get(f)), f) for f in ("parent", "thread"))
        if name is None:
            raise InputError("the post has no id; give it one, or delete the row")
        text = fields.get("text")
        if isinstance(text, dict | list):
            raise InputError("the text must be a string; name another with --columns text=HEADER")
        try:
            time = values.time(_filled(fields.get("time")), day_first)
        except InputError as error:
            raise InputError(f"{error}, or leave times out with --columns time=") from None
        label, event, split = (_word(fields.get(f), f) for f in ("label", "event", "split"))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    text = "" if text is None or text != text else str(text).replace("\r\n", "\n")
    return Row(Post(name, parent, text, time), thread, label, event, split, where)


def _filled(cell: Any) -> Any:
    """None for the ways in which spreadsheets, R, pandas and databases write a gap."""
    return None if isinstance(cell, str) and cell.strip().casefold() in _GAPS else cell


def _word(cell: Any, field: str) -> str | None:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str) and cell.strip().casefold() == "none":  # may well be a class
        return cell.strip()
    return values.cell(_filled(cell), field)


def relink(rows: list[Row], report: Report) -> None:
    """Follow two habits of exports: other marks for a source, and Reddit's prefixes on parents."""
    ids = {row.post.id for row in rows}
    marks_sources = all(row.post.parent is not None for row in rows)

    def bare(name: str | None) -> str | None:
        is_prefixed = name and name not in ids and re.match("t[13]_", name) and name[3:] in ids
        return name[3:] if name and is_prefixed else name

    for row in rows:
        parent = bare(row.post.parent)
        if marks_sources and (
            parent == row.post.id or (parent in ("0", "-1") and parent not in ids)
        ):
            report.repairs["sources whose parent was 0, -1 or themselves"] += 1
            parent = None
        if parent != row.post.parent:
            row.post = replace(row.post, parent=parent)
        row.thread = bare(row.thread)
