"""X API v2: pages as twarc saves them, and the single tweets of `twarc2 flatten`.

A quote starts a thread of its own, as it does on X.
"""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.platforms import unescaped
from fhgraph.datasets.rows import Row
from fhgraph.thread import Post


def recognises(record: dict[str, Any]) -> bool:
    is_page = isinstance(record.get("data"), list | dict) or isinstance(record.get("meta"), dict)
    marks = {"referenced_tweets", "edit_history_tweet_ids", "__twarc"}
    return ("id" not in record and "kind" not in record and is_page) or bool(marks & record.keys())


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    if not record.keys() & {"text", "data", "meta", "errors"}:
        raise ValueError("neither a page nor a tweet")
    data = [record] if "text" in record else record.get("data", [])  # an empty page has none
    tweets = [
        *(data if isinstance(data, list) else [data]),
        *record.get("includes", {}).get("tweets", []),
    ]
    for tweet in tweets:  # grows: a flattened tweet holds those that it refers to
        tweets += [other for other in tweet.get("referenced_tweets", []) if "text" in other]
    present = {tweet["id"] for tweet in tweets}
    for tweet in tweets:
        links = {other["type"]: other["id"] for other in tweet.get("referenced_tweets", [])}
        if original := links.get("retweeted"):
            is_here = original in present
            report.skip_post(f"a retweet, {'folded into' if is_here else 'without'} its original")
            continue
        name, root = str(tweet["id"]), values.name(tweet.get("conversation_id"), "conversation_id")
        # Where the parent was deleted or not asked for, the conversation still shows a reply.
        parent = links.get("replied_to") or (root if root != name else None)
        text = unescaped(tweet.get("note_tweet", tweet)["text"], report)  # a long post's whole text
        yield Row(Post(name, parent, text, values.time(tweet.get("created_at"))), root)
