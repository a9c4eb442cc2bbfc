"""Fact-checked claims: a table, schema.org ClaimReview, or Google's Fact Check Tools API."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fhgraph.datasets import archives, columns, records, table, table_files, values
from fhgraph.datasets.dataset import Report
from fhgraph.errors import InputError
from fhgraph.runtime.files import StrPath, digest
from fhgraph.thread import as_label

_CLAIM = {"text": "claim", "parent": ""}  # how the reader of tables finds the header


class FactCheck(NamedTuple):
    id: str
    claim: str
    title: str | None = None
    verdict: str | None = None
    url: str | None = None


def read(path: StrPath, encoding: str | None = None) -> list[FactCheck]:
    """A file's fact checks, each once. Those with no claim are left out."""
    if not Path(path).expanduser().exists():
        raise InputError(f"{path}: no such file; give the path of a file of fact checks")
    if (found := find(path, encoding)) is None:
        raise InputError(
            f"{path} is no file of fact checks; give a table with id and claim columns, "
            "ClaimReview JSON, or an answer of Google's Fact Check Tools API"
        )
    return found


def find(path: StrPath, encoding: str | None = None) -> list[FactCheck] | None:
    """As `read`, but None for anything else, such as threads."""
    path = Path(path).expanduser()
    if not path.is_file() or archives.is_archive(path):
        return None
    records.check_encoding(encoding)
    with path.open("rb") as stream:
        found = _checks(records.Lines(stream, str(path), encoding))
    if found is None:
        return None
    by_id: dict[str, FactCheck] = {}
    for check in found:
        if check.claim and by_id.setdefault(check.id, check) != check:
            raise InputError(f"{path}: two fact checks have the id {check.id!r}; give each its own")
    if not by_id:
        raise InputError(f"{path} holds no fact check with a claim")
    return list(by_id.values())


def _checks(lines: records.Lines) -> list[FactCheck] | None:
    if not (is_binary := table_files.is_binary(lines)) and not lines.first():
        return None
    if is_binary or not records.is_json(lines):
        tables = map(_from_table, table_files.read(lines, _CLAIM, Report()))
        listed = [checks for checks in tables if checks is not None]
        return [check for checks in listed for check in checks] if listed else None
    found = list(records.read(lines, lines.name))
    if reviews := [check for record in found for check in _reviews(record.value)]:
        return reviews
    is_table = all(isinstance(record.value, dict) for record in found)
    return _from_table(table.from_records(found, lines.name)) if is_table else None


def _from_table(found: table.Table) -> list[FactCheck] | None:
    names = [name.strip().casefold() for name in found.header]
    # Posts, too, may have a column for the claim that they are about.
    if "claim" not in names or "posts" in names or columns.locate(names, {})["parent"]:
        return None
    if "id" not in names:
        raise InputError(f"{found.name} has a claim column but no id column; add one")
    checks = []
    for cells, where in found.lines:
        row = {name: values.filled(cell) for name, cell in zip(names, cells, strict=False)}
        try:
            if any(cells[len(names) :]):
                raise InputError("more cells than headers; quote a claim that holds a comma")
            name, claim = values.cell(row.get("id"), "id"), _text(row.get("claim"))
            if claim and not name:
                raise InputError("the claim has no id")
            details = (as_label(row.get(field), f"the {field}") for field in FactCheck._fields[2:])
            checks.append(FactCheck(name or "", claim or "", *details))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return checks


def _reviews(value: Any) -> Iterator[FactCheck]:
    """At any depth, since reviews come alone, in an `@graph`, in a data feed or in `claims`."""
    stack = [value]
    while stack:
        match stack.pop():
            case {"claimReviewed": claim} as review:
                rating = _one(review.get("reviewRating"))
                verdict = rating.get("alternateName") or rating.get("name")
                title = review.get("name") or review.get("headline")
                yield _check(claim, title, verdict, review.get("url"))
            case {"text": claim, "claimReview": list(reviews)}:
                for review in map(_one, reviews or [{}]):
                    yield _check(claim, *map(review.get, ("title", "textualRating", "url")))
            case dict(fields):
                stack += reversed(fields.values())
            case list(items):
                stack += reversed(items)


def _check(*fields: Any) -> FactCheck:
    """These formats have no ids, and one page may review several claims: so it is a digest."""
    claim, title, verdict, url = texts = [_text(field) for field in fields]
    return FactCheck(digest(texts)[:12], claim or "", title, verdict, url)


def _one(value: Any) -> dict[str, Any]:
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    """JSON-LD may give a text in a list, or as an object with its language."""
    value = value[0] if isinstance(value, list) and value else value
    value = value.get("@value") if isinstance(value, dict) else value
    return (value.strip() or None) if isinstance(value, str) else None
