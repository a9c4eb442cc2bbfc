"""Our own format: JSON Lines, one thread a line. docs/data.md describes it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from fhgraph.datasets import values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Record
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError
from fhgraph.labels.positive import is_yes_or_no
from fhgraph.runtime.files import StrPath, json_line, replacing
from fhgraph.thread import (
    Place,
    Post,
    Provenance,
    Thread,
    as_label,
    as_name,
    each_thread,
    part_named,
)


def threads(records: Iterable[Record], report: Report) -> Iterator[Thread]:
    for value, where, _ in records:
        try:
            yield _thread(value, report)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def save(threads: Iterable[Thread], path: StrPath) -> None:
    """Write threads as JSON Lines. An existing file is replaced only once the new one is whole."""
    listed: set[str] = set()
    with replacing(path) as file:
        file.writelines(to_line(thread, listed) for thread in each_thread(threads))


def to_line(thread: Thread, listed: set[str]) -> bytes:
    """A thread's line. `listed` tracks the generators whose long id list the file already has."""
    record: dict[str, Any] = {"id": thread.id}
    optional = ("label", "labelled_by", "confidence", "event", "split")
    record |= {k: v for k in optional if (v := getattr(thread, k)) is not None}
    if header := thread.label_header:
        # Only where the label would mean something else without it.
        label = thread.label or ""
        if label in ("true", "false") or (is_yes_or_no(label) and header != "label"):
            record["label_header"] = header
    if thread.source_missing:
        record["source_missing"] = True
    if thread.within:
        record["within"] = asdict(thread.within)
    record["posts"] = [
        {"id": post.id, "parent": post.parent, "text": post.text}
        | ({"time": post.time.isoformat().replace("+00:00", "Z")} if post.time else {})
        | ({"label": post.label} if post.label else {})
        for post in thread.posts
    ]
    if origin := thread.synthetic:
        names = ("strategy", "model", "seed", "derived_from", "real_posts", "fit")
        record["synthetic"] = {name: getattr(origin, name) for name in names}
        if origin.fitted_on is not None and origin.fit not in listed:
            record["synthetic"]["fitted_on"] = sorted(origin.fitted_on)
            if origin.fitted_content is not None:
                record["synthetic"]["fitted_content"] = sorted(origin.fitted_content)
            listed.add(origin.fit)
    return json_line(record)


def _thread(record: Any, report: Report) -> Thread:
    if not isinstance(record, dict) or not isinstance(record.get("posts"), list):
        raise InputError('a line must be one object with an "id" and a list of "posts"')
    name, posts = _id(record, "a thread"), [_post(post) for post in record["posts"]]
    report.posts_found += len(posts)
    # Several different sources, or none, cannot be repaired without guessing: Thread refuses them.
    if len({post.id for post in posts if post.parent is None}) == 1:
        source = next(post for post in posts if post.parent is None)
        posts = repair(source, (post for post in posts if post is not source), report)
    return Thread(
        name,
        posts,
        as_label(record.get("label"), "label"),
        _name(record, "event"),
        part_named(_name(record, "split")),
        _provenance(record["synthetic"]) if record.get("synthetic") else None,
        record.get("source_missing") is True,
        "label" if isinstance(record.get("label"), bool) else _name(record, "label_header"),
        labelled_by=_name(record, "labelled_by"),
        confidence=record.get("confidence"),
        within=_place(record["within"]) if record.get("within") else None,
    )


def _post(record: Any) -> Post:
    if not isinstance(record, dict) or not {"parent", "text"} <= record.keys():
        raise InputError('every post needs an "id", a "parent" (null for the source) and a "text"')
    name, text = _id(record, "a post"), record["text"]
    if not isinstance(text, str | None):
        raise InputError(f'the "text" of post {name!r} must be a string')
    time, label = values.time(record.get("time")), record.get("label")
    if label is not None:
        label = as_label(label, f"the label of post {name!r}")
    return Post(name, _name(record, "parent"), text or "", time, label)


def _id(record: dict[str, Any], what: str) -> str:
    if (name := _name(record, "id")) is None:
        raise InputError(f'{what} has no "id"')
    return name


def _name(record: dict[str, Any], key: str) -> str | None:
    return as_name(record.get(key), key)


def _place(record: Any) -> Place:
    match record:
        case {"thread": str(name), "content": str(key), "depth": int(depth), "source": int(source)}:
            if min(depth, source) >= 0:
                return Place(name, key, depth, source)
    raise InputError('"within" is not as fhgraph wrote it; convert the whole threads again')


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
            frozenset(map(str, record["fitted_content"])) if "fitted_content" in record else None,
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(
            '"synthetic" must be an object with "strategy", "model", "seed" and "derived_from"'
        ) from None
