"""The tables of a file that is not JSON: delimited text, Parquet or a workbook."""

import re

from fhgraph.datasets import parquet, records, table, workbooks
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Lines
from fhgraph.datasets.table import Table


def is_binary(lines: Lines) -> bool:
    return any(re.match(start, lines.start) for start in (parquet.START, workbooks.START))


def read(lines: Lines, mapped: Columns, report: Report) -> list[Table]:
    if re.match(parquet.START, lines.start):
        return [parquet.table(lines.as_stored(), lines.name, mapped)]
    if re.match(workbooks.START, lines.start):
        found = workbooks.sheets(lines.as_stored(), lines.name, mapped, report)
        return [Table(name, sheet[0][0], sheet[1:]) for name, sheet in found.items()]
    text = records.decoded(b"".join(lines.rest()), lines.name, 1)
    return [table.from_text(text, lines.name, mapped)]
