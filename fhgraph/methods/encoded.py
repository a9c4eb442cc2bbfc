"""Methods that read a thread as a tree of encoded posts, and keep their state in a torch module."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fhgraph.datasets.graphs import Batch, GraphDataset, standardiser
from fhgraph.methods.base import Inspection, Method
from fhgraph.methods.projection import ENCODED_REPLIES, Projection, Tokens
from fhgraph.nn.layers import restore
from fhgraph.nn.training import Examples
from fhgraph.runtime.hardware import seeded
from fhgraph.runtime.memory_map import new_matrix
from fhgraph.runtime.thread_pool import without_spinning
from fhgraph.splits.training_set import TrainingSet
from fhgraph.text import text_sample
from fhgraph.thread import Post, Thread, parents_of


class EncodedMethod(Method):
    reads_tokens = False  # whether `batch.x` holds token ids, padded with -1, instead of vectors
    reads_inner_layers = False  # whether it needs `batch.inner`
    fits_features_on_real = False  # so that synthetic threads of weight 0 change nothing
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
        """The logits; then, where the method has them, the last three of an `Inspection`."""

    def fit(self, data: TrainingSet) -> None:
        shaping = self._shaping(data)
        graphs = self._read(shaping, is_training=True)
        if len(shaping) < len(data.threads):
            graphs = self._read(data.threads)
        classes, truth = torch.tensor(data.classes, device=self.device), data.validation_classes
        events = [thread.event for thread in data.threads]
        train = Examples(graphs, classes, data.origins(), data.first_copies(), events)
        validation = Examples(self._read(data.validation), classes.new_tensor(truth))
        with seeded(self.seed, self.device), without_spinning():
            self.network = self.build(len(self.centre)).to(self.device)
            self.train(train, validation)
        held = [(self._outputs(validation.graphs)[0], truth), *filter(None, [self.held_out])]
        logits, truth = map(np.concatenate, zip(*held, strict=True))
        self.held_out = logits, truth

    def score(self, threads: Sequence[Thread]) -> np.ndarray:
        return self.inspect(threads).logits

    def inspect(self, threads: Sequence[Thread]) -> Inspection:
        graphs = self._read(threads)
        logits, *others = self._outputs(graphs)
        return Inspection(logits, lambda *which: self._outputs(graphs.without(*which))[0], *others)

    @torch.no_grad()
    def embed(self, threads: Sequence[Thread]) -> np.ndarray:
        self.network.eval()
        return self.all_vectors(self._read(threads)).cpu().numpy()

    def all_vectors(self, graphs: GraphDataset) -> Tensor:
        return torch.cat([self.vectors(batch) for batch in graphs.batches()])

    def prepare(self, threads: Sequence[Thread], is_training: bool = False) -> None:
        read = [self.posts_read(thread) for thread in threads]
        texts = self._to_encode(read, is_training)
        self._encode(read, texts)
        if self.projects_replies:
            self._tokens(read, texts if is_training else [], keep=True)

    def prepare_fit(self, data: TrainingSet) -> None:
        self.prepare(shaping := self._shaping(data), is_training=True)
        self.prepare(
            data.validation
            if len(shaping) == len(data.threads)
            else [*data.threads, *data.validation]
        )

    def state(self) -> dict[str, Any]:
        tensors = self.network.state_dict(prefix="network.")
        tensors |= {"centre": self.centre, "scale": self.scale}
        tensors |= self.projection.state_dict(prefix="projection.") if self.projects_replies else {}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def restore(self, state: dict[str, Any]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            names = (name for name in state if name.startswith(prefix))
            return {name.removeprefix(prefix): torch.from_numpy(state[name]) for name in names}

        self.centre, self.scale = (torch.from_numpy(state[name]) for name in ("centre", "scale"))
        with seeded(self.seed, self.device):  # leaves the caller's random numbers alone
            self.network = self.build(len(self.centre)).to(self.device)
        restore(self.network, under("network."))
        if self.projects_replies:
            self.projection = Projection()
            restore(self.projection, under("projection."))

    @torch.no_grad()
    def _outputs(self, graphs: GraphDataset) -> list[np.ndarray]:
        self.network.eval()
        found = zip(*map(self.outputs, graphs.batches()), strict=True)
        return [torch.cat(parts).cpu().numpy() for parts in found]

    def _shaping(self, data: TrainingSet) -> list[Thread]:
        return [t for t in data.threads if not (t.synthetic and self.fits_features_on_real)]

    def _read(self, threads: Sequence[Thread], is_training: bool = False) -> GraphDataset:
        """The training threads also decide how features are scaled and replies projected."""
        read = [self.posts_read(thread) for thread in threads]
        features, rows, inner = self._encode(read, texts := self._to_encode(read, is_training))
        if is_training:
            self.centre, self.scale = torch.zeros_like(features[0]), torch.ones_like(features[0])
            if getattr(self.settings, "standardise", False):
                self.centre, self.scale = standardiser(features)
        if self.centre.any() or (self.scale != 1).any():  # else a mapped table is left unwritten
            features.sub_(self.centre).mul_(self.scale)
        if self.projects_replies:
            encoded, replies = self._tokens(read, texts if is_training else [])
            if is_training:
                self.projection, posts = Projection(), [*encoded[: len(read)], *replies]
                self.projection.fit(self.encoder.embeddings, posts, encoded, features[rows])
            features, rows = self._with_replies(read, features, rows[: len(read)], replies)
        inner = inner if inner is None else inner.to(self.device)
        return GraphDataset(list(map(parents_of, read)), features, rows, inner, self.device)

    def _to_encode(self, read: list[Sequence[Post]], is_training: bool) -> list[str]:
        """Every post; or the sources, and then any replies that the projection learns from."""
        if not self.projects_replies:
            return [post.text for posts in read for post in posts]
        replies = (post.text for posts in read for post in posts[1:] if is_training)
        return [posts[0].text for posts in read] + text_sample(replies, ENCODED_REPLIES)

    def _encode(
        self, read: list[Sequence[Post]], texts: list[str]
    ) -> tuple[Tensor, np.ndarray, Tensor | None]:
        """A table of features, each text's row in it, and the sources' inner-layer means."""
        if self.reads_tokens:
            return self.encoder.token_ids(texts), np.arange(len(texts)), None
        sources = [posts[0].text for posts in read if self.reads_inner_layers]
        vectors, rows, inner = self.encoder.encode_distinct(texts, sources)
        return torch.from_numpy(vectors), rows, torch.from_numpy(inner) if sources else None

    def _tokens(
        self, read: list[Sequence[Post]], texts: list[str], keep: bool = False
    ) -> tuple[Tokens, Tokens]:
        """Those of the texts, and those of the replies."""
        found = self.encoder.own_tokens(texts + [p.text for posts in read for p in posts[1:]], keep)
        return found[: len(texts)], found[len(texts) :]

    def _with_replies(
        self, read: list[Sequence[Post]], sources: Tensor, rows: np.ndarray, replies: Tokens
    ) -> tuple[Tensor, np.ndarray]:
        """The sources' table and rows, with a row added for each reply."""
        table = torch.from_numpy(new_matrix(len(sources) + len(replies), sources.shape[1]))
        table[: len(sources)] = sources
        if replies:
            self.projection(self.encoder.embeddings, replies, table[len(sources) :])
        before = np.cumsum([0, *(len(posts) - 1 for posts in read[:-1])])
        return table, np.insert(np.arange(len(sources), len(table)), before, rows)
