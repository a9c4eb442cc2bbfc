"""Records as the rows of a table: CSV, or a DataFrame."""

from collections.abc import Iterable, Sequence
from typing import Any

from fhgraph.errors import InputError
from fhgraph.runtime import tabular
from fhgraph.thread import Thread

_STANCES = ("support", "deny", "query", "comment")
_BEST_MATCH = ("claim", "verdict", "url")
_STANCE_COLUMNS = (*(f"stance_{name}" for name in _STANCES), "denials", "questions")
_MATCH_COLUMNS = tuple(f"fact_check_{name}" for name in _BEST_MATCH)
_IN_A_CELL = {  # how each item of a list is written
    "replies": "{id} ({effect:+.3f})",
    "nearest": "{id} ({label}, {similarity:.2f})",
    "phrases": "“{text}” ({effect:+.3f})",
    "denials": "{id} ({probability:.2f})",
    "questions": "{id} ({probability:.2f})",
    "fact_checks": "{id} ({score:.2f})",
}


def frame(records: Iterable[dict[str, Any]]) -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("a DataFrame needs pandas: pip install pandas") from None
    return pandas.DataFrame(map(_flat, records))


def csv_header(labels: Iterable[str], explain: bool, fact_checks: bool, stories: bool) -> bytes:
    return tabular.START + tabular.csv_line(_names(labels, explain, fact_checks, stories))


def csv_row(record: dict[str, Any], thread: Thread) -> bytes:
    row = _flat(record) | {"text": thread.source.text[:1000]}
    asked = (name in record for name in ("replies", "fact_checks", "story"))
    return tabular.csv_line(
        _cell(name, row[name]) for name in _names(record["probabilities"], *asked)
    )


def _names(labels: Iterable[str], explain: bool, fact_checks: bool, stories: bool) -> Sequence[str]:
    """New columns go last, so that the older ones keep their places."""
    return [
        *("id", "label", *(f"p({label})" for label in labels)),
        *("task", "unfamiliar", "source_missing", "text"),
        *("replies", "nearest") * explain,
        *("unreadable", "replies_read"),
        *("source_score", "phrases", *_STANCE_COLUMNS) * explain,
        *("fact_checks", *_MATCH_COLUMNS) * fact_checks,
        *("story",) * stories,
    ]


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """A column for each class, each stance and each part of the best fact check. Lists stay."""
    row = {name: value for name, value in record.items() if name not in ("probabilities", "stance")}
    row |= {f"p({label})": share for label, share in record["probabilities"].items()}
    if "stance" in record:
        stance = record["stance"] or {"counts": {}}
        cells = [*map(stance["counts"].get, _STANCES), *map(stance.get, ("denials", "questions"))]
        row |= zip(_STANCE_COLUMNS, cells, strict=True)
    if "fact_checks" in record:
        best, *_ = record["fact_checks"] or [{}]
        row |= zip(_MATCH_COLUMNS, map(best.get, _BEST_MATCH), strict=True)
    return row


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, list):  # an older model does not know its training threads' labels
        items = (item | {"label": item.get("label") or "?"} for item in value)
        return "; ".join(map(_IN_A_CELL[name].format_map, items))
    return round(value, 6) if isinstance(value, float) else value
