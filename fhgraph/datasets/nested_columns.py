"""A row of a table that was made from nested records, as pandas and twarc-csv make them."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fhgraph.datasets import values


class Header:
    """Where each name stands, in snake case. `a.b` is also listed under `a`."""

    def __init__(self, names: Sequence[str]) -> None:
        self.places: dict[str, list[tuple[list[str], int]]] = defaultdict(list)
        self.names: set[str] = set()
        for place, name in enumerate(names):
            top, *below = snake_case(name).split(".")
            self.places[top].append((below, place))
            self.names |= {top, ".".join([top, *below[:1]])}


class Cells:
    def __init__(self, header: Header, cells: Sequence[Any]) -> None:
        self._header, self._cells = header, cells

    def has(self, *names: str) -> bool:
        """Whether the table has any of these columns."""
        return not self._header.names.isdisjoint(names)

    def get(self, name: str) -> Any:
        """A cell, with None for a gap. Columns such as `name.id` are gathered into an object."""
        whole: Any = None
        gathered: dict[str, Any] = {}
        for below, place in self._header.places.get(name, ()):
            cell = values.filled(self._cells[place]) if place < len(self._cells) else None
            if cell is None:
                continue
            if not below:
                whole = cell
                continue
            inner = gathered
            for key in below[:-1]:
                if not isinstance(inner.get(key), dict):
                    inner[key] = {}
                inner = inner[key]
            inner.setdefault(below[-1], cell)
        return gathered or whole

    def parsed(self, name: str) -> Any:
        """As `get`, for a list or an object, which one cell may hold as JSON or as Python."""
        cell = self.get(name)
        if isinstance(cell, str) and cell.startswith(("[", "{")):
            for parse in (json.loads, ast.literal_eval):
                with suppress(ValueError, SyntaxError, RecursionError):
                    return parse(cell)
        return cell


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name.strip("\ufeff \t")).lower()
