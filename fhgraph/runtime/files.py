"""Where the cache lives, and writing files so that no failure or other writer damages them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from fhgraph.errors import InputError

StrPath = str | os.PathLike[str]
MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".bin")  # what a model is read from
_SORTED = json.JSONEncoder(sort_keys=True)


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "fhgraph"
    folder = Path(os.environ.get("FHGRAPH_CACHE") or home).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block succeeds."""
    path = Path(path)
    if _is_stream(path):  # a pipe or /dev/null must not be renamed over
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: StrPath, *, wait: bool) -> Iterator[None]:
    """Be the only writer of `path`; blocks may nest. The system frees a killed process's lock."""
    from filelock import FileLock, Timeout  # slow to import

    if _is_stream(Path(path)):
        yield
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise InputError(
            f"another run is writing {path}; wait for it to end, or write somewhere else"
        ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Safe only while it is held: filelock starts again if it has locked a deleted file.
            with suppress(OSError):  # Windows deletes it on release instead
                Path(lock.lock_file).unlink()
        lock.release()


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


def json_line(value: Any) -> bytes:
    # Half an emoji, as truncated tweets hold, has no UTF-8 form; its backslash form is valid JSON.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def digest(value: Any) -> str:
    """A stable 128-bit name for any JSON value."""
    return hashlib.sha256(_SORTED.encode(value).encode()).hexdigest()[:32]


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
