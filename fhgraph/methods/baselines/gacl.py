"""GACL: a GCN with a supervised contrast between two views, and an adversarial feature block.

Source: Sun et al., WWW 2022, and agangbe/GACL.
Deviations: each post's vector is added to its source's, where the paper encodes the two texts as
a pair. The second view masks 15% of the features, not of the text, and its change of structure is
drawn once a batch. The block is trained, and anchors without negatives are skipped.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, both_ways, downward, drop_edges, readout, take
from fhgraph.nn.layers import GCN, Dropout
from fhgraph.nn.network import Network
from fhgraph.runtime.hardware import to_device
from fhgraph.runtime.settings import Positive, Rate, Weight

_ATTACK = 0.3  # how far each of the block's tensors is pushed up its gradient


@dataclass(frozen=True)
class Settings(NeuralSettings):
    dropout: Rate = 0.0
    edge_drop: Rate = 0.4
    contrast: Weight = 0.001  # against the cross-entropy
    temperature: Positive = 0.6


class Block(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.norm = nn.LayerNorm(hidden)

    def forward(self, graph: Tensor) -> Tensor:
        return torch.cat([graph, self.norm(graph + self.mlp(graph))], 1)


class GACLNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.gcn, self.block = GCN(width, hidden, self.settings.dropout), Block(hidden)
        self.mask, self.head = Dropout(0.15), nn.Linear(2 * hidden, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        edges = both_ways(downward(batch.parents))
        return self.block(self._graph(batch, _paired(batch), edges))

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        x, labels = self.feature_dropout(_paired(batch)), labels.repeat(2)
        clean = self._graph(batch, x, both_ways(downward(batch.parents)))
        changed = self._graph(batch, *self._changed(batch, self.mask(x), rng))
        graphs = torch.cat([clean, changed])  # [2 * threads, hidden]

        def total(features: Tensor) -> Tensor:
            contrast = _supervised_contrast(features, labels, self.settings.temperature)
            supervised = F.cross_entropy(self.head(features), labels, class_weights)
            return supervised + self.settings.contrast * contrast

        plain, weights = total(self.block(graphs)), dict(self.block.named_parameters())
        gradients = torch.autograd.grad(plain, list(weights.values()), retain_graph=True)
        attacked = {
            name: weight + _ATTACK * gradient / gradient.norm().clamp(min=1e-12)
            for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
        }
        return plain + total(functional_call(self.block, attacked, graphs))

    def _graph(self, batch: Batch, x: Tensor, edges: np.ndarray) -> Tensor:
        matrix = adjacency(edges, len(x), self.backend)
        posts = self.gcn(x, (matrix, matrix))
        return readout(batch.sizes, self.backend) @ posts

    def _changed(
        self, batch: Batch, x: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray]:
        rate, edges, kind = self.settings.edge_drop, downward(batch.parents), rng.random()
        if kind < 0.7:
            is_kept = to_device(rng.random(len(x)) >= rate, x.device)
            return x * is_kept[:, None], drop_edges(both_ways(edges), rate, rng)
        posts = np.flatnonzero(rng.random(len(x)) < rate)
        thread = batch.thread_of[posts]
        others = batch.sources[thread] + rng.integers(batch.sizes[thread])  # in the same thread
        if kind < 0.9:
            return x, both_ways(np.concatenate([edges, [others, posts]], 1))
        parents = batch.parents.copy()
        parents[posts] = np.where(parents[posts] < 0, -1, others)
        return x, both_ways(downward(parents))


class GACL(NeuralMethod):
    settings, network_class = Settings(batch_size=120), GACLNetwork


def _paired(batch: Batch) -> Tensor:
    return take(batch.x, batch.sources[batch.thread_of]).add_(batch.x)


def _supervised_contrast(features: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Summed over the clean view's threads, which are the first half of the rows."""
    threads, features = len(features) // 2, F.normalize(features)
    likeness = (features[:threads] @ features.T / temperature).exp()
    likeness = likeness * (1 - torch.eye(threads, 2 * threads, device=features.device))
    is_same = labels[:threads, None] == labels
    same, other = (likeness * is_same).sum(1), (likeness * ~is_same).sum(1)
    return ((other.clamp(min=1e-12).log() - same.log()) * (other > 0)).sum()
