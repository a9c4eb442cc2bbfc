"""The speed yardstick: FHGraph's detector written the usual way, on PyTorch Geometric.

The paper's authors ran PyTorch Geometric and published no code, so this is what a
user would write instead of installing fhgraph. It is a peer to time against: its model
and loop stay as they are, and nothing in the package imports it.

    python pyg_reference.py PHEME5 [--device cuda] [--width 768] [--epochs 3] [--batch-size 128]

prints the median seconds per training epoch over the trees of PHEME-5's 80% training
share. Features are random, since the time does not depend on their values.
"""

import argparse
import statistics
import time

import pyg_compat  # noqa: F401
import torch
import torch.nn.functional as F
from stand_ins import some_trees
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, global_mean_pool
from torch_geometric.utils import dropout_edge, to_undirected


class Encoder(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.first, self.second = GCNConv(width, hidden), GCNConv(hidden, hidden)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = F.dropout(self.first(x, edges).relu(), 0.5, self.training)
        return self.second(x, edges).relu()


class Detector(nn.Module):
    def __init__(self, width: int, hidden: int = 128) -> None:
        super().__init__()
        self.text = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.5), nn.Linear(hidden, hidden)
        )
        self.to_graph_space = nn.Linear(hidden, hidden)
        self.propagation, self.whole = Encoder(width, hidden), Encoder(width, hidden)
        self.node_node = nn.Bilinear(hidden, hidden, 1)
        self.node_graph = nn.Bilinear(hidden, hidden, 1)
        self.head = nn.Sequential(nn.Linear(3 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, 2))

    def loss(self, batch: Batch) -> Tensor:
        roots = batch.ptr[:-1]
        text = self.text(batch.x[roots])
        projected = self.to_graph_space(text)
        masked = batch.x.index_fill(0, roots, 0)
        dropped, _ = dropout_edge(batch.edge_index, 0.2, force_undirected=True)
        spreads, graphs, contrast = [], [], torch.zeros((), device=text.device)
        for edges in (batch.edge_index, dropped):
            spreads.append(self.propagation(masked, edges)[roots])
            graphs.append(global_mean_pool(self.whole(batch.x, edges), batch.batch))
            contrast = contrast + 0.5 * pair_loss(self.node_node, text, spreads[-1])
            contrast = contrast + 0.5 * pair_loss(self.node_graph, projected, graphs[-1])
        logits = self.head(torch.cat([text, spreads[0], graphs[0]], 1))
        return F.cross_entropy(logits, batch.y) + contrast + view_loss(*graphs)


def pair_loss(score: nn.Bilinear, a: Tensor, b: Tensor) -> Tensor:
    """Binary cross-entropy: a thread's own pair against its neighbour's in the batch."""
    left = a @ score.weight[0]  # nn.Bilinear's own forward is far slower than this
    same, other = (left * b).sum(1) + score.bias, (left * b.roll(1, 0)).sum(1) + score.bias
    return F.softplus(-same).mean() + F.softplus(other).mean()


def view_loss(plain: Tensor, dropped: Tensor) -> Tensor:
    """InfoNCE: a thread's two views against every other thread's two views."""
    plain, dropped = F.normalize(plain), F.normalize(dropped)
    own = torch.eye(len(plain), dtype=torch.bool, device=plain.device)
    logits = torch.cat([plain @ dropped.T, (plain @ plain.T).masked_fill(own, -1e4)], 1)
    return F.cross_entropy(logits / 0.5, torch.arange(len(plain), device=plain.device))


def epoch_seconds(
    trees: list[list[int]], width: int, device: str, epochs: int, batch_size: int = 128
) -> float:
    """Median seconds per epoch after one warm-up epoch, with the data already on `device`."""
    data = []
    for number, parents in enumerate(trees):
        edges = torch.tensor([parents[1:], list(range(1, len(parents)))], dtype=torch.long)
        x = torch.randn(len(parents), width)
        y = torch.tensor([number % 2])
        data.append(Data(x=x, edge_index=to_undirected(edges), y=y).to(device))
    loader = DataLoader(data, batch_size=batch_size, shuffle=True)
    model = Detector(width).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    seconds = []
    for _ in range(epochs + 1):
        start = time.perf_counter()
        for batch in loader:
            optimizer.zero_grad()
            loss = model.loss(batch)
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=128)
    args = parser.parse_args()
    took = epoch_seconds(
        some_trees(args.data), args.width, args.device, args.epochs, args.batch_size
    )
    print(f"{took:.4f} s per epoch")
