"""The three contrastive losses, numbered as in the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor


def pair_loss(scores: tuple[Tensor, Tensor], alpha: float) -> Tensor:
    """Node-node (10, 11) or node-graph (15, 16), from scores [2 views, threads].

    Binary cross-entropy, with a thread's own pair positive and its pair with another negative.
    """
    own, other = scores
    by_view = (F.softplus(-own) + F.softplus(other)).mean(1)
    return alpha * by_view[0] + (1 - alpha) * by_view[1]


def graph_graph_loss(plain: Tensor, dropped: Tensor, temperature: float) -> Tensor:
    """A thread's two views [threads, hidden] against both views of every other thread (17).

    As printed, the loss has no lower bound. So the vectors have unit length, there is a
    temperature, and the positive pair stands in the denominator too.
    """
    plain, dropped = F.normalize(plain), F.normalize(dropped)
    threads = torch.arange(len(plain), device=plain.device)
    others = (plain @ plain.T).masked_fill(threads[:, None] == threads, -torch.inf)
    return F.cross_entropy(torch.cat([plain @ dropped.T, others], 1) / temperature, threads)


def joint_loss(
    node_node: Tensor, node_graph: Tensor, graph_graph: Tensor, beta: float, gamma: float
) -> Tensor:
    """Equation 18."""
    return beta * node_node + (1 - beta) * node_graph + gamma * graph_graph
