"""The layout that PHEME and RumourEval share: a folder for each thread, a file for each post."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from fhgraph.datasets import archives
from fhgraph.datasets.dataset import EXTRAS, Report
from fhgraph.datasets.platforms import parse_post
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError, first_line
from fhgraph.runtime.progress import progress
from fhgraph.thread import Post, Thread

_POSTS = re.compile("source-tweets?|reactions|replies")
_NOTES = re.compile(r"readme|licen[cs]e|\.(?:py|md|pdf|html)$", re.IGNORECASE)
_WANTED = re.compile(
    rf"(?:^|/)(?:(?P<posts>{_POSTS.pattern})/[^/]+|(?P<note>structure|annotation)"
    r"|[^/]*(?:-key|subtask[aAbB][^/]*))\.json$"
)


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


def scan(path: Path, report: Report) -> Scan:
    """One pass over the files, in whatever order they come, keeping only what threads need."""

    def wanted(name: str) -> bool:
        if not (match := _match(above + name)):
            others.append(name)
        return bool(match)

    # The names of the folders above may hold the label and the event.
    above = f"{path.resolve().as_posix()}/" if path.is_dir() else ""
    found, others = Scan(), list[str]()
    for name, content in progress("Reading", archives.files(path, wanted, report), unit=" files"):
        try:
            _file(found, name := above + name, content, report)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{name} is damaged ({type(error).__name__}: {first_line(error)}); "
                "restore or remove it"
            ) from error
    for name in sorted(others) if found.folders else ():
        if _is_extra(PurePosixPath(above + name), found):
            report.ignored_files[EXTRAS] += 1
        else:
            report.pass_over(name)
    return found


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


def threads(found: Scan, report: Report) -> Iterator[tuple[Folder, Thread]]:
    """Each folder with its repaired, still unlabelled thread."""
    for home, folder in found.folders.items():
        if len(folder.sources) != 1:
            reason = "several source files" if folder.sources else "no source file"
            report.skip_thread(reason, len(folder.sources) + len(folder.replies))
            continue
        source = folder.sources[0]
        if not folder.replies:
            report.repairs["threads without reply files, kept as the source alone"] += 1
        folder.replies.sort(key=lambda post: post.id)  # files come in no fixed order
        try:
            yield folder, Thread(source.id, repair(source, _placed(folder, report), report))
        except InputError as error:
            raise InputError(f"{home}: {error}") from None


def _placed(folder: Folder, report: Report) -> list[Post]:
    """The replies. Each keeps its own parent if that is here, else takes structure.json's."""
    if folder.structure is None:
        return folder.replies
    source = folder.sources[0].id
    present = {source, *(reply.id for reply in folder.replies)}
    if len(folder.structure) > 1:
        report.repairs["structures with several roots, joined under the source"] += 1
    listed: dict[str, str | None] = {}  # each post's nearest ancestor that has a file
    stack: list[tuple[str | None, Any]] = [(None, folder.structure)]
    while stack:
        ancestor, children = stack.pop()
        for name, below in children.items() if isinstance(children, dict) else ():
            if name in present:
                listed.setdefault(name, ancestor)
            else:
                report.repairs["ids in a structure that have no file, passed over"] += 1
            stack.append((name if name in present else ancestor, below))

    replies = []
    for reply in folder.replies:
        parent = listed.get(reply.id)
        if reply.id == source:
            pass
        elif reply.id not in listed:
            report.repairs["replies missing from their structure, kept"] += 1
        elif parent and reply.parent not in present:
            report.repairs["replies whose own parent is absent, placed by the structure"] += 1
            reply = replace(reply, parent=parent)
        elif parent and parent != reply.parent:
            report.repairs["replies that the structure misplaces, kept under their own parent"] += 1
        replies.append(reply)
    return replies
