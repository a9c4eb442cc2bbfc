"""Planning threads: which real thread each new one retells, and in which tree."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import torch

from fhgraph.errors import InputError
from fhgraph.gen import shapes
from fhgraph.gen.quotas import rare_classes
from fhgraph.gen.structure import TreeModel
from fhgraph.gen.trees import Tree
from fhgraph.labels import training_labels
from fhgraph.runtime.files import digest
from fhgraph.text import normalise, words
from fhgraph.thread import Thread


class Plan(NamedTuple):
    """One thread to write."""

    id: str
    seed: str  # of its random choices and its requests
    tree: Tree
    real: Thread  # the training thread whose story it tells
    classmates: Sequence[Thread]


class Planner:
    def __init__(
        self, train: list[Thread], max_posts: int, seed: int, device: torch.device
    ) -> None:
        self.train, self.max_posts, self.seed, self.device = train, max_posts, seed, device
        self.sizes = training_labels(train, classes=1)
        self._members: dict[str, list[Thread]] = {}
        for label in rare_classes(self.sizes):
            members = [t for t in train if t.label == label and words(normalise(t.source.text))]
            if not members:
                raise InputError(f"no thread labelled {label!r} has a source post with text")
            random.Random(seed).shuffle(members)
            self._members[label] = members

    @cached_property
    def tree_model(self) -> TreeModel:
        """The pretrained structure generator, fine-tuned on the rare classes."""
        trees = [self._tree(thread) for members in self._members.values() for thread in members]
        return TreeModel.fine_tuned(trees, self.seed, self.device)

    def plans(
        self,
        label: str,
        shape: shapes.Shape,
        prefix: str = "",
        seeds: str = "",
        rehearsal: bool = False,
    ) -> Iterator[Plan]:
        """An endless series that takes each thread of the class in turn.

        Ids start with `prefix`, and seeds with `seeds`.
        A rehearsal skips the tree model, and uses stand-ins of the right sizes.
        """
        members = self._members[label]
        # Trees come in fixed blocks, so that the nth does not depend on how many are wanted.
        block = 32 if shape else 256  # a requested shape takes several draws a tree
        for start in count(0, block):
            reals = [members[i % len(members)] for i in range(start, start + block)]
            trees = [self._tree(real) for real in reals]
            if not rehearsal:
                seed = int(digest([self.seed, label, start])[:8], 16)
                trees = shapes.draw(self.tree_model, trees, shape, self.max_posts, seed)
            elif shape:
                sizes = [shapes.nearest_size(len(tree), shape, self.max_posts) for tree in trees]
                trees = [[-1] + [0] * (size - 1) for size in sizes]
            for number, (real, tree) in enumerate(zip(reals, trees, strict=True), start):
                name = f"{label}-{number:05}"
                yield Plan(prefix + name, seeds + name, tree, real, members)

    def _tree(self, thread: Thread) -> list[int]:
        return thread.parents()[: self.max_posts]
