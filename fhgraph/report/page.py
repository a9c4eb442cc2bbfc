"""The review page, as one HTML document. It loads nothing from elsewhere, and shows posts as text.

As a file it holds its threads. Served, it holds none and asks for them: see `server/review.py`.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from fhgraph.model.trained import TrainedModel
from fhgraph.report.entries import Entry, details, row
from fhgraph.report.predictions import Prediction
from fhgraph.runtime.files import StrPath, digest, replacing
from fhgraph.thread import Thread

_STYLES = ("page", "list", "thread", "evaluation")
# They share one scope. `file` or `served` follows them, and then `main`.
_SCRIPTS = (
    *("elements", "numbers", "address", "search", "ranking", "filters", "list"),
    *("tree", "evidence", "thread", "evaluation", "verdicts", "downloads", "keys"),
)


def entry(model: TrainedModel, thread: Thread, prediction: Prediction) -> Entry:
    """All that the file holds of one thread, which does not grow with the thread."""
    return row(model, thread, prediction.get("story")) | details(model, thread, prediction)


def write(
    path: StrPath,
    model: TrainedModel,
    entries: Sequence[Entry],
    evaluation: dict[str, Any] | None = None,
) -> None:
    # The browser keeps verdicts under this name. Another model's report of the same threads has
    # them too; other threads, even with the same ids, do not.
    sources = sorted((e["id"], next((p[1] for p in e["posts"] if p[1]), "")) for e in entries)
    name = digest([sorted(model.method.labels), sources])
    data = model.summary() | {"name": name, "threads": entries, "evaluation": evaluation}
    with replacing(path) as file:
        file.write(document(data))


def document(data: dict[str, Any] | None = None) -> bytes:
    """The page with this data in it, or else the one to serve."""
    source, connections = ("served", "'self'") if data is None else ("file", "'none'")
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    script = "".join(_asset(f"{name}.js") for name in (*_SCRIPTS, source, "main"))
    filled = Template(_asset("page.html")).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        connections=connections,
        # Without a "<", nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c"),
    )
    return filled.encode(errors="backslashreplace")


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
