"""Where to draw the line: the threshold, and the base rate that probabilities are stated for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evaluation import calibration
from fhgraph.runtime.settings import checked


@dataclass(frozen=True)
class Decision:
    """Keeps the held-out scores, so that a saved model's threshold can be chosen again."""

    positive: int
    probabilities: np.ndarray  # [held-out threads, classes], before any base rate
    truth: np.ndarray
    threshold: float = 0.5
    goal: tuple[str, float] | None = None  # a precision or a recall; without one, macro-F1
    base_rate: float | None = None

    def chosen(
        self,
        precision: float | None = None,
        recall: float | None = None,
        base_rate: float | None = None,
    ) -> Self:
        """What is not given stays as it was."""
        check_goal(precision, recall, base_rate)
        if not len(self.truth):
            raise InputError("this model predates targets and base rates; train it again")
        goal = ("precision", precision) if precision else ("recall", recall) if recall else None
        new = replace(self, goal=goal or self.goal, base_rate=base_rate or self.base_rate)
        probabilities, weights = new.at_base_rate(self.probabilities), new._weights()
        if new.goal:
            scores, is_positive = probabilities[:, self.positive], self.truth == self.positive
            found = calibration.threshold_for(*new.goal, scores, is_positive, weights[self.truth])
        else:
            found = calibration.choose_threshold(probabilities, self.truth, self.positive, weights)
        return replace(new, threshold=found)

    def at_base_rate(self, probabilities: np.ndarray) -> np.ndarray:
        """Bayes' rule, supposing that each class looks as it did and only its share has changed."""
        if self.base_rate is None:
            return probabilities
        weighted = probabilities * self._weights()
        return weighted / weighted.sum(1, keepdims=True)

    def uninformed(self) -> np.ndarray:
        """The probabilities where nothing was read: the classes' shares, but never a flag."""
        # A format 1 model that an earlier release saved again has an empty truth of floats.
        counts = np.bincount(self.truth.astype(int), minlength=self.probabilities.shape[1]) + 1.0
        [shares] = self.at_base_rate(counts[None] / counts.sum())
        own = min(shares[self.positive], self.threshold / 2)
        shares *= (1 - own) / (1 - shares[self.positive])
        shares[self.positive] = own
        return shares

    def _weights(self) -> np.ndarray:
        is_positive = np.arange(self.probabilities.shape[1]) == self.positive
        if self.base_rate is None:
            return np.ones(len(is_positive))
        share = np.mean(self.truth == self.positive)
        return np.where(is_positive, self.base_rate / share, (1 - self.base_rate) / (1 - share))


def check_goal(precision: float | None, recall: float | None, base_rate: float | None) -> None:
    for name, value in {"precision": precision, "recall": recall, "base_rate": base_rate}.items():
        checked(name, value, float | None)
    if precision is not None and recall is not None:
        raise InputError("give a precision or a recall, not both")
    if any(target is not None and not 0 < target <= 1 for target in (precision, recall)):
        raise InputError("a precision or a recall must be above 0 and at most 1")
    if base_rate is not None and not 0 < base_rate < 1:
        raise InputError("the base rate must be between 0 and 1, such as 0.02")
