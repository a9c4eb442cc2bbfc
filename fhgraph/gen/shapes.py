"""Asking for trees of a certain shape."""

from collections.abc import Mapping, Sequence

from fhgraph.errors import InputError
from fhgraph.gen.settings import MEASURES
from fhgraph.gen.statistics import statistics
from fhgraph.gen.structure import TreeModel
from fhgraph.gen.trees import Tree

_DRAWS = 16  # for each tree of a requested shape; the nearest is kept

Shape = Mapping[str, int]


def possible_sizes(shape: Shape, max_posts: int) -> range:
    """The sizes that a tree of this shape can have."""
    for name, value in shape.items():
        if name not in MEASURES or not isinstance(value, int) or value < 0:
            raise InputError(f"a shape gives whole numbers for any of {', '.join(MEASURES)}")
    depth, root, leaves = (shape.get(name) for name in MEASURES[1:])
    if 0 in (depth, root, leaves):  # only a source without replies
        least, most = 1, int(not depth and not root and leaves in (None, 1))
    elif depth is None and root is None and leaves in (None, 1):
        least, most = 1, max_posts
    else:
        # The fewest posts: one longest path and the other leaves. The most: a path for each leaf.
        fewest_leaves = leaves or root or 1
        least = (depth or (2 if fewest_leaves > (root or fewest_leaves) else 1)) + fewest_leaves
        most = (
            1 + (root or leaves or max_posts) + ((depth or max_posts) - 1) * (leaves or max_posts)
        )
        most = min(most, max_posts) if fewest_leaves >= (root or 1) else 0
    sizes = range(max(least, shape.get("posts", 1)), min(most, shape.get("posts", most)) + 1)
    if not sizes:
        raise InputError(f"no tree of at most {max_posts} posts has the shape {dict(shape)}")
    return sizes


def nearest_size(size: int, shape: Shape, max_posts: int) -> int:
    sizes = possible_sizes(shape, max_posts)
    return min(max(size, sizes[0]), sizes[-1])


def draw(
    model: TreeModel, like: Sequence[Tree], shape: Shape, max_posts: int, seed: int
) -> list[list[int]]:
    """A new tree for each real one: of its size where that is possible, and of the given shape."""
    if not shape:
        return model.sample([statistics(tree)._asdict() for tree in like], seed)
    asked = {name: value for name, value in shape.items() if name != "posts"}
    shapes = [asked | {"nodes": nearest_size(len(tree), shape, max_posts)} for tree in like]
    draws = _DRAWS if asked else 1
    trees = model.sample([wanted for wanted in shapes for _ in range(draws)], seed)

    def error(tree: Tree) -> float:
        found = statistics(tree)._asdict()
        return sum(abs(found[name] - value) / max(value, 1) for name, value in asked.items())

    return [min(trees[i : i + draws], key=error) for i in range(0, len(trees), draws)]
