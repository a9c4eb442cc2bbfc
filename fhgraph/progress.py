"""Progress bars on standard error."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from fhgraph.cluster import is_first


def progress(what: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar that appears only once the work has proved long. Under torchrun, only the first's."""
    options |= {} if is_first() else {"disable": True}
    return tqdm(items, desc=what, delay=2, mininterval=1, dynamic_ncols=True, **options)
