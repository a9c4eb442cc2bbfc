"""What the classical baselines share. They are fitted by scikit-learn, and kept as plain arrays."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from sklearn.svm import SVC
from torch import Tensor

from fhgraph.datasets.graphs import standardiser
from fhgraph.evaluation.metrics import validation_score
from fhgraph.nn.layers import FittedModule
from fhgraph.nn.partitions import divide, in_partitions
from fhgraph.runtime.hardware import to_device


@torch.no_grad()
def best_on_validation[Fit: Callable[[Any], Tensor]](
    fits: Iterable[Fit], x: Tensor, labels: Tensor
) -> Fit:
    """Of the fits for each penalty, the one that ranks the validation vectors `x` best."""
    return max(fits, key=lambda fit: validation_score(fit(x).cpu().numpy(), labels.cpu().numpy()))


def class_weight(settings: Any) -> str | None:
    return "balanced" if settings.balance else None


def linear_weights(fitted: Any) -> dict[str, np.ndarray]:
    """scikit-learn keeps one row for two classes; the first class's logit is then 0."""
    absent = len(fitted.classes_) - len(fitted.coef_)
    weight, bias = (
        np.pad(fitted.coef_, [(absent, 0), (0, 0)]),
        np.pad(fitted.intercept_, (absent, 0)),
    )
    return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}


class KernelSVM(FittedModule):
    """RBF machines, one for each class against the rest, on standardised vectors."""

    centre: Tensor
    scale: Tensor
    planes: Tensor  # between partitions
    support: Tensor  # [training threads, width], partition by partition
    weights: Tensor  # [training threads, classes]
    bias: Tensor  # [partitions * classes]

    def __init__(self) -> None:
        names = ("centre", "scale", "planes", "support", "weights", "bias")
        super().__init__(**dict.fromkeys(names, torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        def scored(x: Tensor, support: Tensor, weights: Tensor, bias: Tensor) -> list[Tensor]:
            return [_kernel(x, support) @ weights + bias]

        tables = self.support, self.weights, self.bias
        return in_partitions(scored, (x - self.centre) * self.scale, self.planes, *tables)[0]

    def fits(
        self, x: Tensor, labels: Tensor, penalties: Iterable[float], class_weight: str | None
    ) -> Iterator[Self]:
        """A fitted copy for each penalty. What they share is computed once."""
        self.centre, self.scale = standardiser(x)
        x, classes = (x - self.centre) * self.scale, int(labels.max()) + 1
        self.planes, parts = divide(x)
        order = to_device(np.concatenate(parts), x.device)
        self.support, truths = x[order], np.array_split(labels[order].cpu().numpy(), len(parts))

        @lru_cache(1)
        def kernel(part: int) -> np.ndarray:
            """One product here is many times quicker than libsvm's own kernel."""
            points = self.support.tensor_split(len(parts))[part]
            return _kernel(points, points).cpu().numpy()

        for penalty in penalties:
            machine = SVC(C=penalty, kernel="precomputed", class_weight=class_weight)
            found = [_machines(machine, kernel(i), t, classes) for i, t in enumerate(truths)]
            self.weights, self.bias = (
                x.new_tensor(np.concatenate(p)) for p in zip(*found, strict=True)
            )
            yield copy.deepcopy(self)


def _machines(
    machine: SVC, kernel: np.ndarray, truth: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    weights, bias = np.zeros((len(truth), classes)), np.zeros(classes)
    for label in range(classes == 2, classes):
        is_own = truth == label
        if is_own.all() or not is_own.any():  # a partition may lie wholly on one side
            bias[label] = 1 if is_own[0] else -1
            continue
        machine.fit(kernel, is_own)
        weights[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return weights, bias


def _kernel(x: Tensor, support: Tensor) -> Tensor:
    return torch.cdist(x, support).square_().div_(-x.shape[1]).exp_()
