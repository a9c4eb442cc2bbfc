"""Pretraining on random trees. `python -m fhgraph.gen.pretrain` remakes the shipped weights."""

import random

import safetensors.torch
import torch

from fhgraph.gen.settings import MAX_POSTS
from fhgraph.gen.structure import PRETRAINED, Schedule, TreeModel
from fhgraph.runtime.files import replacing
from fhgraph.runtime.hardware import seeded

TREES = 38_400
PRETRAINING = Schedule(1e-3, 40, 200, most_steps=12_000)


def random_tree(rng: random.Random) -> list[int]:
    """Anything from a star to a chain: each tree has its own taste for four ways to reply."""
    if rng.random() < 0.05:
        size = rng.randint(1, MAX_POSTS)
    else:
        size = min(MAX_POSTS, max(1, round(rng.lognormvariate(2.7, 0.9))))
    taste = [rng.gammavariate(shape, 1) for shape in (1.5, 0.7, 0.3, 0.3)]
    tree, tip = [-1], 0
    for way in rng.choices(("source", "talk", "anyone", "popular"), taste, k=size - 1):
        if way == "source":
            parent = 0
        elif way == "talk":  # an exchange goes on, or a new one starts
            parent = tip if tip and rng.random() < 0.85 else len(tree) - 1
            tip = len(tree)
        else:
            parent = rng.randrange(len(tree))
            if way == "popular":  # a post's parent: so, in proportion to the replies it has
                parent = tree[parent] if tree[parent] > 0 else parent
        tree.append(parent)
    return tree


def main() -> None:
    rng = random.Random(0)
    with seeded(0, torch.device("cpu")):
        model = TreeModel()
    model.fit([random_tree(rng) for _ in range(TREES)], PRETRAINING, seed=0)
    with replacing(PRETRAINED) as file:
        file.write(safetensors.torch.save(model.half().state_dict()))


if __name__ == "__main__":
    main()
