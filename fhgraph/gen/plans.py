"""Planning threads: which real thread each new one retells, and in which tree."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, cycle
from typing import NamedTuple

import torch

from fhgraph.errors import InputError
from fhgraph.gen import shapes
from fhgraph.gen.pretrain import random_tree
from fhgraph.gen.quotas import rare_classes
from fhgraph.gen.structure import TreeModel
from fhgraph.gen.trees import Tree
from fhgraph.labels import training_labels
from fhgraph.runtime.files import digest
from fhgraph.text import normalise, words
from fhgraph.thread import Thread

_MOST_TREES = 256  # of a class, where every class is fine-tuned on


class Written(NamedTuple):
    """A thread with its text."""

    id: str
    label: str
    event: str | None
    tree: Tree
    texts: Sequence[str] = ()  # none if the thread was given up
    derived_from: Sequence[str] = ()
    real_posts: bool = False


class Plan(NamedTuple):
    """One thread to write."""

    id: str
    seed: str  # of its random choices and its requests
    tree: Tree
    real: Thread  # the training thread whose story it tells
    classmates: Sequence[Thread]

    def written(
        self, texts: Sequence[str] = (), derived_from: Sequence[str] = (), real_posts: bool = False
    ) -> Written:
        label, event = str(self.real.label), self.real.event
        return Written(self.id, label, event, self.tree, texts, derived_from, real_posts)


class Planner:
    def __init__(
        self,
        train: list[Thread],
        max_posts: int,
        seed: int,
        device: torch.device,
        every_class: bool = False,
    ) -> None:
        self.train, self.max_posts, self.seed, self.device = train, max_posts, seed, device
        self.sizes = training_labels(train, classes=0 if every_class else 1)
        self._most_trees = _MOST_TREES if every_class else None
        self.members: dict[str, list[Thread]] = {}
        for label in self.sizes if every_class else rare_classes(self.sizes):
            members = [t for t in train if t.label == label and words(normalise(t.source.text))]
            if not members:
                raise InputError(f"no thread labelled {label!r} has a source post with text")
            random.Random(seed).shuffle(members)
            self.members[label] = members

    @cached_property
    def tree_model(self) -> TreeModel:
        """The pretrained structure generator, fine-tuned on any real threads of the classes."""
        if not self.members:
            return TreeModel.pretrained(self.device)
        trees = [self._tree(t) for ts in self.members.values() for t in ts[: self._most_trees]]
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
        """
        members = self.members[label]
        pairs = zip(cycle(members), self.trees(label, shape, rehearsal))
        for number, (real, tree) in enumerate(pairs):
            name = f"{label}-{number:05}"
            yield Plan(prefix + name, seeds + name, tree, real, members)

    def trees(self, label: str, shape: shapes.Shape, rehearsal: bool = False) -> Iterator[Tree]:
        """An endless series, each like the next thread of the class.

        Without real threads, all classes get the same series, like the trees of pretraining.
        A rehearsal skips the tree model, and uses stand-ins of the right sizes.
        """
        members, rng = self.members.get(label), random.Random(self.seed)
        # Trees come in fixed blocks, so that the nth does not depend on how many are wanted.
        block = 32 if shape else 256  # a requested shape takes several draws a tree
        for start in count(0, block):
            trees = [
                self._tree(members[i % len(members)])
                if members
                else random_tree(rng)[: self.max_posts]
                for i in range(start, start + block)
            ]
            sizes = [shapes.nearest_size(len(tree), shape, self.max_posts) for tree in trees]
            if not rehearsal and max(sizes) > 1:  # a source alone needs no model
                seed = int(digest([self.seed, label if members else "", start])[:8], 16)
                trees = shapes.draw(self.tree_model, trees, shape, self.max_posts, seed)
            elif shape:
                trees = [[-1] + [0] * (size - 1) for size in sizes]
            yield from trees

    def _tree(self, thread: Thread) -> list[int]:
        return thread.parents()[: self.max_posts]
