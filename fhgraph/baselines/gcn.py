"""A control: FHGraph's two-layer GCN over all posts, mean-pooled, with no contrast."""

from torch import Tensor, nn

from fhgraph.baselines.graphs import adjacency, both_ways, downward, pooling
from fhgraph.contrast.layers import GCN
from fhgraph.contrast.model import Model
from fhgraph.datasets.forest import Batch


class PlainGCN(Model):
    def build(self, width: int, classes: int) -> None:
        self.gcn = GCN(width, self.settings.hidden, self.settings.dropout)
        self.head = nn.Linear(self.settings.hidden, classes)

    def forward(self, batch: Batch) -> Tensor:
        matrix = adjacency(both_ways(downward(batch.parents)), len(batch.x), self.backend)
        posts = self.gcn(self.feature_dropout(batch.x), (matrix, matrix))
        return self.head(pooling(batch.sizes, self.backend) @ posts)
