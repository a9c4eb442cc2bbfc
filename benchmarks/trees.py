"""How well generated trees obey their conditions, and how real they look.

    python benchmarks/trees.py PHEME5 [--splits 3] [--validation-only]

The generator is fitted on each split's training rumours, and judged on its held-out rumours.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
import torch
from common import hardware, print_table

import fhgraph
from fhgraph.gen import shapes
from fhgraph.gen.quality import ks_distance, measures, novelty
from fhgraph.gen.settings import STRATEGIES
from fhgraph.gen.statistics import statistics
from fhgraph.gen.structure import FINE_TUNING, TreeModel
from fhgraph.gen.trees import Tree
from fhgraph.gen.vae import LATENT
from fhgraph.runtime.hardware import seeded

CPU = torch.device("cpu")
SAMPLES = 1000


def preferential_attachment(size: int, rng: np.random.Generator) -> Tree:
    tree, ends = [-1], [0]  # a node stands in `ends` once for each of its edges
    for node in range(1, size):
        tree.append(ends[rng.integers(len(ends))])
        ends += [tree[-1], node]
    return tree


def nearest(train: list[Tree], like: list[Tree]) -> list[Tree]:
    known = np.log1p(measures(train))
    return [train[np.abs(known - row).sum(1).argmin()] for row in np.log1p(measures(like))]


def rivals(
    model: TreeModel, train: list[Tree], like: list[Tree], seed: int
) -> dict[str, list[Tree]]:
    """Each method's trees, given those in `like` to imitate."""
    rng, sizes = np.random.default_rng(seed), [len(tree) for tree in like]
    with seeded(seed, CPU):
        from_prior = model.vae.decode(torch.randn(len(like), LATENT), sizes)
    return {
        "Resampled training trees": [train[i] for i in rng.integers(len(train), size=len(like))],
        "Nearest training tree": nearest(train, like),
        "Preferential attachment": [preferential_attachment(size, rng) for size in sizes],
        "Decoder, latents from the prior": list(from_prior),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--validation-only", action="store_true", help="for choosing settings")
    args = parser.parse_args()
    threads, limit = fhgraph.load(args.data), STRATEGIES["mix"]
    obeying, free, seconds = defaultdict(list), defaultdict(list), defaultdict(list)
    for seed in range(args.splits):
        split, rng = fhgraph.split(threads, seed), np.random.default_rng(seed)
        train = [t.parents()[:limit] for t in split.train if t.label == "rumour"]
        held_out = split.validation + ([] if args.validation_only else split.test)
        held = [t.parents() for t in held_out if t.label == "rumour"]
        model, start = TreeModel.pretrained(CPU), time.perf_counter()
        model.fit(train, FINE_TUNING, seed)
        seconds["fine-tuning"].append(time.perf_counter() - start)

        within = [tree for tree in held if len(tree) <= limit]
        like = [within[i % len(within)] for i in range(SAMPLES)]
        ours = model.sample([statistics(tree)._asdict() for tree in like], seed)
        wanted = measures(like)
        large = (wanted[:, 0] >= 20) & (wanted[:, 1] >= 3)
        for name, trees in ({"Diffusion": ours} | rivals(model, train, like, seed)).items():
            found = measures(trees)
            errors = 100 * np.abs(found - wanted)[large, 1:] / wanted[large, 1:]
            exact = 100 * np.mean(found[:, 0] == wanted[:, 0])
            obeying[name].append([exact, *errors.mean(0), *np.percentile(errors, 90, axis=0)])

        like = [train[i] for i in rng.integers(len(train), size=SAMPLES)]
        start = time.perf_counter()
        ours = shapes.draw(model, like, {}, limit, seed)
        seconds[f"{SAMPLES} trees"].append(time.perf_counter() - start)
        for name, trees in ({"Diffusion": ours} | rivals(model, train, like, seed)).items():
            distances = map(ks_distance, measures(trees).T, measures(held).T)
            free[name].append([*distances, 100 * novelty(trees, train)])
        free["Held-out trees"].append([0, 0, 0, 0, 100 * novelty(held, train)])

    print(hardware())
    print_table(
        ["Conditioned", "Exact size", "Depth", "Root degree", "Leaves"],
        [
            [name, f"{r[0]:.0f}%", *(f"{r[i]:.1f}% ({r[i + 3]:.0f}%)" for i in (1, 2, 3))]
            for name, r in ((name, np.mean(rows, 0)) for name, rows in obeying.items())
        ],
    )
    print_table(
        ["Free", "KS size", "KS depth", "KS root degree", "KS leaves", "Novel"],
        [
            [name, *(f"{value:.3f}" for value in r[:4]), f"{r[4]:.1f}%"]
            for name, r in ((name, np.mean(rows, 0)) for name, rows in free.items())
        ],
    )
    print(", ".join(f"{name}: {np.median(taken):.1f} s" for name, taken in seconds.items()))


if __name__ == "__main__":
    main()
