"""From probabilities to decisions, and from decisions to scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def decide(probabilities: np.ndarray, positive: int, threshold: float) -> np.ndarray:
    """Flag the positive class from `threshold` up; below it, take the likeliest other class."""
    others = probabilities.copy()
    others[:, positive] = -1
    return np.where(probabilities[:, positive] >= threshold, positive, others.argmax(1))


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
    from sklearn import metrics

    decisions, classes = decide(probabilities, positive, threshold), range(len(labels))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        truth, decisions, labels=classes, average=None, zero_division=0
    )
    is_positive = truth == positive
    return {
        "threads": len(truth),
        "macro_f1": float(metrics.f1_score(truth, decisions, average="macro")),
        "micro_f1": float(metrics.f1_score(truth, decisions, average="micro")),
        "average_precision": (
            float(metrics.average_precision_score(is_positive, probabilities[:, positive]))
            if is_positive.any()
            else None
        ),
        "classes": {
            label: {
                "precision": float(precision[i]),
                "recall": float(recall[i]),
                "f1": float(f1[i]),
                "threads": int(support[i]),
            }
            for i, label in enumerate(labels)
        },
        "confusion": metrics.confusion_matrix(truth, decisions, labels=classes).tolist(),
    }
