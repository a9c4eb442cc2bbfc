"""CUDA against the CPU. Run with `pytest -m gpu`; none of these needs the network."""

import copy

import numpy as np
import pytest
import torch
from fakes import ENCODER, Scripted
from torch.testing import assert_close

from fhgraph import Detector, TextEncoder, ThreadGenerator
from fhgraph.contrast.network import Network
from fhgraph.datasets.forest import Forest
from fhgraph.gen.quality import measures
from fhgraph.gen.statistics import statistics
from fhgraph.gen.structure import TreeModel
from fhgraph.methods import METHODS

pytestmark = pytest.mark.gpu
DEVICES = ("cpu", "cuda")


def test_loss_and_gradients(sample):
    torch.manual_seed(0)
    trees = [thread.parents() for thread in sample.train]
    x, threads = torch.randn(sum(map(len, trees)), 24), np.arange(len(trees))
    original, results = Network(24, 2, METHODS["fhgraph-paper"]).eval(), []
    for device in DEVICES:
        network, labels = copy.deepcopy(original).to(device), torch.tensor(threads % 2).to(device)
        batch = Forest(trees, x.to(device)).batch(threads)
        loss = network.loss(batch, labels, None, np.random.default_rng(0))
        results.append([loss, *torch.autograd.grad(loss, network.parameters())])
    assert_close(*results, check_device=False, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_encoding(sample, tmp_path, monkeypatch, precision, tolerance):
    texts, vectors = [thread.source.text for thread in sample.train], []
    for device in DEVICES:
        monkeypatch.setenv("FHGRAPH_CACHE", str(tmp_path / device))
        vectors.append(TextEncoder(ENCODER, device=device, precision=precision).encode(texts))
    np.testing.assert_allclose(*vectors, atol=tolerance)


@pytest.mark.parametrize("devices", [DEVICES, DEVICES[::-1]])
@pytest.mark.parametrize("method", METHODS)
def test_a_model_moves_between_devices(sample, tmp_path, monkeypatch, devices, method):
    monkeypatch.setattr("fhgraph.encoder.fast_precision", lambda device: "float32")
    trained = Detector(method, encoder=ENCODER, epochs=5, batch_size=50, device=devices[0])
    trained.fit(sample.train, sample.validation).save(tmp_path)
    moved = Detector.load(tmp_path, device=devices[1])
    np.testing.assert_allclose(*(d.predict_proba(sample.test) for d in (trained, moved)), atol=1e-3)


def test_trees_obey_their_conditions_alike(sample):
    shapes = [statistics(thread.parents())._asdict() for thread in sample.train]
    made = [TreeModel.pretrained(torch.device(d)).sample(shapes, seed=0) for d in DEVICES]
    np.testing.assert_allclose(*(measures(trees).mean(0) for trees in made), rtol=0.1)


def test_generating(sample):
    made = [ThreadGenerator(Scripted(), device=d).fit(sample.train).sample(8) for d in DEVICES]
    assert [len(t.posts) for t in made[0]] == [len(t.posts) for t in made[1]]
