"""A table of posts, one to a row: from a file or a DataFrame."""

import logging
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from fhgraph.datasets import columns, delimited, exports, links, values
from fhgraph.datasets.columns import Columns
from fhgraph.datasets.dataset import Report
from fhgraph.datasets.delimited import Line
from fhgraph.datasets.nested_columns import Cells, Header
from fhgraph.datasets.records import Record
from fhgraph.datasets.rows import Row
from fhgraph.errors import InputError
from fhgraph.thread import Post, as_label

log = logging.getLogger(__name__)

_SAMPLE = 200  # rows, spread over a table, that are searched for signs of a platform
# A platform's table with any of these shows its replies, or that it has none, in its own way.
_INSTEAD_OF_PARENT = {
    *("title", "link_id", "submission_id", "record", "post.record"),
    *("referenced_tweets", "conversation_id", "edit_history_tweet_ids"),
}


class Table(NamedTuple):
    name: str
    header: list[str]
    lines: list[Line]


@runtime_checkable
class DataFrame(Protocol):
    """What is used of pandas, which need not be installed."""

    columns: Any
    index: Any

    def reset_index(self) -> Any: ...


def from_frame(frame: Any) -> Table:
    if any(frame.index.names):  # such as the ids
        frame = frame.reset_index(drop=all(name in frame.columns for name in frame.index.names))
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    lines = [(cells, f"the DataFrame, row {number}") for number, cells in enumerate(rows)]
    return Table("the DataFrame", list(map(str, frame.columns)), lines)


def from_text(text: str, name: str, mapped: Columns) -> Table:
    (header, _), *lines = delimited.split(text, name, mapped)
    return Table(name, header, lines)


def from_records(records: list[Record], name: str) -> Table:
    for value, where, _ in records:
        if not isinstance(value, dict):
            raise InputError(f"{where}: a record must be one object, for a thread or for a post")
    keys = list(dict.fromkeys(key for record in records for key in record.value))
    return Table(name, keys, [(list(map(one.value.get, keys)), one.where) for one in records])


def holds_threads(table: Table) -> bool:
    """Parquet can nest each thread's posts in a cell, as our own format does."""
    cells = dict(zip(table.header, table.lines[0][0], strict=False)) if table.lines else {}
    return isinstance(cells.get("posts"), list)


def as_records(table: Table) -> list[Record]:
    return [Record(dict(zip(table.header, cells, strict=True)), at) for cells, at in table.lines]


def read(
    table: Table, format: str | None, mapped: Columns, file: str, report: Report
) -> tuple[str, list[Row]]:
    """The format, which is `table` or the platform whose cleaning was applied, and the posts."""
    header = Header(table.header)
    places = columns.positions(table.header, mapped, table.name)
    if not {"id", *filter(mapped.get, mapped)} <= places.keys():  # no platform makes up for these
        _require_columns(table, mapped)
    lines, rows = _rows(table, places)
    sample = [(Cells(header, lines[i]), rows[i]) for i in _sample(rows)]
    format = format or exports.of_table(sample) or "table"
    if format == "table" or not header.names & _INSTEAD_OF_PARENT:
        _require_columns(table, mapped)
    log.info("Columns: %s", ", ".join(f"{f}={table.header[i]!r}" for f, i in places.items()))
    if len(rows) > 1 and _is_footer(rows, Cells(header, lines[-1]), format):
        report.skip_post("a last row with no text and no link to a post, such as a total")
        del rows[-1], lines[-1]
    if format != "table":
        links.undo_number_formats(rows)
        links.mark_sources(rows, report)
        cells = (Cells(header, line) for line in lines)
        rows = exports.read_table(format, zip(cells, rows, strict=True), file, report)
    else:
        report.posts_found += len(rows)
    was_removed = format != "table" and any(row.post.text for _, row in sample)
    if rows and not was_removed and not any(row.post.text.strip() for row in rows):
        raise InputError(
            f"{table.name}: the text column is empty; name another with --columns text=HEADER"
        )
    return format, rows


def _require_columns(table: Table, mapped: Columns) -> None:
    columns.require(table.header, (cells for cells, _ in table.lines), mapped, table.name)


def _rows(table: Table, places: dict[str, int]) -> tuple[list[Sequence[Any]], list[Row]]:
    """The lines that hold a post, and those posts."""
    header = table.header
    filled: list[tuple[dict[str, Any], str, Sequence[Any]]] = []
    for cells, where in table.lines:
        if len(cells) > len(header) and any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(header)} headers; "
                "quote any cell that holds the delimiter"
            )
        fields = {field: cells[i] for field, i in places.items() if i < len(cells)}
        if all(str(cell).lstrip("\ufeff") == header[places[f]] for f, cell in fields.items()):
            continue  # the header again
        if cells == ["```"]:
            continue  # the end of a table pasted from Markdown
        has_text = "id" not in places and str(fields.get("text") or "").strip()
        if has_text or any(values.filled(cell) is not None for cell in fields.values()):
            if "id" not in places:
                fields["id"] = len(filled) + 1
            filled.append((fields, where, cells))
    day_first = values.is_day_first([fields.get("time") for fields, _, _ in filled])
    rows = [_row(fields, where, day_first) for fields, where, _ in filled]
    for row in rows if "label" in places else ():
        row.label_header = header[places["label"]]
    return [cells for _, _, cells in filled], rows


def _sample(rows: list[Row]) -> list[int]:
    first_reply = next((i for i, row in enumerate(rows) if row.post.parent), 0)
    return [first_reply, *range(0, len(rows), len(rows) // _SAMPLE + 1)] if rows else []


def _is_footer(rows: list[Row], last: Cells, format: str) -> bool:
    def names(row: Row) -> set[str | None]:
        return {row.post.id, row.post.parent, row.thread} - {None}

    row = rows[-1]
    if row.post.text.strip().casefold() == "total" and row.label and row.label.isdecimal():
        return all(other.label != row.label for other in rows[:-1])  # a sum of 0/1 labels
    if row.post.text or (format != "table" and (row.post.parent or row.post.time)):
        return False
    if format != "table" and any(map(last.get, ("title", "record", "post", "reblog", "content"))):
        return False
    if row.post.id.isalpha() and all(other.post.id.isdecimal() for other in rows[:-1]):
        return True  # "Total", beside a sum of parents that may happen to be an id
    return all(map(names(row).isdisjoint, map(names, rows[:-1])))


def _row(fields: dict[str, Any], where: str, day_first: bool | None) -> Row:
    try:
        name = values.cell(fields.get("id"), "id")
        parent, thread = (
            values.cell(values.filled(fields.get(f)), f) for f in ("parent", "thread")
        )
        if name is None:
            raise InputError("the post has no id; give it one, or delete the row")
        text = fields.get("text")
        if isinstance(text, dict | list):
            raise InputError("the text must be a string; name another with --columns text=HEADER")
        try:
            time = values.time(values.filled(fields.get("time")), day_first)
        except InputError as error:
            raise InputError(f"{error}, or leave times out with --columns time=") from None
        label, event, split = (_word(fields.get(f), f) for f in ("label", "event", "split"))
        own = _word(fields["post_label"], "post_label") if "post_label" in fields else None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    text = "" if text is None or text != text else str(text).replace("\r\n", "\n")
    return Row(Post(name, parent, text, time), thread, label, event, split, where, post_label=own)


def _word(cell: Any, field: str) -> str | None:
    if isinstance(cell, str) and cell.strip().casefold() == "none":  # may well be a class
        return cell.strip()
    found = values.cell(as_label(values.filled(cell), field), field)
    return found and values.whole(unicodedata.normalize("NFKC", found))
