"""BiGCN: one GCN down the tree and one up it, each reminded of the source at every layer.

Source: Bian et al., AAAI 2020, and TianBian95/BiGCN.
Deviations: encoder vectors for the bag of words; threads without replies are kept; each edge is
dropped independently; dropout stays on after the first epoch.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, downward, drop_edges, readout, take
from fhgraph.nn.layers import Convolution, Dropout
from fhgraph.nn.network import Network
from fhgraph.runtime.settings import Rate


@dataclass(frozen=True)
class Settings(NeuralSettings):
    dropout: Rate = 0.5
    edge_drop: Rate = 0.2


class Branch(nn.Module):
    """One direction. The second layer reads each post's hidden row beside its source's input."""

    def __init__(self, width: int, settings: Any, backend: str) -> None:
        super().__init__()
        self.backend, self.hidden = backend, settings.hidden
        self.first = Convolution(width, self.hidden)
        self.second = Convolution(self.hidden + width, self.hidden)
        self.dropout = Dropout(getattr(settings, "dropout", 0))

    def forward(self, batch: Batch, edges: np.ndarray) -> tuple[Tensor, Tensor | float]:
        """[threads, 2 * hidden], and any loss of the branch's own."""
        matrix = adjacency(edges, len(batch.x), self.backend)
        first = self.first.over(matrix, batch.x)
        # Two products instead of one on a joined copy: the source's half needs no gradient.
        own, of_source = self.second.weight.tensor_split([self.hidden], 1)
        source = self.dropout(take(take(batch.x, batch.sources).relu_(), batch.thread_of))
        projected = torch.addmm(self.dropout(first).relu() @ own.T, source, of_source.T)
        return self.read_out(batch, first, (matrix @ projected).add_(self.second.bias)), 0

    def read_out(self, batch: Batch, first: Tensor, second: Tensor) -> Tensor:
        mean = readout(batch.sizes, self.backend) @ second.relu_()
        return torch.cat([mean, take(first, batch.sources)], 1)


class BiGCNNetwork(Network):
    branch = Branch

    def build(self, width: int, classes: int) -> None:
        self.down, self.up = (self.branch(width, self.settings, self.backend) for _ in range(2))
        self.head = nn.Linear(4 * self.settings.hidden, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        edges = downward(batch.parents)
        return self._run(batch, edges, edges[::-1])[0]

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        edges, share = downward(batch.parents), self.settings.edge_drop
        x, own = self._run(
            batch, drop_edges(edges, share, rng), drop_edges(edges[::-1], share, rng)
        )
        return F.cross_entropy(self.head(x), labels, class_weights) + own

    def parameter_groups(self) -> Iterable[Any]:
        slow = [*self.up.first.parameters(), *self.up.second.parameters()]
        rest = [p for p in self.parameters() if all(p is not other for other in slow)]
        return [{"params": rest}, {"params": slow, "lr": self.settings.learning_rate / 5}]

    def _run(self, batch: Batch, down: np.ndarray, up: np.ndarray) -> tuple[Tensor, Tensor]:
        batch = replace(batch, x=self.feature_dropout(batch.x))
        (top, top_loss), (bottom, bottom_loss) = self.down(batch, down), self.up(batch, up)
        return torch.cat([bottom, top], 1), top_loss + bottom_loss


class BiGCN(NeuralMethod):
    settings, network_class = Settings(), BiGCNNetwork
