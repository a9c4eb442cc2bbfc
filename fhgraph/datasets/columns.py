"""Which of a table's columns holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from fhgraph.datasets import values
from fhgraph.errors import InputError

# In order of preference. Case, spaces and punctuation in a header do not count.
NAMES = {
    "id": "id_str id comment_id post_id tweet_id status_id message_id uri post.uri",
    "parent": "parent parent_id parent_post_id parent_comment_id parent_tweet_id reply_to "
    "reply_to_id in_reply_to in_reply_to_id in_reply_to_status_id_str in_reply_to_status_id "
    "in_reply_to_tweet_id referenced_tweets.replied_to.id",
    "text": "full_text text body raw_content content message post_text tweet_text comment_body "
    "comment_text comment tweet post selftext",
    "thread": "thread thread_id conversation_id conversation root_id link_id submission_id",
    "label": "label class veracity verdict is_fake is_rumour is_rumor is_misinformation",
    "post_label": "post_label stance",
    "time": "time timestamp created_utc created_at created posted_at datetime date",
    "event": "event topic",
    "split": "split",
}
REQUIRED = ("id", "parent", "text")
ADDED = ("label", "post_label", "event", "split")  # by the user, to a platform's records
ABOVE_HEADER = 20  # lines of titles and notes, at most
Columns = Mapping[str, str]  # from a field to the user's header; "" says that there is none


def check(columns: Columns) -> None:
    for field, header in columns.items():
        if field not in NAMES or (field in ("id", "text") and not header):
            raise InputError(
                f"cannot map {field}={header}; write FIELD=HEADER for any of {', '.join(NAMES)}"
            )


def locate(header: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """Each field's positions in the header: none if it is absent, two if its name is repeated."""
    keys = [_key(cell) for cell in header]
    taken = {_key(name) for name in columns.values()}
    found = {}
    for field, usual in NAMES.items():
        names = [key for key in map(_key, usual.split()) if key not in taken]
        if field in columns:
            names = [_key(columns[field])] if columns[field] else []
        name = next((name for name in names if name in keys), None)
        found[field] = [i for i, key in enumerate(keys) if key == name]
    return found


def missing(found: Mapping[str, list[int]], columns: Columns) -> list[str]:
    wanted = dict.fromkeys([*REQUIRED, *columns])
    return [field for field in wanted if not found[field] and columns.get(field) != ""]


def lacked(header: Sequence[str], columns: Columns) -> list[str]:
    return missing(locate(header, columns), columns)


@lru_cache
def added(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each of `ADDED` that a record has, with its key there."""
    found = locate(keys, {})
    return [(field, keys[found[field][0]]) for field in ADDED if found[field]]


def require(
    header: Sequence[str], lines: Iterable[Sequence[Any]], columns: Columns, where: str
) -> None:
    """Without ids, parents or threads, a table is a list of sources, unless it seems linked."""
    found = locate(header, columns)
    absent = missing(found, columns)
    if "id" in absent and "id" not in columns and not found["parent"] and not found["thread"]:
        absent.remove("id")
        if "parent" not in columns and not _seems_linked(header, found, lines):
            absent.remove("parent")
    if absent:
        field, shown = absent[0], ", ".join(cell[:30] for cell in header[:20])
        remedy = " (or parent= if no post is a reply)" if field == "parent" else ""
        raise InputError(
            f"{where}: no {columns.get(field, field)} column among {shown}; "
            f"name it with --columns {field}=HEADER{remedy}"
        )


def positions(header: Sequence[str], columns: Columns, where: str) -> dict[str, int]:
    found = locate(header, columns)
    for field, places in found.items():
        if len(places) > 1:
            raise InputError(f"{where}: two columns could be the {field}; rename one")
    return {field: places[0] for field, places in found.items() if places}


def _seems_linked(
    header: Sequence[str], found: Mapping[str, list[int]], lines: Iterable[Sequence[Any]]
) -> bool:
    """Whether two columns that we do not know could be an id and a parent that refers to it."""
    known = {place for places in found.values() for place in places}
    others = [
        [str(values.filled(cell) or "").removesuffix(".0") for cell in column]
        for place, column in enumerate(zip_longest(*lines))
        if place not in known and place < len(header) and _key(header[place])
    ]
    for ids in others:
        if len(names := set(ids) - {""}) > 0.9 * len(ids):  # a few rows may be repeated
            pairs = (pair for parents in others for pair in zip(ids, parents, strict=True))
            if any(parent != name and parent in names for name, parent in pairs):
                return True
    return False


def _key(header: str) -> str:
    return re.sub(r"[\s_.\-\ufeff\u200b]", "", header.casefold())
