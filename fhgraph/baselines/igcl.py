"""iGCL: a GIN contrasted with a graph autoencoder's Gaussians, then an RBF SVM on its output.

Source: Liang et al., Neural Networks 2023, and LeonResearch/iGCL, with its PROTEINS settings.
Deviations: it pretrains on the training threads only, and chooses C on validation. The autoencoder
takes one step a batch, not ten, and decodes a batch in blocks of 1,024 posts, so that a long thread
does not cost its size squared.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from fhgraph.baselines.classical import Classical, KernelSVM
from fhgraph.baselines.graphs import GIN, Convolution, pooling, undirected_sums
from fhgraph.contrast.sparse import Sparse
from fhgraph.contrast.training import Examples, Trainer
from fhgraph.datasets.forest import Batch

_BLOCK = 1024  # posts decoded against each other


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


class IGCL(Classical):
    penalties = (0.1, 1, 10, 100)

    def build(self, width: int, classes: int) -> None:
        hidden, layers = self.settings.hidden, self.settings.layers
        self.gin, self.autoencoder = GIN(width, hidden, layers), Autoencoder(width, hidden)
        self.project = nn.Sequential(
            nn.Linear(layers * hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden)
        )
        self.machine = KernelSVM()

    def forward(self, batch: Batch) -> Tensor:
        return self.machine(self._encode(batch, undirected_sums(batch, self.backend)))

    def solver(self, train: Examples, seed: int) -> Callable[[float], None]:
        trainer = Trainer(self, train, seed)
        with torch.enable_grad():
            for epoch in range(self.settings.pretraining):
                self.autoencoder.requires_grad_(2 * epoch < self.settings.pretraining)
                trainer.epoch()
        self.eval()
        batches = train.forest.batches()
        x = torch.cat([self._encode(b, undirected_sums(b, self.backend)) for b in batches])
        return self.machine.solver(x, train.labels, self.classes, self.class_weight)

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        """Uses no labels."""
        sums, mean_pool = undirected_sums(batch, self.backend), pooling(batch.sizes, self.backend)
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
        return pooling(batch.sizes, self.backend, mean=False) @ layers
