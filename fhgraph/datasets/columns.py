"""Which of a table's columns holds what."""

import re
from collections.abc import Mapping, Sequence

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
    "label": "label class veracity verdict",
    "time": "time timestamp created_utc created_at created posted_at datetime date",
    "event": "event topic",
    "split": "split",
}
REQUIRED = ("id", "parent", "text")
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


def require(header: Sequence[str], columns: Columns, where: str) -> None:
    """Ids and parents may both be absent, if no header that we do not know could be one."""
    found = locate(header, columns)
    absent = missing(found, columns)
    if "id" in absent and "id" not in columns and not found["parent"] and not found["thread"]:
        absent.remove("id")
        is_all_known = sum(map(len, found.values())) == sum(map(bool, map(_key, header)))
        if is_all_known and "parent" not in columns:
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


def _key(header: str) -> str:
    return re.sub(r"[\s_.\-\ufeff\u200b]", "", header.casefold())
