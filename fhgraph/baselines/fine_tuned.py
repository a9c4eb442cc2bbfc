"""A control: the whole text encoder fine-tuned on the source post, under a linear head."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fhgraph.baselines.graphs import take
from fhgraph.contrast.model import Model
from fhgraph.datasets.forest import Batch
from fhgraph.pooling import pool_tokens


class FineTuned(Model):
    reads_tokens = True
    decoupled_decay = True

    def adopt(self, encoder: Any) -> int:
        self.encoder = copy.deepcopy(encoder).float()
        # Few tokens occur in a small training set, and their table is most of the weights.
        self.encoder.get_input_embeddings().requires_grad_(False)
        return encoder.config.hidden_size

    def build(self, width: int, classes: int) -> None:
        self.head = nn.Linear(width, classes)

    def forward(self, batch: Batch) -> Tensor:
        ids = take(batch.x, batch.sources)
        lengths = (ids >= 0).sum(1)
        order = lengths.argsort()  # like lengths together, to spare the padding
        vectors = [
            pool_tokens(self.encoder, ids[rows, : int(lengths[rows].max())])[0]
            for rows in order.split(16)
        ]
        return self.head(torch.cat(vectors)[order.argsort()])

    def parameter_groups(self) -> Iterable[Any]:
        head = {"params": self.head.parameters(), "lr": 10 * self.settings.learning_rate}
        return [{"params": self.encoder.parameters()}, head]
