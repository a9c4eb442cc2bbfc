"""Partitioning many training threads with a PCA tree. A thread is then compared with its own
partition alone, which keeps kernels and nearest-neighbour search linear in the threads."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fhgraph.runtime.hardware import to_device

LARGEST = 6144  # the most threads in one
_ROWS = 512  # compared with a partition at a time


def divide(x: Tensor, rows: np.ndarray | None = None) -> tuple[Tensor, list[np.ndarray]]:
    """Halve `x`, or those rows of it, along the first principal axis until all are small.

    Gives the planes [leaves - 1, width + 1], a binary tree level by level, and each leaf's rows.
    Their sizes are those of `tensor_split`.
    """
    rows = np.arange(len(x)) if rows is None else rows
    count = 1 << ((len(rows) - 1) // LARGEST).bit_length()
    sizes = np.array([len(partition) for partition in np.array_split(rows, count)])
    planes, queue = [x.new_empty(0, x.shape[1] + 1)], [(rows, sizes)]
    while len(queue) < count:
        rows, sizes = queue.pop(0)
        points, (left, right) = x[to_device(rows, x.device)], np.split(sizes, 2)
        direction = torch.linalg.eigh(points.T.cov()).eigenvectors[:, -1]
        along, order = (points @ direction).sort(stable=True)
        rows, cut = rows[order.cpu().numpy()], left.sum()
        planes.append(torch.cat([direction, along[cut - 1 : cut + 1].mean(0, keepdim=True)])[None])
        queue += [(rows[:cut], left), (rows[cut:], right)]
    return torch.cat(planes), [rows for rows, _ in queue]


def in_partitions(
    work: Callable[..., Sequence[Tensor]], x: Tensor, planes: Tensor, *tables: Tensor
) -> list[Tensor]:
    """`work` on some rows of `x` and their partition's rows of each table, in `x`'s order."""
    partitions = len(planes) + 1
    node = torch.zeros(len(x), dtype=torch.int64, device=x.device)
    for _ in range(partitions.bit_length() - 1):
        plane = planes[node]
        node = 2 * node + 1 + ((x * plane[:, :-1]).sum(1) > plane[:, -1])
    leaves, order = node.sort(stable=True)
    occupied, counts = leaves.unique_consecutive(return_counts=True)
    shares = [table.tensor_split(partitions) for table in tables]
    found = [
        work(x[some], *(share[leaf + 1 - partitions] for share in shares))
        for leaf, rows in zip(occupied.tolist(), order.split(counts.tolist()), strict=True)
        for some in rows.split(_ROWS)
    ]
    return [torch.cat(part)[order.argsort()] for part in zip(*found, strict=True)]
