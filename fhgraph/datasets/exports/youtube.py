"""YouTube: yt-dlp's list of one video's comments. The video itself is not in it."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells
from fhgraph.datasets.rows import THIS_FILE, Row
from fhgraph.thread import Post


def recognises(record: dict[str, Any]) -> bool:
    is_youtube = str(record.get("id")).startswith("Ug") or "author_is_uploader" in record
    return is_youtube and record.get("parent") == "root"


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    time = values.time(record.get("timestamp"))
    post = Post(str(record["id"]), record["parent"], record["text"] or "", time)
    yield Row(post, record.get("video_id") or THIS_FILE)


def recognises_row(cells: Cells, row: Row) -> bool:
    return recognises({"id": row.post.id, "parent": row.post.parent})


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post = row.post
    found = {"id": post.id, "parent": post.parent or "root", "text": post.text}
    return found | {"timestamp": post.time, "video_id": row.thread or cells.get("video_id")}
