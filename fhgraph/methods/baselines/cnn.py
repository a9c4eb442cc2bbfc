"""A text CNN on the source post: filters over 3, 4 and 5 tokens, max-pooled.

Source: Chen, Liu and Kao (IKM), SemEval 2017, which FHGraph cites without settings.
Deviations: the sizes are those usual for this architecture, and the encoder's token embeddings,
frozen and standardised, stand for pretrained word vectors.
"""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.datasets.graphs import Batch
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import EncoderSettings
from fhgraph.nn.graph import take
from fhgraph.nn.layers import Dropout
from fhgraph.nn.network import Network
from fhgraph.nn.settings import SupervisedSettings
from fhgraph.runtime.settings import Count, Rate

_WINDOWS = (3, 4, 5)


@dataclass(frozen=True)
class Settings(EncoderSettings, SupervisedSettings):
    hidden: Count = 100  # filters of each window
    dropout: Rate = 0.5
    feature_dropout: Rate = 0.0


class TextCNNNetwork(Network):
    embeddings: Tensor

    def adopt(self, encoder: Any) -> int:
        table = encoder.get_input_embeddings().weight.detach().float()
        self.register_buffer("embeddings", (table - table.mean(0)) / table.std(), persistent=False)
        return table.shape[1]

    def build(self, width: int, classes: int) -> None:
        filters = self.settings.hidden
        self.filters = nn.ModuleList(nn.Conv1d(width, filters, n, padding=n - 1) for n in _WINDOWS)
        self.dropout = Dropout(self.settings.dropout)
        self.head = nn.Linear(len(_WINDOWS) * filters, classes)

    def thread_vectors(self, batch: Batch) -> Tensor:
        ids = take(batch.x, batch.sources)
        lengths = (ids >= 0).sum(1)
        # Threads of like length go together, or most of the work would be padding.
        order = lengths.argsort()
        parts = [self._pool(ids[rows], lengths[rows]) for rows in order.split(32)]
        return self.dropout(torch.cat(parts)[order.argsort()])

    def _pool(self, ids: Tensor, lengths: Tensor) -> Tensor:
        ids = ids[:, : int(lengths.max())]
        x = F.embedding(ids.clamp(min=0), self.embeddings) * (ids >= 0)[..., None]
        x = self.feature_dropout(x).transpose(1, 2)  # [threads, width, tokens]
        pooled = []
        for window, convolve in zip(_WINDOWS, self.filters, strict=True):
            found = convolve(x).relu()
            # Windows of padding alone would make a score depend on its batch.
            starts = torch.arange(found.shape[2], device=x.device) - window + 1
            pooled.append((found * (starts < lengths[:, None, None])).amax(2))
        return torch.cat(pooled, 1)


class TextCNN(NeuralMethod):
    settings = Settings(balance=True, learning_rate=1e-3, epochs=50, patience=4)
    network_class, reads_tokens, reads_replies = TextCNNNetwork, True, False
