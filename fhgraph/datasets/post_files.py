"""Reading files of threads or of posts, in whichever of those formats they are."""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

from fhgraph.datasets import (
    clashes,
    compressed,
    data_files,
    disk,
    exports,
    jsonl,
    layouts,
    links,
    records,
    rows,
    table,
    table_files,
)
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.exports import convokit
from fhgraph.datasets.records import Lines
from fhgraph.errors import InputError
from fhgraph.thread import Thread, share_fitted_on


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
                if held and found.posts:
                    lines.lift_limit()
                yield from found.posts

        yield from self.grouped(posts(), held)
        yield from share_fitted_on(clashes.with_distinct_ids(whole, self.report))

    def read_frame(self, frame: table.DataFrame) -> list[Thread]:
        if self.asked in ("jsonl", *layouts.ADAPTERS):
            raise InputError(f"a DataFrame is a table of posts, and not in the {self.asked} format")
        return list(self.grouped(self._table(table.from_frame(frame), "DataFrame").posts, None))

    def contents(self, lines: Lines) -> Contents:
        """Reads no further than it must to know the format. A plain table is kept for `grouped`."""
        if table_files.is_binary(lines):
            return self._tables(lines)
        if not lines.first():
            self.report.pass_over(f"{lines.file} (empty)")
            return Contents()
        is_named = compressed.plain_name(lines.name).lower().endswith(data_files.JSON_SUFFIXES)
        if self.asked != "jsonl" and not is_named and not records.is_json(lines):
            return self._tables(lines)
        found = dropwhile(_is_empty_page, records.read(lines, lines.name))
        if (first := next(found, None)) is None:
            self.report.pass_over(f"{lines.file} (empty)")
            return Contents()
        format, found_again = _recognise(first.value), chain([first], found)
        if self.asked == "jsonl" or (format == "jsonl" and not self.asked and not self.columns):
            self._settle("jsonl", lines.name)
            return Contents(threads=jsonl.threads(found_again, self.report))
        if self.columns or self.asked == "table" or (not format and self._takes_tables):
            return self._table(table.from_records(list(found_again), lines.name), lines.file)
        format = self._settle(format or "table", lines.name)
        if format == "convokit":
            found_again = chain(convokit.joined(found_again, lines.conversations))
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

    def _tables(self, lines: Lines) -> Contents:
        """A workbook's sheets are read as the files of a folder are."""
        tables, posts = table_files.read(lines, self.columns, self.report), list[rows.Row]()
        for found in tables:
            if self.asked in (None, "jsonl") and not self.columns and table.holds_threads(found):
                self._settle("jsonl", found.name)
                return Contents(threads=jsonl.threads(table.as_records(found), self.report))
            if self.asked == "jsonl":
                raise InputError(f"{found.name} is a table of posts; leave out --format")
            sheet = found.name.removeprefix(lines.name) * (len(tables) > 1)
            posts += self._table(found, lines.file + sheet).posts
        return Contents(posts=posts)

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


def _is_empty_page(record: records.Record) -> bool:
    """It is no sign of its platform."""
    match record.value:
        case {"data": [], **rest} | {"posts": [], **rest} | {"feed": [], **rest}:
            return rest.keys() <= {"cursor", "hitsTotal", "hits_total"}
    return False


def _recognise(record: Any) -> str | None:
    """The format of a file's first record. None is for a row of a table, of a platform or not."""
    if not isinstance(record, dict):
        return "jsonl"
    is_flattened = "snscrape" in str(record.get("_type")) or any("." in key for key in record)
    if "posts" in record and ("id" in record or not exports.ADAPTERS["bluesky"].recognises(record)):
        return "jsonl"
    fitting = (name for name, adapter in exports.ADAPTERS.items() if adapter.recognises(record))
    return None if is_flattened else next(fitting, None)
