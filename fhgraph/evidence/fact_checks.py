"""Finding the fact-checked claims that a post repeats."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fhgraph.datasets import fact_checks
from fhgraph.datasets.fact_checks import FactCheck
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.evidence import similarity
from fhgraph.methods.base import Method
from fhgraph.runtime.files import StrPath

SHOWN = 3
CUT = 0.5


class FactCheckIndex:
    """Fact checks, ready to be searched. Python threads may search one index at once."""

    def __init__(self, checks: Sequence[FactCheck], encoder: TextEncoder) -> None:
        self.checks, self.encoder = list(checks), encoder
        texts = [f"{check.claim} {check.title or ''}" for check in checks]
        self._vectors, self._tfidf = (
            similarity.vectors(encoder, texts, True),
            similarity.vectorizer(),
        )
        self._terms = self._tfidf.fit_transform(texts).T.tocsr()

    @classmethod
    def of_file(cls, path: StrPath, method: Method, encoding: str | None = None) -> Self:
        checks = fact_checks.read(path, encoding)
        return cls(checks, similarity.encoder_for(method, [check.claim for check in checks]))

    def __len__(self) -> int:
        return len(self.checks)

    def match(self, texts: Sequence[str]) -> list[list[dict[str, Any]]]:
        """For each text, the best of the fact checks that reach the cut."""
        dense = similarity.vectors(self.encoder, texts) @ self._vectors.T
        scores = (4 * (dense - 0.75) + (self._tfidf.transform(texts) @ self._terms).toarray()) / 2
        return [
            [self._shown(n, row[n]) for n in np.argsort(-row)[:SHOWN] if row[n] >= CUT]
            for row in scores
        ]

    def _shown(self, number: int, score: float) -> dict[str, Any]:
        known = {k: v for k, v in self.checks[number]._asdict().items() if v is not None}
        return {"id": known["id"], "claim": known["claim"], "score": float(score)} | known
