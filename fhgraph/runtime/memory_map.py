"""A matrix of features: in memory, or memory-mapped from a file where it is large."""

import errno
import shutil
import tempfile

import numpy as np

from fhgraph.runtime.files import cache_folder

MAPPED_FROM = 256 << 20  # bytes


def new_matrix(rows: int, width: int) -> np.ndarray:
    """The file has no name, and goes when the table does, even if the process is killed."""
    size = 4 * rows * width
    if size < MAPPED_FROM:
        return np.empty((rows, width), np.float32)
    folder = cache_folder()  # the usual temporary folder is often in memory itself
    if shutil.disk_usage(folder).free < size:  # writing to a map on a full disk kills the process
        raise OSError(
            errno.ENOSPC,
            f"the features need {size / 2**30:.1f} GB free in {folder}; "
            "make room, or set FHGRAPH_CACHE to another folder",
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, width)))
