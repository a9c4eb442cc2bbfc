"""The detector: threads in, probabilities out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from fhgraph import cluster, evaluation, metrics, model_folder, predictions, report
from fhgraph.backends import check_backend
from fhgraph.baselines import network_class
from fhgraph.contrast.model import Model
from fhgraph.contrast.settings import Settings
from fhgraph.contrast.training import Examples, History, score
from fhgraph.datasets.forest import Forest, standardiser
from fhgraph.decision import Decision, check_goal
from fhgraph.encoder import TextEncoder
from fhgraph.errors import InputError, is_exhaustion
from fhgraph.files import StrPath
from fhgraph.fitted import Fitted
from fhgraph.hardware import pick_device, seeded
from fhgraph.labels import class_numbers, plain, task_of
from fhgraph.leakage import Seen
from fhgraph.methods import METHODS
from fhgraph.readability import MULTILINGUAL, choose_encoder, readable
from fhgraph.settings import overridden
from fhgraph.splits import check_seed
from fhgraph.thread import Thread, as_threads, fingerprint, in_batches
from fhgraph.training_set import TrainingSet

log = logging.getLogger(__name__)


class Assessment(NamedTuple):
    """Methods other than the default give only the probabilities."""

    probabilities: np.ndarray  # [threads, classes]
    unfamiliar: np.ndarray | None  # [threads]: unlike anything that the model was trained on
    nearest: list[list[str]] | None  # the ids of the most alike training threads


class Detector:
    """Classifies threads. Keyword arguments beyond those named override the method's `Settings`."""

    def __init__(
        self,
        method: str = "fhgraph",
        *,
        positive: str | int | None = None,
        seed: int = 0,
        device: str = "auto",
        backend: str = "torch",
        **settings: Any,
    ) -> None:
        if not isinstance(method, str) or method not in METHODS:
            raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
        check_seed(seed)
        self.method, self.seed, self._asked_positive = method, int(seed), positive
        self.settings: Settings = overridden(METHODS[method], settings)
        self.device, self.backend = pick_device(device), backend
        check_backend(backend, self.device.type, method)
        self._pinned: dict[str, str] = {}  # a loaded model's encoder: see `TextEncoder.pinned`
        self._chooses_encoder = "encoder" not in settings
        self._state: Fitted | None = None
        self._has_noted_limit = False

    def fit(
        self,
        threads: Iterable[Thread],
        validation: Iterable[Thread] | None = None,
        *,
        unlabelled: Iterable[Thread] = (),
    ) -> Self:
        """Train on `threads`, choosing the epoch and the threshold with `validation`.

        Without `validation`, a ninth of each class is held out for it. `unlabelled` threads join
        the contrast, and any labels of theirs are not read.
        """
        data = TrainingSet(threads, validation, unlabelled, self._asked_positive, self.seed)
        if data.unlabelled and not self._kind.learns_unlabelled:
            raise InputError(f"{self.method} cannot learn from unlabelled threads; use fhgraph")
        cluster.agree("threads", lambda: fingerprint([*data.threads, *data.validation]))
        self._settle_encoder([t for t in data.threads if not t.synthetic])
        forests = self._forest(data.threads), self._forest(data.validation)
        if cluster.is_shared():  # all have encoded; one trains, so that all hold the same model
            self._restore(*cluster.from_first(lambda: self._train(data, *forests).stored()))
        else:
            self._state = self._train(data, *forests)
        return self

    def adjust(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        base_rate: float | None = None,
    ) -> Self:
        """Choose the threshold again, for a target `precision` or `recall` of the positive class.

        `base_rate` is that class's share in live use, and moves the probabilities too.
        """
        self.check_goal(precision, recall, base_rate)
        self._fitted.decision = self._fitted.decision.chosen(precision, recall, base_rate)
        return self

    def check_goal(
        self, precision: float | None, recall: float | None, base_rate: float | None
    ) -> None:
        """Refuse, even before training, what `adjust` could never do."""
        check_goal(precision, recall, base_rate)
        if base_rate is not None and not self._kind.is_calibrated:
            raise InputError("a base rate needs calibrated probabilities; train the default method")

    def predict_proba(self, threads: Iterable[Thread]) -> np.ndarray:
        """[threads, classes], with the columns in the order of `labels`."""
        return predictions.probabilities(self, as_threads(threads))

    def predict(self, threads: Iterable[Thread]) -> list[str]:
        return self.decide(self.predict_proba(threads))

    def decide(self, probabilities: np.ndarray) -> list[str]:
        """The labels for rows of `predict_proba`, under the threshold."""
        decisions = metrics.decide(probabilities, self.labels.index(self.positive), self.threshold)
        return [self.labels[decision] for decision in decisions]

    def encode(self, threads: Sequence[Thread]) -> Forest:
        """The threads as the network reads them."""
        return self._forest(threads).scaled(self._fitted.centre, self._fitted.scale)

    @torch.no_grad()
    def assess(self, forest: Forest) -> Assessment:
        fitted = self._fitted
        found = zip(*map(fitted.network.eval().inspect, forest.batches()), strict=True)
        logits, unfamiliar, nearest = (None if p[0] is None else torch.cat(p) for p in found)
        assert logits is not None
        probabilities = fitted.decision.at_base_rate(_probabilities(logits))
        if unfamiliar is None or nearest is None:
            return Assessment(probabilities, None, None)
        ids = [[fitted.trained_on[i] for i in row if i >= 0] for row in nearest.tolist()]
        return Assessment(probabilities, unfamiliar.cpu().numpy(), ids)

    def unreadable(self, threads: Sequence[Thread]) -> np.ndarray:
        """[threads]: those that are empty, or in a script that the encoder does not know."""
        return ~readable(
            [self.settings.posts_read(thread) for thread in threads], self.encoder.reads
        )

    def without_confidence(self, probabilities: np.ndarray, unreadable: np.ndarray) -> np.ndarray:
        return np.where(unreadable[:, None], self._fitted.decision.uninformed(), probabilities)

    def evaluate(self, threads: Iterable[Thread]) -> dict[str, Any]:
        """Scores on the real, labelled threads that are new to the model. Others are counted."""
        kept, left_out = evaluation.test_threads(as_threads(threads), self.seen, self.task)
        if not kept:
            counts = ", ".join(f"{n} {why.replace('_', ' ')}" for why, n in left_out.items())
            raise InputError(f"nothing to evaluate ({counts}); give new, labelled threads")
        class_numbers(kept, self.labels)  # an unknown label should fail before any encoding
        decision, probabilities = self._fitted.decision, self.predict_proba(kept)
        tested = (kept, probabilities, self.labels, decision.positive, decision.threshold)
        return evaluation.evaluate(*tested) | {"left_out": left_out}

    def explain(self, threads: Iterable[Thread]) -> list[dict[str, Any]]:
        """The records of `fhgraph-predict --explain`."""
        found = predictions.predict(self, in_batches(as_threads(threads)), explain=True)
        return [record for _, record in found]

    def report(
        self, threads: Iterable[Thread], path: StrPath, evaluation: dict[str, Any] | None = None
    ) -> None:
        """Write the HTML report. `evaluation` is what `evaluate` returned."""
        threads = as_threads(threads)
        pairs = zip(threads, self.explain(threads), strict=True)
        if cluster.is_writer():
            report.write(path, self, [report.entry(self, *pair) for pair in pairs], evaluation)

    def save(self, folder: StrPath) -> None:
        description, tensors = self._fitted.stored()
        header = {
            "method": self.method,
            "task": self.task,
            "seed": self.seed,
            "settings": asdict(replace(self.settings, encoder=self.encoder.name)),
            "encoder": self.encoder.pinned,
        }
        if cluster.is_writer():
            model_folder.write(folder, header | description, tensors)

    @classmethod
    def load(cls, folder: StrPath, *, device: str = "auto", encoder: str | None = None) -> Self:
        """Open a saved model. `encoder` says where its encoder's folder has moved to."""
        saved, tensors = model_folder.read(folder)
        try:
            self = cls(saved["method"], seed=saved["seed"], device=device)
            # The saved settings alone: the method's own may have moved on since.
            self.settings = Settings(
                **saved["settings"] | ({"encoder": encoder} if encoder else {})
            )
            self._pinned = {"pooling": "mean", "origin": saved["settings"]["encoder"]}
            self._pinned |= saved["encoder"]
            self._chooses_encoder = False
            self._restore(saved, tensors)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            if is_exhaustion(error):
                raise
            raise model_folder.damaged(folder, error) from error
        return self

    @property
    def labels(self) -> list[str]:
        return self._fitted.labels

    @property
    def positive(self) -> str:
        """The class that the threshold flags."""
        return self.labels[self._fitted.decision.positive]

    @property
    def threshold(self) -> float:
        return self._fitted.decision.threshold

    @property
    def base_rate(self) -> float | None:
        return self._fitted.decision.base_rate

    @property
    def task(self) -> str:
        task = task_of(self.labels)
        # Where true is flagged, it is a boolean that marks a fake, and no verdict.
        return "custom" if (task, plain(self.positive)) == ("true-false", "true") else task

    @property
    def history(self) -> History:
        return self._fitted.history

    @property
    def seen(self) -> Seen:
        """The real threads that shaped the weights, the epoch or the threshold."""
        return self._fitted.seen

    @cached_property
    def encoder(self) -> TextEncoder:
        name, max_tokens = self.settings.encoder, self.settings.max_tokens
        return TextEncoder(name, max_tokens=max_tokens, device=str(self.device), **self._pinned)

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise InputError("this detector is not trained; call fit or Detector.load first")
        return self._state

    @property
    def _kind(self) -> type[Model]:
        return network_class(self.settings.network)

    def _settle_encoder(self, threads: list[Thread]) -> None:
        if self._chooses_encoder:
            name = choose_encoder(METHODS[self.method].encoder, [t.source.text for t in threads])
            if name != self.settings.encoder:
                self.settings = replace(self.settings, encoder=name)
                vars(self).pop("encoder", None)
            # A warning, so that Python shows it too.
            level = logging.WARNING if name == MULTILINGUAL else logging.INFO
            log.log(level, "Encoder: %s, chosen for the training posts' language", name)
        if (count := self.unreadable(threads).sum()) > len(threads) / 2:
            raise InputError(
                f"{count} of {len(threads)} training threads are empty, or unreadable to "
                f"{self.settings.encoder}; name an --encoder that knows their language"
            )

    def _train(self, data: TrainingSet, forest: Forest, validation: Forest) -> Fitted:
        truth = data.validation_classes
        centre, scale = _standardiser(forest.features, self.settings.standardise)
        classes = torch.tensor(data.classes, device=self.device)
        train = Examples(forest.scaled(centre, scale), classes, data.origins(), data.first_copies())
        held = Examples(validation.scaled(centre, scale), classes.new_tensor(truth))
        with seeded(self.seed, self.device):
            network = self._network(len(centre), len(data.labels))
            history = network.fit(train, held, self.seed)

        logits = score(network, held.forest)
        if network.out_of_fold:
            logits = torch.cat([logits, network.out_of_fold[0]])
            truth = truth + network.out_of_fold[1].tolist()
        decision = Decision(data.positive, _probabilities(logits), np.array(truth)).chosen()
        ids = [thread.id for thread in data.threads]
        return Fitted(network, centre, scale, data.labels, decision, history, data.seen, ids)

    def _restore(self, saved: dict[str, Any], tensors: dict[str, torch.Tensor]) -> None:
        with seeded(self.seed, self.device):  # leaves the caller's random numbers alone
            network = self._network(len(tensors["centre"]), len(saved["labels"]))
        self._state = Fitted.restored(network, saved, tensors, self.device)

    def _network(self, width: int, classes: int) -> Model:
        encoder = self.encoder.model if self._kind.reads_tokens else None
        return self._kind(width, classes, self.settings, self.backend, encoder).to(self.device)

    def _forest(self, threads: Sequence[Thread]) -> Forest:
        limit = self.settings.max_replies
        if limit and not self._has_noted_limit and any(len(t.posts) > 1 + limit for t in threads):
            log.info("Reading only each thread's first %d replies (--max-replies)", limit)
            self._has_noted_limit = True
        return self._kind.read(threads, self.settings, self.encoder)


def _standardiser(features: torch.Tensor, wanted: bool) -> tuple[torch.Tensor, torch.Tensor]:
    if wanted:
        return standardiser(features)
    return torch.zeros_like(features[0]), torch.ones_like(features[0])


def _probabilities(logits: torch.Tensor) -> np.ndarray:
    return logits.double().softmax(1).cpu().numpy()
