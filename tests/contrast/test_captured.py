"""Captured training steps against plain ones on the CPU: on a GPU, and under a stand-in for one."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from fakes import ENCODER
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fhgraph import Detector, InputError
from fhgraph.contrast.captured import contrast_trainer
from fhgraph.contrast.network import ContrastNetwork, ContrastOnly
from fhgraph.contrast.views import lay_out, two_views
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.methods import METHODS
from fhgraph.nn.training import Examples, Trainer

STEADY = replace(
    METHODS["fhgraph-paper"].settings, hidden=16, dropout=0, batch_size=8, balance=True
)
ON_GPU = partial(pytest.param, marks=pytest.mark.gpu)


class Recording(TorchDispatchMode):
    """As a CUDA graph: it changes nothing while recording, and replays on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        assert not tags & set(op.tags), f"{op} would wait for the device"
        call = partial(op, *arguments, **options or {})
        if op._schema.is_mutable:
            self.calls.append((call, None))
            return arguments[0] if op._schema.returns else None
        result = call()
        if op.namespace == "aten" and not op.is_view:
            self.calls.append((call, result))
        return result

    @torch.no_grad()
    def replay(self):
        for call, result in self.calls:
            found = call()
            if result is not None:
                for old, new in zip(tree_leaves(result), tree_leaves(found), strict=True):
                    old.copy_(new)


@pytest.fixture
def device(request, monkeypatch):
    monkeypatch.setattr("fhgraph.contrast.network.fast_precision", lambda device: "float32")
    if request.param == "cpu":
        cuda = MagicMock(CUDAGraph=Recording, graph=lambda graph, stream: graph)
        cuda.device = cuda.stream = nullcontext
        monkeypatch.setattr("fhgraph.contrast.captured.cuda", cuda)
    return request.param


def trainer(kind, settings, backend, device):
    """61 threads make batches of 8 and of 7. One is too long for any captured shape."""
    rng = np.random.default_rng(0)
    sizes = [*rng.integers(1, 12, 60), 400]
    trees = [[-1, *(int(rng.integers(i)) for i in range(1, size))] for size in sizes]
    torch.manual_seed(0)
    graphs = GraphDataset(trees, torch.randn(sum(sizes), 12), device=torch.device(device))
    network = kind(12, 2, settings, backend).to(device)
    # Adam would blow rounding up to a whole step wherever a gradient is nearly 0.
    found = contrast_trainer(
        network, Examples(graphs, (torch.arange(61) % 3 == 0).long().to(device)), 0
    )
    found.optimizer.param_groups[0]["eps"] = 0.01
    return found


@pytest.mark.parametrize("kind", [ContrastNetwork, ContrastOnly])
@pytest.mark.parametrize(
    ("device", "backend"),
    [("cpu", "captured"), ON_GPU("cuda", "captured"), ON_GPU("cuda", "compiled")],
    indirect=["device"],
)
def test_captured_steps_train_as_plain_ones_do(device, kind, backend, monkeypatch):
    plain, captured = trainer(kind, STEADY, "torch", "cpu"), trainer(kind, STEADY, backend, device)
    expected, oversize, step = [plain.epoch() for _ in range(3)], [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda s, b, y: oversize.append(len(b.x)) or step(s, b, y))
    assert [captured.epoch() for _ in range(3)] == pytest.approx(expected, rel=1e-3)
    assert len(oversize) == 3 and min(oversize) > captured.posts
    assert set(captured.recorded) == {7, 8}
    weights = (each.network.state_dict() for each in (plain, captured))
    assert_close(*weights, check_device=False, atol=1e-3, rtol=1e-3)


def test_a_step_compiles_without_a_break():
    captured = trainer(ContrastNetwork, replace(STEADY, dropout=0.5), "captured", "cpu")
    batch = captured.examples.graphs.batch(np.arange(8))
    layout = lay_out(batch, two_views(batch, 0.2, captured.rng), len(batch.x))
    inputs = batch.x, layout, captured.examples.labels[:8]
    compiled = torch.compile(captured.loss, backend="aot_eager", fullgraph=True)
    assert compiled(*inputs) != compiled(*inputs)  # dropout
    captured.network.eval()
    assert_close(compiled(*inputs), captured.loss(*inputs))


@pytest.mark.parametrize("backend", ["captured", "compiled"])
@pytest.mark.gpu
def test_each_replay_draws_new_dropout(backend):
    captured = trainer(
        ContrastNetwork, replace(STEADY, dropout=0.5, learning_rate=1e-12), backend, "cuda"
    )
    captured.epoch()
    _, replay = captured.recorded[8]
    assert len({replay().item() for _ in range(5)}) == 5


@pytest.mark.parametrize("backend", ["captured", "compiled"])
@pytest.mark.parametrize("method", ["fhgraph", "fhgraph-paper", "fhgraph-two-stage"])
@pytest.mark.gpu
def test_a_detector_trains_alike(sample, monkeypatch, method, backend):
    for module in ("encoding.encoder", "contrast.network"):
        monkeypatch.setattr(f"fhgraph.{module}.fast_precision", lambda device: "float32")
    steady = {"epochs": 1, "dropout": 0, "feature_dropout": 0, "batch_size": 20}
    steady |= {"pretraining": 1} if method == "fhgraph-two-stage" else {}
    found = [
        Detector(method, encoder=ENCODER, learning_rate=1e-4, **steady, **how)
        .fit(*sample[:2])
        .predict_proba(sample.test)
        for how in ({"device": "cpu"}, {"device": "cuda", "backend": backend})
    ]
    np.testing.assert_allclose(*found, atol=0.02)


def test_capturing_needs_cuda():
    with pytest.raises(InputError, match="on CUDA"):
        Detector(device="cpu", backend="captured")
