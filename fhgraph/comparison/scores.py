"""A run's scores, and intervals over runs that do not pretend the runs are independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import t as student
from sklearn.metrics import roc_auc_score

from fhgraph.evaluation import metrics

METRICS = ("macro_f1", "micro_f1", "precision", "recall", "average_precision")
_GROUPS = 10


def run_scores(
    probabilities: np.ndarray, truth: np.ndarray, labels: list[str], positive: str, threshold: float
) -> dict[str, list[float | None]]:
    """Each metric on the whole test part, and then with each tenth of it left out in turn."""
    group = truth.argsort(kind="stable").argsort() % _GROUPS  # each class spread evenly
    found = []
    for kept in (group != left_out for left_out in range(-1, min(_GROUPS, len(truth)))):
        kept = kept if kept.any() else ~kept
        scores = metrics.measure(
            probabilities[kept], truth[kept], labels, labels.index(positive), threshold
        )
        scores |= {"auc": _auc(probabilities[kept], truth[kept])}
        scores |= {f1_of(label): own["f1"] for label, own in scores["classes"].items()}
        found.append(scores | scores["classes"][positive])
    names = [*METRICS, "auc", *map(f1_of, labels)]
    return {name: [scores[name] for scores in found] for name in names}


def f1_of(label: str) -> str:
    return f"f1({label})"


def _auc(probabilities: np.ndarray, truth: np.ndarray) -> float | None:
    """Each class against the rest, averaged."""
    is_own = np.eye(probabilities.shape[1], dtype=bool)[truth]
    return float(roc_auc_score(is_own, probabilities)) if is_own.any(0).all() else None


def interval(runs: Sequence[Any], overlap: float | None) -> dict[str, float | None]:
    """The mean and its 95% half-width, from one metric's `run_scores` or differences of them.

    `overlap` is the test part's size over the training part's, where the test parts differ. Their
    training parts then share threads, and Nadeau and Bengio's correction widens the interval.
    With one test part it is None: the seeds' variance is added to a jackknife over its threads.
    """
    rows = [row for row in (np.array(run, float) for run in runs) if not np.isnan(row[0])]
    if not rows:
        return {"mean": None, "ci95": None}
    whole, count = np.array([row[0] for row in rows]), len(rows)
    spread = whole.var(ddof=1) if count > 1 else 0
    if overlap is not None and count > 1:
        variance, freedom = spread * (1 / count + overlap), count - 1
    else:
        left_out = np.mean(rows, 0)[1:]
        left_out = left_out[~np.isnan(left_out)]
        if len(left_out) < 2:  # no figure without its interval
            return {"mean": None, "ci95": None}
        freedom = len(left_out) - 1
        variance = freedom * left_out.var() + spread / count
    return {"mean": float(whole.mean()), "ci95": float(student.ppf(0.975, freedom) * variance**0.5)}
