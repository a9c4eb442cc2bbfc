"""Mastodon: statuses, and their contexts. A context leaves out the status that it was asked for."""

from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.rows import Row
from fhgraph.thread import Post


def recognises(record: dict[str, Any]) -> bool:
    is_status = {"content", "in_reply_to_id", "account"} <= record.keys()
    return is_status or "descendants" in record or isinstance(record.get("context"), dict)


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    """A record is a status, a context, or an object with a `status` and its `context`."""
    context, status = record.get("context", record), record.get("status", record)
    if "content" not in status and "descendants" not in context:
        raise ValueError("neither a status nor a context")
    if status.get("reblog"):
        report.skip_post("a boost, folded into its original")
        status = status["reblog"]
    asked = [status] if "content" in status else []
    statuses = [*context.get("ancestors", []), *asked, *context.get("descendants", [])]
    posts = list(map(_post, statuses))
    for post in posts:
        yield Row(post, posts[0].parent or posts[0].id)


def _post(status: dict[str, Any]) -> Post:
    reader = _Text()
    reader.feed(status["content"])
    reader.close()
    text = f"{status.get('spoiler_text') or ''}\n\n{''.join(reader.pieces).strip()}".strip()
    parent = values.name(status.get("in_reply_to_id"), "in_reply_to_id")
    return Post(str(status["id"]), parent, text, values.time(status.get("created_at")))


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("p", "br", "li", "blockquote", "pre"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)
