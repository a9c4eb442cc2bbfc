"""Splitting CSV and TSV into cells."""

import csv
import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from fhgraph.datasets import columns
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.records import MAX_RECORD_BYTES
from fhgraph.errors import InputError

_LIMIT_LOCK = threading.Lock()
Line = tuple[list[Any], str]  # a row's cells, and where it is


def split(text: str, name: str, mapped: Columns) -> list[Line]:
    """The header, and the rows below it."""
    with _long_cells():
        above, delimiter = _find_header(text, mapped)
        try:
            table = _split(text, name, above, delimiter, csv.QUOTE_MINIMAL)
            _check_no_row_is_swallowed(table, delimiter, mapped)
        except InputError:
            if delimiter != "\t":
                raise
            table = _split(text, name, above, delimiter, csv.QUOTE_NONE)  # plain TSV has no quoting
            if len(table[0][0]) > 1 and any(len(cells) == 1 for cells, _ in table):
                raise  # part of a cell that spans lines, so there is quoting after all
    return table


@contextmanager
def _long_cells() -> Iterator[None]:
    with _LIMIT_LOCK:  # the limit is one setting for the whole process
        before = csv.field_size_limit(MAX_RECORD_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _find_header(text: str, mapped: Columns) -> tuple[int, str]:
    """The line and the delimiter that give the most of the columns we need."""
    lines = islice(io.StringIO(text[: 1 << 20], newline=""), columns.ABOVE_HEADER)

    def fit(line: str, delimiter: str) -> tuple[int, int]:
        header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        return len(columns.lacked(header, mapped)), -sum(map(bool, header))

    # Tabs first: under a single header, a comma is part of the text.
    tried = [(fit(line, mark), n, mark) for n, line in enumerate(lines) for mark in "\t,;|"]
    return min(tried, key=lambda one: (one[0][0], one[0][1] > -2, one[1], one[0][1]))[1:]


def _split(text: str, name: str, above: int, delimiter: str, quoting: Any) -> list[Line]:
    lines = islice(io.StringIO(text, newline=""), above, None)
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
    )
    table: list[Line] = []
    try:
        for cells in reader:  # numbered as a spreadsheet would, where a cell may span lines
            table.append((cells, f"{name}, row {above + len(table) + 1}"))
    except csv.Error:
        raise _stray_quote(f"{name}, row {above + len(table) + 1}") from None
    return table


def _check_no_row_is_swallowed(table: list[Line], delimiter: str, mapped: Columns) -> None:
    """Two stray quotation marks make one well-formed cell of all the rows between them."""
    header = table[0][0]
    spanning = [(cell, where) for cells, where in table for cell in cells if "\n" in cell]
    if not spanning or len(header) < 2:
        return
    found = columns.locate(header, mapped)
    places = [*found["id"][:1], *found["parent"][:1]]
    ids = {cells[i] for cells, _ in table for i in found["id"] if i < len(cells)}

    def is_row(cells: list[str]) -> bool:
        if len(cells) < len(header):
            return False
        if delimiter == "\t" or len(places) < 2:  # prose has commas, but seldom tabs
            return delimiter == "\t"
        name, parent = (cells[place] for place in places)
        is_new_id = name not in ids and " " not in name and any(map(str.isdigit, name))
        return is_new_id and (not parent or parent in ids)

    for cell, where in spanning:
        first, *rest = cell.split("\n")
        # What stands before the opening mark on its line is missing from the last line's end.
        if any(is_row(line.split(delimiter)) for line in (*rest[:-1], rest[-1] + first)):
            raise _stray_quote(where)


def _stray_quote(where: str) -> InputError:
    return InputError(
        f"{where}: a quotation mark is unclosed or stray; "
        'quote the whole cell, and double each " inside it'
    )
