"""G-Mixup: a GIN, trained also on graphs drawn from mixtures of the classes' graphons.

Source: Han et al., ICML 2022, and ahxt/g-mixup.
Deviations: the original's features are degrees; here posts' vectors are aligned and mixed like
the adjacency, as its unused helpers intend. Every mixture leans to the rarest class, since FHGraph
uses it against imbalance. The extra 15% of graphs are drawn afresh for each batch.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch, GraphDataset
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, both_ways, downward, readout, take
from fhgraph.nn.layers import GIN
from fhgraph.nn.network import Network
from fhgraph.nn.training import Examples
from fhgraph.runtime.settings import Count

_ADDED = 0.15
_MIXING = (0.005, 0.01)  # the other class's share


@dataclass(frozen=True)
class Settings(NeuralSettings):
    layers: Count = 2


class GMixupNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.gin = GIN(width, hidden, self.settings.layers)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def thread_vectors(self, batch: Batch) -> Tensor:
        return self._pool(batch.x, downward(batch.parents), batch.sizes)

    def estimate_graphons(self, train: Examples) -> None:
        graphs, labels = train.graphs, train.labels.cpu().numpy()
        nodes = int(np.median(graphs.sizes))
        self.rarest = int(np.bincount(labels).argmin())
        self.graphons = [
            graphon(graphs, np.flatnonzero(labels == label), nodes) for label in range(self.classes)
        ]

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        share = rng.uniform(*_MIXING)
        other = (self.rarest + rng.integers(1, self.classes)) % self.classes
        pairs = zip(self.graphons[self.rarest], self.graphons[other], strict=True)
        chances, features = ((1 - share) * own + share * others for own, others in pairs)

        count, nodes = max(1, round(_ADDED * len(labels))), len(chances)
        links = np.triu(rng.random((count, nodes, nodes)) < chances.cpu().numpy(), 1)
        is_kept = (links.sum(1) + links.sum(2)) > 0  # [graphs, nodes]; isolated nodes go
        is_kept[:, 0] = True
        number = len(batch.x) + is_kept.cumsum().reshape(count, nodes) - 1
        graph, start, end = links.nonzero()
        edges = np.concatenate([downward(batch.parents), number[graph, [start, end]]], 1)
        x = torch.cat([batch.x, take(features, is_kept.nonzero()[1])])
        logits = self.head(self._pool(x, edges, np.concatenate([batch.sizes, is_kept.sum(1)])))

        classes = torch.eye(self.classes, device=x.device)
        mixed = classes[self.rarest].lerp(classes[other], share).expand(count, -1)
        return F.cross_entropy(logits, torch.cat([classes[labels], mixed]), class_weights)

    def _pool(self, x: Tensor, edges: np.ndarray, sizes: np.ndarray) -> Tensor:
        sums = adjacency(both_ways(edges), len(x), self.backend, normalised=False)
        return readout(sizes, self.backend) @ self.gin(self.feature_dropout(x), sums)[-1]


class GMixup(NeuralMethod):
    settings, network_class = Settings(weight_decay=5e-4), GMixupNetwork

    def train(self, train: Examples, validation: Examples) -> None:
        self.network.estimate_graphons(train)
        super().train(train, validation)


def graphon(graphs: GraphDataset, threads: np.ndarray, nodes: int) -> tuple[Tensor, Tensor]:
    """Edge chances [nodes, nodes] and mean features [nodes, width], by falling degree."""
    mean, features = np.zeros((nodes, nodes), np.float32), []
    for batch in map(graphs.batch, np.array_split(threads, -(-len(threads) // 4096))):
        edges, thread = both_ways(downward(batch.parents)), batch.thread_of
        order = np.lexsort((-np.bincount(edges[0], minlength=len(thread)), thread))
        rank = np.argsort(order) - batch.sources[thread]
        np.add.at(mean, tuple(rank[edges][:, (rank[edges] < nodes).all(0)]), 1 / len(threads))
        sums = [take(batch.x, np.flatnonzero(rank == i)).sum(0) for i in range(nodes)]
        features.append(torch.stack(sums))
    u, values, v = np.linalg.svd(mean)
    chances = (u * values * (values >= 0.2 * nodes**0.5)) @ v
    return torch.from_numpy(chances.clip(0, 1)), torch.stack(features).sum(0) / len(threads)
