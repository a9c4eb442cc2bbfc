"""Verdicts in SQLite. Each is kept with its thread, so that any later run can learn it again."""

import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from fhgraph.datasets import jsonl
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Record
from fhgraph.errors import InputError, OutageError
from fhgraph.labels import plain
from fhgraph.runtime.files import StrPath, digest, locked
from fhgraph.thread import Thread

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"fhgv")  # marks an SQLite file as one of these
_SCHEMA = f"""BEGIN;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE verdicts (
        identity TEXT PRIMARY KEY,
        thread TEXT NOT NULL,  -- a line of the thread format, with any verdict as its label
        given TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    );
COMMIT"""


def identity(thread: Thread) -> str:
    """The same when a thread returns with more replies, and not when another reuses its id."""
    return digest([thread.id, next((post.text for post in thread.posts if post.text.strip()), "")])


def read_thread(value: Any, where: str) -> Thread:
    try:
        return next(jsonl.threads([Record(value, where)], Report()))
    except OverflowError:
        raise InputError(f"{where}: a number is too large") from None


def default_file(subject: str, labels: Sequence[str]) -> Path:
    """One for each `subject`, a path or a name, and set of labels. A cache is no place for it."""
    home = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser()
    path = Path(subject).expanduser()
    place = path.resolve() if path.exists() else path
    name = digest([str(place), sorted(map(plain, labels))])[:8]
    return home / "fhgraph" / "verdicts" / f"{place.stem[:40]}-{name}.sqlite"


class VerdictFile:
    """One server's at a time. `threads` has the verdicts by `identity`, oldest first.

    `spell` gives each stored label as the model has it, or refuses it.
    """

    def __init__(self, path: StrPath, spell: Callable[[str], str] = str) -> None:
        self.path, self._lock = Path(path).expanduser(), threading.Lock()
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.path, wait=False))
                os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))  # it holds posts
                self._db = sqlite3.connect(self.path, check_same_thread=False)
                stack.callback(self._db.close)
                self.threads: Mapping[str, Thread] = self._read(spell)
            except (InputError, OSError, sqlite3.Error, json.JSONDecodeError) as error:
                cause = str(error).partition(";")[0]
                raise InputError(
                    f"cannot keep verdicts in {self.path} ({cause}); give --verdicts another file"
                ) from error
            self.close = stack.pop_all().close

    def write(
        self, verdicts: Iterable[Thread], is_needed: Callable[[Thread], bool] = lambda _: False
    ) -> None:
        """All or none, and on the disk when this returns.

        A thread with no label withdraws its verdict, and is erased unless it `is_needed`.
        """
        with self._lock:
            threads = dict(self.threads)  # readers keep the one that they have
            try:
                with self._db:
                    for thread in verdicts:
                        self._put(threads, thread, bool(thread.label) or is_needed(thread))
            except sqlite3.Error as error:
                raise OutageError(f"no verdict was stored in {self.path} ({error})") from error
            self.threads = threads

    def _put(self, threads: dict[str, Thread], thread: Thread, is_kept: bool) -> None:
        threads.pop(key := identity(thread), None)
        self._db.execute("DELETE FROM verdicts WHERE identity = ?", [key])
        if is_kept:
            line = jsonl.to_line(thread, set()).decode()
            # Read back, so that nothing is stored that could stop a later start.
            threads[key] = read_thread(json.loads(line), f"thread {thread.id!r}")
            self._db.execute("INSERT INTO verdicts (identity, thread) VALUES (?, ?)", [key, line])

    def _read(self, spell: Callable[[str], str]) -> dict[str, Thread]:
        db = self._db
        # EXTRA also waits for the journal's deletion, which is the commit, to reach the disk.
        db.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.executescript(_SCHEMA)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise InputError("it is another program's database")
        if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise InputError("a newer fhgraph wrote it")
        rows = db.execute("SELECT rowid, thread FROM verdicts ORDER BY rowid")
        threads = (read_thread(json.loads(line), f"row {row}") for row, line in rows)
        return {identity(t): with_verdict(t, t.label and spell(t.label)) for t in threads}


def with_verdict(thread: Thread, label: str | None) -> Thread:
    """Whatever the data said of its label no longer holds."""
    cleared = dict.fromkeys(["split", "label_header", "labelled_by", "confidence"])
    return replace(thread, label=label, **cleared)  # type: ignore[arg-type]


def by_name(verdicts: Mapping[str, Thread], owners: Mapping[str, str]) -> dict[str, Thread]:
    """Each under its id; or, if that could be taken for another thread's, under the id and a hash.

    `owners` gives the `identity` of the thread to which an id belongs, where there is one.
    """
    uses = Counter(thread.id for thread in verdicts.values())

    def name(key: str, own: str) -> str:
        is_clear = owners[own] == key if own in owners else uses[own] == 1
        return own if is_clear else f"{own}~{key[:8]}"

    return {name(key, thread.id): thread for key, thread in verdicts.items()}
