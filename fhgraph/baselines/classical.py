"""scikit-learn classifiers as networks: fitted there, and kept and run here as plain tensors."""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor, nn

from fhgraph.contrast.heads import Sized
from fhgraph.contrast.model import Model
from fhgraph.contrast.training import Examples, History, merit
from fhgraph.datasets.forest import standardiser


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
    support: Tensor  # [training threads, width]
    weights: Tensor  # [training threads, classes]
    bias: Tensor

    def __init__(self) -> None:
        names = ("centre", "scale", "support", "weights", "bias")
        super().__init__(**dict.fromkeys(names, torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        return self._kernel((x - self.centre) * self.scale) @ self.weights + self.bias

    def solver(
        self, x: Tensor, labels: Tensor, classes: int, class_weight: str | None
    ) -> Callable[[float], None]:
        self.centre, self.scale = standardiser(x)
        self.support = (x - self.centre) * self.scale
        truth, points = labels.cpu().numpy(), self.support.cpu().numpy()
        # One product here is many times quicker than libsvm's own kernel, where it fits in memory.
        is_small = len(x) <= 10_000
        inputs = self._kernel(self.support).cpu().numpy() if is_small else points
        kernel = "precomputed" if is_small else "rbf"

        def solve(penalty: float) -> None:
            weights, bias = np.zeros((len(x), classes)), np.zeros(classes)
            for label in range(classes == 2, classes):
                machine = SVC(C=penalty, kernel=kernel, gamma="auto", class_weight=class_weight)
                machine.fit(inputs, truth == label)
                weights[machine.support_, label] = machine.dual_coef_[0]
                bias[label] = machine.intercept_[0]
            self.weights, self.bias = x.new_tensor(weights), x.new_tensor(bias)

        return solve

    def _kernel(self, x: Tensor) -> Tensor:
        return torch.cdist(x, self.support).square_().div_(-x.shape[1]).exp_()
