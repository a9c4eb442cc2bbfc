"""The size limit of what scoring adds to the cache. Nothing else there is ever evicted."""

import math
import os
from contextlib import suppress

from fhgraph.errors import InputError
from fhgraph.runtime.files import cache_folder
from fhgraph.runtime.store import Store

DEFAULT_GB = 2
_EVICTABLE = ("embeddings-", "readable-")  # what can be computed again, at no charge
_KEPT = 0.8  # of the limit, so that evicting is rare


def keep_within_limit() -> None:
    """Past the limit, evict from the least recently written store first, oldest entries first."""
    limit, before = _limit(), math.inf
    # Again, since eviction leaves some pages of the index part full.
    while limit < (total := sum(size for _, size, _ in _stores())) < before:
        excess, before = total - _KEPT * limit, total
        for _, size, name in _stores():
            if excess > 0 and size:
                Store(name, is_durable=False).evict(min(1, excess / size))
                excess -= size


def _stores() -> list[tuple[int, int, str]]:
    """Each one's time of writing, size and name, oldest first."""
    stores = []
    for path in cache_folder().glob("*.sqlite"):
        if path.name.startswith(_EVICTABLE):
            with suppress(FileNotFoundError):  # another process has set it aside
                state = path.stat()
                stores.append((state.st_mtime_ns, state.st_size, path.stem))
    return sorted(stores)


def _limit() -> float:
    text = os.environ.get("FHGRAPH_CACHE_GB") or DEFAULT_GB
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise InputError(
            f"FHGRAPH_CACHE_GB is {text!r:.40}; give a number of gigabytes, such as 10"
        )
    return gigabytes * 1e9
