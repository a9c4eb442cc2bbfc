"""Which files of a folder or an archive hold data, and opening each."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import cast

from fhgraph.datasets import archives, compressed, unsupported, workbooks
from fhgraph.datasets.dataset import EXTRAS, Report
from fhgraph.datasets.exports import convokit
from fhgraph.datasets.records import Lines

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SUFFIXES = ("", *JSON_SUFFIXES, ".csv", ".tsv", ".parquet", *workbooks.SUFFIXES)


def may_be_data(name: str) -> bool:
    plain = compressed.plain_name(name)
    suffix = PurePath(plain).suffix.lower()
    return suffix in _SUFFIXES or (plain != name and suffix[1].isdigit())  # posts.2026-03.gz


def opened(path: Path, report: Report, encoding: str | None = None) -> Iterator[Lines]:
    """The file, standard input, or each data file of a folder or an archive."""
    if str(path) == "-":
        yield Lines(cast(io.BufferedIOBase, sys.stdin.buffer), "standard input", encoding)
    elif path.is_dir() or archives.is_archive(path):
        yield from _inside(path, report, encoding)
    else:
        with path.open("rb") as stream:
            yield Lines(stream, str(path), encoding, path.name)


def _inside(path: Path, report: Report, encoding: str | None) -> Iterator[Lines]:
    found = _listed(path, report)

    def open_one(name: str) -> tuple[io.BufferedIOBase, str]:
        if (content := found[name]) is None:
            return (path / name).open("rb"), str(path / name)
        return io.BytesIO(content), f"{path}: {name}"

    corpora, companions = convokit.corpora(found)
    for name in sorted(found):
        if name in companions:
            if name not in corpora.values():
                report.ignored_files[EXTRAS] += 1
            continue
        stream, where = open_one(name)
        with stream:
            lines = Lines(stream, where, encoding, name)
            if name in corpora:
                other, where = open_one(corpora[name])
                with other:
                    lines.conversations = convokit.conversations(Lines(other, where, encoding))
            if PurePath(name).suffix or _is_dump(lines):
                yield lines
            else:
                report.pass_over(name)


def _listed(path: Path, report: Report) -> dict[str, bytes | None]:
    """The names of the files that may be data, with the content of those in an archive."""
    listed = []

    def wanted(name: str) -> bool:
        listed.append(name)
        return may_be_data(name)

    found: dict[str, bytes | None]
    if path.is_dir():
        names = archives.walk(path, report)
        found = {name: None for name in names if wanted(name) and (path / name).is_file()}
    else:
        found = dict(archives.files(path, wanted, report))
    for name in sorted(set(listed) - found.keys()):
        unsupported.check_name(name, f"{path}: {name}")
        report.pass_over(name)
    return found


def _is_dump(lines: Lines) -> bool:
    """Reddit's dumps have no suffix, nor have some tools' Parquet files, nor has a README."""
    return bool(re.match(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"|PAR1\x15', lines.start))
