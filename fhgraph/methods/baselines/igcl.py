"""iGCL: a GIN contrasted with a graph autoencoder's Gaussians, then an RBF SVM on its output.

Source: Liang et al., Neural Networks 2023, and LeonResearch/iGCL, with its PROTEINS settings.
Deviations: it pretrains on the training threads only, and chooses C on validation. The autoencoder
takes one step a batch, not ten, and decodes a batch in blocks of 1,024 posts, so that a long thread
does not cost its size squared.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.baselines.classical import KernelSVM, best_on_validation, class_weight
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import GraphSettings
from fhgraph.nn.graph import adjacency, both_ways, downward, readout
from fhgraph.nn.layers import GIN, Convolution
from fhgraph.nn.network import Network
from fhgraph.nn.settings import OptimiserSettings
from fhgraph.nn.sparse import Sparse
from fhgraph.nn.training import Examples
from fhgraph.runtime.settings import Count, Natural, Positive

_BLOCK = 1024  # posts decoded against each other


@dataclass(frozen=True)
class Settings(GraphSettings, OptimiserSettings):
    hidden: Count = 256
    layers: Count = 2
    temperature: Positive = 5.0
    pretraining: Natural = 20  # epochs without labels
    balance: bool = True  # give each class the same total weight in the SVM


class Autoencoder(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.shared, self.gaussian = Convolution(width, hidden), Convolution(hidden, 2 * hidden)

    def forward(self, x: Tensor, sums: Sparse) -> tuple[Tensor, ...]:
        """Each post's mean and log deviation: [posts, hidden]."""
        means = replace(sums, weights=1 / np.bincount(sums.rows)[sums.rows])
        return self.gaussian.over(means, self.shared.over(means, x).relu()).chunk(2, 1)

    def loss(self, mean: Tensor, log_deviation: Tensor, sums: Sparse) -> Tensor:
        z, errors = mean + log_deviation.exp() * torch.randn_like(mean), []
        matrix = csr_array((sums.weights, (sums.rows, sums.columns)), sums.shape)
        for start in range(0, len(z), _BLOCK):
            block = slice(start, start + _BLOCK)
            links = z.new_tensor(matrix[block, block].toarray())
            share = links.mean().clamp(max=0.5)
            weights = links / (2 * share) + (1 - links) / (2 - 2 * share)
            errors.append(F.binary_cross_entropy_with_logits(z[block] @ z[block].T, links, weights))
        divergence = (mean.square() + (2 * log_deviation).exp() - 1) / 2 - log_deviation
        return torch.stack(errors).mean() + divergence.sum(1).mean() / len(z)


class IGCLNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        hidden, layers = self.settings.hidden, self.settings.layers
        self.gin, self.autoencoder = GIN(width, hidden, layers), Autoencoder(width, hidden)
        self.project = nn.Sequential(
            nn.Linear(layers * hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden)
        )
        self.head = KernelSVM()

    def thread_vectors(self, batch: Batch) -> Tensor:
        return self._encode(batch, _sums(batch, self.backend))

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        """Uses no labels."""
        sums, mean_pool = _sums(batch, self.backend), readout(batch.sizes, self.backend)
        gaussians = self.autoencoder(batch.x, sums)
        mean, log_deviation = (mean_pool @ part.detach() for part in gaussians)
        variance, z = (2 * log_deviation).exp(), self.project(self._encode(batch, sums))
        # [i, j]: the sum over d of variance[j, d] * (z[j, d] - z[i, d]) ** 2, multiplied out.
        spread = (variance * z * z).sum(1) - 2 * z @ (variance * z).T + z.square() @ variance.T
        tau = self.settings.temperature
        logits = z @ mean.T / tau + spread / (2 * tau**2)
        contrast = F.cross_entropy(logits, torch.arange(len(z), device=z.device))
        if not gaussians[0].requires_grad:
            return contrast
        return contrast + self.autoencoder.loss(gaussians[0], gaussians[1], sums)

    def parameter_groups(self) -> Iterable[Any]:
        autoencoder = {"params": self.autoencoder.parameters(), "lr": 0.01, "weight_decay": 0}
        return [{"params": [*self.gin.parameters(), *self.project.parameters()]}, autoencoder]

    def _encode(self, batch: Batch, sums: Sparse) -> Tensor:
        layers = torch.cat(self.gin(batch.x, sums), 1)
        return readout(batch.sizes, self.backend, mean=False) @ layers


class IGCL(NeuralMethod):
    settings = Settings(learning_rate=1e-4, weight_decay=0.01, batch_size=64)
    network_class = IGCLNetwork

    def train(self, train: Examples, validation: Examples) -> None:
        network, trainer, epochs = self.network, self.trainer(train), self.settings.pretraining
        for epoch in range(epochs):
            network.autoencoder.requires_grad_(2 * epoch < epochs)
            trainer.epoch()
        network.eval()
        with torch.no_grad():
            x, held = self.all_vectors(train.graphs), self.all_vectors(validation.graphs)
        fits = network.head.fits(x, train.labels, (0.1, 1, 10, 100), class_weight(self.settings))
        network.head = best_on_validation(fits, held, validation.labels)


def _sums(batch: Batch, backend: str) -> Sparse:
    edges = both_ways(downward(batch.parents))
    return adjacency(edges, len(batch.parents), backend, normalised=False)
