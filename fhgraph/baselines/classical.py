"""scikit-learn classifiers as networks: fitted there, and kept and run here as plain tensors."""

import copy
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from fhgraph.contrast.cells import divide, in_cells
from fhgraph.contrast.heads import Sized
from fhgraph.contrast.model import Model
from fhgraph.contrast.training import Examples, History, merit
from fhgraph.datasets.forest import standardiser
from fhgraph.hardware import to_device


class Classical(Model):
    """Tries each penalty `C`, and keeps the one that ranks the validation threads best."""

    penalties: Sequence[float]

    def solver(self, train: Examples, seed: int) -> Callable[[float], None]:
        """A function that sets the weights for a penalty. What penalties share is done once."""
        raise NotImplementedError

    @torch.no_grad()
    def fit(self, train: Examples, validation: Examples, seed: int) -> History:
        start, solve, tried = time.perf_counter(), self.solver(train, seed), []
        for penalty in self.penalties:
            solve(penalty)
            tried.append((merit(self, validation), copy.deepcopy(self.state_dict())))
        self.restore(max(tried, key=lambda pair: pair[0])[1])
        return History(1, 1, time.perf_counter() - start)

    @property
    def class_weight(self) -> str | None:
        return "balanced" if self.settings.balance else None


def copy_linear(fitted: Any, layer: nn.Linear) -> None:
    """scikit-learn keeps one row for two classes; the first class's logit is then 0."""
    for target, values in ((layer.weight, fitted.coef_), (layer.bias, fitted.intercept_)):
        target.zero_()[-len(values) :] = torch.from_numpy(values)


class KernelSVM(Sized):
    """RBF machines, one for each class against the rest, on standardised vectors."""

    centre: Tensor
    scale: Tensor
    planes: Tensor  # the cuts between cells
    support: Tensor  # [training threads, width], cell by cell
    weights: Tensor  # [training threads, classes]
    bias: Tensor  # [cells * classes]

    def __init__(self) -> None:
        names = ("centre", "scale", "planes", "support", "weights", "bias")
        super().__init__(**dict.fromkeys(names, torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        def scored(x: Tensor, support: Tensor, weights: Tensor, bias: Tensor) -> list[Tensor]:
            return [_kernel(x, support) @ weights + bias]

        tables = self.support, self.weights, self.bias
        return in_cells(scored, (x - self.centre) * self.scale, self.planes, *tables)[0]

    def solver(
        self, x: Tensor, labels: Tensor, classes: int, class_weight: str | None
    ) -> Callable[[float], None]:
        self.centre, self.scale = standardiser(x)
        x = (x - self.centre) * self.scale
        self.planes, cells = divide(x)
        order = to_device(np.concatenate(cells), x.device)
        self.support, truths = x[order], np.array_split(labels[order].cpu().numpy(), len(cells))

        @lru_cache(1)
        def kernel(cell: int) -> np.ndarray:
            """One product here is many times quicker than libsvm's own kernel."""
            points = self.support.tensor_split(len(cells))[cell]
            return _kernel(points, points).cpu().numpy()

        def solve(penalty: float) -> None:
            machine = SVC(C=penalty, kernel="precomputed", class_weight=class_weight)
            found = [_machines(machine, kernel(i), t, classes) for i, t in enumerate(truths)]
            self.weights, self.bias = (
                x.new_tensor(np.concatenate(p)) for p in zip(*found, strict=True)
            )

        return solve


def _machines(
    machine: SVC, kernel: np.ndarray, truth: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    weights, bias = np.zeros((len(truth), classes)), np.zeros(classes)
    for label in range(classes == 2, classes):
        is_own = truth == label
        if is_own.all() or not is_own.any():  # a cell may lie wholly on one side
            bias[label] = 1 if is_own[0] else -1
            continue
        machine.fit(kernel, is_own)
        weights[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return weights, bias


def _kernel(x: Tensor, support: Tensor) -> Tensor:
    return torch.cdist(x, support).square_().div_(-x.shape[1]).exp_()
