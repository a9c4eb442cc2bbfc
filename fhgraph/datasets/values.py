"""Ids, labels and times, as files hold them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any

from fhgraph.errors import InputError
from fhgraph.thread import as_name

_GAPS = {"", "null", "none", "na", "n/a", "#n/a", "nan", "<na>", "nat", "\\n", "-"}
_DECIMAL = re.compile(r"\d+[.,]00?|\d[.,]\d+e\+?\d{1,3}|\de\+\d{1,3}", re.IGNORECASE)
_BROKEN = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|##+)")
_UNIX = re.compile(r"\d{9,13}(?:\.\d+)?")
_LOCAL = re.compile(
    r"(\d{1,4})[./-](\d{1,2})[./-](\d{1,4})"
    r"(?:[,\sT]+(\d{1,2}):(\d\d)(?::(\d\d))?(?:\s*([ap])\.?m\.?)?)?",
    re.IGNORECASE,
)


def filled(cell: Any) -> Any:
    """None for the ways in which spreadsheets, R, pandas and databases write a gap."""
    is_gap = cell.strip().casefold() in _GAPS if isinstance(cell, str) else cell != cell
    return None if is_gap else cell


def cell(value: Any, what: str) -> str | None:
    """An id or a label as it is written, unless a spreadsheet has destroyed it."""
    found = as_name(value, what)
    if found is None or found.isalnum():
        return found
    if _BROKEN.fullmatch(found):
        raise InputError(f"the {what} is the spreadsheet error {found}; mend that cell")
    if _DECIMAL.fullmatch(found):
        number = Decimal(found.replace(",", "."))
        if number >= 2**53 or int(number.as_tuple().exponent) > 0 or number % 1:
            raise InputError(
                f"the {what} {found} was rounded by a spreadsheet, and its digits are lost; "
                "export again with that column formatted as text"
            )
    return found


def whole(text: str) -> str:
    """12 for `12.0`, as a column of floats has it."""
    return str(int(Decimal(text.replace(",", ".")))) if _DECIMAL.fullmatch(text) else text


def time(value: Any, day_first: bool | None = None, zone: tzinfo = UTC) -> datetime | None:
    """In `zone` unless it says otherwise. Without `day_first`, 01/02/2024 is refused."""
    if type(value) is datetime and value.tzinfo:
        return value
    text = "" if value is None or value != value else str(value).strip()
    if not text:
        return None
    is_unix = _UNIX.fullmatch(text) or type(value) in (int, float)
    readers = [_unix] if is_unix else [datetime.fromisoformat, parsedate_to_datetime]
    for reader in (*readers, lambda text: _local(text, day_first)):
        try:
            found = reader(text.removesuffix(" UTC"))
            return (found if found.tzinfo else found.replace(tzinfo=zone)).astimezone(UTC)
        except (ValueError, OverflowError, OSError):
            continue
    raise InputError(
        f"cannot read the time {text[:40]!r} for certain; "
        "write it as 2026-03-01T10:00:00Z or as Unix seconds"
    )


def is_day_first(column: Sequence[Any]) -> bool | None:
    """What a column's dates show, if any has a day past the 12th. Dots always mean day first."""
    for value in column:
        if (date := _LOCAL.fullmatch(str(value).strip())) and len(date[1]) < 3:
            if int(date[1]) > 12 or "." in date[0][:3]:
                return True
            if int(date[2]) > 12:
                return False
    return None


def _unix(text: str) -> datetime:
    seconds = float(text)
    return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)


def _local(text: str, day_first: bool | None) -> datetime:
    if not (found := _LOCAL.fullmatch(text)):
        raise ValueError(text)
    a, b, c, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    if found[7]:
        hour = hour % 12 + 12 * (found[7].lower() == "p")
    if len(found[1]) == 4:
        return datetime(a, b, c, hour, minute, second)
    if day_first is None and a != b:
        raise ValueError(text)
    month, day = (b, a) if day_first else (a, b)
    return datetime(c + 2000 * (c < 100), month, day, hour, minute, second)
