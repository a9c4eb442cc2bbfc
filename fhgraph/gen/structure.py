"""The structure generator: the autoencoder and the diffusion model, trained and sampled."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from fhgraph.datasets.graphs import shuffled_batches
from fhgraph.gen.diffusion import Diffusion
from fhgraph.gen.statistics import Statistics, statistics
from fhgraph.gen.trees import Tree, canonical
from fhgraph.gen.vae import TreeVAE, tree_graphs
from fhgraph.runtime.files import digest, file_digest
from fhgraph.runtime.hardware import seeded, to_device
from fhgraph.runtime.progress import progress
from fhgraph.runtime.store import Store

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
_NAMES = Statistics._fields
_BATCH = 128


class Schedule(NamedTuple):
    learning_rate: float
    autoencoder_epochs: int
    denoiser_epochs: int
    most_steps: int  # of the autoencoder; the denoiser's cheaper steps get five times as many


FINE_TUNING = Schedule(1e-4, 100, 500, most_steps=1500)


class TreeModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vae, self.diffusion = TreeVAE(len(_NAMES)), Diffusion(len(_NAMES))

    @classmethod
    def pretrained(cls, device: torch.device) -> Self:
        with seeded(0, device):  # leaves the caller's random numbers alone
            model = cls()
        model.load_state_dict(safetensors.torch.load_file(PRETRAINED))
        return model.to(device)

    @classmethod
    def fine_tuned(cls, trees: Sequence[Tree], seed: int, device: torch.device) -> Self:
        """Cached, so that a resumed run draws the same trees and finds its answers again."""
        model, store = cls.pretrained(device), Store("tree-models")
        key = digest([file_digest(PRETRAINED), FINE_TUNING, trees, seed, device.type])
        [weights] = store.get([key])
        if weights:
            model.load_state_dict(safetensors.torch.load(weights))
        else:
            model.fit(trees, FINE_TUNING, seed)
            store.put([(key, safetensors.torch.save(model.state_dict()))])
        return model

    @property
    def device(self) -> torch.device:
        return self.diffusion.signal.device

    def fit(self, trees: Sequence[Tree], schedule: Schedule, seed: int) -> None:
        """The autoencoder first, and then the denoiser on its latents."""
        trees, rng = [canonical(tree) for tree in trees], np.random.default_rng(seed)
        graphs = tree_graphs(trees, self.device)
        conditions, _ = self._conditions([statistics(tree)._asdict() for tree in trees])

        def train(
            part: nn.Module, loss: Callable[[np.ndarray], Tensor], epochs: int, most: int
        ) -> None:
            steps = min(most, epochs * -(-len(trees) // _BATCH))
            optimizer = torch.optim.Adam(part.parameters(), schedule.learning_rate, fused=True)
            decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
            batches: list[np.ndarray] = []
            for _ in progress(f"Fitting {type(part).__name__}", range(steps), unit=" steps"):
                batches = batches or shuffled_batches(len(trees), _BATCH, rng)
                optimizer.zero_grad()
                loss(batches.pop()).backward()
                nn.utils.clip_grad_norm_(part.parameters(), 10, foreach=True)
                optimizer.step()
                decay.step()

        def autoencoder_loss(rows: np.ndarray) -> Tensor:
            return self.vae.loss(graphs.batch(rows), conditions[to_device(rows, self.device)])

        def denoiser_loss(rows: np.ndarray) -> Tensor:
            index = to_device(rows, self.device)
            z = mu[index] + log_sigma[index].exp() * torch.randn_like(mu[index])
            # Half the trees hide some statistics, so that a user may ask for any few of them.
            given = rng.random((len(rows), len(_NAMES))) < 2 * rng.random((len(rows), 1)) ** 1.5
            given[:, _NAMES.index("nodes")] = True
            return self.diffusion.loss(z, conditions[index], to_device(given, self.device))

        with seeded(seed, self.device):
            train(self.vae, autoencoder_loss, schedule.autoencoder_epochs, schedule.most_steps)
            with torch.no_grad():
                parts = np.array_split(np.arange(len(trees)), -(-len(trees) // 1024))
                encoded = [self.vae.encode(graphs.batch(rows)) for rows in parts]
            mu, log_sigma = map(torch.cat, zip(*encoded, strict=True))
            train(self.diffusion, denoiser_loss, schedule.denoiser_epochs, 5 * schedule.most_steps)

    def sample(self, shapes: Sequence[Mapping[str, float]], seed: int) -> list[list[int]]:
        """A tree for each shape: any of the statistics by name, `nodes` among them."""
        with seeded(seed, self.device):
            z = self.diffusion.sample(*self._conditions(shapes))
            return self.vae.decode(z, [int(shape["nodes"]) for shape in shapes])

    def _conditions(self, shapes: Sequence[Mapping[str, float]]) -> tuple[Tensor, Tensor]:
        """The scaled statistics [trees, 14], and which of them are given."""
        values = np.array([[shape.get(n, np.nan) for n in _NAMES] for shape in shapes], np.float32)
        # A fixed scale: one fitted to the data would divide by zero where a statistic is constant.
        scaled = np.sign(values) * np.log1p(np.abs(values))
        given = ~np.isnan(values)
        return to_device(np.where(given, scaled - 1, 0), self.device), to_device(given, self.device)
