"""Telegram Desktop's `result.json`, of one chat or of a whole account.

Each chat numbers its messages from 1, so a thread's id is `CHAT/MESSAGE`.
"""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.rows import Row, by_platform_ids, rename
from fhgraph.thread import Post, as_label, as_name

_LISTS = ("chats", "left_chats")
_PEERS = ("channel", "chat", "user")


def recognises(record: dict[str, Any]) -> bool:
    is_chat = isinstance(record.get("messages"), list) and {"type", "id"} <= record.keys()
    return is_chat or any(isinstance(record.get(k), dict) and "list" in record[k] for k in _LISTS)


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    listed = [record[key]["list"] for key in _LISTS if key in record]
    for chat in (chat for chats in listed or [[record]] for chat in chats):
        yield from _messages(str(as_name(chat["id"], "id")), chat["messages"], report)


def groups(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    found = by_platform_ids(rows, report)
    for name, group in list(found.items()):
        if len(group) == 1 and not group[0].post.text.strip():
            report.skipped_posts["a Telegram picture or sticker with no text and no reply"] += 1
            del found[name]
        rename(group, {row.post.id: row.post.id.rpartition("/")[2] for row in group})
    return found


def _messages(chat: str, messages: list[dict[str, Any]], report: Report) -> Iterator[Row]:
    notices = {message["id"] for message in messages if message["type"] == "service"}
    for message in messages:
        if message["id"] in notices:
            report.skip_post("a Telegram service message")
            continue
        parent = message.get("reply_to_message_id")
        if message.get("reply_to_peer_id") not in (None, *(kind + chat for kind in _PEERS)):
            report.repairs["replies to another Telegram chat, read as sources"] += 1
            parent = None
        elif parent in notices:  # in a forum, every message answers the start of its topic
            parent = None
        name, parent = (as_name(one, "a message's id") for one in (message["id"], parent))
        text = _text(message.get("rich_message") or message.get("text"))
        text = text or _text(message.get("poll", {}).get("question"))
        # `date` is in the exporter's own time zone, but older exports have no other.
        time = values.time(message.get("date_unixtime") or message.get("date"))
        post = Post(f"{chat}/{name}", parent and f"{chat}/{parent}", text, time)
        yield Row(post, label=as_label(message.get("label")), label_header="label")


def _text(value: Any) -> str:
    """Formatted text is a list of pieces, and a rich message a tree of blocks that hold those."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    below = (one for key, one in value.items() if key != "text")
    blocks = [b for one in below for b in (one if isinstance(one, list) else [one])]
    parts = [value.get("text"), *(block for block in blocks if isinstance(block, dict))]
    return "\n".join(filter(None, map(_text, parts)))
