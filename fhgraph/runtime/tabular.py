"""Tables as text: aligned for a terminal, or as CSV that a spreadsheet shows as it was written."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence

START = codecs.BOM_UTF8  # without it, Excel reads UTF-8 as a local code page


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]


def csv_line(cells: Iterable[object]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().encode(errors="backslashreplace")


def _inert(cell: object) -> object:
    """An apostrophe before text that would be run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))  # noqa: RUF001
    return f"'{cell}" if is_formula else cell
