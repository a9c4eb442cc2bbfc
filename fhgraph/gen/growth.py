"""Growing a tree in canonical order, one post at a time.

Each new post picks its parent among earlier posts, so the result is a rooted tree whatever is
picked. In `trees.canonical` order only a few earlier posts can be next, and each has a slot:

    0   the previous post's parent
    1   that parent's next sibling
    2   the first post of the newest level, which makes the tree deeper
    3+  the first post of each later family on that parent's level
"""

from math import log1p

import numpy as np

from fhgraph.gen.trees import Tree

SLOTS = 16
STATE_WIDTH = 16


class Growth:
    def __init__(self, size: int) -> None:
        self.size = size
        self.parents = [-1]
        self._children = [0]
        self._parent = self._depth = self._inner = 0  # the current parent, its depth, non-leaves
        self._level, self._newest = 0, 1  # where its level starts, and the level under it
        self._families: list[int] = []  # the first post of each family after the current parent

    def candidates(self) -> list[int]:
        """The earlier post in each slot, or -1."""
        p, parents = self._parent, self.parents
        sibling = p + 1 if p and parents[p + 1] == parents[p] else -1
        deeper = self._newest if len(parents) > 1 else -1
        return [p, sibling, deeper, *self._families, *[-1] * SLOTS][:SLOTS]

    def state(self) -> list[float]:
        """What the decoder knows about the tree so far."""
        p, placed, children = self._parent, len(self.parents), self._children
        left = self.size - placed
        counts = (
            *(self.size, placed, left),
            *(self._depth, children[0], self._inner, placed - self._inner),
            *(children[p], children[p - 1] if p else 0, len(self._families)),
            *(p - self._level, self._newest - p, placed - self._newest),
        )
        return [log1p(count) - 1.5 for count in counts] + [left / self.size, 1 / left, p == 0]

    def attach(self, parent: int) -> None:
        parents = self.parents
        if parent == self._newest:
            level = range(parent + 1, len(parents))
            self._families = [node for node in level if parents[node] != parents[node - 1]]
            self._level, self._newest, self._depth = parent, len(parents), self._depth + 1
        elif parent != self._parent:
            self._families = [node for node in self._families if node > parent]
        self._parent = parent
        self._inner += not self._children[parent]
        self._children[parent] += 1
        self._children.append(0)
        parents.append(parent)


def replay(tree: Tree) -> np.ndarray:
    """For each post of a canonical tree: the state, the open slots, and the slot taken.

    [posts, STATE_WIDTH + SLOTS + 1]. The source chooses nothing, so its row has one open slot.
    """
    growth = Growth(len(tree))
    rows: list[list[float]] = [[0.0] * STATE_WIDTH + [1.0] + [0.0] * SLOTS]
    for parent in tree[1:]:
        candidates = growth.candidates()
        # Passing over more families than there are slots is learnt as passing over that many.
        slot = candidates.index(parent) if parent in candidates else SLOTS - 1
        rows.append([*growth.state(), *(node >= 0 for node in candidates), slot])
        growth.attach(parent)
    return np.array(rows, np.float32)
