"""The 14 statistics that condition the diffusion model (section 4.2.1 c)."""

from typing import NamedTuple

import numpy as np

from fhgraph.gen.trees import Tree, subtrees


class Statistics(NamedTuple):
    nodes: float
    edges: float
    density: float
    max_degree: float
    min_degree: float
    mean_degree: float
    assortativity: float  # 0 where it is undefined: in trees of one or two nodes
    clustering: float
    max_core: float
    diameter: float
    depth: float
    root_degree: float
    branching: float  # mean children of the nodes that have any
    leaves: float  # nodes without children


def statistics(tree: Tree) -> Statistics:
    nodes, edges = len(tree), len(tree) - 1
    parents = np.array(tree[1:], np.int64)
    children = np.bincount(parents, minlength=nodes)
    degrees = children + (np.arange(nodes) > 0)
    heights, _ = subtrees(tree)
    leaves = int((children == 0).sum())
    return Statistics(
        nodes=nodes,
        edges=edges,
        density=2 / nodes if edges else 0,
        max_degree=int(degrees.max()),
        min_degree=int(degrees.min()),
        mean_degree=2 * edges / nodes,
        assortativity=_assortativity(degrees[parents], degrees[1:]) if nodes > 2 else 0,
        clustering=0,  # a tree has no triangles
        max_core=min(edges, 1),  # nor cycles, which a 2-core needs
        diameter=_diameter(tree, heights),
        depth=heights[0],
        root_degree=int(children[0]),
        branching=edges / (nodes - leaves) if edges else 0,
        leaves=leaves,
    )


def _assortativity(upper: np.ndarray, lower: np.ndarray) -> float:
    """The correlation between the degrees at the two ends of an edge, taken both ways round."""
    ends = np.concatenate([upper, lower])
    return float(((upper * lower).mean() - ends.mean() ** 2) / ends.var())


def _diameter(tree: Tree, heights: list[int]) -> int:
    longest, reach = 0, [0] * len(tree)  # reach: the longest way down found so far
    for node in range(1, len(tree)):
        parent, down = tree[node], heights[node] + 1
        longest = max(longest, reach[parent] + down)
        reach[parent] = max(reach[parent], down)
    return longest
