"""A picture of real and generated trees side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fhgraph.gen.trees import Tree, canonical, children, depths
from fhgraph.runtime.figures import figure_at
from fhgraph.runtime.files import StrPath

_QUANTILES = (0.25, 0.5, 0.65, 0.8, 0.9, 0.97)


def save_picture(real: Sequence[Tree], generated: Sequence[Tree], path: StrPath) -> None:
    """Each side's trees at the same quantiles of size, so that none is picked for its looks."""
    with figure_at(path, 12, 4.6) as figure:
        rows = figure.subplots(2, len(_QUANTILES), sharey="col")
        sides = (("Real", real, "#1f5f8b"), ("Generated", generated, "#c4601a"))
        for axes, (name, trees, colour) in zip(rows, sides, strict=True):
            by_size = sorted(trees, key=len)
            for axis, quantile in zip(axes, _QUANTILES, strict=True):
                _draw(axis, canonical(by_size[int(quantile * len(by_size))]), colour)
            axes[0].set_ylabel(name, fontsize=13, color=colour)


def _draw(axis: Any, tree: Tree, colour: str) -> None:
    below, x, y = children(tree), np.zeros(len(tree)), -np.array(depths(tree))
    stack, leaves = [0], 0
    while stack:  # leaves stand in a row, in depth-first order
        node = stack.pop()
        stack += reversed(below[node])
        x[node], leaves = leaves, leaves + (not below[node])
    for node in reversed(range(len(tree))):
        if below[node]:
            x[node] = (x[below[node][0]] + x[below[node][-1]]) / 2
    parents = list(tree[1:])
    axis.plot([x[parents], x[1:]], [y[parents], y[1:]], color=colour, linewidth=0.6, alpha=0.6)
    axis.scatter(x, y, s=[40] + [9] * len(parents), color=colour, zorder=2)
    axis.set(xticks=[], yticks=[], frame_on=False)
    axis.set_title(f"{len(tree)} posts, depth {-y.min()}", fontsize=10)
