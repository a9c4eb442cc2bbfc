"""PHEME and RumourEval as they were last read, since parsing a file for each post is slow.

Users' own tables and exports are not cached: their text should not be copied unasked.
"""

import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from itertools import islice
from pathlib import Path

from fhgraph.datasets import archives
from fhgraph.datasets.dataset import Report
from fhgraph.runtime.files import cache_folder, digest, replacing
from fhgraph.thread import Post, Thread

LEAST_POSTS = 1000  # fewer are read as quickly as from the cache
_FIELDS = [name for name in Thread.__slots__ if name != "posts"]

Reading = tuple[list[Thread], str, Report]  # with the format


class DatasetCache:
    """One entry for each path. It holds until a file there changes, or our own readers do."""

    def __init__(self, path: Path, format: str | None) -> None:
        self.name = digest([str(path.resolve()), format])
        package = Path(__file__).parent
        code = sorted([*package.glob("*.py"), package.with_name("thread.py")])
        stamp = sha256(b"".join(file.read_bytes() for file in code))
        try:
            stamp.update(os.fsencode("\0".join(_states(path))))
        except OSError:  # a broken link, say: what cannot be checked is never reused
            stamp.update(os.urandom(16))
        self.stamp = stamp.digest()  # before reading, so that a change during it shows next time

    def get(self) -> Reading | None:
        try:
            content = self._file.read_bytes()
        except OSError:
            return None
        seal, _, body = content.partition(b"\n")
        if seal != self._seal(body):
            return None
        format, counts, heads, (ids, parents, texts, times, labels) = json.loads(body)
        times = [time and datetime.fromisoformat(time) for time in times]
        posts = map(Post, ids, parents, texts, times, labels)
        threads = [_as_checked(tuple(islice(posts, size)), head) for size, *head in heads]
        found, *tallies = counts
        return threads, format, Report(found, *map(Counter, tallies))

    def put(self, threads: list[Thread], format: str, report: Report) -> None:
        posts = [post for thread in threads for post in thread.posts]
        if len(posts) < LEAST_POSTS:
            return
        heads = [[len(t.posts), *(getattr(t, name) for name in _FIELDS)] for t in threads]
        columns = [[getattr(post, name) for post in posts] for name in Post.__slots__]
        entry = [format, list(vars(report).values()), heads, columns]
        body = json.dumps(entry, default=datetime.isoformat).encode()
        with suppress(OSError), replacing(self._file) as file:  # reading must not need a cache
            file.writelines([self._seal(body), b"\n", body])

    @property
    def _file(self) -> Path:
        return cache_folder() / "datasets" / self.name

    def _seal(self, body: bytes) -> bytes:
        return f"{self.stamp.hex()} {zlib.crc32(body)}".encode()


def _as_checked(posts: tuple[Post, ...], head: list[object]) -> Thread:
    """Checking and ordering a thread's posts again would take a third of the time."""
    thread = object.__new__(Thread)
    for name, value in [("posts", posts), *zip(_FIELDS, head, strict=True)]:
        object.__setattr__(thread, name, value)
    return thread


def _states(path: Path) -> Iterator[str]:
    """The name, size and times of a file, or of every file in a folder.

    Unlike its other time, that of a file's last change of status cannot be set back.
    """
    passed_over = Report()
    names = archives.walk(path, passed_over) if path.is_dir() else [""]
    for name in names:
        state = os.stat(f"{path}/{name}" if name else path)  # noqa: PTH116 (twice as quick)
        yield f"{name} {state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"
    yield str(passed_over.ignored_files)
