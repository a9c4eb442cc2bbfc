"""From scores to probabilities that mean what they say, and from those to a threshold."""

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evaluation.metrics import log_softmax

_LEAST = 0.2  # where nothing is likely positive, F1 alone would flag the least unlikely


def platt(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The scale and biases [classes] that turn held-out scores [threads, classes] into logits.

    The scale cannot be negative, so that noise in a small sample cannot reverse the ranking.
    """
    from scipy.optimize import minimize  # slow to import, and scoring needs none of SciPy

    classes = scores.shape[1]
    doubt = 1 / (np.bincount(truth)[truth, None] + 2)  # keeps the scale finite, as Platt's does
    targets = np.where(np.eye(classes)[truth], 1 - doubt, doubt / (classes - 1))
    centre = scores.mean(0)
    spread = (scores - centre).std() + 1e-12
    x = (scores - centre) / spread

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(weights[0] * x + weights[1:])
        error = np.exp(logs) - targets
        return -(targets * logs).sum(), np.append((error * x).sum(), error.sum(0))

    bounds = [(0.01, None)] + [(None, None)] * classes
    scale, *biases = minimize(loss, np.eye(1 + classes)[0], jac=True, bounds=bounds).x
    return float(scale / spread), np.array(biases) - scale / spread * centre


def choose_threshold(
    probabilities: np.ndarray, truth: np.ndarray, positive: int, weights: np.ndarray
) -> float:
    """The threshold with the best expected macro-F1 on held-out threads.

    Each label is replaced by its chance under a Platt fit. With a few rare threads, the best
    threshold for the labels themselves is mostly noise.
    """
    from scipy.special import softmax

    logs = np.log(probabilities.clip(1e-300))
    logs -= logs.mean(1, keepdims=True)
    scale, biases = platt(logs, truth)
    thresholds, order, flagged = _candidates(probabilities[:, positive])
    chances = softmax(scale * logs + biases, 1)[order] * weights  # [threads, classes]

    others = np.where(np.arange(logs.shape[1]) == positive, -np.inf, logs[order]).argmax(1)
    otherwise = np.eye(logs.shape[1])[others]  # each thread's class if it is not flagged
    change = np.eye(logs.shape[1])[positive] - otherwise

    def total(values: np.ndarray) -> np.ndarray:
        """Over the threads given each class, at each threshold: [thresholds, classes]."""
        return (otherwise * values).sum(0) + (change * values).cumsum(0)[flagged - 1]

    f1 = 2 * total(chances) / (total(chances.sum(1, keepdims=True)) + chances.sum(0))
    return float(thresholds[f1.mean(1).argmax()])


def expected_threshold(chances: np.ndarray, weights: np.ndarray) -> float:
    """The same for unlabelled threads, from their calibrated chances of being positive.

    It is where one more flag leaves macro-F1 as it is. Unlike a search among the threads' own
    scores, that is not thrown by the gap which labelled threads leave around it.
    """
    weights, threshold = weights / weights.sum(), 0.5
    for _ in range(5):
        is_flagged = chances >= threshold
        size = np.clip(weights @ (chances + is_flagged), 1e-9, 2 - 1e-9)  # F1's denominator
        own = 2 * weights @ (chances * is_flagged) / size
        others = 2 * weights @ ((1 - chances) * ~is_flagged) / (2 - size)
        threshold = float(own * (2 - size) + (2 - others) * size) / 4
        threshold = max(threshold, _LEAST)
    return threshold


def threshold_for(
    goal: str, target: float, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> float:
    """The lowest threshold that reaches a `precision`, or the highest that reaches a `recall`."""
    thresholds, order, flagged = _candidates(scores)
    found, total = (w[order].cumsum()[flagged - 1] for w in (weights * is_positive, weights))
    if goal == "recall":
        return float(thresholds[np.argmax(found >= target * found[-1] - 1e-9)])
    reached = np.flatnonzero(found >= target * total - 1e-9)
    if not len(reached):
        raise InputError(
            f"no threshold reaches precision {target:g} on held-out threads; "
            f"the most is {(found / total).max():.3f}"
        )
    # Of those that find as many, the strictest.
    return float(thresholds[np.argmax(found >= found[reached[-1]])])


def _candidates(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Falling thresholds, the threads by falling score, and how many each threshold flags."""
    distinct, counts = (found[::-1] for found in np.unique(scores, return_counts=True))
    # Midway between two scores, so that no known thread sits on the edge.
    thresholds = (distinct + np.append(distinct[1:], 0)) / 2
    return thresholds, np.argsort(-scores, kind="stable"), counts.cumsum()
