"""One test's scores with their 95% intervals, and without those that too few threads support."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fhgraph.evaluation import metrics

LEAST_THREADS = 10  # for any score
LEAST_OF_A_CLASS = 5  # for a score that rests on that class
_DRAWS = 4000


def scores_with_intervals(
    probabilities: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    labels: Sequence[str],
    positive: int,
    threshold: float,
) -> dict[str, Any]:
    """`metrics.measure`, with an `intervals` entry beside each group of scores.

    `weights` make copies of one thread count once between them. The intervals are quantiles of the
    confusion matrix's Dirichlet posterior under Jeffreys' prior. Unlike a bootstrap's, they do not
    shrink to nothing when a small test has no error.
    """
    scores = metrics.measure(probabilities, truth, labels, positive, threshold)
    decisions = metrics.decide(probabilities, positive, threshold)
    counts = metrics.confusion(truth, decisions, len(labels), weights)
    rng, sizes = np.random.default_rng(0), counts.sum(1).round(6)
    draws = metrics.from_confusion(
        rng.gamma(counts + 1 / len(labels), size=(_DRAWS, *counts.shape))
    )
    is_large = sizes.sum() >= LEAST_THREADS
    has_enough = is_large & (sizes >= LEAST_OF_A_CLASS)

    def settle(owner: dict[str, Any], name: str, drawn: np.ndarray, is_supported: Any) -> None:
        score = owner[name] = owner[name] if is_supported else None
        low, high = np.quantile(drawn, [0.025, 0.975]).tolist()
        interval = None if score is None else [min(low, score), max(high, score)]
        owner.setdefault("intervals", {})[name] = interval

    settle(scores, "macro_f1", draws["macro_f1"], has_enough.all())
    settle(scores, "micro_f1", draws["micro_f1"], is_large)
    # Average precision is a mean over the positive threads, so it is treated as a share of them.
    found = sizes[positive] * (scores["average_precision"] or 0)
    drawn = rng.beta(found + 0.5, max(0, sizes[positive] - found) + 0.5, _DRAWS)
    settle(scores, "average_precision", drawn, has_enough[positive])
    for i, own in enumerate(scores["classes"].values()):
        for name in metrics.OF_A_CLASS:
            settle(own, name, draws[name][:, i], has_enough[i])
    return scores
