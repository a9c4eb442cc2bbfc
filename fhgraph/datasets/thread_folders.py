"""The layout that PHEME and RumourEval share: a folder for each thread, a file for each post."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.datasets.folders import Folder, Scan
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread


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
