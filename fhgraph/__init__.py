"""Find rumours and fake news in reply threads when labelled fakes are scarce."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fhgraph.datasets import load, read
from fhgraph.datasets.jsonl import save
from fhgraph.errors import InputError, OutageError
from fhgraph.plugins import register
from fhgraph.runtime.torchrun import distributed
from fhgraph.splits import Split, split
from fhgraph.thread import Post, Provenance, Thread

if TYPE_CHECKING:
    from fhgraph.adaptation.labeller import Labeller
    from fhgraph.comparison.runner import compare
    from fhgraph.detector import Detector
    from fhgraph.encoding.encoder import TextEncoder
    from fhgraph.gen.generator import ThreadGenerator
    from fhgraph.methods.base import Method
    from fhgraph.methods.settings import EncoderSettings

__version__ = "0.1.0"
__all__ = [
    "Detector",
    "EncoderSettings",
    "InputError",
    "Labeller",
    "Method",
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
    "register",
    "save",
    "split",
]

# Most need torch, which takes seconds to import: reading data and --help should not wait for it.
_LAZY = {
    "Detector": "detector:Detector",
    "EncoderSettings": "methods.settings:EncoderSettings",
    "Labeller": "adaptation.labeller:Labeller",
    "Method": "methods.base:Method",
    "TextEncoder": "encoding.encoder:TextEncoder",
    "ThreadGenerator": "gen.generator:ThreadGenerator",
    "compare": "comparison.runner:compare",
    **{module: f"{module}:" for module in ("llm", "sklearn", "testing")},
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return resolve_name(f"fhgraph.{_LAZY[name]}")
    raise AttributeError(f"module 'fhgraph' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY, "__version__"})
