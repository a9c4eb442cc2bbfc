"""Progress on standard error: a bar, or an occasional plain line where that is a log."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_SECONDS_A_LINE = 30
_is_hidden = ContextVar("is_hidden", default=False)


@contextmanager
def hidden(is_hidden: bool) -> Iterator[None]:
    token = _is_hidden.set(is_hidden)
    try:
        yield
    finally:
        _is_hidden.reset(token)


def progress(what: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar that appears only once the work has proved long."""
    options |= {"disable": True} if _is_hidden.get() or not sys.stderr else {}
    if options.get("disable") or can_redraw():
        return tqdm(items, desc=what, delay=2, mininterval=1, dynamic_ncols=True, **options)
    options |= {
        "file": _Lines(),
        "ncols": 0,  # the figures without the bar
        "position": 0,  # no cursor movement under another bar
        "miniters": 0,
        "maxinterval": math.inf,
    }
    return tqdm(items, desc=what, delay=_SECONDS_A_LINE, mininterval=_SECONDS_A_LINE, **options)


def can_redraw() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


class _Lines:
    """Turns each of tqdm's redraws into a line of its own."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)
