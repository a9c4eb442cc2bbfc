"""Twitter15 and Twitter16 (Ma, Gao and Wong 2017), with Wu and Hooi's (2022) events and splits.

A set is a folder with `label.txt`, `source_tweets.txt` and `tree/`. Only sources have text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from fhgraph.datasets import edge_lists, folders
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import TASKS, plain
from fhgraph.thread import Thread, part_named

_TREE = re.compile(r"(?:^|/)tree/(\d+)\.txt$")
_LABELS = re.compile(r"(?:^|/)label\.txt$")
_SOURCES = re.compile(r"(?:^|/)source_tweets\.txt$")
_EVENTS = re.compile(r"(Twitter1[56])_label_All\.txt$")
_SPLITS = re.compile(r"(Twitter1[56])_eventsep\.(train|dev|test)$")
# Each file's lines, and how a message shows them.
_LINES = {
    _LABELS: (r"(?P<value>[^:]+):\s*(?P<id>\d+)", "LABEL:ID"),
    _SOURCES: (r"(?P<id>\d+)(?:\t(?P<value>.*))?", "an id, a tab and a text"),
    _EVENTS: (r"[^\t]+\t(?P<value>[^\t]+)\t(?P<id>\d+)(?:\t.*)?", "a label, an event and an id"),
    _SPLITS: (r"\d+\t(?P<id>\d+)(?P<value>\t.*)?", "a user, an id and a text"),
}


@dataclass
class Adapter:
    """The official archive holds both sets, so each is a format of its own."""

    name: str
    DEFAULT_TASK: ClassVar = "four-way"
    FILES: ClassVar[folders.Parsers] = dict.fromkeys([_TREE, *_LINES], folders.text)

    def recognises(self, found: folders.Scan) -> bool:
        trees = found.files[_TREE].items()
        homes = {_home(name) for name, tree in trees if "']->['" in tree}
        return any((_set_named(home) or "twitter15") == self.name for home in homes)

    def read(self, found: folders.Scan, report: Report) -> list[Thread]:
        trees = {name: tree for name, tree in found.all(_TREE).items() if self._owns(_home(name))}
        homes = sorted(set(map(_home, trees)))
        if len(homes) > 1:
            raise InputError(f"{homes[0]} and {homes[1]} both hold trees; give the path of one")
        if not homes:
            return []
        texts, labels = (_beside(found, kind, homes[0]) for kind in (_SOURCES, _LABELS))
        if not texts:
            raise InputError(
                "the trees come without source_tweets.txt; give the folder that holds it and tree/"
            )
        events = {one: event for _, one, event in self._added(found, _EVENTS)}
        parts = {one: name.rpartition(".")[2] for name, one, _ in self._added(found, _SPLITS)}
        threads = []
        for name, tree in trees.items():
            one = name.rpartition("/")[2].removesuffix(".txt")
            posts = edge_lists.posts(tree, one, texts.get(one, ""), name, report)
            if one not in texts:
                report.skip_thread("no line in source_tweets.txt", len(posts))
                continue
            if one not in labels:
                report.repairs["threads not in label.txt, left unlabelled"] += 1
            if parts and one not in parts:
                report.repairs["threads in no event-separated part, split at random"] += 1
            part = part_named(parts.get(one))
            threads.append(Thread(one, posts, labels.get(one), events.get(one), part))
        if absent := (labels.keys() & texts.keys()) - {thread.id for thread in threads}:
            report.skipped_threads["labelled, but without a tree"] += len(absent)
        return threads

    def _owns(self, home: str) -> bool:
        return _set_named(home) in (None, self.name)

    def _added(self, found: folders.Scan, kind: re.Pattern[str]) -> Iterator[tuple[str, str, str]]:
        """Wu and Hooi's files may lie anywhere, since their names say which set they are for."""
        for name, text in sorted(found.all(kind).items()):
            if name.rpartition("/")[2].lower().startswith(self.name):
                yield from ((name, one, value) for one, value in _values(text, kind, name).items())


def _home(tree: str) -> str:
    return tree[: tree.rindex("tree/")]


def _set_named(home: str) -> str | None:
    named = re.search(r"twitter[ _-]?(1[56])/$", home, re.IGNORECASE)
    return f"twitter{named[1]}" if named else None


def _beside(found: folders.Scan, kind: re.Pattern[str], home: str) -> dict[str, str]:
    for name, text in found.all(kind).items():
        if name.rpartition("/")[0] == home.removesuffix("/"):
            return _values(text, kind, name)
    return {}


def _values(text: str, kind: re.Pattern[str], name: str) -> dict[str, str]:
    """What a file says of each thread."""
    (pattern, form), values = _LINES[kind], dict[str, str]()
    for where, line in folders.lines(text, name):
        if not (found := re.fullmatch(pattern, line, re.ASCII)):
            raise InputError(f"{where}: expected {form}; restore the file")
        value = (found["value"] or "").strip()
        if kind is _LABELS and (value := plain(value)) not in TASKS["four-way"]:
            raise InputError(f"{where}: {value!r:.40} is none of {', '.join(TASKS['four-way'])}")
        if values.setdefault(found["id"], value) != value:
            raise InputError(f"{where}: an earlier line differs about {found['id']}; delete one")
    return values
