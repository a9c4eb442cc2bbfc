"""Rooted trees as parent lists: the source first, with parent -1, and parents before children."""

from collections.abc import Sequence

Tree = Sequence[int]


def children(tree: Tree) -> list[list[int]]:
    result: list[list[int]] = [[] for _ in tree]
    for node in range(1, len(tree)):
        result[tree[node]].append(node)
    return result


def depths(tree: Tree) -> list[int]:
    found: list[int] = []
    for parent in tree:
        found.append(0 if parent < 0 else found[parent] + 1)
    return found


def subtrees(tree: Tree) -> tuple[list[int], list[int]]:
    """The height and the size of the subtree under each node."""
    heights, sizes = [0] * len(tree), [1] * len(tree)
    for node in range(len(tree) - 1, 0, -1):
        heights[tree[node]] = max(heights[tree[node]], heights[node] + 1)
        sizes[tree[node]] += sizes[node]
    return heights, sizes


def canonical(tree: Tree) -> tuple[int, ...]:
    """Breadth-first order, taller and then larger siblings first. Isomorphic trees get the same."""
    below, (heights, sizes) = children(tree), subtrees(tree)
    brackets = [""] * len(tree)  # each subtree written out, which settles the remaining ties
    for node in reversed(range(len(tree))):
        below[node].sort(key=lambda n: (-heights[n], -sizes[n], brackets[n]))
        brackets[node] = f"({''.join(brackets[child] for child in below[node])})"
    order, parents = [0], [-1]
    for position, node in enumerate(order):
        order += below[node]
        parents += [position] * len(below[node])
    return tuple(parents)
