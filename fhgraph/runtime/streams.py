"""Parallel branches in a CUDA graph. A step's kernels are too small to fill a GPU one at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import cuda


def side_by_side(device: torch.device, *works: Callable[[], Any]) -> list[Any]:
    """Each one's result. While a graph records, each has a stream of its own, forward and back.

    The backward pass must then retain its graph. If not, a saved tensor's memory may be reused by
    one stream while another still reads it.
    """
    is_eager_cuda = device.type == "cuda" and not torch.compiler.is_compiling()
    if not (is_eager_cuda and cuda.is_current_stream_capturing()):
        return [work() for work in works]
    trunk, results = cuda.current_stream(), []
    branches = [_branch(trunk, number) for number in range(len(works))]
    for branch, work in zip(branches, works, strict=True):
        branch.wait_stream(trunk)
        with cuda.stream(branch):
            results.append(work())
    for branch in branches:
        trunk.wait_stream(branch)
    return results


@cache
def _branch(trunk: cuda.Stream, number: int) -> cuda.Stream:
    """Kept, since cuBLAS holds a workspace for each stream that it has met."""
    return cuda.Stream(trunk.device)
