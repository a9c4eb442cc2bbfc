"""The files of a folder, a tar or a zip, as one stream. Nothing is unpacked to disk."""

import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from fhgraph.errors import InputError, first_line

MAX_FILE_BYTES = 256 << 20  # the largest in the official archives is a zip of some 20 MB
MAX_UNPACKED_BYTES = 8 << 30  # PHEME-5 is about 0.35 GB
_PACKED = {".tar", ".gz", ".tgz", ".bz2", ".xz", ".zip"}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, lzma.LZMAError, zlib.error, OSError)

Member = tuple[str, Callable[[], IO[bytes] | None]]  # a path, and how to open it


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        return path.suffix in _PACKED or zipfile.is_zipfile(path) or _starts_as_tar(path)
    except _DAMAGE:
        return True  # reading it will say what is wrong


def files(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """The path and content of each wanted file, looking inside zips one level down."""
    try:
        allowance = _Allowance(path)
        for name, opener in _members(path, allowance):
            if name.endswith(".zip") and not is_litter(name):
                inner = _zip_members(io.BytesIO(_content(name, opener)), allowance)
                yield from ((f"{name}/{n}", _content(n, o)) for n, o in inner if wanted(n))
            elif wanted(name):
                yield name, _content(name, opener)
    except _DAMAGE as error:
        raise InputError(
            f"cannot read {path} ({first_line(error).rstrip(':')}): it must be a folder, "
            "or a whole tar or zip archive; if it was cut short, download it again, "
            "and if it is one compressed file, unpack it"
        ) from error


def is_litter(name: str) -> bool:
    """`.DS_Store`, `._*` and the like."""
    return name.rpartition("/")[2].startswith(".")


def _starts_as_tar(path: Path) -> bool:
    return path.stat().st_size > 0 and tarfile.is_tarfile(path)


class _Allowance:
    """Adds up an archive's declared sizes, so that a bomb is refused before it is unpacked."""

    def __init__(self, path: Path) -> None:
        self.path, self.left = path, MAX_UNPACKED_BYTES

    def spend(self, size: int) -> int:
        self.left -= size
        if self.left < 0:
            raise InputError(
                f"{self.path} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GB; "
                "unpack it yourself, and give the folder"
            )
        return size


def _members(path: Path, allowance: _Allowance) -> Iterator[Member]:
    if path.is_dir():
        # Absolute, since the names of the folders above may hold the label and the event.
        for folder, _, names in os.walk(path.resolve(), onerror=_raise, followlinks=True):
            for name in names:
                file = f"{folder}/{name}".replace(os.sep, "/")
                yield file, partial(io.FileIO, file)
    elif not _starts_as_tar(path) and zipfile.is_zipfile(path):
        yield from _zip_members(path, allowance)
    else:
        with tarfile.open(path) as tar:  # by content: PHEME-9's .tar.bz2 is really gzip
            for member in tar:
                allowance.spend(member.size + tarfile.BLOCKSIZE)
                if member.isfile():
                    yield member.name, partial(tar.extractfile, member)
            # tarfile takes a cut inside a header for the end. A whole tar ends in zeros, and
            # reading on makes the decompressor check its checksum.
            if not any([*iter(lambda: allowance.spend(len(tar.fileobj.read(1 << 20))), 0)]):
                raise EOFError("unexpected end of data")


def _zip_members(file: Path | IO[bytes], allowance: _Allowance) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        allowance.spend(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, partial(archive.open, member)


def _content(name: str, opener: Callable[[], IO[bytes] | None]) -> bytes:
    file = opener()
    assert file is not None
    with file:
        content = file.read(1 << 16)  # most are this small, and a large read allocates its size
        if len(content) == 1 << 16:
            content += file.read(MAX_FILE_BYTES)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB for one file")
    return content


def _raise(error: OSError) -> None:
    raise error
