"""Any scikit-learn classifier as a method, on the source's vector beside the replies' mean.

A model folder holds no pickle. It keeps the training vectors, and loading fits them again.
"""

import keyword
from collections.abc import Sequence
from dataclasses import asdict, fields, make_dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from torch import Tensor

from fhgraph.datasets.graphs import Batch
from fhgraph.errors import InputError, first_line
from fhgraph.evaluation.metrics import log_softmax
from fhgraph.methods.encoded import EncodedMethod
from fhgraph.methods.settings import GraphSettings
from fhgraph.nn.graph import reply_mean, take
from fhgraph.nn.layers import FittedModule
from fhgraph.nn.training import Examples

_OURS = {field.name for field in fields(GraphSettings)}
_OURS |= {"method", "positive", "seed", "device", "backend"}  # `Detector`'s own arguments
_CHECKED = 64  # training threads, whose scores show whether a second fit is the same model


def method_for(classifier: Any) -> type["ClassifierMethod"]:
    """The classifier's plain parameters become the method's settings."""
    if not is_classifier(classifier):
        raise InputError(f"{type(classifier).__name__} is no classifier")
    plain = [
        (name, Any, value)
        for name, value in classifier.get_params().items()
        if isinstance(value, int | float | str | None) and value == value
        if name.isidentifier() and not keyword.iskeyword(name) and name not in _OURS
    ]
    settings = make_dataclass("Settings", plain, bases=(GraphSettings,), frozen=True)
    members = {"prototype": clone(classifier), "settings": settings()}
    return type(type(classifier).__name__, (ClassifierMethod,), members)


class ClassifierMethod(EncodedMethod):
    prototype: Any

    def build(self, width: int) -> FittedModule:
        return FittedModule(x=torch.float32, y=torch.int64, logits=torch.float64)

    def vectors(self, batch: Batch) -> Tensor:
        return torch.cat([take(batch.x, batch.sources), reply_mean(batch, self.backend)], 1)

    def outputs(self, batch: Batch) -> Sequence[Tensor]:
        return [self._logits(self.vectors(batch))]

    def train(self, train: Examples, validation: Examples) -> None:
        self.network.x, self.network.y = self.all_vectors(train.graphs), train.labels
        self.network.logits = self._refit()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        now, then = (
            np.exp(log_softmax(x)) for x in (self._refit().numpy(), state["network.logits"])
        )
        if abs(now - then).max() > 0.01:
            raise InputError(
                f"the registered {type(self).__name__} does not fit as it did when this model was "
                "saved; register the same classifier in the same version, or train again"
            )

    def _refit(self) -> Tensor:
        own = {name: value for name, value in asdict(self.settings).items() if name not in _OURS}
        own |= {n: self.seed for n, v in own.items() if n.endswith("random_state") and v is None}
        x, y = self.network.x, self.network.y
        try:
            self.classifier = clone(self.prototype).set_params(**own)
            self.classifier.fit(x.cpu().numpy(), y.cpu().numpy())
        except ValueError as error:
            raise InputError(f"cannot fit {type(self).__name__} ({first_line(error)})") from error
        return self._logits(x[:_CHECKED])

    def _logits(self, vectors: Tensor) -> Tensor:
        x, fitted = vectors.cpu().numpy(), self.classifier
        if hasattr(fitted, "predict_proba"):
            logits = np.log(fitted.predict_proba(x).clip(1e-9))
        elif hasattr(fitted, "decision_function"):
            logits = fitted.decision_function(x)
            logits = np.stack([0 * logits, logits], 1) if logits.ndim == 1 else logits
        else:
            logits = np.eye(len(self.labels))[fitted.predict(x)]
        return torch.from_numpy(logits).double()
