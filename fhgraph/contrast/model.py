"""What every method's network is: batches of threads in, class logits out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.contrast.layers import Dropout
from fhgraph.contrast.settings import Settings
from fhgraph.contrast.training import Examples, History, Trainer
from fhgraph.datasets.forest import Batch


class Model(nn.Module):
    """A method gives `build` and `forward`, and overrides what else it does differently."""

    reads_tokens = False  # whether `batch.x` holds token ids, padded with -1, instead of vectors
    decoupled_decay = False  # AdamW's weight decay instead of Adam's L2 penalty

    def __init__(
        self,
        width: int,
        classes: int,
        settings: Settings,
        backend: str = "torch",
        encoder: Any = None,
    ) -> None:
        super().__init__()
        self.settings, self.backend, self.classes = settings, backend, classes
        self.feature_dropout = Dropout(settings.feature_dropout)
        self.build(self.adopt(encoder) if self.reads_tokens else width, classes)

    def adopt(self, encoder: Any) -> int:
        """For those that read tokens: take what is needed of the encoder, and give the width."""
        raise NotImplementedError

    def build(self, width: int, classes: int) -> None:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        """Class logits: [threads, classes]."""
        raise NotImplementedError

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        return F.cross_entropy(self(batch), labels, class_weights)

    def fit(self, train: Examples, validation: Examples, seed: int) -> History:
        return Trainer(self, train, seed).fit(validation)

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

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Load saved weights. Some buffers take their size from the training data."""
        for name, buffer in self.named_buffers():
            if name in tensors and not buffer.numel():
                buffer.resize_(tensors[name].shape)
        self.load_state_dict(tensors)
