"""The one training loop. It is never given the test threads."""

import copy
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fhgraph.datasets.graphs import Batch, GraphDataset, shuffled_batches
from fhgraph.errors import InputError
from fhgraph.evaluation.metrics import validation_score
from fhgraph.nn.network import Network
from fhgraph.nn.settings import SupervisedSettings
from fhgraph.runtime.hardware import to_device
from fhgraph.runtime.progress import progress

_DIVERGED = "training diverged; lower the learning rate"


class Examples(NamedTuple):
    graphs: GraphDataset
    labels: Tensor  # [threads], class numbers; -1 for the unlabelled, which come last
    origin_of: Sequence[int] | None = None  # from `TrainingSet`; by default all threads are real
    first_copies: Sequence[int] | None = None  # likewise; by default no thread is a copy
    events: Sequence[str | None] | None = None

    def event_numbers(self) -> np.ndarray:
        """-1 for a thread without an event."""
        numbers: dict[str | None, int] = {None: -1}
        events = self.events or [None] * len(self.graphs)
        return np.array([numbers.setdefault(event, len(numbers) - 1) for event in events])

    def origins(self) -> np.ndarray:
        return np.arange(len(self.graphs)) if self.origin_of is None else np.array(self.origin_of)

    def groups(self) -> np.ndarray:
        """Copies of a thread, and retellings of any of them, share the first copy's number."""
        own, origins = np.arange(len(self.graphs)), self.origins()
        first = own if self.first_copies is None else np.array(self.first_copies)
        return first[np.where(origins < 0, own, origins)]


class History(NamedTuple):
    """Of a method that trains in epochs."""

    epochs: int
    best_epoch: int
    seconds_per_epoch: float
    synthetic_weight: float | None = None  # where the method chose one
    unfamiliar_synthetic_weight: float | None = None  # likewise, for unfamiliar threads


class Trainer:
    def __init__(self, network: Network, examples: Examples, seed: int) -> None:
        self.network, self.examples, self.settings = network, examples, network.settings
        self.rng = np.random.default_rng(seed)
        self.optimizer = network.optimizer()
        self.class_weights: Tensor | None = None
        self.pool = np.arange(len(examples.graphs))
        if isinstance(self.settings, SupervisedSettings):
            if self.settings.balance:
                self.class_weights = 1 / examples.labels.bincount()
            if self.settings.oversample:
                self.pool = _oversampled(examples.labels.cpu().numpy(), self.rng)

    def epoch(self) -> float:
        """One pass over the examples; returns the last batch's loss."""
        self.network.train()
        graphs, labels = self.examples.graphs, self.examples.labels
        for drawn in shuffled_batches(len(self.pool), self.settings.batch_size, self.rng):
            threads = self.pool[drawn]
            loss = self.step(graphs.batch(threads), labels[to_device(threads, labels.device)])
        if not np.isfinite(last := loss.item()):  # the only wait for the device
            raise InputError(_DIVERGED)
        return last

    def step(self, batch: Batch, labels: Tensor) -> Tensor:
        return self.descend(self.network.loss(batch, labels, self.class_weights, self.rng))

    def descend(self, loss: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def fit(self, validation: Examples) -> History:
        """Train until validation stops improving, and leave the best weights in the network."""
        average = copy.deepcopy(self.network).requires_grad_(False)
        means, truth = average.state_dict(), validation.labels.cpu().numpy()
        best, best_epoch, best_weights, seconds = (-np.inf, -np.inf), 0, {}, []
        with progress("Training", total=self.settings.epochs, unit=" epochs") as bar:
            for epoch in range(1, self.settings.epochs + 1):
                start = time.perf_counter()
                self.epoch()
                seconds.append(time.perf_counter() - start)
                share = max(1 - self.settings.averaging, 1 / epoch)
                for name, new in self.network.state_dict().items():
                    if new.is_floating_point():
                        means[name].lerp_(new, share)
                if (found := validation_score(score(average, validation.graphs), truth)) > best:
                    best, best_epoch = found, epoch
                    best_weights = copy.deepcopy(means)
                bar.set_postfix_str(f"validation average precision {best[0]:.3f}", refresh=False)
                bar.update()
                if epoch - best_epoch >= self.settings.patience:
                    break
        self.network.load_state_dict(best_weights)
        return History(epoch, best_epoch, statistics.median(seconds))


def _oversampled(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every thread's number, with those of smaller classes repeated up to the largest's size."""
    classes = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return np.concatenate([np.resize(threads, max(map(len, classes))) for threads in classes])


@torch.no_grad()
def score(network: Network, graphs: GraphDataset) -> np.ndarray:
    """Every thread's logits: [threads, classes]."""
    network.eval()
    logits = torch.cat([network(batch) for batch in graphs.batches()]).cpu().numpy()
    if not np.isfinite(logits).all():  # an epoch's last step comes after its last loss
        raise InputError(_DIVERGED)
    return logits
