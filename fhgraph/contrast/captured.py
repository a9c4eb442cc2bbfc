"""Training with one CUDA graph a step. A step is hundreds of small kernels, and launching them one
by one takes far longer than running them."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor, cuda

from fhgraph.contrast.network import ContrastNetwork
from fhgraph.contrast.views import lay_out, make_views, rounded_up, two_views
from fhgraph.datasets.graphs import shuffled_batches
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
        # A table that stays on the host sends each batch's rows to a small one on the device.
        self.table = examples.graphs.features
        if self.table.device.type != examples.graphs.device.type:
            self.table = examples.graphs.gathered(np.zeros(self.posts, np.int64))
        # By the number of threads, of which an epoch's batches have two at most.
        self.recorded: dict[int, tuple[Tensor, Callable[[], Tensor]]] = {}

    def step(self, threads: np.ndarray) -> Tensor:
        if self.examples.graphs.sizes[threads].sum() > self.posts:
            return super().step(threads)
        numbers = torch.from_numpy(self._numbers(threads))
        if len(threads) in self.recorded:
            place, replay = self.recorded[len(threads)]
            place.copy_(numbers, non_blocking=True)  # the graph reads this very tensor
            return replay()
        place = numbers.to(self.table.device)
        has_branches = self.network.backend == "captured"  # see `side_by_side`
        loss, replay = run_and_record(
            lambda: self.descend(self.loss(place), has_branches), self.optimizer, place.device
        )
        self.recorded[len(threads)] = place, replay
        return loss

    def _numbers(self, threads: np.ndarray) -> np.ndarray:
        """All that the device is told of a batch: its layout, its posts' rows and its threads."""
        graphs = self.examples.graphs
        rows, parents = graphs.forest(threads)
        if self.table is not graphs.features:
            self.table[: len(rows)], rows = graphs.gathered(rows), np.arange(len(rows))
        edges = two_views(parents, self.settings.edge_drop, self.rng)
        layout = lay_out(edges, graphs.sizes[threads], self.posts)
        parts = [layout.flatten(), np.resize(rows, self.posts), threads]
        return np.concatenate(parts, dtype=np.int32)

    def _loss(self, numbers: Tensor) -> Tensor:
        layout, rows, threads = numbers.tensor_split([3 * self.posts, 4 * self.posts])
        x, labels = self.table.index_select(0, rows), self.examples.labels.index_select(0, threads)
        views = make_views(layout.view(3, -1), len(threads))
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
