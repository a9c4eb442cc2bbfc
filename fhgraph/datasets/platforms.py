"""One X or Reddit post, as those platforms, PHEME and RumourEval store it; and HTML as text."""

import html
import re
from html.parser import HTMLParser
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.thread import Post, as_name

# With the semicolon only: html.unescape alone would also rewrite "&copy=1" in a link.
_ENTITY = re.compile(r"&#?\w+;")
_REMOVAL = re.compile(
    r"\\?\[ ?(?:deleted|removed)(?: by (?:user|moderator|reddit\b.*))? ?\\?\]", re.IGNORECASE
)


def parse_post(record: dict[str, Any], report: Report) -> Post:
    """The post in one file of PHEME or RumourEval, without the replies embedded in it."""
    if "data" not in record:
        return tweet(record, report)
    thing = record["data"]["children"][0] if record.get("kind") == "Listing" else record
    if thing.get("kind") == "more":
        report.repairs["Reddit 'more' stubs, read as posts without text"] += 1
    data = thing["data"]
    parent = (data.get("parent_id") or data.get("link_id") or "").split("_")[-1]
    return reddit_post(data, str(data["id"]), parent or None, report)


def tweet(record: dict[str, Any], report: Report) -> Post:
    """Of API v1.1 or v2, where a long post's `text` is cut short and the whole is elsewhere."""
    raw = (
        (record.get("note_tweet") or {}).get("text")
        or (record.get("extended_tweet") or {}).get("full_text")
        or record.get("full_text")
        or record["text" if "text" in record else "full_text"]
    )
    parent = record.get("in_reply_to_status_id_str") or record.get("in_reply_to_status_id")
    return Post(
        str(as_name(record.get("id_str") or record["id"], "id")),
        as_name(parent or None, "in_reply_to_status_id"),
        _unescaped(raw or "", report),
        values.time(record.get("created_at")),
    )


def reddit_post(data: dict[str, Any], name: str, parent: str | None, report: Report) -> Post:
    # In a table, a comment's row may repeat its submission's title and text.
    title = None if parent else data.get("title")
    body = data.get("body") or (None if parent else data.get("selftext"))
    parts = [str(part) for part in (title, body) if part]
    kept = [part for part in parts if not _REMOVAL.fullmatch(part.strip())]
    if kept != parts:
        report.repairs["deleted or removed Reddit bodies, emptied"] += 1
    text = _unescaped("\n\n".join(kept).strip(), report)
    return Post(name, parent, text, values.time(data.get("created_utc") or None))


def _unescaped(raw: str, report: Report) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), raw)
    if text != raw:
        report.repairs["posts with HTML entities, decoded"] += 1
    return text


def from_html(markup: str) -> str:
    reader = _Text()
    reader.feed(markup)
    reader.close()
    return "".join(reader.pieces).strip()


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("p", "br", "li", "blockquote", "pre"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        self.pieces.append(data)
