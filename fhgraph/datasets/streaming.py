"""Reading threads a batch at a time, for scoring."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fhgraph.datasets import (
    archives,
    compressed,
    data_files,
    exports,
    layouts,
    load,
    locate,
    no_threads,
    note,
    reader_for,
    records,
    without_repeats,
)
from fhgraph.datasets.columns import Columns
from fhgraph.errors import InputError
from fhgraph.labels.posts import every_post
from fhgraph.runtime.files import StrPath
from fhgraph.thread import BATCH, Thread, in_batches

LARGE = 64 << 20  # bytes, above which `stream` does not load the data whole
_RATIO = 32  # by which posts are compressed, at the very best
HELD = 200_000  # posts, above which it groups them on disk


def stream(
    data: StrPath,
    *,
    format: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    posts: bool = False,
) -> Iterator[Sequence[Thread]]:
    """Batches of threads, or with `posts` of every post's subgraph, labelled or not."""
    for batch in _threads(data, format, columns, encoding, posts):
        yield from in_batches(every_post(batch)) if posts else [batch]


def _threads(
    data: StrPath, format: str | None, columns: Columns | None, encoding: str | None, of_posts: bool
) -> Iterator[Sequence[Thread]]:
    """Large data and standard input need not fit in memory, unless a table.

    Threads in our format come as they are read. Posts are read to their end first, since a parent
    may come last.
    """
    reader, path = reader_for(format, columns, encoding, of_posts), locate(data)
    if data != "-" and not _is_streamed(path, format, of_posts):
        yield from in_batches(load(data, format=format, columns=columns, encoding=encoding))
        return
    files, report = data_files.opened(path, reader.report, encoding), reader.report
    if path.is_dir():
        yield from in_batches(without_repeats(reader.threads(files, HELD), report))
    else:
        lines = next(files)
        whole, posts = reader.contents(lines)  # a table is read by now
        lines.lift_limit()
        if data == "-":
            yield from _as_they_arrive(whole, lines)
        else:
            yield from in_batches(without_repeats(whole, report))
        yield from in_batches(reader.grouped(posts, HELD))
    if data != "-" and report.posts_found == report.skipped_posts.total():
        raise no_threads(data, reader.format, report, path.is_dir())
    note("standard input" if data == "-" else data, report)


def _as_they_arrive(threads: Iterable[Thread], lines: records.Lines) -> Iterator[Sequence[Thread]]:
    batch = []
    try:
        for thread in threads:
            batch.append(thread)
            if len(batch) == BATCH or not lines.has_more:
                yield batch
                batch = []
    except InputError:
        yield batch  # the lines before a bad one still get their answers
        raise
    yield batch


def _is_streamed(path: Path, format: str | None, of_posts: bool) -> bool:
    """Two levels of a folder are enough for a dump, and hold none of PHEME's many files."""
    has_own_reader = format in layouts.ADAPTERS or hasattr(
        exports.ADAPTERS.get(format or "jsonl"), "read"
    )
    if has_own_reader or archives.is_archive(path):
        return False
    if not path.is_dir():  # a pipe's size is unknown
        if of_posts or not path.is_file():
            return True
        return path.stat().st_size > LARGE or compressed.is_compressed(path)
    files = [file for file in [*path.glob("*"), *path.glob("*/*")] if file.is_file()]
    if not format and any(layouts.has_file(file.absolute().as_posix()) for file in files):
        return False
    return sum(_likely_size(file) for file in files if data_files.may_be_data(file.name)) > LARGE


def _likely_size(file: Path) -> int:
    return file.stat().st_size * (_RATIO if file.suffix.lower() in compressed.SUFFIXES else 1)
