"""The one training loop. It is never given the test threads."""

import copy
import statistics
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.datasets.forest import Batch, Forest, shuffled_batches
from fhgraph.errors import InputError
from fhgraph.hardware import keep_freed_memory, to_device
from fhgraph.metrics import mean_average_precision
from fhgraph.progress import progress

if TYPE_CHECKING:
    from fhgraph.contrast.model import Model

_DIVERGED = "training diverged; lower the learning rate"


class Examples(NamedTuple):
    forest: Forest
    labels: Tensor  # [threads], class numbers; -1 for the unlabelled, which come last
    retold: Sequence[int] | None = None  # from `TrainingSet`; by default all threads are real
    first_copies: Sequence[int] | None = None  # likewise; by default no thread is a copy

    def origins(self) -> np.ndarray:
        return np.arange(len(self.forest)) if self.retold is None else np.array(self.retold)

    def groups(self) -> np.ndarray:
        """Copies of a thread, and retellings of any of them, share the first copy's number."""
        own, origins = np.arange(len(self.forest)), self.origins()
        first = own if self.first_copies is None else np.array(self.first_copies)
        return first[np.where(origins < 0, own, origins)]


class History(NamedTuple):
    epochs: int
    best_epoch: int
    seconds_per_epoch: float
    synthetic_weight: float | None = None  # where the method chose one


class Trainer:
    def __init__(self, network: "Model", examples: Examples, seed: int) -> None:
        self.network, self.examples, self.settings = network, examples, network.settings
        keep_freed_memory()
        self.rng = np.random.default_rng(seed)
        self.class_weights = (
            1 / examples.labels.clamp(min=0).bincount() if self.settings.balance else None
        )
        self.optimizer = network.optimizer()
        self.pool = np.arange(len(examples.forest))
        if self.settings.oversample:
            self.pool = _evened(examples.labels.cpu().numpy(), self.rng)

    def epoch(self) -> float:
        """One pass over the examples; returns the last batch's loss."""
        self.network.train()
        forest, labels = self.examples.forest, self.examples.labels
        for drawn in shuffled_batches(len(self.pool), self.settings.batch_size, self.rng):
            threads = self.pool[drawn]
            loss = self.step(forest.batch(threads), labels[to_device(threads, labels.device)])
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
        means = average.state_dict()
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
                if (found := merit(average, validation)) > best:
                    best, best_epoch = found, epoch
                    best_weights = copy.deepcopy(means)
                bar.set_postfix_str(f"validation average precision {best[0]:.3f}", refresh=False)
                bar.update()
                if epoch - best_epoch >= self.settings.patience:
                    break
        self.network.load_state_dict(best_weights)
        return History(epoch, best_epoch, statistics.median(seconds))


def _evened(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every thread's number, with those of smaller classes repeated up to the largest's size."""
    classes = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return np.concatenate([np.resize(threads, max(map(len, classes))) for threads in classes])


def merit(network: "Model", validation: Examples) -> tuple[float, float]:
    """How well the network ranks, with the loss to settle ties.

    The loss alone would stop too soon: it rises with overconfidence while the ranking, which is
    all that a threshold needs, still improves.
    """
    logits, truth = score(network, validation.forest).cpu().double(), validation.labels.cpu()
    if not logits.isfinite().all():  # an epoch's last step comes after its last loss
        raise InputError(_DIVERGED)
    precision = mean_average_precision(logits.log_softmax(1).numpy(), truth.numpy())
    return precision, -F.cross_entropy(logits, truth).item()


@torch.no_grad()
def score(network: "Model", forest: Forest) -> Tensor:
    """Every thread's logits: [threads, classes]."""
    network.eval()
    return torch.cat([network(batch) for batch in forest.batches()])
