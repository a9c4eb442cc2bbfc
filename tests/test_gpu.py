"""CUDA against the CPU. Run with `pytest -m gpu`; none of these needs the network."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from fakes import ENCODER, Scripted, settings_for
from stand_ins import some_trees
from torch.testing import assert_close
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from fhgraph import Detector, TextEncoder, ThreadGenerator
from fhgraph.contrast.network import ContrastNetwork
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.gen.quality import measures
from fhgraph.gen.statistics import statistics
from fhgraph.gen.structure import TreeModel
from fhgraph.llm import Request
from fhgraph.llm.local import LocalModel
from fhgraph.methods import METHODS
from fhgraph.nn.training import Examples

pytestmark = pytest.mark.gpu
DEVICES = ("cpu", "cuda")


def test_loss_and_gradients(sample):
    torch.manual_seed(0)
    trees = [thread.parents() for thread in sample.train]
    x, threads = torch.randn(sum(map(len, trees)), 24), np.arange(len(trees))
    original, results = ContrastNetwork(24, 2, METHODS["fhgraph-paper"].settings).eval(), []
    for device in DEVICES:
        network, labels = copy.deepcopy(original).to(device), torch.tensor(threads % 2).to(device)
        batch = GraphDataset(trees, x.to(device)).batch(threads)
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
    monkeypatch.setattr("fhgraph.encoding.encoder.fast_precision", lambda device: "float32")
    trained = Detector(method, device=devices[0], **settings_for(method, epochs=5, batch_size=50))
    trained.fit(sample.train, sample.validation).save(tmp_path)
    moved = Detector.load(tmp_path, device=devices[1])
    np.testing.assert_allclose(*(d.predict_proba(sample.test) for d in (trained, moved)), atol=1e-3)


def test_an_update_is_the_same(sample, model):
    detectors = [Detector.load(model, device=d).update(sample.validation) for d in DEVICES]
    np.testing.assert_allclose(*(d.predict_proba(sample.test) for d in detectors), atol=1e-3)
    assert len(detectors[1].select(sample.test, 3)) == 3


@pytest.mark.parametrize("method", ["fhgraph", "fhgraph-paper"])
def test_streamed_features_give_the_same(sample, monkeypatch, method):
    def explained():
        detector = Detector(method, encoder=ENCODER, epochs=1, device="cuda").fit(*sample[:2])
        found = [record["probabilities"]["rumour"] for record in detector.explain(sample.test)]
        return found, detector.model.method._read(sample.test).features.device.type

    resident = explained()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
    streamed = explained()
    assert (resident[1], streamed[1]) == ("cuda", "cpu")
    np.testing.assert_allclose(resident[0], streamed[0], atol=0.02)


@pytest.mark.parametrize(("method", "width"), [("fhgraph", 384), ("fhgraph-paper", 768)])
def test_ten_times_pheme_fits_an_8_gb_card(monkeypatch, method, width):
    card, cuda = 7 * 10**9, torch.device("cuda")  # the driver takes the rest
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", lambda device: (card - torch.cuda.memory_reserved(), card)
    )
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    settings = replace(METHODS[method].settings, epochs=1)
    trees = [tree[: 1 + (settings.max_replies or 999)] for tree in some_trees(None)] * 10
    x, inner = torch.randn(sum(map(len, trees)), width), torch.randn(len(trees), width).to(cuda)
    examples = Examples(
        GraphDataset(trees, x, None, inner, cuda), torch.arange(len(trees)).to(cuda) % 2
    )
    trained = METHODS[method](settings, device="cuda")
    trained.labels = ["fake", "real"]
    trained.network = trained.build(width).to(cuda)
    trained.train(examples, examples)
    assert torch.cuda.max_memory_reserved() < card


def test_trees_obey_their_conditions_alike(sample):
    shapes = [statistics(thread.parents())._asdict() for thread in sample.train]
    made = [TreeModel.pretrained(torch.device(d)).sample(shapes, seed=0) for d in DEVICES]
    np.testing.assert_allclose(*(measures(trees).mean(0) for trees in made), rtol=0.1)


def test_generating(sample):
    made = [ThreadGenerator(Scripted(), device=d).fit(sample.train).sample(8) for d in DEVICES]
    assert [len(t.posts) for t in made[0]] == [len(t.posts) for t in made[1]]


def test_the_in_process_llm_writes_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("fhgraph.llm.local.fast_precision", lambda device: "float32")
    tokenizer = AutoTokenizer.from_pretrained(ENCODER, chat_template="{{ messages[0].content }}")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, initializer_range=1.0, **sizes
    )
    torch.manual_seed(0)
    for part in (tokenizer, LlamaForCausalLM(config)):
        part.save_pretrained(tmp_path)
    requests = [
        Request([{"role": "user", "content": text}], len(text), 0, 0, schema={"any": "length"})
        for text in ("dam", "the dam has burst", "no way")
    ]
    on_cpu, on_gpu = (LocalModel(str(tmp_path), d).chat_many(requests) for d in DEVICES)
    assert on_cpu == on_gpu and any(answer.text for answer in on_cpu)
