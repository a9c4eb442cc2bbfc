"""Methods that read a thread as a tree of encoded posts, and keep their state in a torch module."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fhgraph.datasets.graphs import Batch, GraphDataset, standardiser
from fhgraph.methods.base import Inspection, Method
from fhgraph.nn.training import Examples
from fhgraph.runtime.hardware import seeded
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import Thread


class EncodedMethod(Method):
    reads_tokens = False  # whether `batch.x` holds token ids, padded with -1, instead of vectors
    reads_inner_layers = False  # whether it needs `batch.inner`
    network: Any  # a torch module

    @abstractmethod
    def build(self, width: int) -> Any:
        """The untrained `network`, for posts' vectors of this width."""

    @abstractmethod
    def train(self, train: Examples, validation: Examples) -> None:
        """Fit `network`, with torch's generators seeded."""

    @abstractmethod
    def vectors(self, batch: Batch) -> Tensor:
        """[threads, any width]"""

    @abstractmethod
    def outputs(self, batch: Batch) -> Sequence[Tensor]:
        """The logits; then, where the method has them, `unfamiliar` and `nearest`."""

    def fit(self, data: TrainingSet) -> None:
        graphs = self._read(data.threads)
        self.centre = torch.zeros_like(graphs.features[0])
        self.scale = torch.ones_like(self.centre)
        if getattr(self.settings, "standardise", False):
            self.centre, self.scale = standardiser(graphs.features)
        graphs.scaled(self.centre, self.scale)
        classes, truth = torch.tensor(data.classes, device=self.device), data.validation_classes
        train = Examples(graphs, classes, data.origins(), data.first_copies())
        validation = Examples(self._scaled(data.validation), classes.new_tensor(truth))
        with seeded(self.seed, self.device):
            self.network = self.build(len(self.centre)).to(self.device)
            self.train(train, validation)
        held = [(self._outputs(validation.graphs)[0], truth), *filter(None, [self.held_out])]
        logits, truth = map(np.concatenate, zip(*held, strict=True))
        self.held_out = logits, truth

    def score(self, threads: Sequence[Thread]) -> np.ndarray:
        return self.inspect(threads).logits

    def inspect(self, threads: Sequence[Thread]) -> Inspection:
        graphs = self._scaled(threads)
        logits, *others = self._outputs(graphs)
        return Inspection(logits, lambda *which: self._outputs(graphs.without(*which))[0], *others)

    @torch.no_grad()
    def embed(self, threads: Sequence[Thread]) -> np.ndarray:
        self.network.eval()
        return self.all_vectors(self._scaled(threads)).cpu().numpy()

    def all_vectors(self, graphs: GraphDataset) -> Tensor:
        return torch.cat([self.vectors(batch) for batch in graphs.batches()])

    def prepare(self, threads: Sequence[Thread]) -> None:
        self._read(threads)

    def state(self) -> dict[str, Any]:
        tensors = self.network.state_dict(prefix="network.")
        tensors |= {"centre": self.centre, "scale": self.scale}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, state: dict[str, Any]) -> None:
        tensors = {name: torch.from_numpy(array).to(self.device) for name, array in state.items()}
        self.centre, self.scale = tensors.pop("centre"), tensors.pop("scale")
        tensors = {name.removeprefix("network."): tensor for name, tensor in tensors.items()}
        with seeded(self.seed, self.device):  # leaves the caller's random numbers alone
            self.network = self.build(len(self.centre)).to(self.device)
        for name, buffer in self.network.named_buffers():
            if name in tensors and not buffer.numel():  # its size came from the training data
                buffer.resize_(tensors[name].shape)
        self.network.load_state_dict(tensors)

    @torch.no_grad()
    def _outputs(self, graphs: GraphDataset) -> list[np.ndarray]:
        self.network.eval()
        found = zip(*map(self.outputs, graphs.batches()), strict=True)
        return [torch.cat(parts).cpu().numpy() for parts in found]

    def _scaled(self, threads: Sequence[Thread]) -> GraphDataset:
        return self._read(threads).scaled(self.centre, self.scale)

    def _read(self, threads: Sequence[Thread]) -> GraphDataset:
        read = [self.posts_read(thread) for thread in threads]
        texts = [post.text for posts in read for post in posts]
        trees = [t.parents()[: len(posts)] for t, posts in zip(threads, read, strict=True)]
        if self.reads_tokens:
            return GraphDataset(trees, self.encoder.token_ids(texts), device=self.device)
        sources = [thread.source.text for thread in threads if self.reads_inner_layers]
        found = self.encoder.encode_distinct(texts, sources)
        inner = torch.from_numpy(found.inner).to(self.device) if sources else None
        return GraphDataset(trees, torch.from_numpy(found.vectors), found.rows, inner, self.device)
