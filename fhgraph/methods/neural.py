"""Methods that train a `Network` by gradient descent."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.encoded import EncodedMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.network import Network
from fhgraph.nn.training import Examples, Trainer


class NeuralMethod(EncodedMethod):
    """A subclass names its `network_class`, which is trained with early stopping."""

    settings: Any = NeuralSettings()
    backends: Sequence[str] = ("torch", "scatter")
    network_class: type[Network]

    def build(self, width: int) -> Network:
        encoder = self.encoder.model if self.reads_tokens else None
        return self.network_class(width, len(self.labels), self.settings, self.backend, encoder)

    def train(self, train: Examples, validation: Examples) -> None:
        self.history = self.trainer(train).fit(validation)

    def trainer(self, train: Examples) -> Trainer:
        return Trainer(self.network, train, self.seed)

    def vectors(self, batch: Batch) -> Tensor:
        return self.network.thread_vectors(batch)

    def outputs(self, batch: Batch) -> Sequence[Tensor]:
        return [self.network(batch)]
