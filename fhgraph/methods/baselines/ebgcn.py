"""EBGCN: BiGCN whose second layer weights each edge by an inferred, uncertain relation.

Source: Wei et al., ACL 2021, and weilingwei96/EBGCN.
Deviations: BiGCN's. An edge is described by the element-wise |h_i - h_j|, not by all 4,096 pairs
of coordinates, which would cost 64 times as much. Edge inference is on, reads the edge's own two
posts, and draws its noise by reparameterisation with exp(v / 2) as the deviation.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.baselines.bigcn import BiGCNNetwork, Branch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import adjacency, gcn_normalised, take, with_self_loops
from fhgraph.runtime.settings import Rate

_RELATIONS = 2
_EDGE_LOSS = 0.2


@dataclass(frozen=True)
class Settings(NeuralSettings):
    edge_drop: Rate = 0.2


class BayesianBranch(Branch):
    def __init__(self, width: int, settings: Settings, backend: str) -> None:
        super().__init__(width, settings, backend)
        hidden = self.hidden
        self.norm = nn.BatchNorm1d(hidden + width)
        self.edge_nets = nn.ModuleList(  # the similarity, then the noisy side's four outputs
            nn.Sequential(
                nn.Linear(hidden, hidden, bias=False),
                nn.BatchNorm1d(hidden),
                nn.LeakyReLU(inplace=True),
                nn.Linear(hidden, hidden),
            )
            for _ in range(5)
        )
        self.relation = nn.Linear(hidden, _RELATIONS, bias=False)
        self.noisy_relation = nn.Linear(hidden, _RELATIONS, bias=False)

    def forward(self, batch: Batch, edges: np.ndarray) -> tuple[Tensor, Tensor | float]:
        if self.training and edges.shape[1] < 2:  # too few for batch norm
            edges = edges[:, :0]
        first = self.first.over(adjacency(edges, len(batch.x), self.backend), batch.x)
        weights, loss = self._infer((take(first, edges[0]) - take(first, edges[1])).abs())
        source = take(batch.x, batch.sources[batch.thread_of])
        projected = self.norm(torch.cat([first, source], 1)).relu_() @ self.second.weight.T
        # As entries, since the edge weights, and so the degrees, need gradients.
        weighted = gcn_normalised(with_self_loops(edges, weights, len(first)))
        second = weighted.times(projected) + self.second.bias
        return self.read_out(batch, first, second), loss

    def _infer(self, difference: Tensor) -> tuple[Tensor, Tensor | float]:
        """Each edge's weight [edges], and how far the noisy relations stray from the plain."""
        similarity = self.edge_nets[0](difference)
        relations = self.relation(similarity).sigmoid()
        if not self.training or not len(difference):
            return relations.mean(1), 0
        scale, log_scale, shift, log_shift = (net(difference) for net in self.edge_nets[1:])
        deviation = (similarity.square() * log_scale.exp() + log_shift.exp()).sqrt()
        drawn = scale * similarity + shift + deviation * torch.randn_like(deviation)
        noisy = self.noisy_relation(drawn.sigmoid())
        divergence = F.kl_div(
            relations.log_softmax(1), noisy.log_softmax(1), reduction="batchmean", log_target=True
        )
        return relations.mean(1), _EDGE_LOSS * divergence


class EBGCNNetwork(BiGCNNetwork):
    branch = BayesianBranch


class EBGCN(NeuralMethod):
    settings, network_class = Settings(), EBGCNNetwork
