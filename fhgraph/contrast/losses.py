"""The three contrastive losses, numbered as in the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor


def pair_loss(scores: Tensor, alpha: float) -> Tensor:
    """Node-node (10, 11) or node-graph (15, 16), from scores [2 views, 2 pairs, threads].

    Binary cross-entropy, with a thread's own pair positive and its pair with another negative.
    """
    own, other = scores.unbind(1)
    plain, dropped = (F.softplus(-own) + F.softplus(other)).mean(1).unbind()
    return dropped.lerp(plain, alpha)


def graph_graph_loss(graphs: Tensor, temperature: float) -> Tensor:
    """A thread's two views [2, threads, hidden] against both views of every other thread (17).

    As printed, the loss has no lower bound. So the vectors have unit length, there is a
    temperature, and the positive pair stands in the denominator too.
    """
    threads, units = graphs.shape[1], F.normalize(graphs.flatten(0, 1))
    logits = units[:threads] @ units.T / temperature  # [threads, 2 * threads]
    number = torch.arange(2 * threads, device=units.device)
    is_itself = number[:threads, None] == number
    return F.cross_entropy(logits.masked_fill(is_itself, -torch.inf), number[threads:])


def joint_loss(
    node_node: Tensor, node_graph: Tensor, graph_graph: Tensor, beta: float, gamma: float
) -> Tensor:
    """Equation 18."""
    return node_graph.lerp(node_node, beta) + gamma * graph_graph
