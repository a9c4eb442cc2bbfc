"""Two ridge regressions in closed form. Each also gives what it would have said of every training
thread had that thread been left out, so a rare class is calibrated on all its threads."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fhgraph.hardware import to_device

CELL = 6144  # threads that share one kernel matrix; more are divided, to keep the cost linear
NEAREST = 3
_SHARPNESS = 2  # of the RBF kernel on unit vectors
_NOISE = 0.15  # the kernel head's ridge
_SHRINKAGE = 15  # the linear head's ridge, against features of variance 1


class Neighbourhood(NamedTuple):
    scores: Tensor  # [threads, classes]
    familiarity: Tensor  # [threads], the mean cosine with the closest real training threads
    nearest: Tensor  # [threads, NEAREST], their numbers; -1 where there are fewer


class Sized(nn.Module):
    """A module of buffers whose sizes come from the training data."""

    def __init__(self, **buffers: torch.dtype) -> None:
        super().__init__()
        for name, dtype in buffers.items():
            self.register_buffer(name, torch.empty(0, dtype=dtype))


class LinearHead(Sized):
    """Shrunk so hard that it keeps only what many threads share, which carries to a new event."""

    weights: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__(weights=torch.float32, bias=torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weights + self.bias

    def fit(self, x: Tensor, targets: Tensor) -> Tensor:
        """Returns the leave-one-out scores."""
        centre = x.mean(0)
        x = x - centre
        ridge = _SHRINKAGE * len(x) * torch.eye(x.shape[1], device=x.device)
        solved = torch.linalg.solve(x.T @ x + ridge, x.T)  # [width, threads]
        self.weights = solved @ targets
        self.bias = -centre @ self.weights
        leverage = (x * solved.T).sum(1, keepdim=True)
        return (x @ self.weights - leverage * targets) / (1 - leverage)


class KernelHead(Sized):
    """Recognises the stories that it was trained on, and says how far a thread is from them."""

    planes: Tensor  # [cells - 1, width + 1]: a binary tree of cuts, level by level
    points: Tensor  # [threads, width], cell by cell
    weights: Tensor  # [threads, classes]
    numbers: Tensor  # [threads]; -1 for a synthetic one

    def __init__(self) -> None:
        real = torch.float32
        super().__init__(planes=real, points=real, weights=real, numbers=torch.int64)

    def forward(self, x: Tensor) -> Neighbourhood:
        cells = len(self.planes) + 1
        node = torch.zeros(len(x), dtype=torch.int64, device=x.device)
        for _ in range(cells.bit_length() - 1):
            plane = self.planes[node]
            node = 2 * node + 1 + ((x * plane[:, :-1]).sum(1) > plane[:, -1])
        found, places = [], []
        parts = (part.tensor_split(cells) for part in (self.points, self.weights, self.numbers))
        for cell, (points, weights, numbers) in enumerate(zip(*parts, strict=True)):
            places.append((node == cells - 1 + cell).nonzero()[:, 0])
            for some in places[-1].split(1024):
                cosines = x[some] @ points.T
                found.append((_kernel(cosines) @ weights, *_closest(cosines, numbers)))
        order = torch.cat(places).argsort()
        return Neighbourhood(*(torch.cat(part)[order] for part in zip(*found, strict=True)))

    def fit(
        self, x: Tensor, targets: Tensor, origins: np.ndarray, synthetic_weight: float
    ) -> Neighbourhood:
        """`origins` gives each thread's own number, or that of the real thread which it retells.

        A real thread is left out together with its retellings, which would give its label away.
        """
        is_real = origins == np.arange(len(x))
        used = np.flatnonzero(is_real | (synthetic_weight > 0))
        origins = np.where(origins < 0, np.arange(len(x)), origins)
        self.planes, cells = _divide(x[to_device(origins, x.device)], used)
        numbers = to_device(np.where(is_real, origins, -1), x.device)
        noise = _NOISE / torch.where(numbers < 0, synthetic_weight, 1)

        scores, familiarity, weights = torch.zeros_like(targets), x.new_zeros(len(x)), []
        for cell in cells:
            rows = to_device(cell, x.device)
            cosines = x[rows] @ x[rows].T
            kernel = _kernel(cosines)
            kernel.diagonal().add_(noise[rows])
            familiarity[rows] = _closest(cosines.fill_diagonal_(-1), numbers[rows])[0]
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
            weights.append(inverse @ targets[rows])
            scores[rows] = targets[rows] - _errors_left_out(inverse, weights[-1], origins[cell])
        rows = to_device(np.concatenate(cells), x.device)
        self.points, self.numbers, self.weights = x[rows], numbers[rows], torch.cat(weights)
        return Neighbourhood(scores[numbers >= 0], familiarity[numbers >= 0], numbers[:0])


def _kernel(cosines: Tensor) -> Tensor:
    return (cosines - 1).mul_(_SHARPNESS).exp_()


def _closest(cosines: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Many neighbours, not one: an odd thread of a known event still has many fair matches."""
    count = max(1, round(int((numbers >= 0).sum()) ** 0.5 / 2))
    top = cosines.masked_fill_(numbers < 0, -1).topk(min(max(count, NEAREST), len(numbers)))
    nearest = numbers[top.indices[:, :NEAREST]]
    return top.values[:, :count].mean(1), nn.functional.pad(
        nearest, (0, NEAREST - nearest.shape[1]), value=-1
    )


def _errors_left_out(inverse: Tensor, weights: Tensor, groups: np.ndarray) -> Tensor:
    """For a group G, leaving it out errs by inverse[G, G]^-1 weights[G]."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    errors = torch.empty_like(weights)
    for size in np.unique(sizes):
        rows = to_device(order[starts[sizes == size, None] + np.arange(size)], inverse.device)
        errors[rows] = torch.linalg.solve(inverse[rows[:, :, None], rows[:, None]], weights[rows])
    return errors


def _divide(x: Tensor, rows: np.ndarray) -> tuple[Tensor, list[np.ndarray]]:
    """Halve along the widest direction until the cells are small. Sizes follow `tensor_split`."""
    count = 1 << ((len(rows) - 1) // CELL).bit_length()
    sizes = np.array([len(cell) for cell in np.array_split(rows, count)])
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
