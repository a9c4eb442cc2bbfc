"""A method with changes, named like `fhgraph+no-contrast` or `bigcn+flat+hidden=128`."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from fhgraph.contrast.settings import Settings
from fhgraph.errors import InputError, first_line
from fhgraph.gen.settings import WRITERS
from fhgraph.methods import FEATURES, METHODS
from fhgraph.settings import overridden

log = logging.getLogger(__name__)

# Equation 18 ties its weights together; these zero one loss and leave the other two as they were.
_LOSSES: dict[str, Callable[[Settings], dict[str, float]]] = {
    "no-contrast": lambda s: {"contrast": 0},
    "no-node-node": lambda s: _only(s, 1 - s.beta, beta=0),
    "no-node-graph": lambda s: _only(s, s.beta, beta=1),
    "no-graph-graph": lambda s: {"gamma": 0},
}
REWIRINGS = ("no-replies", "swapped", "flat")
CHANGES = (*_LOSSES, *REWIRINGS, *WRITERS)


@dataclass(frozen=True)
class Variant:
    name: str
    method: str
    settings: Settings
    rewiring: str | None = None
    writer: str | None = None  # of the synthetic threads, if there are any


def parse(name: str, overrides: Mapping[str, Any]) -> Variant:
    method, *changes = name.split("+")
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    variant = Variant(name, method, _on_shared_features(method, overrides))
    for change in changes:
        settings, (field, is_setting, value) = variant.settings, change.partition("=")
        if change in _LOSSES:
            if not method.startswith("fhgraph"):
                raise InputError(f"{change} applies to the fhgraph methods, not to {method}")
            variant = replace(variant, settings=replace(settings, **_LOSSES[change](settings)))  # type: ignore[arg-type]
        elif change in REWIRINGS and not variant.rewiring:
            variant = replace(variant, rewiring=change)
        elif change in WRITERS and not variant.writer:
            variant = replace(variant, writer=change)
        elif is_setting:
            variant = replace(variant, settings=_with_setting(settings, field, value))
        else:
            raise InputError(
                f"cannot apply {change!r} in {name}; choose from {', '.join(CHANGES)} and "
                "SETTING=VALUE, with at most one writer and one change to the replies"
            )
    return variant


def reading(variants: list[Variant], texts: list[str]) -> list[Variant]:
    """With encoders that read these training posts, unless a variant names its own."""
    from fhgraph.readability import choose_encoder  # needs torch, and --help must not

    @cache
    def chosen(default: str) -> str:
        if (name := choose_encoder(default, texts)) != default:
            log.warning("Encoder: %s, chosen for the training posts' language", name)
        return name

    return [
        replace(v, settings=replace(v.settings, encoder=chosen(v.settings.encoder)))
        if "+encoder=" not in v.name
        else v
        for v in variants
    ]


def _on_shared_features(method: str, overrides: Mapping[str, Any]) -> Settings:
    """Every graph method reads the same vectors, so that a difference is the method's own."""
    settings = METHODS[method]
    if settings.max_replies == 0:
        return overridden(settings, {**overrides, "max_replies": 0})
    shared = {name: getattr(FEATURES, name) for name in ("encoder", "max_replies", "standardise")}
    return overridden(settings, {**shared, **overrides})


def _with_setting(settings: Settings, field: str, value: str) -> Settings:
    try:
        is_text = isinstance(getattr(settings, field), str)
        return overridden(settings, {field: value if is_text else json.loads(value)})
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cannot set {field}={value} ({first_line(error)})") from error


def _only(settings: Settings, share: float, beta: float) -> dict[str, float]:
    if not share:
        raise InputError("drop one of the two node losses at a time, or use no-contrast")
    return {"beta": beta, "contrast": settings.contrast * share, "gamma": settings.gamma / share}
