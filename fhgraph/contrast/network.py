"""The network: three representations of a thread, the contrast between them, and a classifier."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.contrast.losses import graph_graph_loss, joint_loss, pair_loss
from fhgraph.contrast.views import (
    Views,
    lay_out,
    make_views,
    padded,
    rounded_up,
    trimmed,
    two_views,
)
from fhgraph.datasets.graphs import Batch
from fhgraph.nn.layers import GCN, Bilinear, Dropout
from fhgraph.nn.network import Network
from fhgraph.nn.sparse import Matrix
from fhgraph.runtime.hardware import fast_precision

# oneDNN writes a bfloat16 kernel for each new shape, so rows come in multiples of this.
_ROWS = 128


class ContrastNetwork(Network):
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

    def thread_vectors(self, batch: Batch) -> Tensor:
        return _joined(*self.represent(*self.prepare(batch, [batch.parents])))

    def prepare(self, batch: Batch, edges: list[np.ndarray]) -> tuple[Tensor, Views[Matrix]]:
        """The features and the views. A CPU with fast bfloat16 trains the GCNs in that."""
        x, step = batch.x, 1
        if self.training and x.device.type == "cpu" and fast_precision(x.device) == "bfloat16":
            step = _ROWS
            x = padded(x, rounded_up(len(x), step), torch.bfloat16)
        views = make_views(lay_out(batch, edges, len(x)), len(batch.sizes))
        return x, trimmed(views, self.backend, x.device, step)

    def represent(self, x: Tensor, views: Views[Matrix]) -> tuple[Tensor, Tensor, Tensor]:
        """The source's text [B, H]; and in each view the propagation and the graph [V, B, H]."""
        x = self.feature_dropout(x)
        text, propagation = self.around_source(x, views)
        graph = views.mean.times(self.whole(x, views.whole))  # (12, 13)
        return text, propagation, graph.float().view_as(propagation)

    def around_source(self, x: Tensor, views: Views[Matrix]) -> tuple[Tensor, Tensor]:
        text = self.text(x.index_select(0, views.sources).float())  # (7)
        replies = x if views.near is None else x.index_select(0, views.near)
        propagation = self.propagation(replies, views.propagation)  # (8)
        return text, propagation.float().view(-1, *text.shape)

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        x, views = self.prepare(batch, two_views(batch, self.settings.edge_drop, rng))
        return self.objective(x, views, labels, class_weights)

    def objective(
        self, x: Tensor, views: Views[Matrix], labels: Tensor, class_weights: Tensor | None
    ) -> Tensor:
        parts = self.represent(x, views)
        supervised = F.cross_entropy(self.head(_joined(*parts)), labels, class_weights)  # (19)
        return supervised + self.settings.contrast * self.contrast(*parts)

    def contrast(self, text: Tensor, propagation: Tensor, graph: Tensor) -> Tensor:
        s = self.settings
        return joint_loss(
            pair_loss(self.node_node(text, propagation), s.alpha),
            pair_loss(self.node_graph(self.to_graph_space(text), graph), s.alpha),
            graph_graph_loss(graph, s.temperature),
            s.beta,
            s.gamma,
        )


def _joined(text: Tensor, propagation: Tensor, graph: Tensor) -> Tensor:
    """The three representations in the plain view: [B, 3H]."""
    return torch.cat([text, propagation[0], graph[0]], 1)


class ContrastOnly(ContrastNetwork):
    """Trains the three representations without reading a label."""

    def objective(
        self, x: Tensor, views: Views[Matrix], labels: Tensor, class_weights: Tensor | None
    ) -> Tensor:
        return self.contrast(*self.represent(x, views))
