"""The default method: the paper's contrast, two gated heads, and what updates have added."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fhgraph.contrast.captured import contrast_trainer
from fhgraph.contrast.settings import ContrastSettings
from fhgraph.datasets.graphs import Batch
from fhgraph.methods.base import UPDATED
from fhgraph.methods.gated import GatedRidge
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.residual import Prior, Residual
from fhgraph.methods.ridge import NEAREST
from fhgraph.methods.settings import GraphSettings
from fhgraph.nn.backends import BACKENDS
from fhgraph.nn.training import Examples, History
from fhgraph.runtime.progress import progress
from fhgraph.runtime.settings import Count, Natural, Positive, Rate, Weight
from fhgraph.thread import Thread

_FITTED = ("shift", "weights", "slope")  # of a residual


@dataclass(frozen=True)
class Settings(GraphSettings, ContrastSettings):
    max_replies: Natural | None = None
    project_replies: bool = True
    text_hidden: Count = 256
    feature_dropout: Rate = 0.3
    learning_rate: Positive = 0.002
    contrast: bool = True
    epochs: Count = 4  # of the contrast
    heads: Literal["both", "near", "far"] = "both"  # near is the kernel alone, far the linear one
    shrinkage: Positive = 15  # the linear head's ridge, against features of variance 1
    synthetic_weight: Weight | None = None  # by default, chosen on left-out training threads
    out_of_fold: bool = True  # whether those threads help to choose the threshold


class Default(NeuralMethod):
    settings, network_class, backends = Settings(), GatedRidge, BACKENDS
    reads_inner_layers = learns_unlabelled = is_calibrated = fits_features_on_real = True
    residual: Residual | None = None  # what updates have added

    def train(self, train: Examples, validation: Examples) -> None:
        """Nothing here is chosen on `validation`: leaving out training threads tells more."""
        epochs, seconds = self.settings.epochs if self.settings.contrast else 0, []
        trainer = contrast_trainer(self.network.contrasted, train, self.seed)
        trainer.pool = np.flatnonzero(train.origins() == trainer.pool)  # the real threads
        for _ in progress("Contrasting", range(epochs), unit=" epochs"):
            start = time.perf_counter()
            trainer.epoch()
            seconds.append(time.perf_counter() - start)
        weights, left_out = self.network.fit_heads(train)
        self.held_out = left_out if self.settings.out_of_fold else None
        self.history = History(epochs, epochs, statistics.median(seconds or [0]), *weights)

    def outputs(self, batch: Batch) -> Sequence[Tensor]:
        found = [part.cpu().numpy() for part in self.network.outputs(batch)]
        prior, nearest = Prior(*found[:4]), found[4:]
        logits, is_unfamiliar = prior.logits, prior.is_unfamiliar
        if self.residual:
            logits = self.residual.logits(prior)
            nearest = self._with_taught(prior.vectors, self.residual.taught.vectors, nearest)
        return list(map(torch.from_numpy, [logits, is_unfamiliar, *nearest]))

    @torch.no_grad()
    def prior(self, threads: Sequence[Thread]) -> Prior:
        self.network.eval()
        found = (self.network.outputs(batch)[:4] for batch in self._read(threads).batches())
        return Prior(*(torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True)))

    def state(self) -> dict[str, Any]:
        if not (residual := self.residual):
            return super().state()
        own = {name: getattr(residual, name) for name in _FITTED} | residual.taught._asdict()
        return super().state() | {f"residual.{name}": array for name, array in own.items()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if "residual.weights" in state:
            taught = Prior(*(state[f"residual.{name}"] for name in Prior._fields))
            self.residual = Residual(taught=taught, **{n: state[f"residual.{n}"] for n in _FITTED})

    def _with_taught(
        self, vectors: np.ndarray, taught: np.ndarray, nearest: list[np.ndarray]
    ) -> list[np.ndarray]:
        """The nearest threads and their cosines, among those of the updates too."""
        cosines = vectors @ taught.T
        numbers = np.broadcast_to(UPDATED + np.arange(len(taught)), cosines.shape)
        both = [np.hstack([new, *nearest[i : i + 1]]) for i, new in enumerate((numbers, cosines))]
        order = torch.from_numpy(both[1]).topk(min(NEAREST, both[1].shape[1])).indices.numpy()
        return [np.take_along_axis(part, order, 1) for part in both]
