"""gzip, bzip2, xz and zstd, known by their first bytes and unpacked as they are read."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import Any

from fhgraph.errors import InputError, first_line

MAX_UNPACKED_BYTES = 8 << 30  # PHEME-5 is about 0.35 GB
SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
_UNMEASURED = 64 << 20  # bytes that are unpacked before the whole is measured
_CHUNK = 1 << 20


def _zstd(stream: Any) -> Any:
    from compression import zstd

    # Reddit's dumps are packed with `--long=31`.
    return zstd.open(stream, options={zstd.DecompressionParameter.window_log_max: 31})


_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(?:1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _zstd,  # or a skippable frame, as pzstd writes
}


def opener(start: bytes) -> Callable[[Any], Any] | None:
    """What unpacks a stream that starts so, if it is compressed."""
    return next((opens for magic, opens in _OPENERS.items() if re.match(magic, start)), None)


def is_compressed(path: Path) -> bool:
    with path.open("rb") as file:
        return opener(file.read(16)) is not None


def plain_name(name: str) -> str:
    """`a.csv` for `a.csv.gz`."""
    suffix = PurePath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in SUFFIXES else name


def damage() -> tuple[type[Exception], ...]:
    """What unpacking a damaged file raises. zstd cannot have raised before it is imported."""
    zstd = sys.modules.get("compression.zstd")
    return (EOFError, OSError, lzma.LZMAError, zlib.error, *([zstd.ZstdError] if zstd else []))


class Allowance:
    """Adds up the sizes that a file unpacks to, so that a bomb is refused."""

    def __init__(self, name: object, remedy: str) -> None:
        self.name, self.remedy, self.spent = name, remedy, 0

    def spend(self, size: int) -> int:
        self.spent += size
        if self.spent > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{self.name} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GB; "
                f"{self.remedy}"
            )
        return size


class Content:
    """A stream's bytes, unpacked if need be. It never waits for more than it needs."""

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream, self._name = stream, name
        self.is_limited = True  # until a reader says that it holds none of it in memory

    def __iter__(self) -> Iterator[bytes]:
        start = self._stream.read1(_CHUNK)
        if opens := opener(start):
            try:
                yield from self._unpacked(opens, start)
            except damage() as error:
                raise InputError(
                    f"cannot unpack {self._name} ({first_line(error)}); "
                    "if it was cut short, download it again"
                ) from error
        elif start:
            yield start
            yield from _chunks(self._stream)

    def _unpacked(self, opens: Callable[[Any], Any], start: bytes) -> Iterator[bytes]:
        allowance, is_measured = self._allowance(), False
        for chunk in _chunks(opens(_Resumed(start, self._stream))):
            if self.is_limited and not is_measured:
                allowance.spend(len(chunk))
                if is_measured := allowance.spent > _UNMEASURED and self._stream.seekable():
                    self._measure(opens)
            yield chunk

    def _measure(self, opens: Callable[[Any], Any]) -> None:
        """Unpacking alone is quick and takes no memory; parsing up to the limit is neither."""
        allowance, position = self._allowance(), self._stream.tell()
        self._stream.seek(0)
        for chunk in _chunks(opens(self._stream)):
            allowance.spend(len(chunk))
        self._stream.seek(position)

    def _allowance(self) -> Allowance:
        remedy = "take a part of it, or score it with fhgraph-predict, which streams JSON Lines"
        return Allowance(self._name, remedy)


class _Resumed(io.RawIOBase):
    """A stream with its start put back, since a pipe cannot be rewound."""

    def __init__(self, start: bytes, stream: io.BufferedIOBase) -> None:
        self._start, self._stream = io.BytesIO(start), stream

    def read(self, size: int = -1) -> bytes:
        return self._start.read(size) or self._stream.read1(size)


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read1(_CHUNK), b"")
