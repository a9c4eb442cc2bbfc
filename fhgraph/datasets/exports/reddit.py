"""Reddit: comment pages, listings, dumps, Pushshift's and Arctic Shift's responses, and tables.

Comments and submissions are numbered apart, so until they are grouped their ids keep the
prefixes `t1_` and `t3_`.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fhgraph.datasets import platforms, values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells
from fhgraph.datasets.rows import Row, by_platform_ids, rename
from fhgraph.thread import as_name

_PREFIX = re.compile("^t[13]_")


def recognises(record: dict[str, Any]) -> bool:
    if record.get("kind") in ("Listing", "t1", "t3"):
        return "data" in record
    if isinstance(listed := record.get("data"), list):
        return any(isinstance(first, dict) and recognises(first) for first in listed[:1])
    is_comment = str(record.get("link_id")).startswith("t3_") and "body" in record
    return is_comment or {"title", "selftext"} <= record.keys()


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    stack = [record]
    while stack:
        thing = stack.pop()
        data = thing.get("data", thing)
        if isinstance(data, list):
            stack += reversed(data)
        elif thing.get("kind") == "Listing":
            stack += reversed(data["children"])
        elif thing.get("kind") == "more":
            report.repairs["Reddit 'more' stubs: their comments are not in the file"] += 1
        else:
            yield (row := _row(data, report))
            if row.post.parent and row.thread and data.get("title"):  # joined to its submission
                above = {"title": data["title"], "selftext": data.get("selftext")}
                yield replace(_row(above | {"id": row.thread[3:]}, Report()), is_embedded=True)
            if isinstance(data.get("replies"), dict):  # "" where there are none
                stack.append(data["replies"])


def recognises_row(cells: Cells, row: Row) -> bool:
    if any(_PREFIX.match(name or "") for name in (row.post.id, row.post.parent, row.thread)):
        return True
    if cells.has("selftext", "subreddit"):
        return cells.has("parent_id", "link_id", "submission_id") or (
            cells.has("title") and not cells.has("comment_id")
        )
    return False


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post = row.post
    link = row.thread if cells.has("link_id", "submission_id") else cells.get("post_id")
    is_submission = post.parent is None and cells.has("title")
    return {
        "id": post.id,
        "parent_id": post.parent,
        "link_id": link,
        "title": cells.get("title"),
        "body": values.filled(post.text) if is_submission else post.text,
        "selftext": cells.get("selftext"),
        "created_utc": post.time,
    }


def groups(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    ids = {row.post.id for row in rows}
    for row in rows:
        if (parent := row.post.parent) and not _PREFIX.match(parent):
            rename([row], {parent: f"t1_{parent}" if f"t1_{parent}" in ids else f"t3_{parent}"})
    found: dict[str, list[Row]] = {}
    for name, group in by_platform_ids(rows, report).items():
        written = {row.post.id: row.aliases[0] for row in group}
        if len(set(written.values())) < len(written):  # a comment with its own submission's id
            written.pop(f"t1_{name[3:]}", None)
        rename(group, written)
        short = written.get(name) or name.removeprefix("t3_")
        found[name if short in found else short] = group
    return found


def _row(data: dict[str, Any], report: Report) -> Row:
    if not data.keys() & {"title", "parent_id", "link_id"}:
        raise ValueError("neither a submission nor a comment")
    written = str(as_name(data["id"], "id"))
    name, parent = _PREFIX.sub("", written), _id(data.get("parent_id"))
    link = _PREFIX.sub("", _id(data.get("link_id")) or "")
    thread = f"t3_{link}" if link else None
    if link and (parent == link or not (parent or name == link)):
        parent = thread
    post = platforms.reddit_post(data, f"t1_{name}" if parent else f"t3_{name}", parent, report)
    return Row(post, thread, aliases=(written,))


def _id(value: Any) -> str | None:
    """Pushshift gives some ids in base 10, in which they are longer than any in base 36."""
    name = as_name(value, "parent_id")
    if not (name and name.isdecimal() and len(name) > 8):
        return name
    number, digits = int(name), ""
    while number:
        number, digit = divmod(number, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return digits
