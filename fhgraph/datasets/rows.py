"""Threads from single posts, which tables and platform exports give in any order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from fhgraph.datasets.dataset import Report
from fhgraph.datasets.repair import repair
from fhgraph.errors import InputError
from fhgraph.labels import plain
from fhgraph.thread import Post, Thread, part_named

THIS_FILE = "\0"  # as a row's thread, where a file holds one thread and does not name it


@dataclass(slots=True)
class Row:
    post: Post
    thread: str | None = None  # the thread's name, or the id of any post further up it
    label: str | None = None
    event: str | None = None
    split: str | None = None
    where: str = ""
    aliases: tuple[str, ...] = ()  # the post's other ids, for its adapter's `groups`
    is_embedded: bool = False  # repeated inside a retweet or a comment: it counts only if new
    label_header: str | None = None
    post_label: str | None = None  # not yet on `post`, which adapters make anew


def rename(rows: Iterable[Row], names: Mapping[str, str]) -> None:
    """Change ids wherever they stand: on posts, as parents and as threads."""
    for row in rows if names else ():
        post = row.post
        if post.id in names or post.parent in names:
            parent = post.parent and names.get(post.parent, post.parent)
            row.post = Post(names.get(post.id, post.id), parent, post.text, post.time)
        row.thread = row.thread and names.get(row.thread, row.thread)


def by_thread(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """For rows that all name their thread. Ids then need only be unique within one."""
    groups = defaultdict(list)
    for row in rows:
        groups[str(row.thread)].append(row)
    return groups


def by_ancestry(rows: list[Row]) -> dict[str, list[Row]]:
    """Each post joins the highest post that it can reach."""
    by_id = {row.post.id: row for row in reversed(rows)}
    home: dict[str, str] = {}
    groups = defaultdict(list)
    for row in rows:
        path, top = {}, by_id[row.post.id]
        while top.post.id not in home:
            if top.post.id in path:
                raise InputError(
                    f"{top.where}: replies form a cycle at post {top.post.id!r}; correct its parent"
                )
            path[top.post.id] = top
            above = top.post.parent
            if above is not None and above not in by_id and top.thread != top.post.id:
                above = top.thread
            if above in by_id:
                top = by_id[above]
            else:
                home[top.post.id] = top.thread or top.post.parent or top.post.id
        home |= dict.fromkeys(path, home[top.post.id])
        groups[home[row.post.id]].append(row)
    return groups


def by_platform_ids(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    """Pages overlap, and a post may be edited or deleted between two: its first text is kept."""
    kept: dict[str, Row] = {}
    for row in rows:
        first = kept.setdefault(row.post.id, row)
        if first is not row:
            if first.is_embedded or row.is_embedded:
                report.posts_found -= 1
            else:
                report.skipped_posts["a second copy of a post"] += 1
            _check_same(first.label, row.label, first, row)
            _check_same(first.post_label, row.post_label, first, row)
            if not first.post.text or (first.is_embedded and not row.is_embedded and row.post.text):
                first.post, first.is_embedded = row.post, row.is_embedded
            for field in ("thread", "label", "label_header", "event", "split", "post_label"):
                setattr(first, field, getattr(first, field) or getattr(row, field))
    return by_ancestry(list(kept.values()))


def labelling_posts(rows: list[Row]) -> None:
    """For the task `stance`: where no column is for posts' labels, that for labels holds them."""
    if not any(row.post_label for row in rows):
        for row in rows:
            row.post_label, row.label = row.label, None


def threads(groups: dict[str, list[Row]], report: Report) -> list[Thread]:
    return [_thread(name, rows, report) for name, rows in groups.items()]


def _thread(name: str, rows: list[Row], report: Report) -> Thread:
    _check_copies(rows)
    _label_posts(rows)
    source, is_missing = _source(name, rows)
    label, event, split = (_agreed(name, rows, field) for field in ("label", "event", "split"))
    post = source.post
    if is_missing:
        report.repairs["threads whose source is missing, headed by a reply and marked so"] += 1
        post = replace(post, parent=None)
    try:
        posts = repair(post, (row.post for row in rows if row is not source), report)
        header = next((row.label_header for row in rows if row.label), None)
        part = part_named(split)
        return Thread(name, posts, label, event, part, None, is_missing, header)
    except InputError as error:
        raise InputError(f"{source.where}: {error}") from None


def _check_copies(rows: list[Row]) -> None:
    first: dict[str, Row] = {}
    for row in rows:
        known = first.setdefault(row.post.id, row)
        if (known.post.text, known.post.parent) != (row.post.text, row.post.parent):
            raise InputError(
                f"{row.where}: post {row.post.id!r} differs from the one at {known.where}; "
                "give each its own id, or name each row's thread"
            )


def _label_posts(rows: list[Row]) -> None:
    """A post that stands on several rows takes its label from any of them."""
    labelled: dict[str, Row] = {}
    for row in rows:
        if row.post_label:
            first = labelled.setdefault(row.post.id, row)
            _check_same(first.post_label, row.post_label, first, row)
    for row in rows if labelled else ():
        row.post = replace(row.post, label=labelled.get(row.post.id, row).post_label)


def _check_same(label: str | None, other: str | None, first: Row, row: Row) -> None:
    if label and other and plain(label) != plain(other):
        raise InputError(f"{row.where}: the label differs from the one at {first.where}")


def _source(name: str, rows: list[Row]) -> tuple[Row, bool]:
    """The source; or failing that the oldest reply with no parent here, and that it stands in."""
    named = [row for row in rows if row.post.id == name]
    parentless = {row.post.id: row for row in rows if row.post.parent is None}
    if name in parentless or len(parentless) == 1:
        return parentless.get(name) or next(iter(parentless.values())), False
    if parentless:
        first, second, *_ = parentless.values()
        raise InputError(
            f"{second.where}: thread {name!r} has a second post without a parent, after "
            f"{first.where}; only its source may have none"
        )
    ids = {row.post.id for row in rows}
    tops = [row for row in named or rows if row.post.parent not in ids]
    if not tops:
        raise InputError(f"{rows[0].where}: thread {name!r} is a cycle of replies with no source")
    return min(tops, key=lambda row: (not row.post.time, row.post.time or 0, row.post.id)), True


def _agreed(name: str, rows: list[Row], field: str) -> str | None:
    """A thread's label, event or split, which may stand on any of its rows."""
    given = [(value, row) for row in rows if (value := getattr(row, field))]
    for value, row in given:
        if plain(value) != plain(given[0][0]):
            raise InputError(
                f"{row.where}: thread {name!r} has the {field} {value!r} here but {given[0][0]!r} "
                f"at {given[0][1].where}; a thread takes one {field}"
                + " (labels of posts need --task stance, or --columns post_label=HEADER)"
                * (field == "label")
            )
    return given[0][0] if given else None
