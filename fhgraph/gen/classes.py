"""A user's description of the classes, from a TOML file or a mapping of the same form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from fhgraph.errors import InputError
from fhgraph.gen.prompts import read_toml, texts
from fhgraph.labels import plain
from fhgraph.runtime.files import StrPath
from fhgraph.thread import as_label


@dataclass
class Classes:
    descriptions: dict[str, str] = field(default_factory=dict)  # by label
    kinds: dict[str, list[str]] = field(default_factory=dict)  # by label, where it has any
    subjects: list[str] = field(default_factory=list)
    voices: list[str] = field(default_factory=list)


def read_classes(given: StrPath | Mapping[Any, Any], labels: list[str]) -> Classes:
    """If there are training threads, each class must be one of their `labels`."""
    if isinstance(given, Mapping):
        where, content = "classes", dict(given) if "classes" in given else {"classes": given}
    elif isinstance(given, str | PathLike) and Path(given).expanduser().exists():
        where, content = str(given), read_toml(Path(given).expanduser())
    else:
        raise InputError(f"{given!s:.200} does not exist; give a TOML file with a [classes] table")
    table = content.pop("classes", None)
    if not isinstance(table, Mapping) or not table:
        raise InputError(f'{where} needs a [classes] table, with lines such as LABEL = "..."')
    _check_keys(content, ("subjects", "voices"), where)
    hints = {name: texts(value, f"{where}: {name}") for name, value in content.items()}
    classes = Classes({}, {}, hints.get("subjects", []), hints.get("voices", []))

    spellings = {plain(label): label for label in labels}
    for name, entry in table.items():
        at, label = f"{where}: the class {name!r}", as_label(name) or ""
        if name in ("subjects", "voices") and isinstance(entry, list):
            raise InputError(f"{where}: {name} must stand above [classes]")
        if labels and plain(label) not in spellings:
            raise InputError(f"{at} is not in the data, whose labels are {', '.join(labels)}")
        label = spellings.setdefault(plain(label), label)
        if not label or label in classes.descriptions:
            raise InputError(f"{at} needs a name of its own")
        entry = entry if isinstance(entry, Mapping) else {"description": entry}
        _check_keys(entry, ("description", "kinds"), at)
        if not isinstance(text := entry.get("description"), str) or not text.strip():
            raise InputError(f'{at} needs a description, as "..." or {{description = "..."}}')
        classes.descriptions[label] = text.strip()
        if "kinds" in entry:
            classes.kinds[label] = texts(entry["kinds"], f"{at}: kinds")
    if len(spellings) < 2 and not labels:
        raise InputError(f"{where} describes one class; a detector needs two or more")
    return classes


def _check_keys(table: Mapping[str, Any], known: tuple[str, ...], where: str) -> None:
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"{where} has an unknown key {unknown[0]!r}; use {' or '.join(known)}")
