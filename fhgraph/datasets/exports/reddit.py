"""Reddit: comment pages (a post's address with `.json`), listings, and dumps."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.datasets.platforms import parse_post
from fhgraph.datasets.rows import Row


def recognises(record: dict[str, Any]) -> bool:
    if record.get("kind") in ("Listing", "t1", "t3"):
        return "data" in record
    is_comment = str(record.get("link_id")).startswith("t3_") and "body" in record
    return is_comment or {"title", "selftext"} <= record.keys()


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    stack = [record if "kind" in record else {"data": record}]
    while stack:
        thing = stack.pop()
        data = thing["data"]
        if thing.get("kind") == "Listing":
            stack += reversed(data["children"])
        elif thing.get("kind") == "more":
            report.repairs["Reddit 'more' stubs: their comments are not in the file"] += 1
        else:
            if "title" not in data and "parent_id" not in data:
                raise ValueError("neither a submission nor a comment")
            post = parse_post(thing, report)
            yield Row(post, data.get("link_id", "").removeprefix("t3_") or None)
            if isinstance(data.get("replies"), dict):  # "" where there are none
                stack.append(data["replies"])
