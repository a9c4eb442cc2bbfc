"""A detector as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fhgraph.detector import Detector, Inputs
from fhgraph.errors import InputError
from fhgraph.labels import plain
from fhgraph.labels.positive import positive_label
from fhgraph.thread import Thread, as_label, as_threads


class ThreadClassifier(ClassifierMixin, BaseEstimator):
    """Takes `Detector`'s arguments. `X` is a sequence of threads, or of strings.

    Where neither `positive` nor the labels' names show which class to flag, it is the last of
    `classes_`, as in scikit-learn's own metrics.

    Attributes:
        classes_: The values of `y`, sorted. They order the columns of `predict_proba`.
        detector_: The trained `Detector`, for saving, explaining and adjusting.
    """

    def __init__(
        self,
        method: str = "fhgraph",
        *,
        positive: Any = None,
        seed: int = 0,
        device: str = "auto",
        backend: str = "auto",
        **settings: Any,
    ) -> None:
        self.method, self.positive, self.seed = method, positive, seed
        self.device, self.backend, self._settings = device, backend, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The named arguments, and those of the method's settings that were given."""
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        """Any name but ours is a setting, which `fit` checks against the method."""
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._settings = self._settings | params
        return super().set_params(**own)

    def fit(self, X: Inputs, y: Any = None) -> Self:
        """Train on `X`. The labels are `y`, or without it the threads' own."""
        threads = as_threads(X, texts=True)
        y = [thread.label for thread in threads] if y is None else list(y)
        if len(y) != len(threads) or None in map(as_label, y):
            raise InputError(f"y must give a label for each of the {len(threads)} threads")
        threads = [replace(t, label=label) for t, label in zip(threads, y, strict=True)]
        classes = np.unique(y)
        options = self.get_params() | {"positive": self._positive(threads, classes)}
        detector = Detector(**options).fit(threads)
        if len(detector.labels) < len(classes):
            raise InputError("two values of y are spellings of one label; write them alike")
        self.classes_, self.detector_ = classes, detector
        return self

    def predict(self, X: Inputs) -> np.ndarray:
        """Values of `classes_`, under the detector's threshold, which need not be one half."""
        check_is_fitted(self)
        return self.classes_[[self._labels.index(label) for label in self.detector_.predict(X)]]

    def predict_proba(self, X: Inputs) -> np.ndarray:
        """Probabilities [threads, classes]."""
        check_is_fitted(self)
        return self.detector_.predict_proba(X)[
            :, list(map(self.detector_.labels.index, self._labels))
        ]

    def transform(self, X: Inputs) -> np.ndarray:
        """The detector's `embed`, for a later step of a pipeline."""
        check_is_fitted(self)
        return self.detector_.embed(X)

    @property
    def _labels(self) -> list[str]:
        """The detector's name for each of `classes_`."""
        spelled = {plain(label): label for label in self.detector_.labels}
        return [spelled[plain(as_label(value) or "")] for value in self.classes_]

    def _positive(self, threads: list[Thread], classes: np.ndarray) -> Any:
        try:
            return positive_label(threads) if self.positive is None else self.positive
        except InputError:
            return classes[-1]
