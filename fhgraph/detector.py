"""The detector: threads in, probabilities out."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from fhgraph.adaptation.pool import Pool
from fhgraph.adaptation.update import updatable, updated
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.encoding.readability import choose_encoder
from fhgraph.errors import InputError, is_exhaustion
from fhgraph.evaluation import scoring
from fhgraph.evaluation.decision import check_goal
from fhgraph.labels import class_numbers
from fhgraph.methods import METHODS
from fhgraph.methods.base import Method
from fhgraph.model import folder as model_folder
from fhgraph.model.trained import TrainedModel
from fhgraph.nn.backends import check_backend
from fhgraph.nn.training import History
from fhgraph.report import page
from fhgraph.report.predictions import Prediction, Predictions, predict
from fhgraph.runtime import parallel
from fhgraph.runtime.files import StrPath
from fhgraph.runtime.settings import Count, Seed, checked, overridden
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import Thread, as_threads, fingerprint, in_batches

log = logging.getLogger(__name__)

Inputs = Iterable[Thread | str]  # a string is a source with no replies, numbered from 0


class Detector:
    """Classifies threads.

    Args:
        method: A built-in method's name, or one given to `fhgraph.register`.
        positive: The label to flag, where the labels' names do not show it.
        seed: Repeats a run on a CPU exactly.
        device: `auto`, `cpu` or `cuda`.
        backend: `torch`, `scatter`, `captured` or `compiled`, where the method has it. `auto` is
            `torch`, or on CUDA `captured`.
        **settings: Any of the method's own, which `Detector(method).settings` shows.
    """

    def __init__(
        self,
        method: str = "fhgraph",
        *,
        positive: str | int | None = None,
        seed: int = 0,
        device: str = "auto",
        backend: str = "auto",
        **settings: Any,
    ) -> None:
        kind, self.method, self._asked_positive = METHODS.find(method), method, positive
        own, self.seed = (
            overridden(kind.settings, settings, method),
            checked("the seed", seed, Seed),
        )
        self._method: Method = kind(own, self.seed, device, backend)
        self.device, self.backend = self._method.device, self._method.backend
        check_backend(self.backend, self.device.type, method, kind.backends)
        self._chooses_encoder = self._method.has_encoder and "encoder" not in settings
        self._model: TrainedModel | None = None
        self._has_noted_limit = False

    def __repr__(self) -> str:
        usual = asdict(type(self._method).settings)
        changed = "".join(f", {k}={v!r}" for k, v in asdict(self.settings).items() if v != usual[k])
        state = self._model and f"flags {self.positive!r} from {self.threshold:.3f}"
        return f"<Detector({self.method!r}{changed}): {state or 'not trained'}>"

    def fit(
        self,
        threads: Iterable[Thread],
        validation: Iterable[Thread] | None = None,
        *,
        unlabelled: Iterable[Thread] = (),
    ) -> Self:
        """Train, and return this detector. If that fails, it stays as it was.

        Args:
            threads: Labelled threads: real, synthetic or both.
            validation: For choosing the epoch and the threshold. By default, a ninth of each class
                is held out for that.
            unlabelled: More threads for the contrast. Any labels of theirs are not read.
        """
        data = TrainingSet(threads, validation, unlabelled, self._asked_positive, self.seed)
        if data.unlabelled and not self._method.learns_unlabelled:
            raise InputError(f"{self.method} cannot learn from unlabelled threads; use fhgraph")
        parallel.check_same("threads", lambda: fingerprint([*data.threads, *data.validation]))
        method = self._method_for([thread for thread in data.threads if not thread.synthetic])
        self._note_limit(data.threads)
        own = {"encoder": method.encoder.name} if method.has_encoder else {}  # on this machine
        self._model = parallel.broadcast(
            lambda: TrainedModel.fitted(self.method, method, data),
            prepare=lambda: method.prepare_fit(data),
            send=TrainedModel.stored,
            receive=lambda stored: TrainedModel.restored(stored, str(self.device), **own),
        )
        self._method = self._model.method
        return self

    def update(
        self,
        threads: Iterable[Thread],
        *,
        withdrawn: Iterable[Thread] = (),
        positive: str | int | None = None,
    ) -> Self:
        """Learn more labels, and return this detector. If that fails, it stays as it was.

        Args:
            threads: A thread's label replaces any that an update gave it before. Include the
                unlabelled ones that they were chosen from: those tell where the threshold belongs.
            withdrawn: Threads whose labels, from an earlier update, are to be forgotten.
            positive: The label to flag, where the classes have new names that do not show it.
        """
        self._model = updated(self.model, as_threads(threads), as_threads(withdrawn), positive)
        self._method = self._model.method
        return self

    def select(self, threads: Inputs, count: int) -> list[Thread]:
        """Up to `count` threads most worth labelling next, best first. No label is read.

        None is a near copy of another, and none has been seen by the model.
        """
        checked("count", count, Count)
        updatable(self.model)
        pool = Pool(self.model, as_threads(threads, texts=True))
        return [pool.threads[position] for position in pool.select(self.model, count)]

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
        decision = self.model.decision.chosen(precision, recall, base_rate)
        self._model = replace(self.model, decision=decision)  # a copy may share the old model
        return self

    def check_goal(
        self, precision: float | None, recall: float | None, base_rate: float | None
    ) -> None:
        """Refuse, even before training, what `adjust` could never do."""
        check_goal(precision, recall, base_rate)
        if base_rate is not None and not self._method.is_calibrated:
            raise InputError("a base rate needs calibrated probabilities; train the default method")

    def predict(self, threads: Inputs) -> list[str]:
        """Each thread's label: the positive one from the threshold up, else the likeliest other."""
        return [record["label"] for record in self.predictions(threads)]

    def predict_proba(self, threads: Inputs) -> np.ndarray:
        """Probabilities [threads, classes], with the columns in the order of `labels`."""
        return self._probabilities(self.predictions(threads))

    def predictions(self, threads: Inputs) -> Predictions:
        """The records of `fhgraph-predict`. Their `to_frame()` gives a DataFrame."""
        return Predictions(record for _, record in self.stream(_batches(threads)))

    def explain(self, threads: Inputs) -> Predictions:
        """`predictions`, with each thread's telling replies and nearest training threads."""
        return Predictions(record for _, record in self.stream(_batches(threads), explain=True))

    def stream(
        self, batches: Iterable[Sequence[Thread]], *, explain: bool = False
    ) -> Iterator[tuple[Thread, Prediction]]:
        """Each thread with its record, a batch at a time."""
        return predict(self.model, map(self._note_limit, batches), explain)

    def embed(self, threads: Inputs) -> np.ndarray:
        """The vectors that the method classifies, as float32 [threads, width]."""
        batches, embed = list(_batches(threads)), self.model.method.embed
        found = [x for _, x in parallel.map_jobs(embed, batches, threads=fingerprint)]
        # With no thread at all, still learn the width.
        return np.concatenate(found or [embed(as_threads([""], texts=True))[:0]])

    def evaluate(self, threads: Iterable[Thread], report: StrPath | None = None) -> dict[str, Any]:
        """The scores of `fhgraph-evaluate --json`, on the real, labelled threads that are new.

        With `report`, the HTML report of those threads and scores is written there too.
        """
        kept, left_out = scoring.threads_to_score(as_threads(threads), self.model.seen, self.task)
        if not kept:
            counts = ", ".join(f"{n} {why.replace('_', ' ')}" for why, n in left_out.items())
            raise InputError(f"nothing to evaluate ({counts}); give new, labelled threads")
        class_numbers(kept, self.labels)  # an unknown label should fail before any encoding
        records = self.predictions(kept) if report is None else self.explain(kept)
        tested = (kept, self._probabilities(records), self.labels, self.model.decision.positive)
        scores = scoring.evaluate(*tested, self.threshold) | {"left_out": left_out}
        if report is not None:
            page.write_scored(report, self.model, zip(kept, records, strict=True), scores)
        return scores

    def report(
        self, threads: Inputs, path: StrPath, evaluation: dict[str, Any] | None = None
    ) -> None:
        """Write the HTML report to `path`. `evaluation` is what `evaluate` returned."""
        page.write_scored(
            path, self.model, self.stream(_batches(threads), explain=True), evaluation
        )

    def save(self, folder: StrPath) -> None:
        """Write the model to `folder`, replacing in one step any model that is there."""
        model_folder.write(folder, *self.model.stored())

    @classmethod
    def load(cls, folder: StrPath, *, device: str = "auto", encoder: str | None = None) -> Self:
        """Open a saved model, or `starter`. `encoder` says where its encoder's folder is now."""
        stored, moved = model_folder.read(folder), {"encoder": encoder} if encoder else {}
        try:
            model = TrainedModel.restored(stored, device, **moved)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            if isinstance(error, InputError) or is_exhaustion(error):
                raise
            raise model_folder.damaged(folder, error) from error
        self = cls(model.name, seed=model.method.seed, device=device)
        self._model, self._method, self._chooses_encoder = model, model.method, False
        return self

    @property
    def model(self) -> TrainedModel:
        if self._model is None:
            raise InputError("this detector is not trained; call fit or Detector.load first")
        return self._model

    @property
    def settings(self) -> Any:
        return self._method.settings

    @property
    def encoder(self) -> TextEncoder:
        return self._method.encoder

    @encoder.setter
    def encoder(self, encoder: TextEncoder) -> None:
        self._method.encoder = encoder

    @property
    def labels(self) -> list[str]:
        return self.model.method.labels

    @property
    def positive(self) -> str:
        """The class that the threshold flags."""
        return self.labels[self.model.decision.positive]

    @property
    def threshold(self) -> float:
        return self.model.decision.threshold

    @property
    def base_rate(self) -> float | None:
        return self.model.decision.base_rate

    @property
    def task(self) -> str:
        return self.model.summary()["task"]

    @property
    def history(self) -> History | None:
        """None for a method that does not train in epochs."""
        return self.model.method.history

    def _method_for(self, threads: list[Thread]) -> Method:
        """A new instance, with an encoder that reads these threads."""
        old, settings = self._method, self.settings
        if self._chooses_encoder:
            sources = [thread.source.text for thread in threads]
            settings = replace(
                settings, encoder=choose_encoder(type(old).settings.encoder, sources)
            )
        new = type(old)(settings, self.seed, str(self.device), self.backend)
        if new.has_encoder and settings == old.settings:
            new.encoder = old.encoder
        if (count := (~new.reads(threads)).sum()) > len(threads) / 2:
            raise InputError(
                f"{count} of {len(threads)} training threads are empty, or unreadable to the "
                "encoder; name an --encoder that knows their language"
            )
        return new

    def _probabilities(self, records: Predictions) -> np.ndarray:
        rows = [list(record["probabilities"].values()) for record in records]
        return np.reshape(rows, (-1, len(self.labels)))

    def _note_limit(self, threads: Sequence[Thread]) -> Sequence[Thread]:
        limit = self._method.max_replies
        if limit and not self._has_noted_limit and any(len(t.posts) > 1 + limit for t in threads):
            log.info("Reading only each thread's first %d replies (--max-replies)", limit)
            self._has_noted_limit = True
        return threads


def _batches(threads: Inputs) -> Iterator[Sequence[Thread]]:
    return in_batches(as_threads(threads, texts=True))
