"""What a server holds: the detector, DATA's threads with their scores, and the verdicts."""

import asyncio
import copy
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fhgraph.adaptation.pool import Pool
from fhgraph.detector import Detector
from fhgraph.errors import InputError, OutageError
from fhgraph.evidence.fact_checks import FactCheckIndex
from fhgraph.labels import plain
from fhgraph.labels.posts import subgraphs
from fhgraph.methods.default import Default
from fhgraph.report.predictions import stories_of
from fhgraph.runtime.files import StrPath
from fhgraph.server.learner import Learner
from fhgraph.server.scorer import Scorer
from fhgraph.server.verdicts import VerdictFile, by_name, identity, with_verdict
from fhgraph.thread import Thread, content_key


class State(NamedTuple):
    """Replaced whole by each update, so that a reader never sees half of one."""

    version: int
    detector: Detector
    probabilities: np.ndarray  # [DATA's threads, classes]
    unfamiliar: np.ndarray | None  # [DATA's threads]


class Service:
    """Ready when it is made: DATA is scored, and the verdicts in the file are learnt."""

    def __init__(
        self,
        detector: Detector,
        threads: Sequence[Thread],
        verdict_file: StrPath,
        *,
        fact_checks: FactCheckIndex | None = None,
        stories: bool = False,
        out: StrPath | None = None,
    ) -> None:
        self.classifies_posts = detector.model.seen.has_posts
        self.threads = subgraphs(threads) if self.classifies_posts else list(threads)
        self.fact_checks, self.out = fact_checks, out
        self.positions = {thread.id: i for i, thread in enumerate(self.threads)}
        self.can_learn = isinstance(detector.model.method, Default)
        if out is not None and not self.can_learn:
            raise InputError(f"{detector.method} cannot learn from verdicts; leave out --out")
        self._first, self._labels = detector, {plain(label): label for label in detector.labels}
        self._taught = {label.key for label in detector.model.taught}
        # DATA's own labels are never learnt: they may be what the reviewer is checking.
        real = (thread for thread in self.threads if not thread.synthetic)
        self._unlabelled = [with_verdict(t, None) if t.label else t for t in real]
        with ExitStack() as stack:
            self.file = VerdictFile(verdict_file, self.label)
            stack.callback(self.file.close)
            self._pool, self._learnt = Pool(detector.model, self.threads), self.file.threads
            self.state = self._state(0, self._learnt)
            self.stories = stories_of(detector.model, self.threads) if stories else None
            self.scorer = Scorer()
            stack.callback(self.scorer.close)
            # What is slow only the first time. No cache has this text, so the encoder is loaded.
            self.scorer.submit(detector.predict, [f"ready {uuid.uuid4()}"]).result()
            self.select(1)
            self.learner = Learner(self._learn, self.scorer.idle_for)
            stack.callback(self.learner.close)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def is_learning(self) -> bool:
        return self.learner.is_busy

    @property
    def is_adapted(self) -> bool:
        return self.state.version > 0 or self.state.detector is not self._first

    async def run[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` on the scoring thread, between two batches."""
        job = self.scorer.submit(lambda _: [work(*arguments)], [None])
        return (await asyncio.wrap_future(job))[0]

    def label(self, name: str | None) -> str:
        """The model's spelling of it."""
        if (label := self._labels.get(plain(name or ""))) is None:
            known = ", ".join(self._labels.values())
            raise InputError(f"the label {name!r:.40} is not among the model's: {known}")
        return label

    def named_verdicts(self) -> dict[str, Thread]:
        """Every thread that has a verdict, with that as its label, under a name of its own."""
        return self._named(self.file.threads)

    def verdicts(self) -> dict[str, str]:
        """The label given to each of DATA's threads that has one, by id."""
        named = self.named_verdicts().items()
        return {name: self.label(t.label) for name, t in named if name in self.positions}

    def record(self, verdicts: Sequence[tuple[Thread, str | None]]) -> None:
        """On the disk when this returns, and learnt soon after. None withdraws a verdict."""
        threads = [with_verdict(thread, label) for thread, label in verdicts]
        # A withdrawal is remembered only if the first model, as it was saved, has that label.
        self.file.write(threads, is_needed=lambda thread: content_key(thread) in self._taught)
        if self.can_learn:
            self.learner.wake()

    def select(self, count: int) -> list[int]:
        """The positions of the threads most worth labelling, among those without a verdict."""
        state, judged = self.state, {self.positions[name] for name in self.verdicts()}
        model = state.detector.model
        if self.can_learn:  # it leaves out those that it has learnt
            unlearnt = sum(self.threads[i] not in model.seen for i in judged)
            order = self._pool.select(model, count + unlearnt)
        else:
            margins = state.probabilities[:, model.decision.positive] - model.decision.threshold
            order = np.argsort(abs(margins), kind="stable").tolist()
        return [i for i in order if i not in judged and self._pool.is_read[i]][:count]

    def save(self) -> int:
        """Write the model with every verdict so far to `out`, and give its version."""
        assert self.out is not None
        self.learner.wake()  # to try again, if the last update failed
        self.learner.catch_up()
        if error := self.learner.error:
            raise OutageError(f"nothing was saved, since the verdicts are not learnt: {error}")
        (state := self.state).detector.save(self.out)
        return state.version

    def _named(self, stored: Mapping[str, Thread]) -> dict[str, Thread]:
        verdicts = {key: thread for key, thread in stored.items() if thread.label}
        ids = {thread.id for thread in verdicts.values() if thread.id in self.positions}
        return by_name(verdicts, {id: identity(self.threads[self.positions[id]]) for id in ids})

    def _learn(self) -> None:
        if (stored := self.file.threads) != self._learnt:
            self.state, self._learnt = self._state(self.state.version + 1, stored), stored

    def _state(self, version: int, stored: Mapping[str, Thread]) -> State:
        """Always from the first model, so that neither an undo nor a restart leaves a trace."""
        detector, named = self._first, self._named(stored)
        given = [t if t.id == n else replace(t, id=n) for n, t in named.items() if not t.synthetic]
        withdrawn = [thread for thread in stored.values() if not thread.label]
        if self.can_learn and (given or withdrawn):
            others = [thread for thread in self._unlabelled if thread.id not in named]
            detector = copy.copy(detector).update([*given, *others], withdrawn=withdrawn)
        unfamiliar = self._pool.prior.is_unfamiliar if self.can_learn else None
        return State(version, detector, self._pool.probabilities(detector.model), unfamiliar)
