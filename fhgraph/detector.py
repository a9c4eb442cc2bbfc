"""The detector: threads in, probabilities out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from fhgraph import calibration, metrics, model_folder
from fhgraph.baselines import network_class
from fhgraph.contrast.model import Model
from fhgraph.contrast.settings import Settings
from fhgraph.contrast.sparse import check_backend
from fhgraph.contrast.training import Examples, History, score
from fhgraph.datasets.forest import Forest, standardiser
from fhgraph.encoder import TextEncoder
from fhgraph.errors import InputError
from fhgraph.files import StrPath
from fhgraph.hardware import pick_device, seeded
from fhgraph.labels import positive_label, task_of, training_labels
from fhgraph.methods import METHODS
from fhgraph.splits import hold_out, refuse_leaks, seen_ids
from fhgraph.thread import Thread

log = logging.getLogger(__name__)


@dataclass
class _Fitted:
    network: Model
    centre: torch.Tensor  # [width]
    scale: torch.Tensor  # [width]
    labels: list[str]
    positive: str
    threshold: float
    history: History
    seen: set[str]  # the real threads that shaped the weights, the epoch or the threshold


class Detector:
    """Classifies threads. Keyword arguments beyond those named override the method's `Settings`."""

    def __init__(
        self,
        method: str = "fhgraph",
        *,
        positive: str | None = None,
        seed: int = 0,
        device: str = "auto",
        backend: str = "torch",
        **settings: Any,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
        self.method, self.seed, self._asked_positive = method, seed, positive
        self.settings: Settings = replace(METHODS[method], **settings)
        self.device, self.backend = pick_device(device), check_backend(backend)
        self._pinned: dict[str, str] = {}  # a loaded model's encoder revision and prefix
        self._state: _Fitted | None = None

    def fit(self, threads: Iterable[Thread], validation: Iterable[Thread] | None = None) -> Self:
        """Train on `threads`, choosing the epoch and the threshold on `validation`.

        Without `validation`, a ninth of each class is held out for it.
        """
        train = list(threads)
        labels = list(training_labels(train))
        if validation is None:
            if any(thread.synthetic for thread in train):
                raise InputError("with synthetic threads, pass validation= that no generator saw")
            train, validation = hold_out(train, 1 / 9, self.seed)
        held = list(validation)
        refuse_leaks(train, held)
        real = training_labels([thread for thread in train if not thread.synthetic])
        if unreal := set(labels) - set(real):
            raise InputError(f"only synthetic threads are labelled {min(unreal)!r}; check --task")
        positive = positive_label(real, self._asked_positive)
        truth = _numbers(held, labels)
        if len(set(truth)) < 2:
            raise InputError("the validation threads must cover two classes or more")

        forest, held_forest = self._forest(train), self._forest(held)
        centre, scale = _standardiser(forest.features, self.settings.standardise)
        examples, held_examples = (
            Examples(_scaled(f, centre, scale), torch.tensor(y, device=self.device))
            for f, y in ((forest, _numbers(train, labels)), (held_forest, truth))
        )
        with seeded(self.seed, self.device):
            network = self._network(len(centre), len(labels))
            history = network.fit(examples, held_examples, self.seed)
        probabilities = _probabilities(network, held_examples.forest)
        threshold = calibration.choose_threshold(probabilities, truth, labels.index(positive))
        seen = seen_ids(train) | {thread.id for thread in held}
        self._state = _Fitted(network, centre, scale, labels, positive, threshold, history, seen)
        return self

    def predict_proba(self, threads: Iterable[Thread]) -> np.ndarray:
        """[threads, classes], with the columns in the order of `labels`."""
        fitted, threads = self._fitted, list(threads)
        if not threads:
            return np.empty((0, len(fitted.labels)))
        forest = _scaled(self._forest(threads), fitted.centre, fitted.scale)
        return _probabilities(fitted.network, forest)

    def predict(self, threads: Iterable[Thread]) -> list[str]:
        return self.decide(self.predict_proba(threads))

    def decide(self, probabilities: np.ndarray) -> list[str]:
        """The labels for rows of `predict_proba`, under the threshold."""
        decisions = metrics.decide(probabilities, self.labels.index(self.positive), self.threshold)
        return [self.labels[decision] for decision in decisions]

    def evaluate(self, threads: Iterable[Thread]) -> dict[str, Any]:
        """Scores on the real, labelled threads that are new to the model. Others are counted."""
        kept, left_out = [], {"seen_in_training": 0, "synthetic": 0, "unlabelled": 0}
        for thread in threads:
            if thread.synthetic:
                left_out["synthetic"] += 1
            elif thread.label is None:
                left_out["unlabelled"] += 1
            elif thread.id in self._fitted.seen:
                left_out["seen_in_training"] += 1
            else:
                kept.append(thread)
        if not kept:
            counts = ", ".join(f"{n} {why.replace('_', ' ')}" for why, n in left_out.items())
            raise InputError(f"nothing to evaluate ({counts}); give new, labelled threads")
        truth, positive = _numbers(kept, self.labels), self.labels.index(self.positive)
        scores = metrics.measure(
            self.predict_proba(kept), truth, self.labels, positive, self.threshold
        )
        return scores | {"left_out": left_out}

    def save(self, folder: StrPath) -> None:
        fitted = self._fitted
        description = {
            "method": self.method,
            "task": self.task,
            "labels": fitted.labels,
            "positive": fitted.positive,
            "threshold": fitted.threshold,
            "seed": self.seed,
            "settings": asdict(replace(self.settings, encoder=self.encoder.name)),
            "encoder": {"revision": self.encoder.revision, "prefix": self.encoder.prefix},
            "history": fitted.history._asdict(),
            "seen": sorted(fitted.seen),
        }
        tensors = fitted.network.state_dict() | {"centre": fitted.centre, "scale": fitted.scale}
        model_folder.write(folder, description, tensors)

    @classmethod
    def load(cls, folder: StrPath, *, device: str = "auto", encoder: str | None = None) -> Self:
        """Open a saved model. `encoder` says where its encoder's folder has moved to."""
        saved, tensors = model_folder.read(folder)
        target = pick_device(device)
        try:
            settings = saved["settings"] | ({"encoder": encoder} if encoder else {})
            self = cls(saved["method"], seed=saved["seed"], device=device)
            self.settings = Settings(**settings)  # not the method's: those may have moved on
            self._pinned = {key: saved["encoder"][key] for key in ("revision", "prefix")}
            centre, scale = tensors.pop("centre").to(target), tensors.pop("scale").to(target)
            with seeded(self.seed, target):  # leaves the caller's random numbers alone
                network = self._network(len(centre), len(saved["labels"]))
            network.restore(tensors)
            self._state = _Fitted(
                network,
                centre,
                scale,
                saved["labels"],
                saved["labels"][saved["labels"].index(saved["positive"])],
                float(saved["threshold"]),
                History(**saved["history"]),
                set(saved["seen"]),
            )
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise model_folder.damaged(folder, error) from error
        return self

    @property
    def labels(self) -> list[str]:
        return self._fitted.labels

    @property
    def positive(self) -> str:
        """The class that the threshold flags."""
        return self._fitted.positive

    @property
    def threshold(self) -> float:
        return self._fitted.threshold

    @property
    def task(self) -> str:
        return task_of(self.labels)

    @property
    def history(self) -> History:
        return self._fitted.history

    @cached_property
    def encoder(self) -> TextEncoder:
        name, max_tokens = self.settings.encoder, self.settings.max_tokens
        return TextEncoder(name, max_tokens=max_tokens, device=str(self.device), **self._pinned)

    @property
    def _fitted(self) -> _Fitted:
        if self._state is None:
            raise InputError("this detector is not trained; call fit or Detector.load first")
        return self._state

    def _network(self, width: int, classes: int) -> Model:
        kind = network_class(self.settings.network)
        encoder = self.encoder.model if kind.reads_tokens else None
        return kind(width, classes, self.settings, self.backend, encoder).to(self.device)

    def _forest(self, threads: Sequence[Thread]) -> Forest:
        read = [self.settings.posts_read(thread) for thread in threads]
        texts = [post.text for posts in read for post in posts]
        if unread := sum(len(thread.posts) for thread in threads) - len(texts):
            log.info(
                "Reading each thread's first %d replies (--max-replies): %d later ones are unread",
                self.settings.max_replies,
                unread,
            )
        trees = [t.parents()[: len(posts)] for t, posts in zip(threads, read, strict=True)]
        if network_class(self.settings.network).reads_tokens:
            return Forest(trees, self.encoder.token_ids(texts).to(self.device))
        vectors, rows = self.encoder.encode_distinct(texts)
        return Forest(trees, torch.from_numpy(vectors).to(self.device), rows)


def _numbers(threads: Sequence[Thread], labels: list[str]) -> np.ndarray:
    number = {label.casefold(): i for i, label in enumerate(labels)}
    for thread in threads:
        if (thread.label or "").casefold() not in number:
            raise InputError(
                f"thread {thread.id!r} is labelled {thread.label!r}, "
                f"but the model's labels are {', '.join(labels)}"
            )
    return np.array([number[(thread.label or "").casefold()] for thread in threads], np.int64)


def _standardiser(features: torch.Tensor, wanted: bool) -> tuple[torch.Tensor, torch.Tensor]:
    if wanted:
        return standardiser(features)
    return torch.zeros_like(features[0]), torch.ones_like(features[0])


def _scaled(forest: Forest, centre: torch.Tensor, scale: torch.Tensor) -> Forest:
    forest.features.sub_(centre).mul_(scale)
    return forest


def _probabilities(network: Model, forest: Forest) -> np.ndarray:
    return score(network, forest).double().softmax(1).cpu().numpy()
