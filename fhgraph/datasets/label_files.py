"""A table of ids and labels: written for a reviewer, and joined to the threads again."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fhgraph.datasets import columns, records, table, table_files, values
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.labels import plain
from fhgraph.runtime import tabular
from fhgraph.runtime.files import StrPath
from fhgraph.text import words
from fhgraph.thread import Thread, as_label

log = logging.getLogger(__name__)

SHOWN = 1000  # characters of a source
_LLM = ("labelled_by", "llm_label", "confidence")
_RESAVE = "save it as CSV UTF-8"
_HEADERS = {"id": "id", "label": "label", "parent": "", "text": ""}  # how the header row is found


class Row(NamedTuple):
    id: str
    label: str | None
    text: str
    labelled_by: str | None
    confidence: float | None
    header: str  # the label's
    where: str


def sheet(rows: Iterable[Mapping[str, Any]], names: Sequence[str] = ("id", "label")) -> bytes:
    """CSV with the columns `names`, and then any others that the rows have."""
    rows = list(rows)
    header = list(dict.fromkeys([*names, *(name for row in rows for name in row)]))
    lines = [header, *(map(row.get, header) for row in rows)]
    return tabular.START + b"".join(map(tabular.csv_line, lines))


def join(threads: list[Thread], files: Sequence[StrPath]) -> tuple[list[Thread], list[Thread]]:
    """The threads with the files' labels; and those that they list, but leave unlabelled.

    A later file wins over an earlier one and over the data, but an LLM never over a person.
    """
    if not files:
        return threads, []
    threads, index, listed = list(threads), _Index(threads), set[int]()
    for file in files:
        given: dict[int, Row] = {}
        rows, unknown, changed = read(file), [], []
        for row in rows:
            if (position := index.find(row)) is None:
                unknown.append(row.id)
                continue
            listed.add(position)
            thread, earlier = threads[position], given.get(position)
            if row.label is None or (row.labelled_by and thread.label and not thread.labelled_by):
                continue
            if thread.label and plain(thread.label) != plain(row.label):
                if earlier and bool(earlier.labelled_by) == bool(row.labelled_by):
                    raise InputError(
                        f"{row.where} labels {thread.id!r} {row.label}, but {earlier.where} "
                        f"labels it {earlier.label}; delete one"
                    )
                changed += [thread.id] * (bool(thread.labelled_by) == bool(row.labelled_by))
            marks = {"labelled_by": row.labelled_by, "confidence": row.confidence}
            threads[position] = replace(thread, label=row.label, label_header=row.header, **marks)  # type: ignore[arg-type]
            given[position] = row
        if rows and len(unknown) == len(rows):
            raise InputError(
                f"{file}: no row, such as {unknown[0]!r}, has the id and text of a thread; "
                "give the data that it was made from"
            )
        _note(file, unknown, "rows were left out, as no thread has their id and text")
        _note(file, changed, "labels conflict with earlier ones, and replace them")
    return threads, [threads[i] for i in sorted(listed) if threads[i].label is None]


def read(file: StrPath) -> list[Row]:
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file} is no file; labels come in a table with id and label columns")
    with path.open("rb") as stream:
        tables = _tables(records.Lines(stream, str(file)))
    if not tables:
        raise InputError(f"{file} is empty; labels come in a table with id and label columns")
    return [row for found in tables for row in _rows(found)]


def _tables(lines: records.Lines) -> list[table.Table]:
    if table_files.is_binary(lines):
        return table_files.read(lines, _HEADERS, Report())
    if b"\0" in lines.start[:4]:
        raise InputError(f"{lines.name} is not UTF-8; {_RESAVE}")
    if not lines.first():
        return []
    if records.is_json(lines):
        return [table.from_records(list(records.read(lines, lines.name)), lines.name)]
    # The text is only a check, so a code page harms nothing unless an id or label shows it.
    text = b"".join(lines.rest()).decode("utf-8-sig", "replace")
    return [table.from_text(text, lines.name, _HEADERS)]


def _rows(found: table.Table) -> Iterator[Row]:
    places = columns.positions(found.header, {"time": "", "parent": ""}, found.name)
    places |= {"id": places["thread"]} if "id" not in places and "thread" in places else {}
    if absent := [name for name in ("id", "label") if name not in places]:
        raise InputError(f"{found.name} has no {absent[0]} column; labels need id and label")
    names = [re.sub(r"[\W_]", "", name.casefold()) for name in found.header]
    places |= {n: names.index(key) for n in _LLM if (key := n.replace("_", "")) in names}
    for cells, where in found.lines:
        given = {name: cells[i] for name, i in places.items() if i < len(cells)}
        try:
            name, label, llm, answer, confidence = (
                _text(given.get(n)) for n in ("id", "label", *_LLM)
            )
            if label and answer and plain(label) != plain(answer):
                llm = None  # a person has corrected it
            share = _share(confidence) if llm and confidence else None
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if (name or label) and cells != found.header:
            header, text = found.header[places["label"]], str(given.get("text") or "")
            yield Row(name or "", label, text, llm, share, header, where)


def _text(cell: Any) -> str | None:
    """Less the apostrophe that kept it from running as a formula."""
    text = as_label(
        cell if str(cell).strip().casefold() == "none" else values.filled(cell), "a cell"
    )
    if text and "\ufffd" in text:
        raise InputError(f"an id or a label is not UTF-8; {_RESAVE}")
    return text and re.sub(r"^'(?=[=+@-])", "", text)


def _share(text: str) -> float:
    try:
        share = float(text.replace(",", ".").rstrip("% ")) / (100 if "%" in text else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise InputError(f"the confidence is {text!r:.40}; give a number from 0 to 1")
    return share


class _Index:
    """Finds a row's thread. A spreadsheet rounds long ids and drops leading zeros, and two files
    may number their threads alike, so the source's text is the check and the fallback."""

    def __init__(self, threads: list[Thread]) -> None:
        self.threads, self.by_id = threads, defaultdict(list)
        for position, thread in enumerate(threads):
            self.by_id[thread.id].append(position)

    def find(self, row: Row) -> int | None:
        opening = _opening(row.text)
        named = self.by_id.get(row.id) or self.by_id.get(re.sub(r"[.,]0+$", "", row.id), [])
        if not opening:
            try:
                values.cell(None if named else row.id, "id")  # says if it was rounded
            except InputError as error:
                raise InputError(f"{row.where}: {error}") from None
            if len(named) > 1:
                raise InputError(f"{row.where}: two threads have the id {row.id!r}; add their text")
            return next(iter(named), None)
        own = {i: _opening(self.threads[i].source.text) for i in named}
        exact = [i for i in named if own[i] == opening] or self._by_text.get(opening, [])
        edited = [i for i in named if 2 * len({*opening} & {*own[i]}) >= len({*opening})]
        return next(iter(exact or edited), None)

    @cached_property
    def _by_text(self) -> dict[tuple[str, ...], list[int]]:
        found = defaultdict(list)
        for position, thread in enumerate(self.threads):
            found[_opening(thread.source.text)].append(position)
        return found


def _opening(text: str) -> tuple[str, ...]:
    """The words of a source's cell. Where it is mostly ASCII, those that any code page keeps."""
    text = text.lstrip("'")[: SHOWN - 1]
    is_latin = 2 * sum(map(str.isascii, text)) > len(text)
    if not is_latin and "\ufffd" in text:
        return ()
    return tuple(re.findall(r"[a-z0-9]+", text.lower()) if is_latin else words(text))[:60]


def _note(file: StrPath, ids: list[str], what: str) -> None:
    if ids:
        shown = ", ".join(f"{name!r:.40}" for name in ids[:5]) + ", ..." * (len(ids) > 5)
        log.warning("%s: %d %s: %s", file, len(ids), what, shown)
