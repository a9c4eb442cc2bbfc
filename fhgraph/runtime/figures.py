"""Starting and saving matplotlib figures. matplotlib is optional."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fhgraph.errors import InputError
from fhgraph.runtime.files import StrPath, replacing


@contextmanager
def figure_at(path: StrPath, width: float, height: float) -> Iterator[Any]:
    """A figure that is saved once the block has drawn it."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("the picture needs matplotlib: pip install matplotlib") from None
    kind = Path(path).suffix[1:].lower()
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf")
    figure = Figure(figsize=(width, height), layout="constrained")
    yield figure
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=100)
