"""Two ridge regressions in closed form. Each also gives what it would have said of every training
thread had that thread been left out, so a rare class is calibrated on all its threads."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fhgraph.nn.layers import FittedModule
from fhgraph.nn.partitions import divide, in_partitions
from fhgraph.runtime.hardware import to_device

NEAREST = 4  # one may be the thread itself
_GAMMA = 2  # of the RBF kernel on unit vectors
_NOISE = 0.15  # the kernel's ridge


class KernelScores(NamedTuple):
    scores: Tensor  # [threads, classes]
    similarity: Tensor  # [threads], the mean cosine with the closest real training threads
    nearest: Tensor  # [threads, NEAREST], their numbers; -1 where there are fewer
    cosines: Tensor  # [threads, NEAREST], with those


class LinearRidge(FittedModule):
    """Shrunk so hard that it keeps only what many threads share, which carries to a new event."""

    weights: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__(weights=torch.float32, bias=torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weights + self.bias

    def fit(
        self,
        x: Tensor,
        targets: Tensor,
        is_real: np.ndarray,
        groups: np.ndarray,
        synthetic_weight: float,
        shrinkage: float,
    ) -> Tensor:
        """Returns each real thread's scores with its whole group left out."""
        used = np.flatnonzero(is_real | (synthetic_weight > 0))
        rows, real = to_device(used, x.device), to_device(is_real[used], x.device)
        x, groups, roots = (
            x[rows],
            groups[used],
            torch.where(real, 1, synthetic_weight**0.5)[:, None],
        )
        centre = x[real].mean(0)
        x, targets = x.sub_(centre).mul_(roots), targets[rows] * roots
        ridge = shrinkage * is_real.sum() * torch.eye(x.shape[1], device=x.device)
        solved = torch.linalg.inv(x.T @ x + ridge) @ x.T  # [width, threads]
        self.weights = solved @ targets
        self.bias = -centre @ self.weights
        errors = targets - x @ self.weights
        for rows in _by_size(groups, x.device):
            # With the hat matrix H = x @ solved, a group G errs by (I - H[G, G])^-1 errors[G].
            a, b = x[rows], solved.T[rows].mT  # [groups, size, width], [groups, width, size]
            if rows.shape[1] <= x.shape[1]:
                errors[rows] = torch.linalg.solve(_identity_less(a @ b), errors[rows])
            else:  # the same by Woodbury's identity, so that many copies cost no square
                errors[rows] += a @ torch.linalg.solve(_identity_less(b @ a), b @ errors[rows])
        return (targets - errors)[real]


class KernelRidge(FittedModule):
    """Recognises the stories that it was trained on, and says how far a thread is from them."""

    planes: Tensor  # between partitions
    points: Tensor  # [threads, width], partition by partition
    weights: Tensor  # [threads, classes]
    numbers: Tensor  # [threads]; -1 for a synthetic one

    def __init__(self) -> None:
        real = torch.float32
        super().__init__(planes=real, points=real, weights=real, numbers=torch.int64)

    def forward(self, x: Tensor) -> KernelScores:
        def scored(x: Tensor, points: Tensor, weights: Tensor, numbers: Tensor) -> list[Tensor]:
            cosines = x @ points.T
            return [_kernel(cosines) @ weights, *_closest(cosines, numbers)]

        tables = self.points, self.weights, self.numbers
        return KernelScores(*in_partitions(scored, x, self.planes, *tables))

    def fit(
        self,
        x: Tensor,
        targets: Tensor,
        origins: np.ndarray,
        groups: np.ndarray,
        synthetic_weight: float,
    ) -> KernelScores:
        """`origins` gives each thread's own number, or that of the real thread which it retells.

        A real thread is left out with its group: copies and retellings would give its label away.
        """
        is_real = origins == np.arange(len(x))
        used = np.flatnonzero(is_real | (synthetic_weight > 0))
        self.planes, partitions = divide(x[to_device(groups, x.device)], used)
        numbers = to_device(np.where(is_real, origins, -1), x.device)
        noise = _NOISE / torch.where(numbers < 0, synthetic_weight, 1)

        scores, similarity, weights = torch.zeros_like(targets), x.new_zeros(len(x)), []
        for part in partitions:
            rows = to_device(part, x.device)
            similarity[rows], root = _fit_partition(
                x[rows], numbers[rows], groups[part], noise[rows]
            )
            weights.append(root @ (root.T @ targets[rows]))
            scores[rows] = targets[rows] - _errors_left_out(root, weights[-1], groups[part])
            del root  # before the next is made
        rows = to_device(np.concatenate(partitions), x.device)
        self.points, self.numbers, self.weights = x[rows], numbers[rows], torch.cat(weights)
        return KernelScores(scores[numbers >= 0], similarity[numbers >= 0], numbers[:0], x[:0])


def _fit_partition(
    x: Tensor, numbers: Tensor, groups: np.ndarray, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """Each thread's similarity outside its group, and R such that R R' is the kernel's inverse."""
    cosines = x @ x.T
    kernel = _kernel(cosines)
    kernel.diagonal().add_(noise)
    for rows in _by_size(groups, x.device):
        cosines[rows[:, :, None], rows[:, None]] = -1
    similarity, *_ = _closest(cosines, numbers)
    del cosines
    factor = torch.linalg.cholesky(kernel)
    del kernel
    _invert_triangle(factor)
    return similarity, factor.T


def _invert_triangle(lower: Tensor) -> None:
    """In place, by halves. It is a third of the work of any inverse that torch offers."""
    solve, half = partial(torch.linalg.solve_triangular, upper=False), len(lower) // 2
    if half < 64:
        lower.copy_(solve(lower, torch.eye(len(lower), device=lower.device)))
        return
    top, corner, bottom = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    corner.copy_(solve(top, solve(bottom, corner), left=False)).neg_()
    _invert_triangle(top)
    _invert_triangle(bottom)


def _kernel(cosines: Tensor) -> Tensor:
    return (cosines - 1).mul_(_GAMMA).exp_()


def _closest(cosines: Tensor, numbers: Tensor) -> list[Tensor]:
    """Many neighbours, not one: an odd thread of a known event still has many fair matches."""
    made = (numbers < 0).nonzero()[:, 0]
    count = max(1, round((len(numbers) - len(made)) ** 0.5 / 2))
    top = cosines.index_fill_(1, made, -1).topk(min(max(count, NEAREST), len(numbers)))
    nearest = numbers[top.indices[:, :NEAREST]], top.values[:, :NEAREST]
    padded = (nn.functional.pad(part, (0, NEAREST - part.shape[1]), value=-1) for part in nearest)
    return [top.values[:, :count].mean(1), *padded]


def _errors_left_out(root: Tensor, weights: Tensor, groups: np.ndarray) -> Tensor:
    """For a group G, leaving it out errs by (R R')[G, G]^-1 weights[G]."""
    errors = torch.empty_like(weights)
    for rows in _by_size(groups, root.device):
        own = root[rows]
        errors[rows] = torch.linalg.solve(own @ own.mT, weights[rows])
    return errors


def _by_size(groups: np.ndarray, device: torch.device) -> Iterator[Tensor]:
    """The groups' rows, in batches of one size: [groups, size]."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield from to_device(order[starts[sizes == size, None] + np.arange(size)], device).split(
            256
        )


def _identity_less(matrices: Tensor) -> Tensor:
    return torch.eye(matrices.shape[-1], device=matrices.device) - matrices
