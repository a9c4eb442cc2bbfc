"""From probabilities to decisions, and from decisions to scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

OF_A_CLASS = ("precision", "recall", "f1")


def decide(probabilities: np.ndarray, positive: int, threshold: float) -> np.ndarray:
    """Flag the positive class from `threshold` up; below it, take the likeliest other class."""
    others = probabilities.copy()
    others[:, positive] = -1
    return np.where(probabilities[:, positive] >= threshold, positive, others.argmax(1))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(float) - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def validation_score(logits: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """How well the logits rank, with their log-likelihood to settle ties.

    The loss alone would stop training too soon: it rises with overconfidence while the ranking,
    which is all that a threshold needs, still improves.
    """
    logs = log_softmax(logits)
    return mean_average_precision(logs, truth), logs[np.arange(len(truth)), truth].mean()


def mean_average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """Each class against the rest, averaged over the classes that occur."""
    from sklearn import metrics  # a second to import, and scoring needs none of it

    each = [metrics.average_precision_score(truth == c, scores[:, c]) for c in np.unique(truth)]
    return float(np.mean(each))


def measure(
    probabilities: np.ndarray,
    truth: np.ndarray,
    labels: Sequence[str],
    positive: int,
    threshold: float,
) -> dict[str, Any]:
    """None stands for what is undefined, such as the macro-F1 where a class has no thread."""
    from sklearn.metrics import average_precision_score

    counts = confusion(truth, decide(probabilities, positive, threshold), len(labels))
    found, is_positive = from_confusion(counts), truth == positive
    return {
        "threads": len(truth),
        "macro_f1": _defined(found["macro_f1"]),
        "micro_f1": _defined(found["micro_f1"]),
        "average_precision": (
            float(average_precision_score(is_positive, probabilities[:, positive]))
            if 0 < is_positive.sum() < len(truth)
            else None
        ),
        "classes": {
            label: {name: _defined(found[name][i]) for name in OF_A_CLASS}
            | {"threads": int(counts[i].sum())}
            for i, label in enumerate(labels)
        },
        "confusion": counts.tolist(),
    }


def confusion(
    truth: np.ndarray, decisions: np.ndarray, classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """[true class, decided class]"""
    return np.bincount(truth * classes + decisions, weights, classes**2).reshape(classes, classes)


def from_confusion(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of confusion matrices [..., classes, classes]. NaN where one is undefined."""
    right, true, said = counts.diagonal(0, -2, -1), counts.sum(-1), counts.sum(-2)
    with np.errstate(invalid="ignore"):
        f1 = np.where(true > 0, 2 * right / (true + said), np.nan)
        return {
            "precision": right / said,
            "recall": right / true,
            "f1": f1,
            "macro_f1": f1.mean(-1),
            "micro_f1": right.sum(-1) / true.sum(-1),
        }


def _defined(score: np.ndarray) -> float | None:
    return None if np.isnan(score) else float(score)
