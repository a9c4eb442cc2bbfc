"""Grouping more posts than memory holds, in a temporary SQLite database."""

import errno
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter

from fhgraph.datasets.rows import Row
from fhgraph.errors import InputError
from fhgraph.thread import MAX_POSTS, Post

_MOST_ROWS = 2 * MAX_POSTS  # of one thread, counting copies
_TEXT = json.JSONEncoder(check_circular=False).encode  # in ASCII, so that half an emoji passes

# Every post names something above it: its thread or its parent. Where that names something in
# turn, pointer jumping finds the top. What is left after so many rounds is a cycle.
_LINKS = """
    CREATE TABLE tops AS SELECT above AS name, min(rowid) AS first FROM posts GROUP BY above;
    CREATE UNIQUE INDEX by_name ON tops (name);
    CREATE TABLE links (name TEXT PRIMARY KEY, above TEXT) WITHOUT ROWID;
    INSERT OR IGNORE INTO links
        SELECT name, above FROM aliases WHERE name IN (SELECT name FROM tops);
    INSERT OR IGNORE INTO links
        SELECT name, above FROM posts WHERE name != above AND name IN (SELECT name FROM tops);
"""
_JUMP = """
    UPDATE links SET above = (SELECT next.above FROM links AS next WHERE next.name = links.above)
    WHERE above IN (SELECT name FROM links)
"""
_ROUNDS = 32
# A thread is known by its first row, which is also its place in the output.
_NUMBER = """
    UPDATE links SET above = '' WHERE above IN (SELECT name FROM links);
    UPDATE tops SET first = least FROM (
        SELECT name AS own, min(first) OVER (PARTITION BY coalesce(above, name)) AS least
        FROM tops LEFT JOIN links USING (name)
    ) WHERE name = own AND first != least;
"""
_IN_ORDER = """
    SELECT first, row FROM posts CROSS JOIN tops ON tops.name = posts.above
    ORDER BY first, posts.rowid
"""


@contextmanager
def temporary_database() -> Iterator[sqlite3.Connection]:
    """Its files have no name, so no post stays behind even if the process is killed."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")  # KiB
            yield db
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        raise OSError(
            errno.ENOSPC,
            f"cannot group the posts on disk ({error}); make room, or set SQLITE_TMPDIR",
        ) from error


def connected(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """The rows of each thread together. Both come in the order in which they were first met."""
    with temporary_database() as db:
        db.execute("CREATE TABLE posts (name TEXT, above TEXT, row TEXT)")
        db.execute("CREATE TABLE aliases (name TEXT, above TEXT)")

        def stored(row: Row) -> tuple[str, str, str]:
            post = row.post
            above = row.thread or post.parent or post.id
            if len(row.aliases) > 1 or not row.thread:  # else no other post goes by them
                above = row.aliases[0] if above in row.aliases else above
                others = [(_TEXT(name), _TEXT(above)) for name in row.aliases if name != above]
                db.executemany("INSERT INTO aliases VALUES (?, ?)", others)
            return _TEXT(post.id), _TEXT(above), _packed(row)

        db.executemany("INSERT INTO posts VALUES (?, ?, ?)", map(stored, rows))
        db.executescript(_LINKS)
        for _ in range(_ROUNDS):
            if not db.execute(_JUMP).rowcount:
                break
        db.executescript(_NUMBER)
        for _, same in groupby(db.execute(_IN_ORDER), itemgetter(0)):
            yield _limited(_unpacked(row) for _, row in same)


def _limited(rows: Iterator[Row]) -> list[Row]:
    found = list(islice(rows, _MOST_ROWS + 1))
    if len(found) > _MOST_ROWS:
        raise InputError(
            f"{found[0].where}: its thread is over the limit of {MAX_POSTS:,} posts; keep the first"
        )
    return found


def _packed(row: Row) -> str:
    post = row.post
    time = post.time and post.time.isoformat()
    own = row.thread, row.label, row.event, row.split, row.where, row.aliases
    rest = row.is_embedded, row.label_header, row.post_label
    return _TEXT([post.id, post.parent, post.text, time, *own, *rest])


def _unpacked(text: str) -> Row:
    name, parent, body, time, *fields = json.loads(text)
    row = Row(Post(name, parent, body, time and datetime.fromisoformat(time)), *fields)
    row.aliases = tuple(row.aliases)
    return row
