"""An epoch of fhgraph-paper against the same model on PyTorch Geometric, in one run.

    python benchmarks/training.py [PHEME5] [--device cuda] [--width 768] [--batch-size 128]

Both get the same trees, widths, batch size and losses; tests/test_network.py checks that the
losses and gradients agree. They take turns, so that a busy machine slows all alike. Warm-up is
what a back end's very first epoch takes beyond the usual.
"""

import argparse
import statistics
from dataclasses import replace
from importlib.util import find_spec

import pyg_reference
import torch
from common import hardware, print_table, seconds_taken
from stand_ins import some_trees

from fhgraph.contrast.captured import contrast_trainer
from fhgraph.contrast.network import ContrastNetwork
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.methods import METHODS
from fhgraph.nn.backends import CAPTURING
from fhgraph.nn.training import Examples

EPOCHS = 3


def epoch_seconds(trees: list[list[int]], args: argparse.Namespace, backend: str) -> list[float]:
    """The first epoch and, as the yardstick measures it, the median of the later ones."""
    graphs = GraphDataset(trees, torch.randn(sum(map(len, trees)), args.width, device=args.device))
    settings = replace(METHODS["fhgraph-paper"].settings, batch_size=args.batch_size)
    network = ContrastNetwork(args.width, 2, settings, backend).to(args.device)
    trainer = contrast_trainer(
        network, Examples(graphs, torch.arange(len(trees)).to(args.device) % 2), 0
    )
    first, *later = (seconds_taken(trainer.epoch) for _ in range(EPOCHS + 1))
    return [first, statistics.median(later)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", help="without it, made-up trees")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    trees, peer = some_trees(args.data), []
    backends = ["torch", *["scatter"] * bool(find_spec("torch_scatter"))]
    ours = {name: [] for name in backends + list(CAPTURING) * (args.device == "cuda")}
    for _ in range(args.rounds):
        peer += [
            pyg_reference.epoch_seconds(trees, args.width, args.device, EPOCHS, args.batch_size)
        ]
        for backend, rounds in ours.items():
            rounds.append(epoch_seconds(trees, args, backend))
    base = statistics.median(peer)
    rows = [["PyTorch Geometric", f"{base:.3g}", "", ""]]
    for backend, rounds in ours.items():
        usual = statistics.median(later for _, later in rounds)
        warm_up = max(0, rounds[0][0] - usual)
        rows.append(
            [f"fhgraph, {backend}", f"{usual:.3g}", f"{base / usual:.1f}x", f"{warm_up:.1f}"]
        )
    print(f"{hardware(args.device)}; {len(trees)} trees, {sum(map(len, trees))} posts")
    print_table(["", "Seconds an epoch", "Speed-up", "Seconds of warm-up"], rows)


if __name__ == "__main__":
    main()
