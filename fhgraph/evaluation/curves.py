"""How well the positive class's probabilities rank and calibrate."""

from typing import Any

import numpy as np

_POINTS = 200  # of the precision-recall curve, at most
_TOPS = (10, 25, 50, 100, 500, 1000)


def curves(scores: np.ndarray, is_positive: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import precision_recall_curve  # a second to import

    ranked, line = is_positive[np.argsort(-scores, kind="stable")], np.empty((0, 2))
    if is_positive.any():
        precision, recall, _ = precision_recall_curve(is_positive, scores)
        kept = np.unique(np.linspace(0, len(recall) - 1, _POINTS).astype(int))
        line = np.stack([recall, precision], 1)[kept]
    tops = sorted({min(count, len(scores)) for count in _TOPS})
    return calibration(scores, is_positive) | {
        "precision_recall": line.round(4).tolist(),
        "top": [{"threads": count, "precision": float(ranked[:count].mean())} for count in tops],
    }


def calibration(scores: np.ndarray, is_positive: np.ndarray) -> dict[str, Any]:
    """Ten bins of equal width. The error is each bin's gap, weighted by its threads."""
    place = np.minimum(scores * 10, 9).astype(int)
    bins = [
        {
            "threads": int(inside.sum()),
            "score": float(scores[inside].mean()),
            "share": float(is_positive[inside].mean()),
        }
        for inside in (place == number for number in np.unique(place))
    ]
    error = sum(found["threads"] * abs(found["score"] - found["share"]) for found in bins)
    return {"calibration_error": error / len(scores), "calibration": bins}
