"""Threads that are encoded once, to be scored and chosen from again after every update."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fhgraph.adaptation.update import updatable
from fhgraph.methods.default import Default
from fhgraph.methods.residual import Prior
from fhgraph.model.trained import TrainedModel
from fhgraph.runtime.progress import progress
from fhgraph.thread import Thread, content_key, in_batches, whole

_ROWS = 4096  # scored at a time


class Pool:
    """Serves `model`, and any update of it."""

    def __init__(self, model: TrainedModel, threads: Sequence[Thread]) -> None:
        method, count, start = model.method, len(threads), 0
        self.threads, self.is_read = threads, np.zeros(count, bool)
        self.prior = Prior(*np.zeros((2, count, len(method.labels))), *np.zeros((2, count)))
        for batch in in_batches(progress("Scoring", threads, unit=" threads")):
            rows, start = slice(start, start + len(batch)), start + len(batch)
            self.is_read[rows] = method.reads(batch)
            if not isinstance(method, Default):
                self.prior.logits[rows] = method.score(batch)
                continue
            found = method.prior(batch)
            if not rows.start:
                vectors = np.empty((count, found.vectors.shape[1]), np.float32)
                self.prior = self.prior._replace(vectors=vectors)
            for table, part in zip(self.prior, found, strict=True):
                table[rows] = part

    def probabilities(self, model: TrainedModel) -> np.ndarray:
        """[threads, classes]"""
        logits = self.prior.logits
        if (residual := getattr(model.method, "residual", None)) and len(logits):
            blocks = (slice(start, start + _ROWS) for start in range(0, len(logits), _ROWS))
            logits = np.concatenate([residual.logits(self.prior.take(rows)) for rows in blocks])
        return model.probabilities(logits, self.is_read)

    def select(self, model: TrainedModel, count: int) -> list[int]:
        """The positions of the threads most worth labelling, best first."""
        from fhgraph.adaptation.selection import choose  # needs scikit-learn, slow to import

        residual, seen = updatable(model).residual, model.seen
        known, first = [], dict[str, int]()
        for i, (thread, (key, home)) in enumerate(zip(self.threads, self._keys, strict=True)):
            if seen.has(*home):
                known.append(thread)
            elif self.is_read[i] and not thread.synthetic:
                first.setdefault(key, i)
        candidates = np.array([first[key] for key in sorted(first)], int)  # in a random order
        probabilities = self.probabilities(model)
        return choose(self.threads, self.prior, probabilities, candidates, known, residual, count)

    @cached_property
    def _keys(self) -> list[tuple[str, tuple[str, str]]]:
        """Each one's `content_key`, and its whole thread's id and key."""
        pairs = ((thread, whole(thread)) for thread in self.threads)
        return [(content_key(thread) if thread.within else home[1], home) for thread, home in pairs]
