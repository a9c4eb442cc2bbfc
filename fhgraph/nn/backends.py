"""The ways to run a training step. They differ in speed, and not in the model that they train."""

from collections.abc import Sequence
from importlib.util import find_spec

from fhgraph.errors import InputError

CAPTURING = ("captured", "compiled")  # a CUDA graph a step; the second after torch.compile
BACKENDS = ("torch", "scatter", *CAPTURING)


def pick_backend(name: str, device: str, supported: Sequence[str]) -> str:
    """`auto` is the quickest that needs no time to compile."""
    if name != "auto":
        return name
    return "captured" if device == "cuda" and "captured" in supported else "torch"


def check_backend(backend: str, device: str, method: str, supported: Sequence[str]) -> None:
    if backend not in supported:
        raise InputError(f"{method} has no back end {backend!r}; it has {', '.join(supported)}")
    if backend == "scatter" and not find_spec("torch_scatter"):
        raise InputError(
            "the scatter back end needs: pip install --no-build-isolation torch-scatter"
        )
    if backend in CAPTURING and device != "cuda":
        raise InputError(f"the {backend} back end runs only on CUDA; use torch")
