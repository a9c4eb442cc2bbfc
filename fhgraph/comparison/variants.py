"""A method with changes, named like `fhgraph+no-contrast` or `bigcn+flat+hidden=128`."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from fhgraph.errors import InputError, first_line
from fhgraph.gen.settings import WRITERS
from fhgraph.methods import METHODS
from fhgraph.methods.settings import EncoderSettings, GraphSettings, NoSettings
from fhgraph.model.migration import FORMER_DEFAULT
from fhgraph.runtime.settings import overridden

# Equation 18 ties its weights together; these zero one loss and leave the other two as they were.
_LOSSES: dict[str, Callable[[Any], dict[str, float]]] = {
    "no-contrast": lambda s: {"contrast": 0},
    "no-node-node": lambda s: _only(s, beta=0),
    "no-node-graph": lambda s: _only(s, beta=1),
    "no-graph-graph": lambda s: {"gamma": 0},
}
ZERO_SHOT = "llm"  # a method of comparisons alone, which runs only when it is named
REWIRINGS = ("no-replies", "swapped", "flat")
CHANGES = (*_LOSSES, *REWIRINGS, *WRITERS)
# A later command may add methods that have these settings.
_FOLDER_WIDE = ("encoder", "max_replies", "epochs")


@dataclass(frozen=True)
class Variant:
    name: str
    method: str
    settings: Any
    rewiring: str | None = None
    writer: str | None = None  # of the synthetic threads, if there are any


def parse_all(
    names: Iterable[str], overrides: Mapping[str, Any], as_before: bool = False
) -> list[Variant]:
    """An override applies to the methods that have that setting.

    With `as_before`, the default has the settings that it had before it projected replies.
    """
    variants = [parse(name, overrides, as_before) for name in dict.fromkeys(names)]
    for name in overrides.keys() - _FOLDER_WIDE:
        if not any(hasattr(variant.settings, name) for variant in variants):
            raise InputError(f"none of the methods has the setting {name!r}")
    return variants


def parse(name: str, overrides: Mapping[str, Any], as_before: bool = False) -> Variant:
    method, *changes = name.split("+")
    if method == ZERO_SHOT:
        if changes not in ([], *([change] for change in REWIRINGS)):
            raise InputError(f"{name}: {method} takes only one of +{', +'.join(REWIRINGS)}")
        return Variant(name, method, NoSettings(), *changes)
    kind = METHODS.find(method)
    own = {key: value for key, value in overrides.items() if hasattr(kind.settings, key)}
    # Every graph method reads the same vectors, so that a difference is the method's own.
    # The default keeps its cheaper reading of replies, which is part of what is measured.
    is_alike = isinstance(kind.settings, GraphSettings) and not kind.settings.project_replies
    shared = asdict(GraphSettings()) if is_alike else {}
    shared |= FORMER_DEFAULT if as_before and method == "fhgraph" else {}
    variant = Variant(name, method, overridden(kind.settings, shared | own, method))
    for change in changes:
        settings, (field, is_setting, value) = variant.settings, change.partition("=")
        if change in _LOSSES or is_setting:
            try:
                new = (
                    {field: _value(settings, field, value)}
                    if is_setting
                    else _LOSSES[change](settings)
                )
                variant = replace(variant, settings=overridden(settings, new, method))
            except ValueError as error:
                raise InputError(f"cannot apply {change!r} ({first_line(error)})") from error
        elif change in REWIRINGS and not kind.reads_replies:
            raise InputError(f"cannot apply {change!r}: {method} reads no replies")
        elif change in REWIRINGS and not variant.rewiring:
            variant = replace(variant, rewiring=change)
        elif change in WRITERS and not variant.writer:
            variant = replace(variant, writer=change)
        else:
            raise InputError(
                f"cannot apply {change!r} in {name}; choose from {', '.join(CHANGES)} and "
                "SETTING=VALUE, with at most one writer and one change to the replies"
            )
    return variant


def with_encoders(variants: list[Variant], choose: Callable[[str], str]) -> list[Variant]:
    """With the encoder that `choose` gives for each one's default, unless it names its own."""
    return [
        replace(v, settings=replace(v.settings, encoder=choose(v.settings.encoder)))
        if isinstance(v.settings, EncoderSettings) and "+encoder=" not in v.name
        else v
        for v in variants
    ]


def _value(settings: Any, field: str, text: str) -> Any:
    """JSON, or else the text itself."""
    try:
        return text if isinstance(getattr(settings, field, None), str) else json.loads(text)
    except ValueError:
        return text


def _only(settings: Any, beta: float) -> dict[str, float]:
    if not hasattr(settings, "beta"):
        raise InputError("the method has no such loss")
    if not (share := settings.beta if beta else 1 - settings.beta):
        raise InputError("drop one of the two node losses at a time, or use no-contrast")
    # The contrast has a weight only where it is trained jointly with a classifier.
    is_weighted = isinstance(getattr(settings, "contrast", None), float)
    weight = {"contrast": settings.contrast * share} if is_weighted else {}
    return {"beta": beta, "gamma": settings.gamma / share} | weight
