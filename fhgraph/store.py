"""The on-disk cache: bytes by key, safe against interruption and shared between processes."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from fhgraph.errors import InputError
from fhgraph.files import cache_folder


class Store:
    """One SQLite file in the cache folder. Each call has its own connection and transaction."""

    def __init__(self, name: str) -> None:
        self.path = cache_folder() / f"{name}.sqlite"

    def get(self, keys: Iterable[str]) -> Iterator[bytes | None]:
        with self._connection() as db:
            for key in keys:
                row = db.execute("SELECT value FROM store WHERE key = ?", (key,)).fetchone()
                yield row[0] if row else None

    def put(self, items: Iterable[tuple[str, bytes]]) -> None:
        with self._connection() as db:
            db.executemany("INSERT OR IGNORE INTO store VALUES (?, ?)", items)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS store (key TEXT PRIMARY KEY, value BLOB)")
                yield db
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"cannot use the cache {self.path} ({error}); delete it, or set FHGRAPH_CACHE"
            ) from error
