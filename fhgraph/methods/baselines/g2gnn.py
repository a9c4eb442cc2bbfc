"""G2GNN: a GIN whose graph vectors are averaged with those of the most alike training graphs.

Source: Wang et al., CIKM 2022, and YuWVandy/G2GNN, in its full "knn_aug" setting.
Deviations: neighbours come from the training threads only, so new threads can be scored. Their
vectors are kept from the start of the epoch, not recomputed in each batch. Prediction reads
the whole graph, so it is repeatable. The validation part is not oversampled. The GIN's batch norm
follows its MLP. Paths are counted among a thread's first 256 posts.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, both_ways, downward, drop_edges, readout, take
from fhgraph.nn.layers import GIN
from fhgraph.nn.network import Network
from fhgraph.nn.partitions import divide, in_partitions
from fhgraph.nn.training import Examples, Trainer
from fhgraph.runtime.settings import Count, Natural, Rate

_ROUNDS = 3
_POSTS = 256
_LONGEST = 32  # longer paths count as this long


@dataclass(frozen=True)
class Settings(NeuralSettings):
    hidden: Count = 128
    layers: Count = 2
    neighbours: Natural = 2  # in the graph of graphs
    dropout: Rate = 0.5
    edge_drop: Rate = 0.1


class G2GNNNetwork(Network):
    planes: Tensor  # between partitions
    shapes: Tensor  # [training threads, _LONGEST + 1], partition by partition
    vectors: Tensor  # [training threads, hidden]
    breaks_ties: Tensor  # false before model format 4, where ties fall as a CPU's `topk` has them

    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.gin = GIN(width, hidden, self.settings.layers)
        self.head = nn.Sequential(
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(self.settings.dropout),
            nn.Linear(hidden, classes),
        )
        for name in ("planes", "shapes", "vectors"):
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("breaks_ties", torch.tensor(False))

    def thread_vectors(self, batch: Batch) -> Tensor:
        own = self._encode(batch, downward(batch.parents))
        return self._propagate(own, self._neighbours(batch))

    def index(self, train: Examples) -> None:
        shapes = torch.cat([path_lengths(batch) for batch in train.graphs.batches()])
        planes, partitions = divide(shapes)
        self.order = np.concatenate(partitions)
        self.planes = planes.to(train.labels.device)
        self.shapes = take(shapes, self.order).to(train.labels.device)
        self.breaks_ties.fill_(True)
        self.store_vectors(train)

    @torch.no_grad()
    def store_vectors(self, train: Examples) -> None:
        self.eval()
        batches = train.graphs.batches()
        vectors = torch.cat([self._encode(b, downward(b.parents)) for b in batches])
        self.vectors = take(vectors, self.order)

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        batch = replace(batch, x=self.feature_dropout(batch.x))
        edges, neighbours = downward(batch.parents), self._neighbours(batch)
        copies = [drop_edges(edges, self.settings.edge_drop, rng) for _ in range(2)]
        logits = torch.stack(
            [self.head(self._propagate(self._encode(batch, e), neighbours)) for e in copies]
        )
        probabilities = logits.softmax(2)  # [copies, threads, classes]
        sharpened = F.normalize(probabilities.detach().mean(0).square(), p=1)
        supervised = F.cross_entropy(logits.flatten(0, 1), labels.repeat(2), class_weights)
        return supervised + (probabilities - sharpened).square().sum(2).mean()

    def _encode(self, batch: Batch, edges: np.ndarray) -> Tensor:
        sums = adjacency(both_ways(edges), len(batch.x), self.backend, normalised=False)
        return readout(batch.sizes, self.backend, mean=False) @ self.gin(batch.x, sums)[-1]

    def _neighbours(self, batch: Batch) -> Tensor:
        """[threads, neighbours, hidden].

        The nearest is dropped as being the thread itself. It is dropped for new threads too: small
        trees tie, and the same shape must find the same neighbours as in training.
        Of threads that tie, the earliest wins. The search runs on the CPU, so that no device's
        rounding or order of ties can change who the neighbours are.
        """
        count = min(self.settings.neighbours + 1, len(self.shapes) // (len(self.planes) + 1))

        def nearest(own: Tensor, shapes: Tensor, rows: Tensor) -> list[Tensor]:
            if self.breaks_ties:
                alike = (own.double() @ shapes.double().T).round(decimals=5)
                alike -= torch.linspace(0, 5e-6, len(shapes), dtype=alike.dtype)
            else:
                alike = (own @ shapes.T).round(decimals=5)
            return [rows[alike.topk(count).indices[:, 1:]]]

        tables = self.shapes.cpu(), torch.arange(len(self.shapes))
        [rows] = in_partitions(nearest, path_lengths(batch), self.planes.cpu(), *tables)
        return self.vectors[rows.to(self.vectors.device)]

    def _propagate(self, own: Tensor, neighbours: Tensor) -> Tensor:
        own = own[:, None]
        for _ in range(_ROUNDS):  # links run both ways
            mean = torch.cat([own, neighbours], 1).mean(1, keepdim=True)
            own, neighbours = mean, (own + neighbours) / 2
        return own[:, 0]


class _IndexingTrainer(Trainer):
    network: G2GNNNetwork

    def epoch(self) -> float:
        loss = super().epoch()
        self.network.store_vectors(self.examples)
        return loss


class G2GNN(NeuralMethod):
    settings = Settings(oversample=True, weight_decay=0.005, batch_size=64)
    network_class = G2GNNNetwork

    def trainer(self, train: Examples) -> Trainer:
        self.network.index(train)
        return _IndexingTrainer(self.network, train, self.seed)


def path_lengths(batch: Batch) -> Tensor:
    """Unit histograms of shortest paths, whose products are that kernel: [threads, lengths]."""
    trees = np.split(batch.parents - batch.sources[batch.thread_of], batch.sources[1:])
    counts = np.stack([_histogram(tuple(tree[1:_POSTS].tolist())) for tree in trees])
    return F.normalize(torch.from_numpy(counts).float())


@lru_cache(2**16)
def _histogram(parents: tuple[int, ...]) -> np.ndarray:
    """Of the replies' parents. A source alone is the only graph with a path of length 0."""
    lengths = np.zeros((len(parents) + 1,) * 2, np.int64)
    for post, parent in enumerate(parents, 1):
        lengths[post, :post] = lengths[:post, post] = lengths[parent, :post] + 1
    paths = lengths[lengths > 0] if parents else lengths[0]
    return np.bincount(paths.clip(max=_LONGEST), minlength=_LONGEST + 1)
