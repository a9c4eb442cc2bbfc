"""Reading files of threads or of posts, in whichever of those formats they are."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from fhgraph.datasets import (
    archives,
    clashes,
    disk,
    exports,
    jsonl,
    layouts,
    links,
    records,
    rows,
    table,
    unsupported,
)
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Lines
from fhgraph.errors import InputError
from fhgraph.thread import Thread, share_fitted_on

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DATA_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv")


def opened(path: Path, report: Report, encoding: str | None = None) -> Iterator[Lines]:
    """The file, standard input, or each data file of a folder or an archive."""
    if str(path) == "-":
        yield Lines(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input", encoding)
    elif path.is_dir() or archives.is_archive(path):
        for name, where, stream in _inside(path, report):
            with stream:
                if Path(name).suffix or _is_dump(stream, where):
                    yield Lines(stream, where, encoding, name)
                else:
                    report.pass_over(name)
    else:
        with path.open("rb") as stream:
            yield Lines(stream, str(path), encoding, path.name)


def _inside(path: Path, report: Report) -> Iterator[tuple[str, str, io.BufferedIOBase]]:
    """What may be data: each file's name, the same for messages, and its content."""
    listed = []

    def wanted(name: str) -> bool:
        listed.append(name)
        return Path(name).suffix.lower() in ("", *DATA_SUFFIXES)

    found: dict[str, bytes | None]
    if path.is_dir():
        names = archives.walk(path, report)
        found = {name: None for name in names if wanted(name) and (path / name).is_file()}
    else:
        found = dict(archives.files(path, wanted, report))
    unsupported.check_listing(set(listed), str(path))
    for name in sorted(set(listed) - found.keys()):
        unsupported.check_name(name, f"{path}: {name}")
        report.pass_over(name)
    for name, content in sorted(found.items()):
        if content is None:
            yield name, str(path / name), (path / name).open("rb")
        else:
            yield name, f"{path}: {name}", io.BytesIO(content)


def _is_dump(stream: io.BufferedIOBase, where: str) -> bool:
    """Reddit's dumps have no suffix, and neither has a README."""
    start = stream.read(256)
    stream.seek(0)
    unsupported.check_start(start, where)
    return bool(re.match(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"', start))


class Contents(NamedTuple):
    """Of one file, as it is read."""

    threads: Iterable[Thread] = ()  # in our own format
    posts: Iterable[rows.Row] = ()  # a platform's


class Reader:
    """Reads files of one format as one dataset: a post's parent may be in another file."""

    def __init__(
        self, format: str | None, columns: Columns, report: Report, of_posts: bool
    ) -> None:
        """With `of_posts`, a table's labels are those of its posts."""
        self.asked = self.format = format
        self.of_posts = of_posts
        self.columns, self.report = columns, report
        self._rows: dict[str, list[rows.Row]] = {}  # of plain tables, by file

    def threads(self, files: Iterable[Lines], held: int | None = None) -> Iterator[Thread]:
        """Once a platform's posts number `held`, they are grouped on disk."""
        whole: dict[str, list[Thread]] = {}

        def posts() -> Iterator[rows.Row]:
            for lines in files:
                found = self.contents(lines)
                whole[lines.file] = list(found.threads)
                yield from found.posts

        yield from self.grouped(posts(), held)
        yield from share_fitted_on(clashes.with_distinct_ids(whole, self.report))

    def read_frame(self, frame: table.DataFrame) -> list[Thread]:
        if self.asked in ("jsonl", *layouts.ADAPTERS):
            raise InputError(f"a DataFrame is a table of posts, and not in the {self.asked} format")
        return list(self.grouped(self._table(table.from_frame(frame), "DataFrame").posts, None))

    def contents(self, lines: Lines) -> Contents:
        """Reads no further than it must to know the format. A plain table is kept for `grouped`."""
        if not lines.first():
            self.report.pass_over(f"{lines.file} (empty)")
            return Contents()
        is_json = lines.name.lower().endswith(_JSON_SUFFIXES) or records.is_json(lines)
        if self.asked != "jsonl" and not is_json:
            text = records.decoded(b"".join(lines), lines.name, 1)
            return self._table(table.from_text(text, lines.name, self.columns), lines.file)
        # An empty page is no sign of its platform.
        found = dropwhile(lambda one: one.value == {"data": []}, records.read(lines, lines.name))
        if (first := next(found, None)) is None:
            self.report.pass_over(f"{lines.file} (empty)")
            return Contents()
        format, found_again = _recognise(first.value, lines.name), chain([first], found)
        if self.asked == "jsonl" or (format == "jsonl" and not self.asked and not self.columns):
            self._settle("jsonl", lines.name)
            return Contents(threads=jsonl.threads(found_again, self.report))
        if self.columns or self.asked == "table" or (not format and self._takes_tables):
            return self._table(table.from_records(list(found_again), lines.name), lines.file)
        format = self._settle(format or "table", lines.name)
        return Contents(posts=exports.read(format, found_again, lines.file, self.report))

    def grouped(self, posts: Iterable[rows.Row], held: int | None) -> Iterator[Thread]:
        """The threads of a platform's posts, or else those of the plain tables."""
        first = list(islice(posts := iter(posts), held))
        parts = disk.connected(chain(first, posts)) if len(first) == held else [first]
        for part in filter(None, parts):
            yield from rows.threads(
                exports.groups(str(self.format), part, self.report), self.report
            )
        yield from self._table_threads()

    def _table_threads(self) -> list[Thread]:
        files = {file: found for file, found in self._rows.items() if found}
        links.undo_number_formats(*files.values())
        threads = {}
        for file, found in clashes.numbered_together(files).items():
            links.strip_prefixes(found)
            links.mark_sources(found, self.report)
            is_named = all(row.thread for row in found)
            groups = (rows.by_thread if is_named else rows.by_ancestry)(found)
            threads[file] = rows.threads(groups, self.report)
        return clashes.with_distinct_ids(threads, self.report)

    @property
    def _takes_tables(self) -> bool:
        adapter = exports.ADAPTERS.get(self.asked or "table")
        return adapter is None or hasattr(adapter, "record")

    def _table(self, found: table.Table, file: str) -> Contents:
        if not self._takes_tables:
            raise InputError(f"{found.name} is a table, and the {self.asked} format is JSON only")
        format, posts = table.read(found, self.asked, self.columns, file, self.report)
        if self.of_posts:
            rows.labelling_posts(posts)
        if posts:
            self._settle(format, found.name)
        if self.format and self.format in exports.ADAPTERS:
            return Contents(posts=posts)
        self._rows[file] = posts
        return Contents()

    def _settle(self, recognised: str, name: str) -> str:
        self.format = self.format or recognised
        if not self.asked and recognised != self.format:
            raise InputError(
                f"{name} is in the {recognised} format, and the files before it in "
                f"{self.format}; keep one format in a folder, or name it with --format"
            )
        return self.format


def _recognise(record: Any, name: str) -> str | None:
    """The format of a file's first record. None is for a row of a table, of a platform or not."""
    if not isinstance(record, dict):
        return "jsonl"
    unsupported.check_record(record, name)
    is_flattened = "snscrape" in str(record.get("_type")) or any("." in key for key in record)
    if "posts" in record and ("id" in record or not exports.ADAPTERS["bluesky"].recognises(record)):
        return "jsonl"
    fitting = (name for name, adapter in exports.ADAPTERS.items() if adapter.recognises(record))
    return None if is_flattened else next(fitting, None)
