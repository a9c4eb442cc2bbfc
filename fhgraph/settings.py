"""Overriding a dataclass of settings with a caller's values, which may be wrong in any way."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any, TypeVar, get_args, get_type_hints

from fhgraph.errors import InputError

S = TypeVar("S")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}


def overridden(settings: S, values: Mapping[str, Any]) -> S:
    """A copy of `settings` with these values. Its own `__post_init__` checks their ranges."""
    hints = get_type_hints(type(settings))
    if unknown := [name for name in values if name not in hints]:
        raise InputError(f"unknown setting {unknown[0]!r}; choose from {', '.join(hints)}")
    typed = {name: checked(name, value, hints[name]) for name, value in values.items()}
    return replace(settings, **typed)  # type: ignore[type-var]


def checked(name: str, value: Any, hint: Any) -> Any:
    """The value as a plain Python one, which JSON can store, if it is of the hinted type."""
    kind, *optional = get_args(hint) or [hint]
    if kind not in _KINDS or (value is None and optional):
        return value
    value = fspath(value) if isinstance(value, PathLike) else value
    wanted: type = {int: Integral, float: Real}.get(kind, kind)
    if not isinstance(value, wanted) or isinstance(value, bool) != (kind is bool) or value != value:
        raise InputError(f"{name} is {value!r:.40}; it must be {_KINDS[kind]}")
    return kind(value)
