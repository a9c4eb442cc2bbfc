"""Adding a method or a data format of your own."""

from typing import Any

from fhgraph.datasets.exports import ADAPTERS
from fhgraph.methods import METHODS


def register(name: str, entry: Any) -> None:
    """Make a method or a format known by `name` in this process. docs/extending.md has examples.

    Args:
        name: Letters, digits, `_`, `.` and `-`. It may replace one of yours, but none of ours.
        entry: For a method, a subclass of `fhgraph.Method` or a scikit-learn classifier. For a
            format, an adapter of JSON records, or a function from a path to threads.
    """
    (METHODS if hasattr(entry, "fit") else ADAPTERS).add(name, entry)
