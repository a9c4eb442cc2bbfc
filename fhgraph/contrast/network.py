"""The network: three representations of a thread, the contrast between them, and a classifier."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.contrast.layers import GCN, Bilinear, Dropout
from fhgraph.contrast.losses import graph_graph_loss, joint_loss, pair_loss
from fhgraph.contrast.model import Model
from fhgraph.contrast.views import drop_edges, make_views
from fhgraph.datasets.forest import Batch
from fhgraph.hardware import to_device


class Network(Model):
    decoupled_decay = True

    def build(self, width: int, classes: int) -> None:
        settings = self.settings
        hidden, inner, dropout = settings.hidden, settings.text_hidden, settings.dropout
        self.text = nn.Sequential(
            nn.Linear(width, inner), Dropout(dropout), nn.ReLU(), nn.Linear(inner, hidden)
        )
        self.propagation, self.whole = GCN(width, hidden, dropout), GCN(width, hidden, dropout)
        self.to_graph_space = nn.Linear(hidden, hidden)
        self.node_node, self.node_graph = Bilinear(hidden), Bilinear(hidden)
        self.head = nn.Sequential(
            nn.Linear(3 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, classes)
        )

    def forward(self, batch: Batch) -> Tensor:
        """Class logits: [threads, classes]."""
        return self.classify(*self.represent(batch, [batch.parents]))

    def represent(self, batch: Batch, edges: list[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
        """The source's text [B, H]; and in each view the propagation and the graph [V, B, H]."""
        views, shape = make_views(batch, edges, self.backend), (len(edges), len(batch.sizes), -1)
        x = self.feature_dropout(batch.x)
        text = self.text(x[to_device(batch.sources, batch.x.device)])  # (7)
        replies = F.linear(x, self.propagation.first.weight)
        posts = F.linear(x, self.whole.first.weight)
        propagation = self.propagation(replies, views.propagation)  # (8)
        graph = views.mean @ self.whole(posts, views.whole)  # (12, 13)
        return text, propagation.view(shape), graph.view(shape)

    def classify(self, text: Tensor, propagation: Tensor, graph: Tensor) -> Tensor:
        return self.head(torch.cat([text, propagation[0], graph[0]], 1))  # (19)

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        parts = self.represent(batch, self.two_views(batch, rng))
        supervised = F.cross_entropy(self.classify(*parts), labels, class_weights)
        return supervised + self.settings.contrast * self.contrast(*parts)

    def two_views(self, batch: Batch, rng: np.random.Generator) -> list[np.ndarray]:
        return [batch.parents, drop_edges(batch, self.settings.edge_drop, rng)]

    def contrast(self, text: Tensor, propagation: Tensor, graph: Tensor) -> Tensor:
        s = self.settings
        return joint_loss(
            pair_loss(self.node_node(text, propagation), s.alpha),
            pair_loss(self.node_graph(self.to_graph_space(text), graph), s.alpha),
            graph_graph_loss(graph[0], graph[1], s.temperature),
            s.beta,
            s.gamma,
        )


class ContrastOnly(Network):
    """Trains the three representations without reading a label."""

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        return self.contrast(*self.represent(batch, self.two_views(batch, rng)))
