"""The on-disk cache: bytes by key, safe against interruption and shared between processes."""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import repeat

from fhgraph.errors import InputError
from fhgraph.runtime.files import cache_folder

log = logging.getLogger(__name__)

# The casts keep a damaged row from raising an error.
_SELECT = "SELECT CAST(key AS TEXT), CAST(value AS BLOB), CAST(checksum AS INTEGER) FROM store"
_KEYS = 500  # in one query


class Store:
    """One SQLite file in the cache folder. Each call has its own connection and transaction.

    What is damaged counts as missing, so that it is made again. So what is not precious is
    written without waiting for the disk.
    """

    def __init__(self, name: str, *, is_durable: bool = True) -> None:
        self.path, self.is_durable = cache_folder() / f"{name}.sqlite", is_durable

    def get(self, keys: Sequence[str]) -> Iterator[bytes | None]:
        answered = 0
        with self._connection() as db:
            while some := keys[answered : answered + _KEYS]:
                rows = db.execute(f"{_SELECT} WHERE key IN ({','.join('?' * len(some))})", some)
                whole = {
                    key: value
                    for key, value, checksum in rows
                    if value and checksum in (None, _checksum(key, value))
                }
                answered += len(some)
                yield from map(whole.get, some)
        yield from repeat(None, len(keys) - answered)

    def put(self, items: Iterable[tuple[str, bytes]]) -> None:
        """A whole entry is never replaced: other rounding in one vector changes a seeded run."""
        new = dict(items)
        missing = [key for key, old in zip(new, self.get(list(new)), strict=True) if old is None]
        rows = [(key, new[key], _checksum(key, new[key])) for key in missing]
        with self._connection() as db:
            db.executemany("INSERT OR REPLACE INTO store VALUES (?, ?, ?)", rows)

    def delete(self, key: str) -> None:
        with self._connection() as db:
            db.execute("DELETE FROM store WHERE key = ?", [key])

    def evict(self, share: float) -> None:
        """Delete this share of the entries, the oldest, and give their room back to the disk."""
        with self._connection() as db:
            db.execute(
                "DELETE FROM store WHERE rowid <= (SELECT min(rowid) FROM store) "
                "+ ? * ((SELECT max(rowid) FROM store) - (SELECT min(rowid) FROM store))",
                [share],
            )
            db.commit()
            if not db.execute("PRAGMA auto_vacuum").fetchone()[0]:  # once in a file's life
                db.executescript("PRAGMA auto_vacuum = FULL; VACUUM")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """Damage found inside the block ends it quietly."""
        try:
            with closing(self._open()) as db, db:
                yield db
        except sqlite3.DatabaseError as error:
            self._start_again(error)

    def _open(self) -> sqlite3.Connection:
        try:
            return self._connect()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            self._start_again(error)
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, timeout=120)
        try:
            if not self.is_durable:
                db.execute("PRAGMA synchronous = OFF")
            db.execute("CREATE TABLE IF NOT EXISTS store (key TEXT PRIMARY KEY, value BLOB)")
            if len(db.execute("PRAGMA table_info(store)").fetchall()) < 3:
                # Apart, so that a cache from before checksums keeps its paid-for answers.
                with suppress(sqlite3.OperationalError):  # another process has just done it
                    db.execute("ALTER TABLE store ADD COLUMN checksum INTEGER")
        except BaseException:
            db.close()
            raise
        return db

    def _start_again(self, error: Exception) -> None:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        if code == sqlite3.SQLITE_READONLY_DBMOVED:  # another process has started it again
            return
        if code & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise InputError(
                f"cannot use the cache {self.path} ({error}); set FHGRAPH_CACHE to another folder"
            ) from error
        aside = self.path.with_suffix(".damaged")
        log.warning("Rebuilding a damaged cache; the old file is %s", aside)
        with suppress(FileNotFoundError):
            self.path.replace(aside)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
