"""Find rumours and fake news in reply threads when labelled fakes are scarce."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fhgraph.cluster import distributed
from fhgraph.datasets import load, read
from fhgraph.datasets.jsonl import save
from fhgraph.errors import InputError, OutageError
from fhgraph.splits import Split, split
from fhgraph.thread import Post, Provenance, Thread

if TYPE_CHECKING:
    from fhgraph.comparison.runner import compare
    from fhgraph.detector import Detector
    from fhgraph.encoder import TextEncoder
    from fhgraph.gen.generator import ThreadGenerator

__all__ = [
    "Detector",
    "InputError",
    "OutageError",
    "Post",
    "Provenance",
    "Split",
    "TextEncoder",
    "Thread",
    "ThreadGenerator",
    "compare",
    "distributed",
    "load",
    "read",
    "save",
    "split",
]

# These need torch, which takes seconds to import: reading data and --help should not wait for it.
_LAZY = {
    "Detector": "detector",
    "TextEncoder": "encoder",
    "ThreadGenerator": "gen.generator",
    "compare": "comparison.runner",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"fhgraph.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'fhgraph' has no attribute {name!r}")
