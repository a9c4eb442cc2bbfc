"""One pass over a dataset's files, in a folder or an archive."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from fhgraph.datasets import archives
from fhgraph.datasets.dataset import EXTRAS, Report
from fhgraph.datasets.platforms import parse_post
from fhgraph.errors import InputError, first_line
from fhgraph.runtime.progress import progress
from fhgraph.thread import Post

_POSTS = re.compile("source-tweets?|reactions|replies")
_NOTES = re.compile(r"readme|licen[cs]e|\.(?:py|md|pdf|html)$", re.IGNORECASE)
_WANTED = re.compile(
    rf"(?:^|/)(?:(?P<posts>{_POSTS.pattern})/[^/]+|(?P<note>structure|annotation)"
    r"|[^/]*(?:-key|subtask[aAbB][^/]*))\.json$"
)
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

Kind = re.Pattern[str]  # of file, by its name and that of its folder
Parsers = Mapping[Kind, Callable[[bytes], Any]]


@dataclass
class Folder:
    path: list[str]
    sources: list[Post] = field(default_factory=list)
    replies: list[Post] = field(default_factory=list)
    structure: dict[str, Any] | None = None
    annotation: dict[str, Any] | None = None

    def above(self, levels: int) -> str:
        """The name of an enclosing folder, if there is one."""
        return self.path[-1 - levels] if levels < len(self.path) else ""


@dataclass
class Scan:
    folders: dict[str, Folder] = field(default_factory=dict)
    keys: dict[str, dict[str, Any]] = field(default_factory=dict)  # label files, by path
    # The files of other layouts. One that cannot be parsed may only share a name with them.
    files: dict[Kind, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    damage: dict[Kind, str] = field(default_factory=dict)
    others: dict[str, Kind | None] = field(default_factory=dict)  # all outside threads' posts
    above: str = ""  # the names of the folders above may hold the label and the event

    def all(self, kind: Kind) -> dict[str, Any]:
        """The parsed files of a kind, by path."""
        if kind in self.damage:
            raise InputError(self.damage[kind])
        return self.files[kind]


def scan(path: Path, report: Report, parsers: Parsers) -> Scan:
    """One pass over the files, in whatever order they come, keeping only what threads need."""

    def wanted(name: str) -> bool:
        if _match(found.above + name):
            return True
        found.others[name] = kind_of(found.above + name, parsers)
        return found.others[name] is not None

    found = Scan(above=f"{path.resolve().as_posix()}/" if path.is_dir() else "")
    for name, content in progress("Reading", archives.files(path, wanted, report), unit=" files"):
        kind, name = found.others.get(name), found.above + name
        try:
            if kind:
                found.files[kind][name] = parsers[kind](content)
            else:
                _file(found, name, content, report)
        except _DAMAGE as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            problem = f"{name} is damaged ({cause}); restore or remove it"
            if not kind:
                raise InputError(problem) from error
            found.damage.setdefault(kind, problem)
    return found


def kind_of(name: str, parsers: Parsers) -> Kind | None:
    end = "/".join(name.rsplit("/", 2)[-2:])
    return next((kind for kind in parsers if kind.search(end)), None)


def count_unread(found: Scan, read: Parsers, report: Report) -> None:
    for name in sorted(name for name, kind in found.others.items() if kind not in read):
        if _is_extra(PurePosixPath(found.above + name), found):
            report.ignored_files[EXTRAS] += 1
        else:
            report.pass_over(name)


def text(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()  # with any line ending


def lines(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Where each line is that is not blank, and that line. A tweet may hold U+2028."""
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip():
            yield f"{name}, line {number}", line


def _is_extra(file: PurePosixPath, found: Scan) -> bool:
    """What the datasets come with: notes, and more on each thread."""
    if _POSTS.fullmatch(file.parent.name):
        return False
    is_in_thread = any(str(home) in found.folders for home in file.parents)
    return is_in_thread or bool(_NOTES.search(file.name))


def _match(name: str) -> re.Match[str] | None:
    return _WANTED.search("/".join(name.rsplit("/", 2)[-2:]))


def _file(found: Scan, name: str, content: bytes, report: Report) -> None:
    match, record = _match(name), dict(json.loads(content))
    assert match
    if not (match["posts"] or match["note"]):
        found.keys[name] = record
        return
    home = name.rsplit("/", 2 if match["posts"] else 1)[0]
    if home not in found.folders:
        found.folders[home] = Folder(home.split("/"))
    folder = found.folders[home]
    if match["note"]:
        setattr(folder, match["note"], record)
    else:
        posts = folder.sources if match["posts"].startswith("source") else folder.replies
        posts.append(parse_post(record, report))
        report.posts_found += 1
