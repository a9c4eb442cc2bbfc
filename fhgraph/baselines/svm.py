"""A linear SVM on the source post's bag of words.

Source: Enayet and El-Beltagy (NileTMRG), SemEval 2017, which FHGraph cites without settings.
Deviations: TF-IDF of the encoder's tokens and token pairs, hashed so that the model stores no
words; no features of accounts or stance.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from fhgraph.baselines.classical import Classical, copy_linear
from fhgraph.baselines.graphs import take
from fhgraph.contrast.sparse import Sparse
from fhgraph.contrast.training import Examples
from fhgraph.datasets.forest import Batch

_BUCKETS = 2**18


class WordSVM(Classical):
    reads_tokens = True
    penalties = (0.1, 0.3, 1, 3, 10)
    rarity: Tensor  # [buckets], the inverse document frequency

    def adopt(self, encoder: Any) -> int:
        return _BUCKETS

    def build(self, width: int, classes: int) -> None:
        self.head = nn.Linear(width, classes)
        self.register_buffer("rarity", torch.ones(width))

    def forward(self, batch: Batch) -> Tensor:
        bags = self._weighted(_bags(take(batch.x, batch.sources))).tocoo()
        matrix = Sparse(bags.row, bags.col, bags.data, bags.shape, self.backend)
        return matrix @ self.head.weight.T + self.head.bias

    def solver(self, train: Examples, seed: int) -> Callable[[float], None]:
        bags, labels = _bags(train.forest.sources()), train.labels.cpu().numpy()
        # A term that training never saw has no weight, and should not dilute those that do.
        rarity = TfidfTransformer().fit(bags).idf_ * (bags.getnnz(0) > 0)
        self.rarity.copy_(torch.from_numpy(rarity))
        x = self._weighted(bags)

        def solve(penalty: float) -> None:
            machine = LinearSVC(
                C=penalty, class_weight=self.class_weight, random_state=seed, max_iter=10_000
            )
            copy_linear(machine.fit(x, labels), self.head)

        return solve

    def _weighted(self, bags: Any) -> Any:
        return normalize(bags.multiply(self.rarity.cpu().numpy()).tocsr())


def _bags(ids: Tensor) -> Any:
    def terms(row: list[int]) -> list[str]:
        tokens = [str(token) for token in row if token >= 0]
        return tokens + [f"{a} {b}" for a, b in pairwise(tokens)]

    hasher = HashingVectorizer(
        analyzer=terms, n_features=_BUCKETS, binary=True, alternate_sign=False, norm=None
    )
    return hasher.transform(ids.tolist())
