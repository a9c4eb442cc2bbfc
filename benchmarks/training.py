"""An epoch of fhgraph-paper against the same model on PyTorch Geometric, in one run.

    python benchmarks/training.py PHEME5 [--device cuda] [--width 768] [--batch-size 128]

Both get the same trees, widths, batch size and losses; tests/test_network.py checks that the
losses and gradients agree. The two take turns, so that a busy machine slows both alike.
"""

import argparse
import statistics
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import pyg_reference
import torch
from common import hardware, print_speed_ups, seconds_taken

from fhgraph.contrast.network import Network
from fhgraph.contrast.training import Examples, Trainer
from fhgraph.datasets.forest import Forest
from fhgraph.methods import METHODS


def epoch_seconds(
    trees: list[list[int]], width: int, device: str, epochs: int, batch_size: int, backend: str
) -> float:
    """As the yardstick measures it: the median after one warm-up epoch."""
    forest = Forest(trees, torch.randn(sum(map(len, trees)), width, device=device))
    settings = replace(METHODS["fhgraph-paper"], batch_size=batch_size)
    network = Network(width, 2, settings, backend).to(device)
    trainer = Trainer(network, Examples(forest, torch.arange(len(trees), device=device) % 2), 0)
    seconds = [seconds_taken(trainer.epoch) for _ in range(epochs + 1)]
    return statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    trees = pyg_reference.pheme_trees(args.data)
    runners = {
        "PyTorch Geometric": pyg_reference.epoch_seconds,
        "fhgraph": partial(epoch_seconds, backend="torch"),
    }
    if find_spec("torch_scatter"):
        runners["fhgraph, scatter back end"] = partial(epoch_seconds, backend="scatter")
    rounds = [
        [run(trees, args.width, args.device, 3, args.batch_size) for run in runners.values()]
        for _ in range(args.rounds)
    ]
    print(f"{hardware(args.device)}; {len(trees)} trees, {sum(map(len, trees))} posts")
    print_speed_ups(runners, rounds)


if __name__ == "__main__":
    main()
