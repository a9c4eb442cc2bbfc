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
    truth: np.ndarray | None  # after an update none, and the probabilities stand in for it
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
        if not len(self.probabilities):
            raise InputError("this model predates targets and base rates; train it again")
        goal = ("precision", precision) if precision else ("recall", recall) if recall else None
        new = replace(self, goal=goal or self.goal, base_rate=base_rate or self.base_rate)
        probabilities, weights = new.at_base_rate(self.probabilities), new.class_weights()
        scores, chances = probabilities[:, self.positive], self._chances() * weights
        totals = chances.sum(1)
        if new.goal:
            is_positive = chances[:, self.positive] / totals
            found = calibration.threshold_for(*new.goal, scores, is_positive, totals)
        elif self.truth is None:
            found = calibration.expected_threshold(scores, totals)
        else:
            found = calibration.choose_threshold(probabilities, self.truth, self.positive, weights)
        return replace(new, threshold=found)

    def at_base_rate(self, probabilities: np.ndarray) -> np.ndarray:
        """Bayes' rule, supposing that each class looks as it did and only its share has changed."""
        if self.base_rate is None:
            return probabilities
        weighted = probabilities * self.class_weights()
        return weighted / weighted.sum(1, keepdims=True)

    def sample(self) -> np.ndarray:
        """The held-out probabilities as they would come at the base rate."""
        totals = (self._chances() @ self.class_weights()).cumsum()
        steps = (np.arange(len(totals)) + 0.5) / len(totals) * totals[-1:]
        return self.at_base_rate(self.probabilities[totals.searchsorted(steps)])

    def uninformed(self) -> np.ndarray:
        """The probabilities where nothing was read: the classes' shares, but never a flag."""
        counts = self._chances().sum(0) + 1
        [shares] = self.at_base_rate(counts[None] / counts.sum())
        own = min(shares[self.positive], self.threshold / 2)
        shares *= (1 - own) / (1 - shares[self.positive])
        shares[self.positive] = own
        return shares

    def class_weights(self) -> np.ndarray:
        """What restates each class's probability for the base rate."""
        is_positive = np.arange(self.probabilities.shape[1]) == self.positive
        if self.base_rate is None:
            return np.ones(len(is_positive))
        share = self._chances()[:, self.positive].mean()
        return np.where(is_positive, self.base_rate / share, (1 - self.base_rate) / (1 - share))

    def _chances(self) -> np.ndarray:
        """Of each held-out thread's being in each class."""
        if self.truth is None:
            return self.probabilities
        # A format 1 model that an earlier release saved again has an empty truth of floats.
        return np.eye(self.probabilities.shape[1])[self.truth.astype(int)]


def check_goal(precision: float | None, recall: float | None, base_rate: float | None) -> None:
    for name, value in {"precision": precision, "recall": recall, "base_rate": base_rate}.items():
        checked(name, value, float | None)
    if precision is not None and recall is not None:
        raise InputError("give a precision or a recall, not both")
    if any(target is not None and not 0 < target <= 1 for target in (precision, recall)):
        raise InputError("a precision or a recall must be above 0 and at most 1")
    if base_rate is not None and not 0 < base_rate < 1:
        raise InputError("the base rate must be between 0 and 1, such as 0.02")
