"""Files of one folder that use the same ids for different posts, as when each counts from 1."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

from fhgraph.datasets.dataset import Report
from fhgraph.datasets.links import SOURCE_MARKS
from fhgraph.datasets.rows import Row
from fhgraph.errors import InputError
from fhgraph.thread import Thread

Meanings = dict[Hashable, Hashable]  # what each id stands for in one file


def numbered_together(files: Mapping[str, list[Row]]) -> dict[str, list[Row]]:
    """The rows that share a numbering, under the name of the first of their files."""
    every = [row for rows in files.values() for row in rows]
    if len(files) < 2:
        return dict(files)
    is_named = all(row.thread for row in every)
    # Threads whose source has their id. Other posts without a parent are replies to it.
    heads = {r.post.id for r in every if r.thread in (None, r.post.id) and not r.post.parent}
    meanings = {file: _meanings(rows, is_named, heads) for file, rows in files.items()}
    if _agree(*meanings.values()):
        return {next(iter(files)): every}

    holders = defaultdict(list)
    for file, known in meanings.items():
        for key in known:
            holders[key].append(file)
    together = {file: [file] for file in files}
    for file, rows in files.items():
        above = {_key(row, row.post.parent or row.thread, is_named) for row in rows}
        others = sorted({other for key in above - meanings[file].keys() for other in holders[key]})
        linked = [other for other in others if _agree(meanings[file], meanings[other])]
        joined = sorted({name for one in [file, *linked] for name in together[one]})
        if not _agree(*(meanings[name] for name in joined)):
            raise _ambiguous(file)
        together |= dict.fromkeys(joined, joined)
    sets = {names[0]: names for names in together.values()}
    found = {first: [row for name in names for row in files[name]] for first, names in sets.items()}
    # Replies alone, numbered apart from their sources: a parent could be either's post.
    headless = [file for file, rows in found.items() if not any(map(_is_marked_source, rows))]
    if 0 < len(headless) < len(found):
        raise _ambiguous(headless[0])
    return found


def with_distinct_ids(files: Mapping[str, list[Thread]], report: Report) -> list[Thread]:
    """Where files give one id to different sources, their threads' ids gain the file's name."""
    first: dict[tuple[str, str], str] = {}  # the file in which each thread first stands
    by_id = defaultdict(set)
    for file, threads in files.items() if len(files) > 1 else ():
        for thread in threads:
            by_id[thread.id].add(first.setdefault((thread.id, thread.source.text), file))
    clashing = {file for names in by_id.values() if len(names) > 1 for file in names}
    found = []
    for thread in (thread for threads in files.values() for thread in threads):
        if clashing and (file := first[thread.id, thread.source.text]) in clashing:
            report.repairs["threads whose id gained their file's name, as files share ids"] += 1
            thread = replace(thread, id=f"{file}:{thread.id}")
        found.append(thread)
    return found


def _meanings(rows: list[Row], is_named: bool, heads: set[str]) -> Meanings:
    known: Meanings = {}
    for row in rows:
        parent = None if _is_marked_source(row) else row.post.parent
        known[_key(row, row.post.id, is_named)] = (row.post.text, parent)
        if row.thread and row.thread not in heads and not parent:
            known[row.thread, None] = row.post.id  # a thread has one source
    return known


def _key(row: Row, name: str | None, is_named: bool) -> Hashable:
    return (row.thread, name) if is_named else name


def _agree(*files: Meanings) -> bool:
    known: Meanings = {}
    return all(known.setdefault(key, one) == one for file in files for key, one in file.items())


def _is_marked_source(row: Row) -> bool:
    return row.post.parent is None or row.post.parent in SOURCE_MARKS


def _ambiguous(file: str) -> InputError:
    return InputError(
        f"{file}: several files use the same ids for different posts, so it is unclear which "
        "posts these rows reply to; give each post its own id, or keep each thread in one file"
    )
