"""Mastodon: statuses, and their contexts. A context leaves out the status that it was asked for."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import platforms, values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells
from fhgraph.datasets.rows import Row
from fhgraph.thread import Post, as_name


def recognises(record: dict[str, Any]) -> bool:
    if "_mastopy_data" in record:
        return True
    is_status = {"content", "in_reply_to_id", "account"} <= record.keys()
    return is_status or "descendants" in record or isinstance(record.get("context"), dict)


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    """A record is a status, a context, or an object with a `status` and its `context`."""
    if wrapped := record.get("_mastopy_data"):  # by Mastodon.py's `to_json`
        for one in wrapped if isinstance(wrapped, list) else [wrapped]:
            yield from rows(one, report)
        return
    context, status = record.get("context", record), record.get("status", record)
    if "content" not in status and "descendants" not in context:
        raise ValueError("neither a status nor a context")
    if status.get("reblog"):
        report.skip_post("a boost, which is no post of its own")
        status = status["reblog"] if isinstance(status["reblog"], dict) else {}
    asked = [status] if "content" in status else []
    statuses = [*context.get("ancestors", []), *asked, *context.get("descendants", [])]
    posts = list(map(_post, statuses))
    for post in posts:
        yield Row(post, (posts[0].parent or posts[0].id) if len(posts) > 1 else None)


def recognises_row(cells: Cells, row: Row) -> bool:
    if not cells.has("content"):
        return False
    is_html = cells.has("in_reply_to_id") and row.post.text.startswith("<p>")
    return is_html or cells.has("spoiler_text", "reblog", "in_reply_to_account_id")


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post, original = row.post, cells.parsed("reblog")
    if isinstance(original, dict):
        names = [original.get("id", ""), original.get("in_reply_to_id") or 0]
        # pandas rounds the ids of a column that has gaps.
        is_whole = "content" in original and not any("." in str(name) for name in names)
        original = original if is_whole and names[0] else True
    return {
        "id": post.id,
        "in_reply_to_id": post.parent,
        "content": cells.get("content") if post.text in ("", cells.get("text")) else post.text,
        "spoiler_text": cells.get("spoiler_text"),
        "created_at": post.time,
        "reblog": str(original).lower() not in ("none", "false", "0") and original,
    }


def _post(status: dict[str, Any]) -> Post:
    body = platforms.from_html(status["content"] or "")
    text = f"{status.get('spoiler_text') or ''}\n\n{body}".strip()
    parent = as_name(status.get("in_reply_to_id"), "in_reply_to_id")
    return Post(str(status["id"]), parent, text, values.time(status.get("created_at")))
