"""Things by name: built in, registered by a script, or offered by an installed package."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from fhgraph.errors import InputError, first_line

log = logging.getLogger(__name__)


class Registry[T](Mapping[str, T]):
    """A name is only ever looked up, so a name from a file cannot choose what is imported.

    `built_in` gives `module:object` paths, imported on first use. `adapt` checks what others add.
    Packages use the entry-point group `fhgraph.KINDs`, all of which is loaded at the first need.
    """

    def __init__(
        self,
        kind: str,
        built_in: Mapping[str, str],
        adapt: Callable[[Any], T],
        reserved: Collection[str] = (),
    ) -> None:
        self.kind, self.built_in, self.adapt, self.reserved = kind, built_in, adapt, reserved
        self.added: dict[str, T] = {}
        self._has_searched = False

    def add(self, name: str, entry: Any) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"a {self.kind}'s name may hold only letters, digits, _, . and -")
        if name in self.built_in or name in self.reserved:
            raise InputError(f"the {self.kind} {name} is built in; choose another name")
        self.added[name] = self.adapt(entry)

    def find(self, name: str) -> T:
        if name not in self:
            raise InputError(
                f"unknown {self.kind} {name!r:.60}; choose from "
                f"{', '.join([*self.reserved, *self])}, or add it with fhgraph.register"
            )
        return self[name]

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or name in self.reserved:
            return False
        return name in self.built_in or name in self.added or name in list(self)

    def __getitem__(self, name: str) -> T:
        if name not in self:
            raise KeyError(name)
        return resolve_name(self.built_in[name]) if name in self.built_in else self.added[name]

    def __iter__(self) -> Iterator[str]:
        yield from self.built_in
        if not self._has_searched:
            self._has_searched = True
            self._add_entry_points()
        yield from list(self.added)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _add_entry_points(self) -> None:
        from importlib.metadata import entry_points  # slow to import

        for point in entry_points(group=f"fhgraph.{self.kind}s"):
            try:
                if point.name not in self.added:
                    self.add(point.name, point.load())
            except Exception as error:  # one broken package must not stop the others
                log.warning("Cannot load the %s %s (%s)", self.kind, point.name, first_line(error))
