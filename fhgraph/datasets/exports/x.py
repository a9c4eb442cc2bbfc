"""X: API v1.1 and v2, as twarc and tweepy save them; snscrape; and tables of any of these.

A quote starts a thread of its own, as it does on X.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fhgraph.datasets import platforms
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells, snake_case
from fhgraph.datasets.rows import Row, by_platform_ids, rename
from fhgraph.thread import as_name

_MARKS = {
    *("referenced_tweets", "edit_history_tweet_ids", "__twarc"),
    *("in_reply_to_status_id", "in_reply_to_status_id_str", "retweeted_status", "extended_tweet"),
}
_NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "warning"}
_RETWEET = "a retweet, which is no post of its own"
_TWEEPY_LINK = re.compile(r"<ReferencedTweet id=(\d+) type='?(\w+)")


def recognises(record: dict[str, Any]) -> bool:
    is_page = isinstance(record.get("data"), list | dict) or isinstance(record.get("meta"), dict)
    if "id" not in record and "kind" not in record and (is_page or "search_metadata" in record):
        return True
    is_tweet = record.keys() & {"id", "id_str"} and record.keys() & {"text", "full_text"}
    return bool(is_tweet and _MARKS & record.keys()) or _is_notice(record)


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    if _is_notice(record):
        report.repairs["notices in an X stream, passed over"] += 1
        return
    if not record.keys() & {"text", "full_text", "data", "statuses", "meta", "errors"}:
        raise ValueError("neither a page nor a tweet")
    is_tweet = "text" in record or "full_text" in record
    data = [record] if is_tweet else record.get("data") or record.get("statuses") or []
    tweets = [
        *(data if isinstance(data, list) else [data]),
        *(record.get("includes") or {}).get("tweets", []),
    ]
    for tweet in tweets:  # grows: a tweet may hold those that it refers to
        others, original = tweet.get("referenced_tweets") or [], tweet.get("retweeted_status")
        tweets += [other for other in others if "text" in other]
        if isinstance(original, dict) and (original.get("text") or original.get("full_text")):
            yield replace(_row(original, None, Report()), is_embedded=True)
        links = {other["type"]: as_name(other["id"], "id") for other in others}
        if original or "retweeted" in links:
            report.skip_post(_RETWEET)
        else:
            yield _row(tweet, links.get("replied_to"), report)


def recognises_row(cells: Cells, row: Row) -> bool:
    scraped = ("in_reply_to_tweet_id", "retweeted_tweet")
    return cells.has(*_MARKS, *scraped, "public_metrics", "retweet_count", "is_retweet")


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post, links = row.post, cells.parsed("referenced_tweets") or []
    text = post.text or cells.get("text") or ""
    tweet = {
        "id": post.id,
        "in_reply_to_status_id": post.parent,
        "conversation_id": row.thread if cells.has("conversation_id") else None,
        "created_at": post.time,
        "edit_history_tweet_ids": cells.parsed("edit_history_tweet_ids"),
        "retweeted_status": _original(cells),
    }
    if text in (cells.get("text"), cells.get("full_text")):  # not a column of the user's own
        tweet |= {name: cells.parsed(name) for name in ("note_tweet", "extended_tweet")}
    if cells.has("referenced_tweets.replied_to", "referenced_tweets.retweeted", "__twarc"):
        text = text.replace("\\n", "\n")  # as twarc-csv writes a line break
    if isinstance(links, dict):
        links = [{"type": kind, "id": str(other["id"])} for kind, other in links.items()]
    elif isinstance(links, str):
        if not (found := _TWEEPY_LINK.findall(links)):
            raise ValueError("referenced_tweets is no list of tweets")
        links = [{"type": kind, "id": name} for name, kind in found]
    return tweet | {"text": text, "referenced_tweets": links}


def groups(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    """An edit has an id of its own. All of a post's versions become the earliest that is here."""
    edited = sorted((row for row in rows if row.aliases), key=_version)
    earliest = {row.aliases[0]: row.post.id for row in reversed(edited)}
    names = {name: earliest[row.aliases[0]] for row in edited for name in row.aliases}
    rows = sorted(rows, key=lambda row: names.get(row.post.id, row.post.id) != row.post.id)
    if edits := {row.post.id for row in edited} - set(earliest.values()):
        report.repairs["edits on X, joined to the post's earliest version"] += len(edits)
    rename(rows, names)
    found = by_platform_ids(rows, report)
    for name, (first, *replies) in list(found.items()):
        # Many tables keep no other sign of a retweet. One that has replies was typed by hand.
        is_alone = not (replies or first.post.parent or first.label)
        if is_alone and re.match(r"RT @\w+: ", first.post.text):
            report.skipped_posts[_RETWEET] += 1
            del found[name]
    return found


def _row(tweet: dict[str, Any], replied_to: str | None, report: Report) -> Row:
    post = platforms.tweet(tweet, report)
    history = tweet.get("edit_history_tweet_ids")
    history = history or (tweet.get("edit_history") or {}).get("edit_tweet_ids")
    versions = tuple(map(str, history)) if isinstance(history, list) else ()
    root = as_name(tweet.get("conversation_id"), "conversation_id")
    # Where the parent was deleted or not asked for, the conversation still shows a reply.
    parent = post.parent or replied_to or (None if root in (post.id, *versions) else root)
    post = post if parent == post.parent else replace(post, parent=parent)
    return Row(post, root, aliases=versions if len(versions) > 1 and post.id in versions else ())


def _original(cells: Cells) -> Any:
    """The tweet that a row retweets; or, where the row does not hold it whole, whether one is."""
    found = cells.parsed("retweeted_status") or cells.parsed("retweeted_tweet")
    if not isinstance(found, dict):
        return bool(found) or str(cells.get("is_retweet")).lower() in ("true", "1")
    found = {snake_case(key): value for key, value in found.items()}
    parent = found.get("in_reply_to_status_id_str") or found.get("in_reply_to_tweet_id")
    names = [found.get("id_str") or found.get("id"), parent, found.get("conversation_id")]
    if not names[0] or not all(str(name).isdecimal() for name in names if name):
        return True  # pandas rounds the ids of a column that has gaps
    scraped = {
        "full_text": found.get("raw_content") or found.get("content"),
        "created_at": found.get("date"),
        "in_reply_to_status_id": parent,
    }
    return scraped | found


def _version(row: Row) -> int:
    return row.aliases.index(row.post.id)


def _is_notice(record: dict[str, Any]) -> bool:
    return len(record) == 1 and record.keys() <= _NOTICES
