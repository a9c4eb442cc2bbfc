"""A control: FHGraph's two-layer GCN over all posts, mean-pooled, with no contrast."""

from dataclasses import dataclass

from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, both_ways, downward, readout
from fhgraph.nn.layers import GCN
from fhgraph.nn.network import Network
from fhgraph.runtime.settings import Count, Rate


@dataclass(frozen=True)
class Settings(NeuralSettings):
    hidden: Count = 128
    dropout: Rate = 0.5


class PlainGCNNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        self.gcn = GCN(width, self.settings.hidden, self.settings.dropout)
        self.head = nn.Linear(self.settings.hidden, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        matrix = adjacency(both_ways(downward(batch.parents)), len(batch.x), self.backend)
        posts = self.gcn(self.feature_dropout(batch.x), (matrix, matrix))
        return readout(batch.sizes, self.backend) @ posts


class PlainGCN(NeuralMethod):
    settings, network_class = Settings(), PlainGCNNetwork


class WeightedGCN(PlainGCN):
    settings = Settings(balance=True)


class OversampledGCN(PlainGCN):
    settings = Settings(oversample=True)
