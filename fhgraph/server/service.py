"""What a server holds: the detector, DATA's threads with their scores, and the verdicts."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fhgraph.detector import Detector
from fhgraph.errors import InputError
from fhgraph.evidence.fact_checks import FactCheckIndex
from fhgraph.evidence.stories import stories
from fhgraph.labels import plain
from fhgraph.runtime.files import StrPath
from fhgraph.server.learner import Learner
from fhgraph.server.scorer import Scorer
from fhgraph.server.verdicts import VerdictFile, by_name, identity, with_verdict
from fhgraph.thread import Thread

T = TypeVar("T")


class State(NamedTuple):
    """Replaced whole by each update, so that a reader never sees half of one."""

    version: int
    detector: Detector
    probabilities: np.ndarray  # [DATA's threads, classes]
    unfamiliar: np.ndarray | None  # [DATA's threads]


def stories_of(detector: Detector, threads: Sequence[Thread]) -> list[str]:
    ids, sources = [thread.id for thread in threads], [thread.source.text for thread in threads]
    return stories(detector.model.method, ids, sources)


class Service:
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
        self.threads, self.fact_checks, self.out = list(threads), fact_checks, out
        self.positions = {thread.id: i for i, thread in enumerate(self.threads)}
        self.can_learn = False
        self._labels = {plain(label): label for label in detector.labels}
        self._learnt: dict[str, Thread] = {}
        with ExitStack() as stack:
            self.file = VerdictFile(verdict_file)
            stack.callback(self.file.close)
            self.state = State(0, detector, detector.predict_proba(self.threads), None)
            self.stories = stories_of(detector, self.threads) if stories else None
            self.scorer = Scorer()
            stack.callback(self.scorer.close)
            # A text that no cache has, so that the encoder loads now and not in a request.
            self.scorer.submit(detector.predictions, [f"ready {uuid.uuid4()}"]).result()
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

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` on the scoring thread, between two batches."""
        job = self.scorer.submit(lambda _: [work(*arguments)], [None])
        return (await asyncio.wrap_future(job))[0]

    def named_verdicts(self) -> dict[str, Thread]:
        """Every thread that has a verdict, with that as its label, under a name of its own."""
        verdicts = self.file.threads
        ids = self.positions.keys() & {thread.id for thread in verdicts.values()}
        return by_name(verdicts, {id: identity(self.threads[self.positions[id]]) for id in ids})

    def verdicts(self) -> dict[str, str]:
        """The label given to each of DATA's threads that has one, by id."""
        named = self.named_verdicts().items()
        return {id: self.label(thread.label) for id, thread in named if id in self.positions}

    def label(self, name: str | None) -> str:
        """The model's spelling of it."""
        if (label := self._labels.get(plain(name or ""))) is None:
            known = ", ".join(self._labels.values())
            raise InputError(f"the label {name!r:.40} is not among the model's: {known}")
        return label

    def record(self, verdicts: Sequence[tuple[Thread, str | None]]) -> None:
        """On the disk when this returns, and learnt soon after. None withdraws a verdict."""
        self.file.write([with_verdict(t, label and self.label(label)) for t, label in verdicts])
        if self.can_learn:
            self.learner.wake()

    def select(self, count: int) -> list[int]:
        """The positions of the threads most worth labelling, among those without a verdict."""
        detector, judged = self.state.detector, self.verdicts()
        scores = self.state.probabilities[:, detector.model.decision.positive]
        order = np.argsort(abs(scores - detector.threshold))[: count + len(judged)].tolist()
        return [i for i in order if self.threads[i].id not in judged][:count]

    def save(self) -> int:
        assert self.out is not None
        self.learner.catch_up()
        state = self.state
        state.detector.save(self.out)
        return state.version

    def _learn(self) -> None:
        pass
