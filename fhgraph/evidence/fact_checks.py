"""Finding the fact-checked claims that a post repeats.

The more claims a file has, the closer the best wrong one comes. So the cut is not on a claim's
score, but on its margin over the runners-up, which rise with it.
"""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np

from fhgraph.datasets import fact_checks
from fhgraph.datasets.fact_checks import FactCheck
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.errors import InputError
from fhgraph.evidence.similarity import (
    background,
    encoder_for,
    gram_counts,
    idf,
    readable,
    term_counts,
    terms,
    tfidf,
    unit,
)
from fhgraph.methods.base import Method
from fhgraph.runtime.files import StrPath

# docs/evidence.md has the measurements behind these.
CUT = 0.105
SHOWN = 3
_RANKS = 10  # the runners-up are those after the shown ones, down to this rank
# Their mean score is held within these: a small file has no rival to a chance likeness, and where
# many have checked one claim, its runners-up are right too.
_RUNNERS_UP = (0.12, 0.4)
_SPELLING = 0.4  # its share of a score; the rest is meaning
_SPREADS = 11  # standard deviations above unrelated texts' cosine, at which meaning scores 1
_CELLS = 1 << 22  # texts times claims, scored at a time


class Ranking(NamedTuple):
    numbers: np.ndarray  # [ranks], of the best fact checks, best first
    scores: np.ndarray  # [ranks], from about 0 for unrelated texts to about 1 for the same
    margins: np.ndarray  # [ranks]


class FactCheckIndex:
    """Fact checks, ready to be searched. Python threads may search one index at once."""

    def __init__(self, checks: Sequence[FactCheck], encoder: TextEncoder) -> None:
        self.checks, self.encoder = list(checks), encoder
        # The background comes last. It may be a runner-up, but never a match.
        texts = [*(f"{check.claim} {check.title or ''}" for check in checks), *background()]
        self._vectors = unit(encoder.encode(texts, passages=True))
        grams = gram_counts(*term_counts([*map(terms, texts)]))
        self._idf = idf(grams)
        self._grams = tfidf(grams, self._idf).T.tocsr()
        # Each encoder has its own range of cosines: E5's begins at 0.7.
        cosines = unit(encoder.encode(background())) @ self._vectors[len(checks) :].T
        unrelated = cosines[~np.eye(len(cosines), dtype=bool)]
        self._zero, self._range = unrelated.mean(), max(_SPREADS * unrelated.std(), 1e-6)

    @classmethod
    def of_file(cls, path: StrPath, method: Method) -> Self:
        if not isinstance(path, str | PathLike):
            raise InputError(f"give a file, or what load_fact_checks gave, not {path!r:.40}")
        try:
            checks = fact_checks.read(path)
        except InputError as error:
            if "with --encoding" not in str(error):  # which is that of the threads
                raise
            raise InputError(f"{path} is not UTF-8; save the fact checks as UTF-8") from None
        return cls(checks, encoder_for(method, [check.claim for check in checks]))

    def __len__(self) -> int:
        return len(self.checks)

    def __repr__(self) -> str:
        return f"<FactCheckIndex of {len(self):,} claims>"

    def match(self, texts: Sequence[str]) -> list[list[dict[str, Any]]]:
        """For each text, the best of the fact checks that reach the cut, as a record has them."""
        return [
            [
                self._shown(number, score)
                for number, score, margin in zip(*found, strict=True)
                if margin >= CUT
            ][:SHOWN]
            for found in map(self.ranking, self.scores(texts))
        ]

    def scores(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        """For each text, its score against every claim and then the background."""
        words, vectors = [*map(terms, texts)], unit(self.encoder.encode(texts))
        grams = tfidf(gram_counts(*term_counts(words)), self._idf)
        has_meaning = readable(self.encoder, texts) & np.array([*map(bool, words)], bool)
        step = max(1, _CELLS // len(self._vectors))
        for start in range(0, len(texts), step):
            some = slice(start, start + step)
            meaning = ((vectors[some] @ self._vectors.T - self._zero) / self._range).clip(max=1)
            spelling = (grams[some] @ self._grams).toarray()
            yield from (1 - _SPELLING) * meaning * has_meaning[some, None] + _SPELLING * spelling

    def ranking(self, scores: np.ndarray) -> Ranking:
        """From one text's `scores`. Of equal claims, the first in the file comes first."""
        best = np.flatnonzero(scores >= np.partition(scores, -_RANKS)[-_RANKS])
        best = best[np.argsort(-scores[best], kind="stable")[:_RANKS]]
        runners_up = scores[best[SHOWN:]].mean().clip(*_RUNNERS_UP)
        best = best[best < len(self)]
        return Ranking(best, scores[best], scores[best] - runners_up)

    def _shown(self, number: int, score: float) -> dict[str, Any]:
        known = {k: v for k, v in self.checks[number]._asdict().items() if v is not None}
        # Rounded, since the last digits depend on the batch.
        return {"id": known["id"], "claim": known["claim"], "score": round(float(score), 4)} | known
