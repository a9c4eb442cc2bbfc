"""A linear SVM on the source post's bag of words.

Source: Enayet and El-Beltagy (NileTMRG), SemEval 2017, which FHGraph cites without settings.
Deviations: TF-IDF of the encoder's tokens and token pairs, hashed so that the model stores no
words; no features of accounts or stance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from fhgraph.evaluation.metrics import validation_score
from fhgraph.methods.base import Method
from fhgraph.methods.baselines.classical import class_weight, linear_weights
from fhgraph.methods.settings import EncoderSettings
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import Thread

_BUCKETS = 2**18


@dataclass(frozen=True)
class Settings(EncoderSettings):
    balance: bool = True  # give each class the same total weight


class WordSVM(Method):
    settings, reads_replies, needs_only_tokens = Settings(), False, True

    def fit(self, data: TrainingSet) -> None:
        bags = self._bags(data.threads)
        # A term that training never saw has no weight, and should not dilute those that do.
        self.idf = (TfidfTransformer().fit(bags).idf_ * (bags.getnnz(0) > 0)).astype(np.float32)
        x, held = self._weighted(bags), self._weighted(self._bags(data.validation))
        options = {"class_weight": class_weight(self.settings), "random_state": self.seed}
        machines = (LinearSVC(C=c, max_iter=10_000, **options) for c in (0.1, 0.3, 1, 3, 10))
        self.linear = max(
            (linear_weights(machine.fit(x, data.classes)) for machine in machines),
            key=lambda found: validation_score(_logits(held, **found), data.validation_classes),
        )

    def score(self, threads: Sequence[Thread]) -> np.ndarray:
        return _logits(self._weighted(self._bags(threads)), **self.linear)

    def prepare(self, threads: Sequence[Thread]) -> None:
        self.encoder.token_ids([""])  # loads the tokenizer

    def state(self) -> dict[str, Any]:
        return self.linear | {"idf": self.idf}

    def restore(self, state: dict[str, Any]) -> None:
        self.idf, self.linear = state["idf"], {name: state[name] for name in ("weight", "bias")}

    def _bags(self, threads: Sequence[Thread]) -> Any:
        def terms(row: list[int]) -> list[str]:
            tokens = [str(token) for token in row if token >= 0]
            return tokens + [f"{a} {b}" for a, b in pairwise(tokens)]

        hasher = HashingVectorizer(
            analyzer=terms, n_features=_BUCKETS, binary=True, alternate_sign=False, norm=None
        )
        return hasher.transform(self.encoder.token_ids([t.source.text for t in threads]).tolist())

    def _weighted(self, bags: Any) -> Any:
        return normalize(bags.multiply(self.idf).tocsr())


def _logits(x: Any, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return x @ weight.T + bias
