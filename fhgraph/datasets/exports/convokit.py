"""ConvoKit: a corpus's utterances, with the titles and labels in its `conversations.json`."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from fhgraph.datasets import columns, compressed, platforms, records, values
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.records import Lines, Record
from fhgraph.datasets.rows import Row, by_ancestry, by_thread
from fhgraph.errors import InputError
from fhgraph.thread import Post, as_label, as_name

# Older corpora have the second name of each.
_PARENT, _THREAD = ("reply-to", "reply_to"), ("conversation_id", "root")
_SPEAKER = ("speaker", "user")
_COMPANION = re.compile(r"(?:conversations|speakers|users|corpus|index)\.json|info\..*\.jsonl")


def recognises(record: dict[str, Any]) -> bool:
    is_post = {"id", "meta"} <= record.keys()
    return is_post and all(record.keys() & set(names) for names in (_PARENT, _THREAD, _SPEAKER))


def rows(record: dict[str, Any], report: Report) -> Iterator[Row]:
    if (name := as_name(record["id"], "id")) is None:
        raise ValueError("an utterance has no id")
    parent, meta = _name(record, _PARENT), record.get("meta") or {}
    text, title = record["text"] or "", record.get("title") or ""
    title = "" if parent or text.split()[: len(title.split())] == title.split() else title
    if "subreddit" in meta:
        text = platforms.reddit_post({"title": title, "body": text}, name, parent, report).text
    elif title:
        text = f"{title}\n\n{text}".strip()
    try:
        time = values.time(record.get("timestamp"))
    except InputError:  # a corpus may keep anything there
        time = None
        report.repairs["ConvoKit timestamps that are no time, left out"] += 1
    stance = as_label(next(iter(_fields(meta, ["post_label"]).values()), None))
    yield Row(Post(name, parent, text, time), _name(record, _THREAD), post_label=stance)


def groups(rows: list[Row], report: Report) -> dict[str, list[Row]]:
    """A conversation may have several utterances that reply to none. The first is its source."""
    found = (by_thread if all(row.thread for row in rows) else by_ancestry)(rows)
    for name, group in found.items():
        tops = [row for row in group if row.post.parent is None]
        if tops and all(row.post.id != name for row in tops):
            for row in (row for row in tops if row.post.id != tops[0].post.id):
                row.post = replace(row.post, parent=tops[0].post.id)
                report.repairs["replies with no parent, attached to the source"] += 1
    return found


def corpora(names: Collection[str]) -> tuple[dict[str, str], set[str]]:
    """Each file of utterances with that of its conversations; and the corpora's other files."""
    parts = {name: compressed.plain_name(name).rpartition("/")[::2] for name in names}
    about = {home: name for name, (home, file) in parts.items() if file == "conversations.json"}
    found = {
        name: about[home]
        for name, (home, file) in parts.items()
        if file in ("utterances.jsonl", "utterances.json") and home in about
    }
    homes = {parts[name][0] for name in found}
    others = (
        n for n, (home, file) in parts.items() if home in homes and _COMPANION.fullmatch(file)
    )
    return found, set(others)


def conversations(lines: Lines) -> dict[str, dict[str, Any]]:
    """The title, label, event and split of each conversation that has any."""
    found = {}
    for value, where, _ in records.read(lines, lines.name):
        if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
            raise InputError(f"{where}: not ConvoKit's conversations; restore the file")
        for name, about in value.items():
            meta = about["meta"] if isinstance(about.get("meta"), dict) else about
            own = _fields(meta, ["label", "event", "split"])
            if own := own | ({"title": meta["title"]} if meta.get("title") else {}):
                found[name] = own
    return found


def joined(found: Iterable[Record], about: dict[str, dict[str, Any]]) -> Iterator[Record]:
    """Each utterance with its conversation's fields, as if the user had added them to it."""
    for record in found:
        if isinstance(value := record.value, dict):
            name = next((value[key] for key in _THREAD if key in value), None)
            record = record._replace(value=about.get(str(name), {}) | value)
        yield record


def _name(record: dict[str, Any], keys: tuple[str, str]) -> str | None:
    return as_name(record.get(keys[0], record.get(keys[1])), keys[0])


def _fields(meta: dict[str, Any], wanted: list[str]) -> dict[str, Any]:
    """Those of the metadata that a table's header would name so."""
    keys = (key for field, key in columns.added(tuple(meta)) if field in wanted)
    return {key: meta[key] for key in keys if isinstance(meta[key], str | int | float)}
