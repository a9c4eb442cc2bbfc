"""An epoch of our BiGCN against the `faknow` package's, in one run.

    pip install --no-build-isolation torch-scatter && pip install --no-deps faknow
    python benchmarks/bigcn.py PHEME5

Both get the same trees, 768 features, width 64 and batches of 128, with the data in memory. Ours
also drops edges, which the peer is spared.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import pyg_compat  # noqa: F401
import torch
from common import hardware, print_speed_ups, seconds_taken
from faknow.model.social_context.bigcn import BiGCN as Peer
from stand_ins import some_trees
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from fhgraph.datasets.graphs import GraphDataset
from fhgraph.methods import METHODS
from fhgraph.methods.baselines.bigcn import BiGCNNetwork
from fhgraph.nn.training import Examples, Trainer

WIDTH = 768


def peer_epoch(trees: list[list[int]]) -> Callable[[], None]:
    graphs = []
    for number, parents in enumerate(trees):
        down = torch.tensor([parents[1:], list(range(1, len(parents)))], dtype=torch.long)
        fields = {"BU_edge_index": down.flip(0), "root_index": torch.tensor([0])}
        x, y = torch.randn(len(parents), WIDTH), torch.tensor([number % 2])
        graphs.append(Data(x, down, y=y, **fields))
    model, loader = Peer(WIDTH, 64, 64), DataLoader(graphs, batch_size=128, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-4, weight_decay=1e-4)

    def epoch() -> None:
        for batch in loader:
            optimizer.zero_grad()
            model.calculate_loss(batch).backward()
            optimizer.step()

    return epoch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    trees = some_trees(parser.parse_args().data)
    graphs = GraphDataset(trees, torch.randn(sum(map(len, trees)), WIDTH))
    network = BiGCNNetwork(
        WIDTH, 2, replace(METHODS["bigcn"].settings, feature_dropout=0)
    )  # as published
    ours = Trainer(network, Examples(graphs, torch.arange(len(trees)) % 2), 0)
    epochs = {"faknow": peer_epoch(trees), "fhgraph": ours.epoch}
    _, *rounds = ([seconds_taken(epoch) for epoch in epochs.values()] for _ in range(4))
    print(f"{hardware()}; {len(trees)} trees")
    print_speed_ups(epochs, rounds)


if __name__ == "__main__":
    main()
