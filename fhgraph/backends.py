"""The ways to run a training step. They differ in speed, and not in the model that they train."""

from importlib.util import find_spec

from fhgraph.errors import InputError

CAPTURING = ("captured", "compiled")  # a CUDA graph a step; the second after torch.compile
BACKENDS = ("torch", "scatter", *CAPTURING)


def check_backend(backend: str, device: str, method: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"unknown back end {backend!r}; choose from {', '.join(BACKENDS)}")
    if backend == "scatter" and not find_spec("torch_scatter"):
        raise InputError(
            "the scatter back end needs: pip install --no-build-isolation torch-scatter"
        )
    if backend in CAPTURING and (device != "cuda" or not method.startswith("fhgraph")):
        raise InputError(f"the {backend} back end is for the fhgraph methods on CUDA; use torch")
