"""Reading files of threads or of posts, in whichever of those formats they are."""

import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import cast

from fhgraph.datasets import archives, exports, jsonl, records, rows, table
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Lines, Record
from fhgraph.errors import InputError
from fhgraph.thread import Thread, share_fitted_on

FORMATS = ("jsonl", "table", *exports.ADAPTERS)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DATA_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv")


def opened(path: Path, report: Report) -> Iterator[Lines]:
    """The file, standard input, or each data file of a folder or an archive."""

    def wanted(name: str) -> bool:
        is_data = name.lower().endswith(DATA_SUFFIXES) and not archives.is_litter(name)
        report.ignored_files.update([] if is_data else [f"not named {', '.join(DATA_SUFFIXES)}"])
        return is_data

    if str(path) == "-":
        yield Lines(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input")
    elif archives.is_archive(path):
        for name, content in sorted(archives.files(path, wanted)):
            yield Lines(io.BytesIO(content), f"{path}: {name}")
    else:
        inside = [file for file in path.rglob("*") if file.is_file() and wanted(file.name)]
        for file in sorted(inside) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                yield Lines(stream, str(file))


class Reader:
    """Reads files of one format as one dataset: a post's parent may be in another file."""

    def __init__(self, format: str | None, columns: Columns, report: Report) -> None:
        self.asked = format or ("table" if columns else None)
        self.format, self.columns, self.report = self.asked, columns, report
        self._rows: list[rows.Row] = []

    def read(self, files: Iterable[Lines]) -> list[Thread]:
        whole = [thread for lines in files for thread in self.whole_threads(lines)]
        return share_fitted_on(whole) + self.assembled()

    def whole_threads(self, lines: Lines) -> Iterator[Thread]:
        """Threads in our own format, each as it is read. Loose posts are kept for `assembled`."""
        if not lines.first():
            return
        is_json = lines.name.lower().endswith(_JSON_SUFFIXES) or records.is_json(lines)
        if self.asked in (None, "table") and not is_json:
            self._settle("table", lines)
            text = records.decoded(b"".join(lines), lines.name, 1)
            self._rows += table.from_text(text, lines.name, self.columns, self.report)
            return
        found = records.read(lines, lines.name)
        if (first := next(found, None)) is None:
            return
        format, found = self._settle(_recognise(first), lines), chain([first], found)
        if format == "jsonl":
            yield from jsonl.threads(found, self.report)
        elif format == "table":
            self._rows += table.from_records(list(found), lines.name, self.columns, self.report)
        else:
            self._rows += exports.read(format, found, self.report)

    def assembled(self) -> list[Thread]:
        if self.format != "table":
            groups = rows.by_ancestry(exports.distinct(self._rows, self.report))
        else:
            table.relink(self._rows, self.report)
            is_named = all(row.thread for row in self._rows)
            groups = (rows.by_thread if is_named else rows.by_ancestry)(self._rows)
        return rows.threads(groups, self.report)

    def _settle(self, recognised: str, lines: Lines) -> str:
        self.format = self.format or recognised
        if not self.asked and recognised != self.format:
            raise InputError(
                f"{lines.name} is in the {recognised} format, and the files before it in "
                f"{self.format}; keep one format in a folder"
            )
        return self.format


def _recognise(record: Record) -> str:
    if not isinstance(record.value, dict) or "posts" in record.value:
        return "jsonl"
    fitting = (
        name for name, adapter in exports.ADAPTERS.items() if adapter.recognises(record.value)
    )
    return next(fitting, "table")
