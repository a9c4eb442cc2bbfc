"""Turning part of a thread into a request, and the answer back into posts."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from fhgraph.errors import InputError
from fhgraph.gen.trees import Tree
from fhgraph.runtime.files import StrPath, digest

_ANCESTORS = 2  # shown besides the source
_SHOWN = 400  # characters of a post that a prompt shows


@dataclass
class Draft:
    """A thread while it is being written."""

    tree: Tree
    label: str
    texts: dict[int, str] = field(default_factory=dict)  # the posts that are settled
    # Real posts to work from, by node: the template to use, and the post.
    originals: dict[int, tuple[str, str]] = field(default_factory=dict)
    example: list[tuple[int, str]] = field(default_factory=list)  # each post's parent and text

    def is_ready(self, node: int, beside: Sequence[int] = ()) -> bool:
        """Whether the source and the post that it answers are settled, or written `beside` it."""
        return not node or all(n in self.texts or n in beside for n in (0, self.tree[node]))

    def context(self, nodes: list[int]) -> list[int]:
        """The settled posts that a writer of `nodes` is shown: the source, and near ancestors."""
        shown = {0}
        for node in nodes:
            for _ in range(_ANCESTORS):
                node = max(0, self.tree[node])
                shown.add(node)
        return sorted(shown & self.texts.keys())


class Prompts:
    """The templates of prompts.toml, with any from a user's file in their place."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.templates = read_toml(Path(__file__).with_name("prompts.toml"))
        self.kinds: dict[str, str] = self.templates.pop("kinds")
        self.new: dict[str, Any] = self.templates.pop("new")  # texts, and lists of hints
        changes = read_toml(Path(path)) if path else {}
        kinds, new = changes.pop("kinds", {}), changes.pop("new", {})
        for name, table in {"kinds": kinds, "new": new}.items():
            if not isinstance(table, dict):
                raise InputError(f"{path}: {name} must be a table, as [{name}]")
        for name, text in new.items():
            if name not in self.new:
                raise InputError(f"{path}: no prompt new.{name}; use {', '.join(self.new)}")
            if isinstance(self.new[name], list):
                texts(text, f"{path}: new.{name}")
            else:
                _check(text, {*Template(self.new[name]).get_identifiers()}, f"{path}: new.{name}")
        for name, text in changes.items():
            if name not in self.templates:
                raise InputError(f"{path}: no prompt {name!r}; use {', '.join(self.templates)}")
            allowed = {"kind", *Template(self.templates[name]).get_identifiers()}
            _check(text, allowed, f"{path}: {name}")
        for name, text in kinds.items():
            _check(text, {"label"}, f"{path}: kinds.{name}")
        self.templates |= changes
        self.new |= new
        self.kinds |= {name.casefold(): text for name, text in kinds.items()}

    def kind(self, label: str) -> str:
        kind = self.kinds.get(label.casefold(), self.kinds["other"])
        return Template(kind).substitute(label=label)

    def messages(self, draft: Draft, nodes: list[int]) -> list[dict[str, str]]:
        kind = self.kind(draft.label)

        def fill(template: str, /, **values: str) -> str:
            return Template(self.templates[template]).substitute(values, kind=kind)

        def task(node: int) -> str:
            template, post = draft.originals.get(node, ("reply", ""))
            place = role(draft.tree[node])
            return fill(f"task_{template}", name=f"p{node}", role=place, post=quoted(post))

        if len(nodes) > 1:
            shown = [(node, draft.tree[node], draft.texts[node]) for node in draft.context(nodes)]
            example = _listing([(i, *post) for i, post in enumerate(draft.example)], "e")
            turns = [
                fill(
                    "many",
                    example=fill("example", thread=example) if draft.example else "",
                    thread=_listing(shown, "p") or "None yet.",
                    tasks="\n".join(map(task, nodes)),
                )
            ]
        elif nodes[0] in draft.originals:
            template, post = draft.originals[nodes[0]]
            turns = [fill(template, post=clip(post))]
        else:
            turns = []
            # A small model follows an example best when it comes as earlier turns.
            for parent, text in draft.example[1:]:
                turns += [fill("reply", thread=clip(draft.example[parent][1])), clip(text)]
            ancestors = (clip(draft.texts[node]) for node in draft.context(nodes))
            turns.append(fill("reply", thread="\n\n".join(ancestors)))
        return conversation(fill("system"), turns)


def conversation(system: str, turns: list[str]) -> list[dict[str, str]]:
    roles = ["system", *(("user", "assistant")[i % 2] for i in range(len(turns)))]
    pairs = zip(roles, [system, *turns], strict=True)
    return [{"role": role, "content": text} for role, text in pairs if text]


def request_seed(*attempt: object) -> int:
    return int(digest(attempt)[:8], 16) // 2


def schema(nodes: Sequence[int]) -> dict[str, Any]:
    names = [f"p{node}" for node in nodes]
    properties = {name: {"type": "string"} for name in names}
    return {
        "type": "object",
        "properties": properties,
        "required": names,
        "additionalProperties": False,
    }


def parse(answer: str, nodes: Sequence[int]) -> dict[int, str]:
    """The posts that an answer holds. Servers may ignore the schema, so nothing is assumed."""
    for start in re.finditer(r'\{\s*"p\d', answer):
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(answer, start.start())
        except (ValueError, RecursionError):
            continue
        return {node: found[f"p{node}"] for node in nodes if isinstance(found.get(f"p{node}"), str)}
    return {}


def clip(post: str) -> str:
    return post if len(post) <= _SHOWN else post[:_SHOWN].rsplit(" ", 1)[0]


def quoted(post: str) -> str:
    return json.dumps(clip(post), ensure_ascii=False)


def role(parent: int, letter: str = "p") -> str:
    return "the source post" if parent < 0 else f"a reply to {letter}{parent}"


def _listing(posts: list[tuple[int, int, str]], letter: str) -> str:
    return "\n".join(f"{letter}{n} ({role(p, letter)}): {quoted(text)}" for n, p, text in posts)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not UTF-8 TOML ({error})") from None


def texts(value: Any, where: str) -> list[str]:
    """A user's list of texts, checked."""
    is_list = isinstance(value, list | tuple) and value
    if not is_list or not all(isinstance(text, str) and text.strip() for text in value):
        raise InputError(f'{where} must be a list of one or more texts, as ["...", "..."]')
    return list(value)


def _check(text: Any, allowed: set[str], where: str) -> None:
    template = Template(text) if isinstance(text, str) else None
    if not template or not template.is_valid() or set(template.get_identifiers()) - allowed:
        names = ", ".join(f"${name}" for name in sorted(allowed))
        raise InputError(f"{where} must be text that uses only {names}, and $$ for a dollar sign")
