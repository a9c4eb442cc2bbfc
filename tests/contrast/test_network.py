from dataclasses import replace
from math import exp, log

import numpy as np
import pyg_reference
import pytest
import torch
from fakes import trees
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import to_undirected

from fhgraph.contrast.losses import graph_graph_loss, joint_loss, pair_loss
from fhgraph.contrast.network import ContrastNetwork
from fhgraph.contrast.views import two_views
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.methods import METHODS
from fhgraph.nn.layers import Dropout

WIDTH = 12
PAPER = METHODS["fhgraph-paper"].settings
TREES = [[-1, 0, 0, 1, 3], [-1], [-1, 0, 1, 2, 2, 0], [-1, 0]]


def batch_of(graphs):
    torch.manual_seed(0)
    return GraphDataset(graphs, torch.randn(sum(map(len, graphs)), WIDTH)).batch(
        np.arange(len(graphs))
    )


def edge_index(parents):
    children = np.flatnonzero(parents >= 0)
    return to_undirected(torch.tensor(np.stack([parents[children], children])))


def twins():
    """Our network, the yardstick's with the same weights, and the pairs of parameters."""
    ours, peer = ContrastNetwork(WIDTH, 2, PAPER).eval(), pyg_reference.Detector(WIDTH).eval()
    theirs = {name.replace(".lin.", "."): p for name, p in peer.named_parameters()}
    pairs = [(p, theirs.pop(name)) for name, p in ours.named_parameters()]
    assert not theirs
    for mine, other in pairs:
        other.data.copy_(mine.data.add_(0.05 * torch.randn_like(mine)))  # no bias stays 0
    return ours, peer, pairs


def assert_same_gradients(pairs):
    for mine, other in pairs:
        assert_close(mine.grad, other.grad.view_as(mine), atol=1e-4, rtol=1e-4)


@given(st.lists(trees, min_size=1, max_size=4))
def test_gcn_outputs_and_gradients_match_gcnconv(graphs):
    batch, (ours, peer, pairs) = batch_of(graphs), twins()
    edges = two_views(batch, 0.4, np.random.default_rng(0))
    x, roots = batch.x.clone().requires_grad_(), torch.tensor(batch.sources)
    owner = torch.repeat_interleave(torch.tensor(batch.sizes))
    expected = torch.stack(
        [peer.propagation(x.index_fill(0, roots, 0), edge_index(e))[roots] for e in edges]
        + [global_mean_pool(peer.whole(x, edge_index(e)), owner) for e in edges]
    )
    batch.x.requires_grad_()
    found = torch.cat(ours.represent(*ours.prepare(batch, edges))[1:])
    assert_close(found, expected)
    direction = torch.randn_like(found)
    found.backward(direction)
    expected.backward(direction)
    assert_close(batch.x.grad, x.grad, atol=1e-4, rtol=1e-4)
    assert_same_gradients([pair for pair in pairs if pair[1].grad is not None])


def test_the_whole_loss_is_the_yardsticks(monkeypatch):
    batch, (ours, peer, pairs), labels = batch_of(TREES), twins(), torch.tensor([0, 1, 1, 0])
    _, dropped = two_views(batch, PAPER.edge_drop, np.random.default_rng(0))
    assert (dropped != batch.parents).any()
    monkeypatch.setattr(pyg_reference, "dropout_edge", lambda *a, **k: (edge_index(dropped), None))
    parts = zip(TREES, batch.x.split(batch.sizes.tolist()), labels, strict=True)
    graphs = [Data(x=x, edge_index=edge_index(np.array(t)), y=y[None]) for t, x, y in parts]
    expected = peer.loss(Batch.from_data_list(graphs))
    found = ours.loss(batch, labels, None, np.random.default_rng(0))
    assert_close(found, expected)
    (found + expected).backward()
    assert_same_gradients(pairs)


def test_bfloat16_follows_the_hardware_and_stays_close(monkeypatch):
    network, results = ContrastNetwork(WIDTH, 2, replace(PAPER, dropout=0)), []
    for precision in ("float32", "bfloat16"):
        monkeypatch.setattr("fhgraph.contrast.network.fast_precision", lambda _, p=precision: p)
        batch, labels = batch_of(TREES), torch.tensor([0, 1, 1, 0])
        assert network.eval().prepare(batch, [batch.parents])[0].dtype == torch.float32
        assert network.train().prepare(batch, [batch.parents])[0].dtype == getattr(torch, precision)
        loss = network.loss(batch, labels, None, np.random.default_rng(0))
        gradients = torch.autograd.grad(loss, network.parameters())
        results.append((loss.item(), torch.cat([each.flatten() for each in gradients])))
    (full, exact), (low, rough) = results
    assert low == pytest.approx(full, rel=0.01) and torch.cosine_similarity(exact, rough, 0) > 0.99


def test_pair_loss_by_hand():
    # View 1 gives its own pair probability 3/4 and the other 1/4; view 2 cannot tell them apart.
    own, other = torch.tensor([[log(3)], [0.0]]), torch.tensor([[-log(3)], [0.0]])
    expected = 0.8 * -2 * log(3 / 4) + 0.2 * -2 * log(1 / 2)
    assert pair_loss(torch.stack([own, other], 1), alpha=0.8).item() == pytest.approx(expected)


def test_graph_graph_loss_by_hand():
    plain, dropped = torch.tensor([[2.0, 0], [0, 5]]), torch.tensor([[3.0, 4], [0, 1]])
    # Cosines with: the own second view, the other's second view, the other's first.
    first = -log(exp(0.6 / 0.5) / (exp(0.6 / 0.5) + exp(0) + exp(0)))
    second = -log(exp(1 / 0.5) / (exp(1 / 0.5) + exp(0.8 / 0.5) + exp(0)))
    assert graph_graph_loss(torch.stack([plain, dropped]), 0.5).item() == pytest.approx(
        (first + second) / 2
    )


def test_joint_loss_by_hand():
    assert joint_loss(*torch.tensor([1.0, 10, 100]), beta=0.25, gamma=0.5) == 0.25 + 7.5 + 50


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_dropout_has_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(20_001, 8))
    assert_close((dropped == 0).float().mean(0), torch.full((8,), rate), atol=0.015, rtol=0)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_the_scatter_back_end_agrees():
    pytest.importorskip("torch_scatter", reason="the optional torch-scatter is not installed")
    results = []
    for backend in ("torch", "scatter"):
        batch = batch_of(TREES)
        network = ContrastNetwork(WIDTH, 2, PAPER, backend).eval()
        loss = network.loss(batch, torch.tensor([0, 1, 1, 0]), None, np.random.default_rng(0))
        results.append([loss, *torch.autograd.grad(loss, network.parameters())])
    assert_close(*results)
