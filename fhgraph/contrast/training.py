"""The one training loop. It is never given the test threads."""

import copy
import statistics
import time
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.contrast.network import Network
from fhgraph.datasets.forest import Forest, shuffled_batches
from fhgraph.errors import InputError
from fhgraph.hardware import to_device
from fhgraph.metrics import mean_average_precision
from fhgraph.progress import progress

_SCORED_POSTS = 8192  # a batch, when scoring


class Examples(NamedTuple):
    forest: Forest
    labels: Tensor  # [threads], class numbers


class History(NamedTuple):
    epochs: int
    best_epoch: int
    seconds_per_epoch: float


class Trainer:
    def __init__(self, network: Network, examples: Examples, seed: int) -> None:
        self.network, self.examples, self.settings = network, examples, network.settings
        self.rng = np.random.default_rng(seed)
        self.class_weights = 1 / examples.labels.bincount() if self.settings.balance else None
        self.optimizer = torch.optim.AdamW(
            network.parameters(),
            lr=self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )

    def epoch(self) -> float:
        """One pass over the examples; returns the last batch's loss."""
        self.network.train()
        forest, labels = self.examples
        for threads in shuffled_batches(len(forest), self.settings.batch_size, self.rng):
            self.optimizer.zero_grad()
            batch_labels = labels[to_device(threads, labels.device)]
            loss = self.network.loss(
                forest.batch(threads), batch_labels, self.class_weights, self.rng
            )
            loss.backward()
            self.optimizer.step()
        return loss.item()  # the only wait for the device

    def fit(self, validation: Examples) -> History:
        """Train until validation stops improving, and leave the best weights in the network."""
        average = copy.deepcopy(self.network).requires_grad_(False)
        best, best_epoch, best_weights, seconds = (-np.inf, -np.inf), 0, {}, []
        with progress("Training", total=self.settings.epochs, unit=" epochs") as bar:
            for epoch in range(1, self.settings.epochs + 1):
                start = time.perf_counter()
                if not np.isfinite(self.epoch()):
                    raise InputError("training diverged; lower the learning rate")
                seconds.append(time.perf_counter() - start)
                share = max(1 - self.settings.averaging, 1 / epoch)
                for mean, new in zip(average.parameters(), self.network.parameters(), strict=True):
                    mean.lerp_(new.detach(), share)
                if (merit := _merit(average, validation)) > best:
                    best, best_epoch = merit, epoch
                    best_weights = copy.deepcopy(average.state_dict())
                bar.set_postfix_str(f"validation average precision {best[0]:.3f}", refresh=False)
                bar.update()
                if epoch - best_epoch >= self.settings.patience:
                    break
        self.network.load_state_dict(best_weights)
        return History(epoch, best_epoch, statistics.median(seconds))


def _merit(network: Network, validation: Examples) -> tuple[float, float]:
    """How well the network ranks, with the loss to settle ties.

    The loss alone would stop too soon: it rises with overconfidence while the ranking, which is
    all that a threshold needs, still improves.
    """
    logits, truth = score(network, validation.forest).cpu().double(), validation.labels.cpu()
    precision = mean_average_precision(logits.log_softmax(1).numpy(), truth.numpy())
    return precision, -F.cross_entropy(logits, truth).item()


@torch.no_grad()
def score(network: Network, forest: Forest) -> Tensor:
    """Every thread's logits: [threads, classes]."""
    network.eval()
    cuts = np.flatnonzero(np.diff(forest.starts // _SCORED_POSTS)) + 1
    return torch.cat([network(forest.batch(t)) for t in np.split(np.arange(len(forest)), cuts)])
