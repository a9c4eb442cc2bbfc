"""RvNN: a GRU that runs down the tree, max-pooled over the leaves.

Source: Ma, Gao and Wong, ACL 2018, and majingCUHK/Rumor_RvNN; the top-down model, their better.
Deviations: encoder vectors for word counts. A level of a whole batch is computed at once, and
trained by Adam on cross-entropy, not one tree at a time by SGD on squared error. Leaves are the
posts without replies.
"""

import numpy as np
import torch
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.gen import trees
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import NeuralSettings
from fhgraph.nn.graph import take
from fhgraph.nn.network import Network
from fhgraph.runtime.hardware import to_device


class RvNNNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.embed = nn.Linear(width, hidden, bias=False)
        self.from_post = nn.Linear(hidden, 3 * hidden)
        self.gates = nn.Linear(hidden, 2 * hidden, bias=False)
        self.from_parent = nn.Linear(hidden, hidden, bias=False)
        self.head = nn.Linear(hidden, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        hidden, parents = self.settings.hidden, batch.parents
        depths = np.array(trees.depths(parents.tolist()))
        order, widths = np.argsort(depths, kind="stable"), np.bincount(depths)
        place = np.argsort(order) - (widths.cumsum() - widths)[depths]  # within a post's level
        inputs = self.from_post(take(self.embed(self.feature_dropout(batch.x)), order))
        states: list[Tensor] = []
        levels = np.split(order, widths.cumsum()[:-1])
        for level, x in zip(levels, inputs.split(widths.tolist()), strict=True):
            above = (
                take(states[-1], place[parents[level]]) if states else x.new_zeros(len(x), hidden)
            )
            gates = x[:, : 2 * hidden] + self.gates(above)
            keep, reset = (0.2 * gates + 0.5).clamp(0, 1).chunk(2, 1)  # Theano's hard sigmoid
            new = (x[:, 2 * hidden :] + self.from_parent(reset * above)).tanh()
            states.append(new.lerp(above, keep))

        is_leaf = ~np.isin(order, parents)
        leaves = take(torch.cat(states), np.flatnonzero(is_leaf))
        thread = to_device(batch.thread_of[order[is_leaf]], leaves.device)
        return leaves.new_zeros(len(batch.sizes), hidden).scatter_reduce(
            0, thread[:, None].expand_as(leaves), leaves, "amax", include_self=False
        )


class RvNN(NeuralMethod):
    settings, network_class = NeuralSettings(hidden=100), RvNNNetwork
