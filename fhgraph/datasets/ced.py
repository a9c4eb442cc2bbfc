"""CED (Song et al. 2018): sources in one folder, and their reposts in a folder for each class."""

import json
import re
from dataclasses import replace

from fhgraph.datasets import folders, sina
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread

DEFAULT_TASK = "detection"
_SOURCE = re.compile(r"(?:^|/)original-microblog/[^/]+\.json$")
_REPOSTS = re.compile(r"(?:^|/)(?:non-)?rumor-repost/[^/]+\.json$")


def _source(content: bytes) -> Post:
    record = json.loads(content)
    return sina.post(record | {"mid": "?", "parent": None}, record["time"])


def _reposts(content: bytes) -> list[Post]:
    return [sina.post(record, record["date"]) for record in json.loads(content)]


FILES: folders.Parsers = {_SOURCE: _source, _REPOSTS: _reposts}


def recognises(found: folders.Scan) -> bool:
    return bool(found.files[_SOURCE] or found.files[_REPOSTS])


def read(found: folders.Scan, report: Report) -> list[Thread]:
    reposts: dict[str, tuple[str | None, list[Post]]] = {}
    for name, posts in found.all(_REPOSTS).items():
        if _stem(name) in reposts:
            raise InputError(f"{name} is in two folders of reposts; delete one")
        label = "non-rumour" if name.split("/")[-2].startswith("non") else "rumour"
        reposts[_stem(name)] = label, posts
        report.posts_found += len(posts)
    threads = []
    for name, source in found.all(_SOURCE).items():
        report.posts_found += 1
        own, posts = reposts.pop(stem := _stem(name), (None, []))
        if own is None:
            report.repairs["threads without a file of reposts, left unlabelled"] += 1
        # Only the file's name, NUMBER_POST_USER, has the source's id.
        source = replace(source, id=stem.split("_")[1] if stem.count("_") == 2 else stem)
        posts = [post if post.parent else replace(post, parent=source.id) for post in posts]
        threads.append(sina.thread(stem, source, posts, own, name, report))
    for _, posts in reposts.values():
        report.skip_thread("no source file", len(posts))
    return threads


def _stem(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(".json")
