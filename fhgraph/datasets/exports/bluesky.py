"""Bluesky: threads, feeds and searches, also in the Python SDK's snake case; and Jetstream."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells, snake_case
from fhgraph.datasets.rows import Row
from fhgraph.thread import Post


def recognises(record: dict[str, Any]) -> bool:
    if _is_event(record):
        return True
    view = next(iter(_views(record)), None)
    if not isinstance(view, dict):
        return False
    post = view.get("post", view)
    return _is_gone(view) or (isinstance(post, dict) and {"uri", "record"} <= post.keys())


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    if _is_event(record):
        yield from _event(record, report)
        return
    stack = [(view, False) for view in reversed(_views(record))]
    while stack:
        view, is_below = stack.pop()
        if _is_gone(view):
            report.skip_post("deleted or blocked on Bluesky")
            continue
        if "reasonRepost" in str(view.get("reason")):
            report.skip_post("a repost, folded into its original")
        post = view.get("post", view)
        written = post["record"]
        # The server's clock: `createdAt` is whatever the author's client declares.
        yield _row(post["uri"], written, _get(post, "indexedAt") or _get(written, "createdAt"))
        is_open = is_below or view is record.get("thread")
        if is_open and view.get("replies") is None and (count := _get(post, "replyCount")):
            report.repairs["Bluesky replies below the depth asked for: not in the file"] += count
        shown = view.get("reply") or {}  # a feed shows the posts above a reply
        ancestors = [view.get("parent"), shown.get("parent"), shown.get("root")]
        stack += [(other, False) for other in ancestors if other]
        stack += [(other, True) for other in view.get("replies") or []]


def recognises_row(cells: Cells, row: Row) -> bool:
    return row.post.id.startswith("at://") and isinstance(_post(cells).get("record"), dict)


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post = _post(cells)
    written = {"text": ""} | post["record"] | ({"text": row.post.text} if row.post.text else {})
    time = row.post.time or _get(post, "indexedAt")
    post = {"uri": row.post.id, "record": written, "indexedAt": time}
    return {"post": post, "reason": cells.get("reason"), "replies": cells.parsed("replies")}


def _row(uri: str, written: dict[str, Any], time: Any) -> Row:
    above = written.get("reply") or {}
    parent, root = (above[link]["uri"] if above else None for link in ("parent", "root"))
    return Row(Post(uri, parent, written["text"], values.time(time)), root)


def _is_event(record: dict[str, Any]) -> bool:
    """Of Jetstream's first protocol; or of its second, in its frame or out of it."""
    if "$type" not in record:
        return "did" in record and "time_us" in record
    if record["$type"] == "error":
        return True
    event = record["payload"] if isinstance(record.get("payload"), dict) else record
    return str(event.get("$type")).startswith("network.bsky.jetstream.")


def _event(frame: dict[str, Any], report: Report) -> Iterator[Row]:
    """Jetstream passes on whatever any account's server sends, so one bad post stops nothing."""
    event = frame.get("payload", frame)
    commit = event.get("commit") or event
    written, collection = commit.get("record"), commit.get("collection")
    if written and collection == "app.bsky.feed.repost":
        report.skip_post("a repost, which is no post of its own")
    elif written and collection == "app.bsky.feed.post":
        uri = f"at://{event['did']}/{collection}/{commit['rkey']}"
        if _is_well_formed(written, uri):
            yield _row(uri, written, event.get("time") or int(event["time_us"]) / 1e6)
        else:
            report.skip_post("a malformed post in Jetstream")
    else:
        report.repairs["Jetstream events that add no post, passed over"] += 1


def _is_well_formed(written: Any, uri: str) -> bool:
    match written:
        case {"text": str(), "reply": {"parent": {"uri": str(up)}, "root": {"uri": str(root)}}}:
            return uri not in (up, root) and up.startswith("at://") and root.startswith("at://")
        case {"text": str()}:
            return not written.get("reply")
    return False


def _post(cells: Cells) -> dict[str, Any]:
    if isinstance(post := cells.get("post"), dict):
        return post
    return {"record": cells.parsed("record"), "indexedAt": cells.get("indexed_at")}


def _views(record: dict[str, Any]) -> list[Any]:
    lists = (record[key] for key in ("feed", "posts") if isinstance(record.get(key), list))
    return next(lists, [record.get("thread", record)])


def _is_gone(view: dict[str, Any]) -> bool:
    return "uri" in view and True in (_get(view, "notFound"), view.get("blocked"))


def _get(fields: dict[str, Any], key: str) -> Any:
    return fields[key] if key in fields else fields.get(snake_case(key))
