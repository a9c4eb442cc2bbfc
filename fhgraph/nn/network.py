"""What the training loop trains: batches of threads in, class logits out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.nn.layers import Dropout


class Network(nn.Module):
    """A subclass gives `build` and `thread_vectors`, and overrides what else it does differently.

    Args:
        width: Of a post's vector.
        classes: How many logits it gives.
        settings: Its method's, which include `OptimiserSettings`.
        backend: Of its sparse products.
        encoder: The transformer, for a network that reads token ids and not vectors.
    """

    decoupled_decay = False  # AdamW's weight decay instead of Adam's L2 penalty
    head: nn.Module

    def __init__(
        self, width: int, classes: int, settings: Any, backend: str = "torch", encoder: Any = None
    ) -> None:
        super().__init__()
        self.settings, self.backend, self.classes = settings, backend, classes
        self.feature_dropout = Dropout(getattr(settings, "feature_dropout", 0))
        self.build(width if encoder is None else self.adopt(encoder), classes)

    def adopt(self, encoder: Any) -> int:
        """Take what is needed of the transformer, and give the width."""
        raise NotImplementedError

    def build(self, width: int, classes: int) -> None:
        """Make the layers, with `head` as the classifier."""
        raise NotImplementedError

    def thread_vectors(self, batch: Batch) -> Tensor:
        """What `head` classifies: [threads, any width]."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        """Class logits: [threads, classes]."""
        return self.head(self.thread_vectors(batch))

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        return F.cross_entropy(self(batch), labels, class_weights)

    def parameter_groups(self) -> Iterable[Any]:
        return self.parameters()

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.parameter_groups(),
            lr=self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            decoupled_weight_decay=self.decoupled_decay,
            fused=True,
        )
