"""What labels add to a trained detector: a Gaussian process on its logits, fitted at the mode.

The fit is a likelihood of labels given threads, so it holds however the threads were chosen.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fhgraph.evaluation.metrics import log_softmax

# Prior deviations of the log-odds between two classes.
_LOCAL = 5  # of the change around a thread
_SHARED = 1.5  # of the change to all threads
_SLOPE = 0.4  # of the change to the old logits' scale
_TRUST = 0.6  # in the old logits on unfamiliar stories, where they are overconfident
_LANDMARKS = 2048  # labelled threads that carry weights; more than that are fitted by Nystrom


class Prior(NamedTuple):
    """What the detector made of some threads before any update."""

    logits: np.ndarray  # [threads, classes]
    blend: np.ndarray  # the same, with both heads heard on an unfamiliar story
    familiarity: np.ndarray  # [threads], the kernel head's share in them
    vectors: np.ndarray  # [threads, width], of length 1

    @property
    def is_unfamiliar(self) -> np.ndarray:
        return self.familiarity < 0.5

    def take(self, rows: np.ndarray | slice) -> "Prior":
        return Prior(*(part[rows] for part in self))


@dataclass(frozen=True)
class Residual:
    shift: np.ndarray  # [classes], for the base rate that the old logits were stated at
    taught: Prior  # the labelled threads
    weights: np.ndarray  # [landmarks, classes]
    slope: np.ndarray  # []

    @classmethod
    def fitted(cls, shift: np.ndarray, taught: Prior, targets: np.ndarray) -> Self:
        """`targets` [threads, classes] are each thread's chances: one-hot for a sure label, and
        all 0 for one that is to have no weight."""
        from scipy.linalg import solve_triangular  # slow to import, and scoring needs none of it
        from scipy.optimize import minimize

        self = cls(shift, taught, targets[:0], np.zeros(()))
        if not targets.any():
            return self
        landmarks, start = self.landmarks.vectors, self._tempered(taught)
        jitter = 1e-3 * np.eye(len(landmarks))  # for copies
        root = np.linalg.cholesky(kernel(landmarks, landmarks) / 2 + jitter)  # half for each class
        # Features [threads, landmarks] whose weights have a standard normal prior.
        x = solve_triangular(root, kernel(landmarks, taught.vectors) / 2, lower=True).T
        scale = _SLOPE * start

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(start + flat[0] * scale + x @ flat[1:].reshape(len(root), -1))
            errors = np.exp(logs) * targets.sum(1, keepdims=True) - targets
            gradient = np.append((errors * scale).sum(), x.T @ errors) + flat
            return flat @ flat / 2 - (targets * logs).sum(), gradient

        flat = minimize(loss, np.zeros(1 + len(root) * len(shift)), jac=True, method="L-BFGS-B").x
        weights = solve_triangular(root.T, flat[1:].reshape(len(root), -1)) / 2
        return replace(self, weights=weights, slope=np.array(flat[0] * _SLOPE))

    def logits(self, prior: Prior) -> np.ndarray:
        if not len(self.weights):
            return prior.logits + self.shift
        change = kernel(prior.vectors, self.landmarks.vectors) @ self.weights
        return (1 + self.slope) * self._tempered(prior) + change

    @cached_property
    def landmarks(self) -> Prior:
        return self.taught.take(slice(None, None, 1 + len(self.taught.logits) // _LANDMARKS))

    def _tempered(self, prior: Prior) -> np.ndarray:
        trust = _TRUST + (1 - _TRUST) * prior.familiarity[:, None]
        logits = prior.blend + self.shift
        return trust * (logits - logits.mean(1, keepdims=True))


def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The log-odds' prior covariance. An RBF less its constant, so unrelated stories stay put."""
    return np.expm1(a @ b.T, dtype=float) * (_LOCAL**2 / np.expm1(1)) + _SHARED**2
