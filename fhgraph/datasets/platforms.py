"""One Twitter or Reddit post, as those platforms' first APIs, PHEME and RumourEval store it."""

import html
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.thread import Post

# With the semicolon only: html.unescape alone would also rewrite "&copy=1" in a link.
_ENTITY = re.compile(r"&#?\w+;")


def parse_post(record: dict[str, Any], report: Report) -> Post:
    name, parent, raw, time = _reddit(record, report) if "data" in record else _tweet(record)
    return Post(str(name), str(parent) if parent else None, unescaped(raw, report), time)


def unescaped(raw: str, report: Report) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), raw)
    if text != raw:
        report.repairs["posts with HTML entities, decoded"] += 1
    return text


def _tweet(tweet: dict[str, Any]) -> tuple[Any, Any, str, datetime | None]:
    created = tweet.get("created_at")
    time = parsedate_to_datetime(created).astimezone(UTC) if created else None
    return tweet["id"], tweet.get("in_reply_to_status_id"), tweet["text"], time


def _reddit(thing: dict[str, Any], report: Report) -> tuple[Any, Any, str, datetime | None]:
    """The thing alone, without the replies embedded in it."""
    if thing.get("kind") == "Listing":
        thing = thing["data"]["children"][0]
    data = thing["data"]
    body = data.get("body") or data.get("selftext") or ""
    if thing.get("kind") == "more":
        report.repairs["Reddit 'more' stubs, read as posts without text"] += 1
    elif body in ("[deleted]", "[removed]"):
        report.repairs["deleted or removed Reddit bodies, emptied"] += 1
        body = ""
    text = f"{data.get('title', '')}\n\n{body}".strip()
    created = data.get("created_utc")
    time = datetime.fromtimestamp(float(created), UTC) if created else None
    return (
        data["id"],
        (data.get("parent_id") or data.get("link_id") or "").split("_")[-1],
        text,
        time,
    )
