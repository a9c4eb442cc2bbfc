"""A control: the whole text encoder fine-tuned on the source post, under a linear head."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.encoding import MINILM
from fhgraph.encoding.pooling import pool
from fhgraph.encoding.transformer import forward
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import EncoderSettings
from fhgraph.nn.graph import take
from fhgraph.nn.network import Network
from fhgraph.nn.settings import SupervisedSettings


@dataclass(frozen=True)
class Settings(EncoderSettings, SupervisedSettings):
    encoder: str = MINILM


class FineTunedNetwork(Network):
    decoupled_decay = True

    def adopt(self, encoder: Any) -> int:
        self.encoder = copy.deepcopy(encoder).float()
        # Few tokens occur in a small training set, and their table is most of the weights.
        self.encoder.get_input_embeddings().requires_grad_(False)
        return encoder.config.hidden_size

    def build(self, width: int, classes: int) -> None:
        self.head = nn.Linear(width, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        ids = take(batch.x, batch.sources)
        lengths = (ids >= 0).sum(1)
        order = lengths.argsort()  # like lengths together, to spare the padding
        vectors = [
            pool(forward(self.encoder, ids[rows, : int(lengths[rows].max())]))[0]
            for rows in order.split(16)
        ]
        return torch.cat(vectors)[order.argsort()]

    def parameter_groups(self) -> Iterable[Any]:
        head = {"params": self.head.parameters(), "lr": 10 * self.settings.learning_rate}
        return [{"params": self.encoder.parameters()}, head]


class FineTuned(NeuralMethod):
    settings = Settings(
        balance=True, learning_rate=5e-5, weight_decay=0.01, batch_size=32, epochs=3
    )
    network_class, reads_tokens, reads_replies = FineTunedNetwork, True, False
