"""Two controls on the source's frozen vector alone: logistic regression, and an RBF SVM."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.baselines.classical import (
    KernelSVM,
    best_on_validation,
    class_weight,
    linear_weights,
)
from fhgraph.methods.encoded import EncodedMethod
from fhgraph.methods.settings import EncoderSettings
from fhgraph.nn.graph import take
from fhgraph.nn.training import Examples


@dataclass(frozen=True)
class Settings(EncoderSettings):
    standardise: bool = True
    balance: bool = True  # give each class the same total weight


class Logistic(EncodedMethod):
    settings, reads_replies = Settings(), False

    def build(self, width: int) -> nn.Module:
        return nn.Linear(width, len(self.labels))

    def vectors(self, batch: Batch) -> Tensor:
        return take(batch.x, batch.sources)

    def outputs(self, batch: Batch) -> Sequence[Tensor]:
        return [self.network(self.vectors(batch))]

    def train(self, train: Examples, validation: Examples) -> None:
        fits = self.fits(train.graphs.sources(), train.labels)
        self.network = best_on_validation(fits, validation.graphs.sources(), validation.labels)

    def fits(self, x: Tensor, labels: Tensor) -> Iterator[nn.Module]:
        regression = LogisticRegression(class_weight=class_weight(self.settings), max_iter=2000)
        for penalty in (1000, 100, 10, 1):
            regression.set_params(alpha=penalty).fit(x.cpu().numpy(), labels.cpu().numpy())
            weights = linear_weights(regression)
            self.network.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()})
            yield copy.deepcopy(self.network)


class RBF(Logistic):
    def build(self, width: int) -> nn.Module:
        return KernelSVM()

    def fits(self, x: Tensor, labels: Tensor) -> Iterator[nn.Module]:
        return self.network.fits(x, labels, (1, 3, 10), class_weight(self.settings))
