"""Our own format: JSON Lines, one thread a line. docs/data.md describes it."""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fhgraph.datasets.dataset import Report
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError
from fhgraph.files import StrPath, json_line, replacing
from fhgraph.progress import progress
from fhgraph.thread import Post, Provenance, Thread, fitted_on_lists

_PART_NAMES = {"dev": "validation", "val": "validation", "valid": "validation"}


def read(path: Path, report: Report) -> list[Thread]:
    piped = str(path) == "-"
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file:
        return parse(file, "standard input" if piped else str(path), report)


def parse(lines: Iterable[bytes], where: str, report: Report) -> list[Thread]:
    threads = []
    for number, line in enumerate(progress("Reading", lines, unit=" threads"), 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                threads.append(_thread(json.loads(text), report))
        except UnicodeDecodeError:
            raise InputError(f"{where}, line {number}: not UTF-8; save the file as UTF-8") from None
        except InputError as error:
            raise InputError(f"{where}, line {number}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{where}, line {number}: not JSON ({getattr(error, 'msg', error)}); "
                "each line must hold one whole thread"
            ) from None
    return _share_fitted_on(threads)


def save(threads: Iterable[Thread], path: StrPath) -> None:
    """Write threads as JSON Lines. An existing file is replaced only once the new one is whole."""
    listed: set[str] = set()
    with replacing(path) as file:
        file.writelines(to_line(thread, listed) for thread in threads)


def to_line(thread: Thread, listed: set[str]) -> bytes:
    """A thread's line. `listed` tracks the generators whose long id list the file already has."""
    record: dict[str, Any] = {"id": thread.id}
    record |= {k: v for k in ("label", "event", "split") if (v := getattr(thread, k)) is not None}
    record["posts"] = [
        {"id": post.id, "parent": post.parent, "text": post.text}
        | ({"time": post.time.isoformat().replace("+00:00", "Z")} if post.time else {})
        for post in thread.posts
    ]
    if origin := thread.synthetic:
        names = ("strategy", "model", "seed", "derived_from", "real_posts", "fit")
        record["synthetic"] = {name: getattr(origin, name) for name in names}
        if origin.fitted_on is not None and origin.fit not in listed:
            record["synthetic"]["fitted_on"] = sorted(origin.fitted_on)
            listed.add(origin.fit)
    return json_line(record)


def _share_fitted_on(threads: list[Thread]) -> list[Thread]:
    lists = fitted_on_lists(threads)
    return [
        replace(t, synthetic=replace(t.synthetic, fitted_on=lists.get(t.synthetic.fit)))
        if t.synthetic
        else t
        for t in threads
    ]


def _thread(record: Any, report: Report) -> Thread:
    if not isinstance(record, dict) or not isinstance(record.get("posts"), list):
        raise InputError('a line must be one object with an "id" and a list of "posts"')
    name, posts = _id(record, "a thread"), [_post(post) for post in record["posts"]]
    report.posts_found += len(posts)
    # Several different sources, or none, cannot be repaired without guessing: Thread refuses them.
    if len({post.id for post in posts if post.parent is None}) == 1:
        source = next(post for post in posts if post.parent is None)
        posts = repair(source, (post for post in posts if post is not source), report)
    part = (_name(record, "split") or "").lower() or None
    return Thread(
        name,
        posts,
        _name(record, "label"),
        _name(record, "event"),
        _PART_NAMES.get(part or "", part),
        _provenance(record["synthetic"]) if record.get("synthetic") else None,
    )


def _post(record: Any) -> Post:
    if not isinstance(record, dict) or not {"parent", "text"} <= record.keys():
        raise InputError('every post needs an "id", a "parent" (null for the source) and a "text"')
    name, text = _id(record, "a post"), record["text"]
    if not isinstance(text, str | None):
        raise InputError(f'the "text" of post {name!r} must be a string')
    return Post(name, _name(record, "parent"), text or "", _time(record.get("time")))


def _id(record: dict[str, Any], what: str) -> str:
    if (name := _name(record, "id")) is None:
        raise InputError(f'{what} has no "id"')
    return name


def _name(record: dict[str, Any], key: str) -> str | None:
    """An id or a label. Whole numbers will do, and floats only while they are exact."""
    value = record.get(key)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise InputError(f'"{key}" is {json.dumps(value)[:40]}; write it as a string')
    return None if value is None else str(value).strip() or None


def _time(value: Any) -> datetime | None:
    if value in (None, ""):
        return None
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value.strip())
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        return datetime.fromtimestamp(value, UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise InputError(
            f"cannot read the time {value!r}; write it as 2026-03-01T10:00:00Z or as Unix seconds"
        ) from None


def _provenance(record: Any) -> Provenance:
    try:
        return Provenance(
            str(record["strategy"]),
            str(record["model"]),
            int(record["seed"]),
            tuple(map(str, record["derived_from"])),
            str(record.get("fit", "")),
            frozenset(map(str, record["fitted_on"])) if "fitted_on" in record else None,
            bool(record.get("real_posts")),
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(
            '"synthetic" must be an object with "strategy", "model", "seed" and "derived_from"'
        ) from None
