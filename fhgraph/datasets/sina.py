"""Posts, times and threads of Sina Weibo, as its three public datasets store them."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread, as_name

LABELS = {"0": "non-rumour", "1": "rumour"}
UNDATED = "posts whose time is absent or incomplete, left without one"
_CLOCK = re.compile(r"(\d\d)-(\d\d?)-(\d\d?) (\d\d?):(\d\d)(?::(\d\d))?")  # the year first
_BEIJING = timezone(timedelta(hours=8))


def time(value: Any) -> datetime | None:
    """Pages were scraped as shown: in Beijing's time, and recent posts without their year."""
    try:
        if not (isinstance(value, str) and (clock := _CLOCK.fullmatch(value.strip()))):
            return values.time(value, zone=_BEIJING)
        year, month, day, hour, minute, second = map(int, clock.groups("0"))
        return datetime(2000 + year, month, day, hour, minute, second, tzinfo=_BEIJING).astimezone(
            UTC
        )
    except (ValueError, OverflowError):
        return None


def post(record: dict[str, Any], when: Any) -> Post:
    name, text = as_name(record["mid"], "mid"), record["text"] or ""
    if name is None or not isinstance(text, str):
        raise ValueError("a post needs a mid and a text")
    return Post(name, as_name(record["parent"], "parent"), text, time(when))


def thread(
    name: str, source: Post, reposts: list[Post], label: str | None, file: str, report: Report
) -> Thread:
    """A repost may be listed twice: under the source, and under the repost that it answers."""
    kept: dict[str, Post] = {}
    for one in reposts:
        if one.id not in kept or kept[one.id].parent in (None, source.id):
            kept[one.id] = one
    if copies := len(reposts) - len(kept):
        report.skipped_posts["a second copy of a reply"] += copies
    try:
        posts = repair(source, kept.values(), report)
        if undated := sum(one.time is None for one in posts):
            report.repairs[UNDATED] += undated
        return Thread(name, posts, label)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
