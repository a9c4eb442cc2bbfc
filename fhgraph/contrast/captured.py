"""Training with one CUDA graph a step. A step is hundreds of small kernels, and launching them one
by one takes far longer than running them."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor, cuda

from fhgraph.contrast.network import ContrastNetwork
from fhgraph.contrast.views import lay_out, make_views, padded, rounded_up, two_views
from fhgraph.datasets.graphs import Batch, shuffled_batches
from fhgraph.nn.backends import CAPTURING
from fhgraph.nn.training import Examples, Trainer


def contrast_trainer(network: ContrastNetwork, examples: Examples, seed: int) -> Trainer:
    """The one for the network's back end."""
    return (CapturedTrainer if network.backend in CAPTURING else Trainer)(network, examples, seed)


class CapturedTrainer(Trainer):
    """Batches are padded to one number of posts. The few that are larger take the plain step."""

    network: ContrastNetwork

    def __init__(self, network: ContrastNetwork, examples: Examples, seed: int) -> None:
        super().__init__(network, examples, seed)
        sizes = examples.graphs.sizes[self.pool]
        batches = shuffled_batches(len(sizes), self.settings.batch_size, np.random.default_rng(0))
        # Not the largest: one giant thread would slow every step.
        usual = np.quantile([sizes[threads].sum() for threads in batches], 0.75, method="lower")
        self.posts = rounded_up(int(1.25 * usual), 64)
        self.loss = torch.compile(self._loss) if network.backend == "compiled" else self._loss
        # By the number of threads, of which an epoch's batches have two at most.
        self.recorded: dict[int, tuple[list[Tensor], Callable[[], Tensor]]] = {}

    def step(self, batch: Batch, labels: Tensor) -> Tensor:
        if len(batch.x) > self.posts:
            return super().step(batch, labels)
        layout = lay_out(batch, two_views(batch, self.settings.edge_drop, self.rng), self.posts)
        if len(labels) in self.recorded:
            # The graph reads these very tensors. Rows of an earlier batch count as padding.
            inputs, replay = self.recorded[len(labels)]
            for place, new in zip(inputs, (batch.x, layout, labels), strict=True):
                place[: len(new)].copy_(new, non_blocking=True)
            return replay()

        x = padded(batch.x, self.posts, batch.x.dtype)
        inputs = [x, layout.to(x.device), labels]
        loss, replay = run_and_record(
            lambda: self.descend(self.loss(*inputs)), self.optimizer, x.device
        )
        self.recorded[len(labels)] = inputs, replay
        return loss

    def _loss(self, x: Tensor, layout: Tensor, labels: Tensor) -> Tensor:
        views = make_views(layout, len(labels))
        return self.network.objective(x, views, labels, self.class_weights)


def run_and_record(
    step: Callable[[], Tensor], optimizer: torch.optim.Optimizer, device: torch.device
) -> tuple[Tensor, Callable[[], Tensor]]:
    """Take the step once, which also warms it up, and give a function that replays it."""
    with cuda.device(device):
        stream, graph = _side_stream(device), cuda.CUDAGraph()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):
            first = step()
        cuda.current_stream().wait_stream(stream)
        # Fused Adam runs the same either way, but refuses a capture or warns of a plain step.
        [group] = optimizer.param_groups
        group["capturable"] = True
        with cuda.graph(graph, stream=stream):  # records, and does not run
            later = step()
        group["capturable"] = False

    def replay() -> Tensor:
        graph.replay()
        return later

    return first, replay


@cache
def _side_stream(device: torch.device) -> cuda.Stream:
    """One for all recordings: autograd remembers the stream on which it first met a weight."""
    return cuda.Stream(device)
