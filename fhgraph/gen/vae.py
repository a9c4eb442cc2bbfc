"""The variational autoencoder for trees (equations 1 and 2)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch, GraphDataset
from fhgraph.gen.growth import SLOTS, STATE_WIDTH, Growth, replay
from fhgraph.gen.trees import Tree, depths, subtrees
from fhgraph.nn.graph import readout, tree_adjacency
from fhgraph.runtime.hardware import to_device

LATENT = 32
_NODE_WIDTH = 6
_KL_WEIGHT = 0.3  # below 1, or a decoder that sees the tree so far learns to ignore z


def tree_graphs(trees: Sequence[Tree], device: torch.device) -> GraphDataset:
    """Canonical trees, each node with the encoder's features and then its `replay` row."""
    table = np.concatenate([np.hstack([_node_features(tree), replay(tree)]) for tree in trees])
    return GraphDataset(trees, to_device(table, device))


def _node_features(tree: Tree) -> np.ndarray:
    children = np.bincount(np.array(tree[1:], np.int64), minlength=len(tree))
    counts = np.log1p(np.array([depths(tree), children, *subtrees(tree)]))
    return np.vstack([counts, children == 0, np.array(tree) < 0]).T.astype(np.float32)


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


class TreeVAE(nn.Module):
    def __init__(self, conditions: int) -> None:
        super().__init__()
        self.embed = nn.Linear(_NODE_WIDTH, 48)
        self.layers = nn.ModuleList(mlp(48, 48, 48) for _ in range(2))
        self.to_gaussian = mlp(2 * 48, 128, 2 * LATENT)
        self.from_latent, self.from_state = mlp(LATENT, 128, 128), nn.Linear(STATE_WIDTH, 128)
        self.to_slots = nn.Sequential(nn.SiLU(), mlp(128, 96, 96, SLOTS))
        self.to_conditions = nn.Linear(LATENT, conditions)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mean and log deviation of each tree's latent: [trees, LATENT] each."""
        trees = len(batch.sizes)
        adjacency = tree_adjacency(torch.from_numpy(batch.parents)).on_host(symmetric=True)
        hidden = self.embed(batch.x[:, :_NODE_WIDTH])
        for layer in self.layers:
            hidden = hidden + layer(adjacency @ hidden)
        mean = (
            readout(batch.sizes, mean=False)
            @ hidden
            / to_device(batch.sizes, hidden.device).view(trees, 1)
        )
        pooled = torch.cat([mean, hidden[to_device(batch.sources, hidden.device)]], 1)
        mu, log_sigma = self.to_gaussian(pooled).chunk(2, 1)
        return mu, log_sigma

    def logits(self, latent: Tensor, state: Tensor, is_open: Tensor) -> Tensor:
        """Each new post's edge logits over the slots. `latent` has been through `from_latent`."""
        return self.to_slots(latent + self.from_state(state)).masked_fill(~is_open, -1e4)  # (2)

    def loss(self, batch: Batch, conditions: Tensor) -> Tensor:
        """Reconstruction plus KL, per tree."""
        mu, log_sigma = self.encode(batch)
        z = mu + log_sigma.exp() * torch.randn_like(mu)  # (1)
        _, state, is_open, taken = batch.x.split([_NODE_WIDTH, STATE_WIDTH, SLOTS, 1], 1)
        taken = taken[:, 0].long()
        latent = readout(batch.sizes, mean=False).transposed @ self.from_latent(z)  # [nodes, 128]
        logits = self.logits(latent, state, is_open > 0)
        likelihood = F.cross_entropy(logits, taken, reduction="sum")
        # Discrete edges going forward, and the softmax's gradient going back.
        wrong_edges = 1 - F.gumbel_softmax(logits, hard=True).gather(1, taken[:, None])
        # Keeping the statistics legible in z is what lets conditions steer the decoder.
        legibility = F.smooth_l1_loss(self.to_conditions(z), conditions, reduction="sum", beta=0.1)
        kl = (0.5 * (mu**2 + (2 * log_sigma).exp() - 1) - log_sigma).sum()
        return (likelihood + 0.1 * wrong_edges.sum() + 3 * legibility + _KL_WEIGHT * kl) / len(z)

    @torch.no_grad()
    def decode(self, z: Tensor, sizes: Sequence[int]) -> list[list[int]]:
        """A tree of exactly the given size for each latent."""
        latent, growths = self.from_latent(z), [Growth(size) for size in sizes]
        for placed in range(1, max(sizes)):
            active = [i for i, size in enumerate(sizes) if size > placed]
            candidates = np.array([growths[i].candidates() for i in active])  # [active, SLOTS]
            state = to_device(np.array([growths[i].state() for i in active], np.float32), z.device)
            logits = self.logits(latent[active], state, to_device(candidates >= 0, z.device))
            slots = F.gumbel_softmax(logits, hard=True).argmax(1).tolist()
            for i, nodes, slot in zip(active, candidates.tolist(), slots, strict=True):
                growths[i].attach(nodes[slot])
        return [growth.parents for growth in growths]
