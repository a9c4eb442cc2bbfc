"""The files of a folder, a tar or a zip, as one stream. Nothing is unpacked to disk."""

import io
import os
import re
import tarfile
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from fhgraph.datasets import compressed, workbooks
from fhgraph.datasets.compressed import Allowance
from fhgraph.datasets.dataset import LITTER, Report
from fhgraph.errors import InputError, first_line

MAX_FILE_BYTES = 256 << 20  # the largest in the official archives is a zip of some 20 MB
_PACKED = {".tar", ".tgz", ".zip"}
_HIDDEN = re.compile(r"(?:^|/)(\.(?!\.?/)[^/]*/?|__MACOSX/|~\$[^/]*$)")

Member = tuple[str, Callable[[], IO[bytes] | None]]  # a path, and how to open it


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    if Path(compressed.plain_name(path.name)).suffix in _PACKED or _starts_as_tar(path):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return not workbooks.is_workbook(archive)
    except (zipfile.BadZipFile, NotImplementedError):
        return False


def files(path: Path, wanted: Callable[[str], bool], report: Report) -> Iterator[tuple[str, bytes]]:
    """The path within `path` and the content of each wanted file, and of those in its zips."""
    try:
        allowance = Allowance(path, "unpack it yourself, and give the folder")
        for name, opener in _members(path, allowance, report):
            if _is_hidden(name, report):
                continue
            if name.endswith(".zip"):
                for inner, opens in _zip_members(io.BytesIO(_content(name, opener)), allowance):
                    if not _is_hidden(inner := f"{name}/{inner}", report) and wanted(inner):
                        yield inner, _content(inner, opens)
            elif wanted(name):
                yield name, _content(name, opener)
    except _damage() as error:
        raise InputError(
            f"cannot read {path} ({first_line(error).rstrip(':')}): it must be a folder, "
            "or a whole tar or zip archive; if it was cut short, download it again"
        ) from error


def walk(path: Path, report: Report) -> Iterator[str]:
    """The paths within a folder of its files. Links are followed, to each folder only once."""
    seen = set(path.resolve().parents)
    queue = deque([(path.resolve(), "")])
    while queue:
        folder, prefix = queue.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name = prefix + entry.name
            is_folder = Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()
            if _is_hidden(name + "/" * is_folder, report):
                continue
            if not is_folder:
                yield name
            elif entry.is_symlink():  # last, so that a folder goes by its own name
                queue.append((Path(entry).resolve(), f"{name}/"))
            else:
                queue.appendleft((Path(entry), f"{name}/"))


def _is_hidden(name: str, report: Report) -> bool:
    """Hidden files and folders are not data. They are counted here."""
    if not (hidden := _HIDDEN.search(name)):
        return False
    if hidden[1].startswith((".DS_Store", "._", "__MACOSX", "~$")):  # the last is Excel's lock
        report.ignored_files[LITTER] += 1
    elif (said := name[: hidden.end()]) not in report.ignored_files:
        report.pass_over(said)
    return True


def _damage() -> tuple[type[Exception], ...]:
    return tarfile.TarError, zipfile.BadZipFile, *compressed.damage()


@contextmanager
def _tar(path: Path) -> Iterator[tarfile.TarFile]:
    with path.open("rb") as file:
        opens = compressed.opener(file.peek(16))  # by content: PHEME-9's .tar.bz2 is really gzip
        with tarfile.open(fileobj=opens(file) if opens else file, mode="r:") as tar:
            yield tar


def _starts_as_tar(path: Path) -> bool:
    try:
        with _tar(path):
            return True
    except _damage():
        return False


def _members(path: Path, allowance: Allowance, report: Report) -> Iterator[Member]:
    if path.is_dir():
        for name in walk(path, report):
            yield name, partial(io.FileIO, f"{path}/{name}")
    elif not _starts_as_tar(path) and zipfile.is_zipfile(path):
        yield from _zip_members(path, allowance)
    else:
        with _tar(path) as tar:
            for member in tar:
                allowance.spend(member.size + tarfile.BLOCKSIZE)
                if member.isfile():
                    yield member.name.removeprefix("./"), partial(tar.extractfile, member)
            # tarfile takes a cut inside a header for the end. A whole tar ends in zeros, and
            # reading on makes the decompressor check its checksum.
            if not any([*iter(lambda: allowance.spend(len(tar.fileobj.read(1 << 20))), 0)]):
                raise EOFError("unexpected end of data")


def _zip_members(file: Path | IO[bytes], allowance: Allowance) -> Iterator[Member]:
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
