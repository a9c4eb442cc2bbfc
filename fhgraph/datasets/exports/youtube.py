"""YouTube: yt-dlp's `info.json`, or its list of one video's comments without the video."""

from collections.abc import Iterator
from typing import Any

from fhgraph.datasets import platforms, values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.nested_columns import Cells
from fhgraph.datasets.rows import THIS_FILE, Row
from fhgraph.thread import Post, as_name


def recognises(record: dict[str, Any]) -> bool:
    if _is_info(record):
        return True
    is_youtube = str(record.get("id")).startswith("Ug") or "author_is_uploader" in record
    return is_youtube and record.get("parent") == "root"


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    if not _is_info(record):
        time = values.time(record.get("timestamp"))
        post = Post(str(record["id"]), record["parent"], record["text"] or "", time)
        yield Row(post, record.get("video_id") or THIS_FILE)
        return
    stack = [record]
    while stack:
        info = stack.pop()
        if info.get("_type") not in ("playlist", "multi_video"):
            yield from _video(info)
        elif entries := info.get("entries"):  # a video that could not be fetched is null
            stack += filter(None, reversed(entries))
        else:
            report.repairs["playlists' own info.json, passed over"] += 1


def recognises_row(cells: Cells, row: Row) -> bool:
    return recognises({"id": row.post.id, "parent": row.post.parent})


def record(cells: Cells, row: Row) -> dict[str, Any]:
    post = row.post
    found = {"id": post.id, "parent": post.parent or "root", "text": post.text}
    return found | {"timestamp": post.time, "video_id": row.thread or cells.get("video_id")}


def _is_info(record: dict[str, Any]) -> bool:
    return record.get("_type") in ("video", "playlist") or "extractor_key" in record


def _video(info: dict[str, Any]) -> Iterator[Row]:
    video = str(as_name(info["id"], "id"))
    text = "\n\n".join(filter(None, (info.get("title"), info.get("description"))))
    time = values.time(info.get("timestamp") or info.get("upload_date"))
    yield Row(Post(video, None, text, time), video)
    for number, comment in enumerate(info.get("comments") or (), 1):
        # Sites other than YouTube may give no more than `text` or `html`.
        name = as_name(comment.get("id"), "id") or f"{video}:{number}"
        parent = as_name(comment.get("parent"), "parent")
        text = comment.get("text") or platforms.from_html(comment.get("html") or "")
        time = values.time(comment.get("timestamp"))
        yield Row(Post(name, video if parent in (None, "root") else parent, text, time), video)
