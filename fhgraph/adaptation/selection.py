"""Active learning: the labels that would most narrow the posterior where the model is unsure."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fhgraph.evaluation.duplicates import has_near_copy, near_copies
from fhgraph.evaluation.metrics import log_softmax
from fhgraph.methods.residual import Prior, Residual, kernel
from fhgraph.text import content_words
from fhgraph.thread import Thread

_SHORTLIST = 1536  # threads that are compared with each other, whatever the size of the pool
_PICKS = 256  # from one shortlist
_FOCUS = 2  # the power of a thread's own doubt in its worth


def choose(
    threads: Sequence[Thread],
    prior: Prior,
    probabilities: np.ndarray,
    candidates: np.ndarray,
    known: list[Thread],
    residual: Residual | None,
    count: int,
) -> list[int]:
    """Up to `count` of the `candidates`, none a near copy of another or of a `known` thread."""
    doubt = _doubt(probabilities)
    # Weighted sampling without replacement, so that a shortlist keeps the pool's density.
    draws = np.random.default_rng(0).exponential(size=len(candidates))
    left = candidates[np.argsort(draws / doubt[candidates] ** _FOCUS, kind="stable")]
    picks: list[int] = []
    barred = list(map(_words, known))
    while len(left) and len(picks) < count:
        rows, left = left[:_SHORTLIST], left[_SHORTLIST:]
        rows = rows[~has_near_copy([_words(threads[i]) for i in rows], barred)]
        if not len(rows):
            continue
        texts = [_words(threads[i]) for i in rows]
        best = _greedy(_covariance(prior.vectors[rows], residual), doubt[rows], near_copies(texts))
        found = list(islice(best, min(_PICKS, count - len(picks))))
        picks += rows[found].tolist()
        barred += [texts[i] for i in found]
        if len(found) == _PICKS:  # else none of the shortlist is left, or none is wanted
            left = np.concatenate([np.delete(rows, found), left])
    return picks


def _greedy(covariance: np.ndarray, doubt: np.ndarray, is_copy: np.ndarray) -> Iterator[int]:
    """Each pick removes the most variance, summed over the threads and weighted by their doubt.

    A label counts as an observation with noise 1 / doubt, as in Laplace's approximation. What it
    will say is not needed, so the picks of one batch differ from each other.
    """
    is_free, weights = np.ones(len(doubt), bool), doubt.astype(covariance.dtype)
    while is_free.any():
        spread = covariance.diagonal() + 1 / weights
        worth = np.square(covariance) @ weights / spread * weights**_FOCUS
        yield (pick := int(np.where(is_free, worth, -1).argmax()))
        is_free &= ~is_copy[pick]
        is_free[pick] = False
        covariance -= np.outer(covariance[pick], covariance[pick] / spread[pick])


def _covariance(vectors: np.ndarray, residual: Residual | None) -> np.ndarray:
    """Of the threads' log-odds, given the labels so far."""
    covariance = kernel(vectors, vectors)
    if residual and len(residual.weights):
        taught = residual.landmarks
        noise = np.diag(1 / _doubt(np.exp(log_softmax(residual.logits(taught)))))
        between = kernel(taught.vectors, vectors)
        covariance -= between.T @ np.linalg.solve(
            kernel(taught.vectors, taught.vectors) + noise, between
        )
    return covariance.astype(np.float32)


def _doubt(probabilities: np.ndarray) -> np.ndarray:
    """p (1 - p), for any number of classes."""
    return (1 - np.square(probabilities).sum(1)) / 2 + 1e-6


def _words(thread: Thread) -> Sequence[str]:
    return content_words(thread.source.text)
