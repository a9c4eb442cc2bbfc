"""Bluesky: responses of `app.bsky.feed.getPostThread`."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.rows import Row
from fhgraph.thread import Post


def recognises(record: dict[str, Any]) -> bool:
    view = record.get("thread")
    return isinstance(view, dict) and bool(view.keys() & {"post", "notFound", "blocked"})


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    stack = [record["thread"]]
    while stack:
        view = stack.pop()
        if view.get("notFound") or view.get("blocked"):
            report.skip_post("deleted or blocked on Bluesky")
            continue
        post, written = view["post"], view["post"]["record"]
        above = written.get("reply") or {}
        parent, root = (above[link]["uri"] if above else None for link in ("parent", "root"))
        # The server's clock: `createdAt` is whatever the author's client declares.
        time = values.time(post.get("indexedAt") or written.get("createdAt"))
        yield Row(Post(post["uri"], parent, written["text"], time), root)
        stack += filter(None, [view.get("parent"), *(view.get("replies") or [])])
