"""One self-contained HTML page of scored threads. It loads nothing, and shows posts as text."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from fhgraph.labels import plain
from fhgraph.model.trained import TrainedModel
from fhgraph.report.predictions import Prediction
from fhgraph.runtime.files import StrPath, replacing
from fhgraph.thread import Thread, parents_of, pruned

POSTS_SHOWN = 100  # the first, and besides them any telling reply
_CHARACTERS = 2000  # of a post


def entry(model: TrainedModel, thread: Thread, prediction: Prediction) -> dict[str, Any]:
    """What the page needs of one thread, which does not grow with the thread."""
    effects = {reply["id"]: reply["effect"] for reply in prediction["replies"]}
    telling = {i for i, post in enumerate(thread.posts) if post.id in effects}
    shown = pruned(thread.posts, {*range(POSTS_SHOWN), *telling})
    read = {post.id for post in model.method.posts_read(thread)}
    return {
        "id": thread.id,
        "score": prediction["probabilities"][model.method.labels[model.decision.positive]],
        "label": prediction["label"],
        "truth": thread.label,
        "isWrong": plain(thread.label or "") != plain(prediction["label"]),
        "event": thread.event,
        "seen": thread in model.seen,
        "unfamiliar": prediction["unfamiliar"],
        "unreadable": prediction["unreadable"],
        "sourceMissing": thread.source_missing,
        "nearest": prediction["nearest"],
        "size": len(thread.posts),
        "repliesRead": prediction["replies_read"],
        "unread": [i for i, post in enumerate(shown) if post.id not in read],
        "posts": [
            [parent, _clipped(post.text), round(effects.get(post.id, 0), 4)]
            for parent, post in zip(parents_of(shown), shown, strict=True)
        ],
    }


def write_scored(
    path: StrPath,
    model: TrainedModel,
    scored: Iterable[tuple[Thread, Prediction]],
    evaluation: dict[str, Any] | None,
) -> None:
    write(path, model, [entry(model, *pair) for pair in scored], evaluation)


def write(
    path: StrPath,
    model: TrainedModel,
    entries: Sequence[dict[str, Any]],
    evaluation: dict[str, Any] | None = None,
) -> None:
    data = model.summary() | {
        "threads": sorted(entries, key=lambda found: -found["score"]),
        "evaluation": evaluation,
    }
    page, style, charts, script = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html", "page.css", "charts.js", "page.js")
    )
    filled = Template(page).substitute(
        style=style,
        script=charts + script,
        style_hash=_hash(style),
        script_hash=_hash(charts + script),
        # Without a "<", nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c"),
    )
    with replacing(path) as file:
        file.write(filled.encode(errors="backslashreplace"))


def _clipped(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
