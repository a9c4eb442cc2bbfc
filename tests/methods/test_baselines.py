"""One contract for every method, and checks of the parts that are easy to get subtly wrong."""

import sys
from dataclasses import fields, replace

import networkx as nx
import numpy as np
import pytest
import torch
from fakes import ENCODER, settings_for, thread, trees
from hypothesis import given
from torch_geometric.nn import GCNConv

import fhgraph
from fhgraph import Detector
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.methods import METHODS
from fhgraph.methods.baselines import g2gnn, g_mixup, gacl
from fhgraph.methods.baselines.rvnn import RvNNNetwork
from fhgraph.nn import graph
from fhgraph.nn.layers import Convolution
from fhgraph.nn.training import Examples, Trainer
from fhgraph.testing import check_method

SHAPES = [[-1], [-1, 0], [-1, 0, 0, 1], [-1, 0, 1, 2, 0]]


@pytest.fixture(scope="module")
def easy():
    """Three classes of unequal size, each with letters of its own."""
    sizes = {"ab": 70, "mn": 60, "xyz": 50}
    return fhgraph.split(
        thread(f"{label}{i}", label, SHAPES[i % 4], f"{label * 6} {i}")
        for label, size in sizes.items()
        for i in range(size)
    )


@pytest.mark.parametrize("method", METHODS.built_in)
def test_contract(method):
    quick = {"epochs": 8, "learning_rate": 0.01, "batch_size": 16, "hidden": 16}
    check_method(method, **settings_for(method, pretraining=2, averaging=0, neighbours=1, **quick))


@pytest.mark.parametrize("method", METHODS.built_in)
def test_every_setting_is_read_and_threads_embed(method, sample, monkeypatch):
    """A setting that is never read would make a false ablation."""
    detector = Detector(method, **settings_for(method, epochs=1, pretraining=1, hidden=8))
    kind, read = type(detector.settings), set()

    def noted(settings, name):
        if not sys._getframe(1).f_code.co_filename.endswith(("dataclasses.py", "<string>")):
            read.add(name)
        return object.__getattribute__(settings, name)

    monkeypatch.setattr(kind, "__getattribute__", noted)
    made = fhgraph.ThreadGenerator(writer="recombine").fit(sample.train).sample(2)
    detector.fit(sample.train + made, sample.validation)
    assert {field.name for field in fields(kind)} <= read
    assert (detector.history is None) == (method in ("svm", "logistic", "rbf", "igcl", "stance"))
    if method != "svm":
        vectors = detector.embed(sample.test)
        assert (len(vectors), vectors.dtype) == (len(sample.test), np.float32)
        assert detector.embed([]).shape == (0, vectors.shape[1]) and vectors.std(0).any()


def test_the_bag_of_words_loads_no_weights(sample, tmp_path, monkeypatch):
    for network in ("Bert", "Transformer"):
        monkeypatch.setattr(f"fhgraph.encoding.encoder.{network}", None)
    detector = Detector("svm", encoder=ENCODER).fit(*sample[:2])
    detector.save(tmp_path)
    assert Detector.load(tmp_path).predict(sample.test) == detector.predict(sample.test)


@pytest.mark.parametrize("method", METHODS)
def test_a_few_threads_without_replies_can_train(method):
    split = fhgraph.split(
        thread(f"{c}{i}", c, text=f"{c} {i}") for c in ("fake", "real") for i in range(3)
    )
    detector = Detector(
        method, device="cpu", **settings_for(method, epochs=2, pretraining=2, hidden=8)
    )
    found = detector.fit(*split[:2]).predict_proba([thread("new", parents=SHAPES[3])])
    assert np.isfinite(found).all()


def batch_of(*shapes, width=4):
    graphs = GraphDataset(shapes, torch.randn(sum(map(len, shapes)), width))
    return graphs.batch(np.arange(len(shapes)))


@given(trees)
def test_directed_and_weighted_convolutions_match_pytorch_geometric(tree):
    batch, peer, ours = batch_of(tree), GCNConv(4, 3), Convolution(4, 3)
    ours.weight.data = peer.lin.weight.data
    down = graph.downward(batch.parents)
    for edges in (down, down[::-1]):
        index, weights = torch.tensor(edges.copy()), torch.rand(edges.shape[1])
        plain = ours.over(graph.adjacency(edges, len(tree), "torch"), batch.x)
        torch.testing.assert_close(plain, peer(batch.x, index))
        weighted = graph.gcn_normalised(graph.with_self_loops(edges, weights, len(tree)))
        torch.testing.assert_close(weighted.times(peer.lin(batch.x)), peer(batch.x, index, weights))


@given(trees)
def test_rvnn_by_levels_equals_one_post_at_a_time(tree):
    net = RvNNNetwork(4, 2, replace(METHODS["rvnn"].settings, hidden=5)).eval()
    batch, states = batch_of(SHAPES[2], tree), []
    for x, parent in zip(net.from_post(net.embed(batch.x[4:])), tree, strict=True):
        above = states[parent] if parent >= 0 else torch.zeros(5)
        keep, reset = (0.2 * (x[:10] + net.gates(above)) + 0.5).clamp(0, 1).chunk(2)
        states.append(keep * above + (1 - keep) * (x[10:] + net.from_parent(reset * above)).tanh())
    leaves = torch.stack([state for i, state in enumerate(states) if i not in tree])
    torch.testing.assert_close(net(batch)[1], net.head(leaves.amax(0)))


@given(trees.filter(lambda tree: len(tree) > 1))
def test_g2gnn_counts_the_shortest_paths(tree):
    edges = nx.Graph(list(enumerate(tree))[1:])
    lengths = [n for _, row in nx.shortest_path_length(edges) for n in row.values() if n]
    counts = np.bincount(lengths, minlength=33)
    found = g2gnn.path_lengths(batch_of([-1, 0], tree))[1]
    np.testing.assert_allclose(found, counts / np.linalg.norm(counts), atol=1e-6)


def test_g2gnn_finds_the_same_neighbours_however_a_device_orders_ties(easy, monkeypatch):
    detector = Detector("g2gnn", encoder=ENCODER, epochs=2, positive="xyz").fit(*easy[:2])
    expected, topk = detector.predict_proba(easy.test), torch.Tensor.topk

    def from_the_end(x, count):
        values, indices = topk(x.flip(-1), count)
        return torch.return_types.topk([values, x.shape[-1] - 1 - indices])

    monkeypatch.setattr(torch.Tensor, "topk", from_the_end)
    np.testing.assert_array_equal(detector.predict_proba(easy.test), expected)


def test_the_graphon_of_stars_is_a_star_whichever_post_is_the_hub():
    graphs = GraphDataset([[-1, 0, 0, 0], [-1, 0, 1, 1]], torch.eye(8))
    chances, features = g_mixup.graphon(graphs, np.arange(2), 4)
    np.testing.assert_allclose(chances, nx.to_numpy_array(nx.star_graph(3)), atol=1e-5)
    assert features[0].tolist() == [0.5, 0, 0, 0, 0, 0.5, 0, 0]


def test_gacl_survives_a_batch_of_one_class():
    features = torch.randn(8, 4, requires_grad=True)
    loss = gacl._supervised_contrast(features, torch.zeros(8), 0.6)
    loss.backward()
    assert loss == 0 and features.grad.isfinite().all()


def test_oversampling_evens_the_classes_and_drops_no_thread():
    labels = torch.tensor([0] * 7 + [1] * 2)
    network = RvNNNetwork(4, 2, replace(METHODS["rvnn"].settings, oversample=True))
    pool = Trainer(network, Examples(GraphDataset([[-1]] * 9, torch.zeros(9, 4)), labels), 0).pool
    assert labels[pool].bincount().tolist() == [7, 7] and set(pool) == set(range(9))
