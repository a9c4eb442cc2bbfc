"""Overriding a dataclass of settings with a caller's values, checked against its type hints."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from os import PathLike, fspath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from fhgraph.errors import InputError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}

# A number's hint may give its least and its greatest value.
Count = Annotated[int, 1, math.inf]
Natural = Annotated[int, 0, math.inf]
Positive = Annotated[float, 1e-30, math.inf]
Weight = Annotated[float, 0, math.inf]
Rate = Annotated[float, 0, 0.99]
Seed = Annotated[int, 0, 2**32 - 1]


def overridden[S](settings: S, values: Mapping[str, Any], owner: str) -> S:
    """A copy of `settings` with these values. `owner` names them in messages."""
    names = [field.name for field in fields(settings)]  # type: ignore[arg-type]
    if unknown := [name for name in values if name not in names]:
        raise InputError(
            f"{owner} has no setting {unknown[0]!r}; it has {', '.join(names) or None}"
        )
    hints = get_type_hints(type(settings), include_extras=True)
    typed = {name: checked(name, value, hints[name]) for name, value in values.items()}
    return replace(settings, **typed)  # type: ignore[type-var]


def checked(name: str, value: Any, hint: Any) -> Any:
    """The value as a plain Python one, which JSON can store, if it fits the hint."""
    if get_origin(hint) in (Union, UnionType) and get_args(hint)[1:] == (NoneType,):
        return None if value is None else checked(name, value, get_args(hint)[0])
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise InputError(f"{name} must be one of {', '.join(map(str, get_args(hint)))}")
    kind, *limits = get_args(hint) if get_origin(hint) is Annotated else [hint]
    if kind not in _KINDS:
        return value
    value = fspath(value) if isinstance(value, PathLike) else value
    if kind is bool:
        fits = value in (0, 1)
    else:
        wanted: type = {int: Integral, float: Real}.get(kind, kind)
        fits = isinstance(value, wanted) and not isinstance(value, bool) and value == value
    if not fits:
        raise InputError(f"{name} is {value!r:.40}; it must be {_KINDS[kind]}")
    if len(limits) == 2 and not limits[0] <= value <= limits[1]:
        span = (
            f"from {limits[0]} to {limits[1]:,}" if limits[1] < math.inf else f"{limits[0]} or more"
        )
        raise InputError(f"{name} must be {'above 0' if hint == Positive else span}")
    return kind(value)
