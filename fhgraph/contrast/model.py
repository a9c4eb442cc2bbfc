"""What every method's network is: batches of threads in, class logits out."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.contrast.layers import Dropout
from fhgraph.contrast.settings import Settings
from fhgraph.contrast.training import Examples, History, Trainer
from fhgraph.datasets.forest import Batch, Forest
from fhgraph.encoder import TextEncoder
from fhgraph.thread import Thread


class Inspection(NamedTuple):
    logits: Tensor  # [threads, classes]
    unfamiliar: Tensor | None = None  # [threads]
    nearest: Tensor | None = None  # [threads, a few], numbers of training threads


class Model(nn.Module):
    """A method gives `build` and `forward`, and overrides what else it does differently."""

    reads_tokens = False  # whether `batch.x` holds token ids, padded with -1, instead of vectors
    reads_wording = False  # whether it needs `batch.wording`
    learns_unlabelled = False
    is_calibrated = False
    decoupled_decay = False  # AdamW's weight decay instead of Adam's L2 penalty
    # After `fit`, where a method has them: left-out training threads' logits, and their classes.
    out_of_fold: tuple[Tensor, np.ndarray] | None = None

    @classmethod
    def read(cls, threads: Sequence[Thread], settings: Settings, encoder: TextEncoder) -> Forest:
        """The threads in the form that this kind of network takes."""
        read = [settings.posts_read(thread) for thread in threads]
        texts = [post.text for posts in read for post in posts]
        trees = [t.parents()[: len(posts)] for t, posts in zip(threads, read, strict=True)]
        if cls.reads_tokens:
            return Forest(trees, encoder.token_ids(texts), device=encoder.device)
        sources = [thread.source.text for thread in threads if cls.reads_wording]
        vectors, rows, worded = encoder.encode_distinct(texts, sources)
        wording = torch.from_numpy(worded).to(encoder.device) if sources else None
        return Forest(trees, torch.from_numpy(vectors), rows, wording, encoder.device)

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

    def inspect(self, batch: Batch) -> Inspection:
        return Inspection(self(batch))

    def loss(
        self, batch: Batch, labels: Tensor, class_weights: Tensor | None, rng: np.random.Generator
    ) -> Tensor:
        return F.cross_entropy(self(batch), labels, class_weights)

    def fit(self, train: Examples, validation: Examples, seed: int) -> History:
        return self.trainer(train, seed).fit(validation)

    def trainer(self, train: Examples, seed: int) -> Trainer:
        return Trainer(self, train, seed)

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
            if name.endswith(("planes", "breaks_ties")):  # new in formats 3 and 4
                tensors.setdefault(name, buffer)
            if name in tensors and not buffer.numel():
                buffer.resize_(tensors[name].shape)
        self.load_state_dict(tensors)
