"""Replies' vectors without running the encoder, at about a hundredth of its cost.

A post's input embeddings are averaged with smooth inverse frequency weights (Arora et al. 2017).
A ridge regression maps that to the encoder's own vector. It is fitted on the training sources,
which are encoded anyway, and on a few replies, whose words the sources may lack.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.nn.layers import FittedModule

ENCODED_REPLIES = 512
_SMOOTHING = 1e-3  # the frequency at which a token's weight has halved
_RIDGE = 0.3  # against the mean squared distance of a post from their centre
_CHUNK = 4096  # posts at a time

Tokens = Sequence[np.ndarray]  # each post's rows of the embeddings


class Projection(FittedModule):
    weights: Tensor  # [vocabulary]
    centre: Tensor  # [embeddings' width]
    matrix: Tensor  # [embeddings' width, width]

    def __init__(self) -> None:
        super().__init__(weights=torch.float32, centre=torch.float32, matrix=torch.float32)

    def fit(self, embeddings: Tensor, posts: Tokens, encoded: Tokens, vectors: Tensor) -> None:
        """`posts` are all the training posts, and `vectors` the encoder's for the `encoded`."""
        counts = np.bincount(np.concatenate(posts), minlength=len(embeddings))
        frequencies = torch.from_numpy(counts / max(1, int(counts.sum()))).float()
        self.weights = _SMOOTHING / (_SMOOTHING + frequencies)
        total = sum(means.sum(0) for means in self._means(embeddings, posts))
        self.centre = torch.as_tensor(total) / max(1, sum(map(bool, map(len, posts))))
        x = torch.cat(list(self._means(embeddings, encoded)))
        x -= x.mean(0)
        gram = (x.T @ x).double()
        gram.diagonal().add_(_RIDGE * gram.trace() / len(x) + 1e-9)
        self.matrix = torch.linalg.solve(gram, (x.T @ vectors).double()).float()

    def forward(self, embeddings: Tensor, replies: Tokens, out: Tensor) -> None:
        """Fills `out`, [replies, width]. A reply without text gets zeros, which say nothing."""
        for means, rows in zip(self._means(embeddings, replies), out.split(_CHUNK), strict=False):
            means -= self.centre * means.any(1, keepdim=True)
            torch.mm(means, self.matrix, out=rows)

    def _means(self, embeddings: Tensor, posts: Tokens) -> Iterator[Tensor]:
        """Of unit length, so that a long post counts as a short one does."""
        for start in range(0, len(posts), _CHUNK):
            some = posts[start : start + _CHUNK]
            ids = torch.from_numpy(np.concatenate(some)).long()
            offsets = torch.from_numpy(np.cumsum([0, *map(len, some[:-1])]))
            weights = self.weights.index_select(0, ids)
            sums = F.embedding_bag(ids, embeddings, offsets, mode="sum", per_sample_weights=weights)
            yield F.normalize(sums)
