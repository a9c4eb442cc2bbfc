"""Weibo (Ma et al. 2016): labels in `Weibo.txt`, and each thread's posts in `Weibo/ID.json`."""

import json
import re

from fhgraph.datasets import folders, sina
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread

DEFAULT_TASK = "detection"
_POSTS = re.compile(r"(?:^|/)Weibo/\d+\.json$")
_LABELS = re.compile(r"(?:^|/)Weibo\.txt$")
_LINE = re.compile(r"eid:(\d+)\s+label:([01])(?:\s|$)", re.ASCII)


def _posts(content: bytes) -> list[Post]:
    # A repost's `original_text` also quotes every post above it.
    return [sina.post(record, record["t"]) for record in json.loads(content)]


FILES: folders.Parsers = {_POSTS: _posts, _LABELS: folders.text}


def recognises(found: folders.Scan) -> bool:
    return any(found.files[_POSTS].values())


def read(found: folders.Scan, report: Report) -> list[Thread]:
    labels, threads = _labels(found), []
    for name, posts in found.all(_POSTS).items():
        one = name.rpartition("/")[2].removesuffix(".json")
        report.posts_found += len(posts)
        tops = [post for post in posts if post.parent is None]
        source = next((post for post in posts if post.id == one), next(iter(tops), None))
        if source is None:
            report.skip_thread("no source post", len(posts))
            continue
        if one not in labels:
            report.repairs["threads not in Weibo.txt, left unlabelled"] += 1
        reposts = [post for post in posts if post is not source]
        threads.append(sina.thread(one, source, reposts, labels.get(one), name, report))
    if absent := labels.keys() - {thread.id for thread in threads}:
        report.skipped_threads["labelled, but without posts"] += len(absent)
    return threads


def _labels(found: folders.Scan) -> dict[str, str]:
    labels: dict[str, str] = {}
    for name, text in found.all(_LABELS).items():
        for where, line in folders.lines(text, name):
            if not (match := _LINE.match(line)):
                raise InputError(f"{where}: expected eid:ID and label:0 or 1; restore the file")
            label = sina.LABELS[match[2]]
            if labels.setdefault(match[1], label) != label:
                raise InputError(f"{where}: an earlier line differs about {match[1]}; delete one")
    return labels
